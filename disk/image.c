#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static char *image;
static uint64_t page;
static int file = -1;
static _Atomic int file_error;

void image_use_file(int fd)
{
    file = fd;
}

int image_error(void)
{
    return file_error;
}

bool write_whole(int fd, const void *data, uint64_t offset, uint64_t length)
{
    for (uint64_t done = 0; done < length;) {
        ssize_t part = pwrite(fd, (const char *)data + done, length - done, (off_t)(offset + done));
        if (part < 0)
            return false;
        done += (uint64_t)part;
    }
    return true;
}

bool image_create(uint64_t size)
{
    page = (uint64_t)sysconf(_SC_PAGESIZE);
    image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
    if (image == MAP_FAILED)
        return false;
    madvise(image, size, MADV_NOHUGEPAGE); /* or a scattered write of 4 KiB would take 2 MiB */
    madvise(image, size, MADV_DONTDUMP);
    return true;
}

void image_read(void *data, uint64_t offset, uint64_t length)
{
    if (file < 0) {
        memcpy(data, image + offset, length);
        return;
    }
    ssize_t got = pread(file, data, length, (off_t)offset);
    if (got < 0)
        file_error = errno;
    else /* The file is short while the tool copies another over it. */
        memset((char *)data + got, 0, length - (uint64_t)got);
}

static bool is_zero(const char *bytes, uint64_t length)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

void image_write(void *data, uint64_t offset, uint64_t length)
{
    if (file >= 0) {
        if (!write_whole(file, data, offset, length))
            file_error = errno;
        return;
    }
    for (uint64_t done = 0, part; done < length; done += part) {
        const char *from = (char *)data + done;
        char *to = image + offset + done;
        part = MIN(length - done, page - (offset + done) % page);
        if (!is_zero(from, part) || !is_zero(to, part))
            memcpy(to, from, part);
    }
}

void image_zero(void *unused, uint64_t offset, uint64_t length)
{
    (void)unused;
    if (file >= 0) {
        int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
        if (fallocate(file, mode, (off_t)offset, (off_t)length))
            file_error = errno;
        return;
    }
    uint64_t end = offset + length;
    uint64_t first = MIN(roundup(offset, page), end), last = MAX(end / page * page, first);
    memset(image + offset, 0, first - offset);
    madvise(image + first, last - first, MADV_DONTNEED);
    memset(image + last, 0, end - last);
}
