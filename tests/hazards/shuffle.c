/*
 * Usage: shuffle SEED STEPS
 * Makes seeded random calls on a few files, and prints all that they let the program see.
 */
#include "scenario.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static const char *const names[] = {"a", "b", "c"};
static int fds[5] = {-1, -1, -1, -1, -1};
static unsigned char buffer[4 * PAGE];
static uint64_t state;

/* Not rand(), so that a seed means the same calls on every libc. */
static unsigned below(size_t limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((state >> 33) % limit);
}

/* Half are whole pages, as a database's are. */
static unsigned amount(size_t limit)
{
    unsigned value = below(limit);
    return below(2) ? value : value / PAGE * PAGE;
}

static const char *any_name(void)
{
    return names[below(COUNT(names))];
}

static long digest(const unsigned char *data, long size)
{
    uint32_t sum = (uint32_t)size;
    for (long i = 0; i < size; i++)
        sum = sum * 31 + data[i];
    return size < 0 ? size : (long)sum;
}

static long reopen(int *fd)
{
    static const int flags[] = {
        O_RDWR,
        O_RDWR,
        O_RDWR,
        O_WRONLY,
        O_RDONLY,
        O_RDWR | O_SYNC,
        O_RDWR | O_APPEND,
        O_RDWR | O_TRUNC,
        O_WRONLY | O_DSYNC,
    };
    close(*fd);
    const char *name = any_name();
    return *fd = open(name, flags[below(COUNT(flags))] | O_CREAT, 0644);
}

static long duplicate(int *fd)
{
    close(*fd);
    *fd = -1;
    return *fd = dup(fds[below(COUNT(fds))]);
}

static long write_somehow(int *fd)
{
    size_t size = amount(sizeof buffer);
    off_t offset = amount(FILE_SIZE);
    for (size_t i = 0; i < size; i++)
        buffer[i] = (unsigned char)((state >> 40) + i / 7);
    struct iovec parts[] = {{buffer, size / 3}, {buffer + size / 3, size - size / 3}};
    switch (below(5)) {
    case 0:
        return write(*fd, buffer, size);
    case 1:
        return writev(*fd, parts, 2);
    case 2:
        return pwritev(*fd, parts, 2, offset);
    default:
        return pwrite(*fd, buffer, size, offset);
    }
}

static long read_somehow(int *fd)
{
    size_t size = amount(sizeof buffer);
    off_t offset = amount(FILE_SIZE);
    struct iovec parts[] = {{buffer, size / 3}, {buffer + size / 3, size - size / 3}};
    switch (below(4)) {
    case 0:
        return digest(buffer, read(*fd, buffer, size));
    case 1:
        return digest(buffer, readv(*fd, parts, 2));
    case 2:
        return digest(buffer, preadv(*fd, parts, 2, offset));
    default:
        return digest(buffer, pread(*fd, buffer, size, offset));
    }
}

static long seek(int *fd)
{
    int whence = (int)below(3);
    return lseek(*fd, whence == SEEK_SET ? amount(FILE_SIZE) : 0, whence);
}

static long sync_somehow(int *fd)
{
    return below(2) ? fsync(*fd) : fdatasync(*fd);
}

static long resize(int *fd)
{
    off_t size = amount(FILE_SIZE);
    switch (below(4)) {
    case 0:
        return ftruncate(*fd, size);
    case 1:
        return truncate(any_name(), size);
    case 2:
        return fallocate(*fd, 0, size, PAGE);
    default:
        return fallocate(*fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, size, 2 * PAGE);
    }
}

static long move(int *fd)
{
    (void)fd;
    const char *name = any_name();
    return below(3) ? rename(name, any_name()) : unlink(name);
}

static long size_of(int *fd)
{
    struct stat status;
    return fstat(*fd, &status) == 0 ? status.st_size : -1;
}

static long flags(int *fd)
{
    return below(4) ? fcntl(*fd, F_GETFL) : fcntl(*fd, F_SETFL, below(3) ? 0 : O_APPEND);
}

static long through_a_mapping(int *fd)
{
    long size = size_of(fd);
    if (size <= 0)
        return size;
    unsigned char *map = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (map == MAP_FAILED)
        return -1;
    map[below((size_t)size)]++;
    long sum = digest(map, size);
    CHECK(msync(map, (size_t)size, MS_SYNC) == 0 && munmap(map, (size_t)size) == 0);
    return sum;
}

static long through_stdio(int *fd)
{
    (void)fd;
    FILE *file = fopen(any_name(), "r");
    if (!file)
        return -1;
    long sum = digest(buffer, (long)fread(buffer, 1, sizeof buffer, file));
    fclose(file);
    return sum;
}

static long through_the_kernel(int *fd)
{
    int source = fds[below(COUNT(fds))];
    off_t from = amount(FILE_SIZE);
    off_t to = amount(FILE_SIZE);
    return below(2) ? sendfile(*fd, source, &from, PAGE)
                    : copy_file_range(source, &from, *fd, &to, PAGE, 0);
}

static long in_a_child(int *fd)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        long written = write_somehow(fd);
        printf("child %ld %ld\n", written, read_somehow(fd));
        fflush(stdout);
        _exit(0);
    }
    expect_success(child);
    return 0;
}

/* The ways round the library are rare, since sort gives up on a file after one. */
static const struct {
    const char *name;
    unsigned weight;
    long (*run)(int *fd);
} steps[] = {
    {"open", 40, reopen},
    {"dup", 10, duplicate},
    {"write", 250, write_somehow},
    {"read", 150, read_somehow},
    {"seek", 50, seek},
    {"sync", 20, sync_somehow},
    {"resize", 20, resize},
    {"move", 15, move},
    {"size", 20, size_of},
    {"flags", 20, flags},
    {"mmap", 2, through_a_mapping},
    {"stdio", 2, through_stdio},
    {"copy", 3, through_the_kernel},
    {"fork", 5, in_a_child},
};

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    state = strtoull(argv[1], NULL, 10);
    size_t total = 0;
    for (size_t i = 0; i < COUNT(steps); i++)
        total += steps[i].weight;

    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        size_t step = 0;
        for (unsigned lot = below(total); lot >= steps[step].weight; step++)
            lot -= steps[step].weight;
        int *fd = &fds[below(COUNT(fds))];
        errno = EDOM;
        long result = steps[step].run(fd);
        printf("%ld: %s(%d) = %ld, errno %d\n", left, steps[step].name, *fd, result, errno);
    }
    return 0;
}
