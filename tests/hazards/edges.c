/* Calls at the edges of what the kernel accepts. Prints each result and errno, for comparison. */
#include "scenario.h"

#include <aio.h>
#include <limits.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* No call here sets EDOM, so it stays exactly when errno is left alone. */
#define SHOW(call) (errno = EDOM, show(#call, (long)(call)))

static const char *subject;
static char buffer[PAGE];

static void show(const char *call, long result)
{
    int error = errno;
    printf("%s: %s = %ld, errno %d\n", subject, call, result, error);
}

static void syncs(int fd)
{
    SHOW(fsync(fd));
    SHOW(fdatasync(fd));
    SHOW(syscall(SYS_fsync, fd));
    SHOW(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    SHOW(sync_file_range(fd, 0, 0, 0));
    SHOW(sync_file_range(fd, 0, 0, 8));
    SHOW(sync_file_range(fd, -1, 0, SYNC_FILE_RANGE_WRITE));
    SHOW(sync_file_range(fd, 0, -1, SYNC_FILE_RANGE_WRITE));
    SHOW(sync_file_range(fd, INT64_MAX, 2, SYNC_FILE_RANGE_WRITE));
    SHOW(aio_fsync(12345, &(struct aiocb){.aio_fildes = fd}));
}

static void transfers(int fd)
{
    struct iovec pair[] = {{buffer, 100}, {buffer, 0}};
    volatile int negative = -1;
    SHOW(pwrite(fd, buffer, 100, 0));
    SHOW(pwrite(fd, buffer, 100, 0));
    SHOW(pwrite(fd, buffer, 0, 0));
    SHOW(pwrite(fd, buffer, 0, 2 * FILE_SIZE));
    SHOW(pwrite(fd, buffer, 1, -1));
    SHOW(pwrite(fd, buffer, 2, INT64_MAX));
    SHOW(write(fd, buffer, 100));
    SHOW(write(fd, buffer, 0));
    SHOW(writev(fd, pair, 2));
    SHOW(writev(fd, pair, 0));
    SHOW(writev(fd, pair, negative));
    SHOW(pwritev(fd, pair, 2, -1));
    SHOW(pwritev(fd, (struct iovec[IOV_MAX + 1]){{buffer, 1}}, IOV_MAX + 1, 0));
#ifdef __GLIBC__
    SHOW(pwritev2(fd, pair, 2, -1, RWF_DSYNC));
    SHOW(pwritev2(fd, pair, 2, 0, RWF_APPEND));
    SHOW(pwritev2(fd, pair, 2, 0, 1 << 30));
#endif
    SHOW(pread(fd, buffer, 100, 0));
    SHOW(pread(fd, buffer, 100, -1));
    SHOW(preadv(fd, pair, 2, 2 * FILE_SIZE));
    SHOW(lseek(fd, 0, SEEK_CUR) > 0);
}

static void the_rest(int fd)
{
    SHOW(fcntl(fd, F_GETFL));
    SHOW(fcntl(fd, F_SETFL, O_NONBLOCK | O_SYNC));
    SHOW(fcntl(fd, F_GETFL));
    SHOW(fcntl(fd, F_GETFD));
    SHOW(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    SHOW(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}));
    SHOW(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
    SHOW(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
    SHOW(ftruncate(fd, -1));
    SHOW(ftruncate(fd, PAGE));
    SHOW(fallocate(fd, 0, 0, 0));
    SHOW(posix_fallocate(fd, -1, 1));
    SHOW(dup2(fd, fd));
    SHOW(dup3(fd, fd, 0));
    SHOW(dup2(fd, -1));
    SHOW(close(fd));
    SHOW(close(fd));
    SHOW(syncfs(fd));
}

static void try_all(const char *name, int fd)
{
    subject = name;
    syncs(fd);
    transfers(fd);
    syncs(fd);
    the_rest(fd);
}

static int file_with(int flags)
{
    unlink("file");
    close(create_file("file"));
    return open("file", flags);
}

static void mappings(void)
{
    subject = "mapping";
    int fd = file_with(O_RDWR);
    char *map = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *anonymous = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(msync(map, FILE_SIZE, MS_SYNC));
    SHOW(msync(map, 1, MS_SYNC | MS_INVALIDATE));
    SHOW(msync(map, 0, MS_SYNC));
    SHOW(msync(map, FILE_SIZE, MS_ASYNC));
    SHOW(msync(map + 1, PAGE, MS_SYNC));
    SHOW(msync(map, PAGE, MS_SYNC | MS_ASYNC));
    SHOW(msync(map, PAGE, MS_SYNC | 64));
    SHOW(msync(anonymous, PAGE, MS_SYNC));
    SHOW(munmap(map + PAGE, PAGE));
    SHOW(msync(map, FILE_SIZE, MS_SYNC));
    SHOW(msync(map + PAGE, PAGE, MS_SYNC));
    SHOW(munmap(map, FILE_SIZE));
    SHOW(msync(map, PAGE, MS_SYNC));
    SHOW(close(fd));
}

static void paths(void)
{
    subject = "path";
    static char endless[2 * PATH_MAX];
    memset(endless, 'x', sizeof endless - 1);
    const char *volatile unmapped = (const char *)8;
    SHOW(open("missing", O_RDWR));
    SHOW(open("", O_RDONLY));
    SHOW(open(endless, O_RDWR | O_CREAT | O_SYNC, 0644));
    SHOW(open(unmapped, O_RDWR | O_SYNC));
    SHOW(open("file", O_RDWR | O_CREAT | O_EXCL, 0644));
    SHOW(open("file/below", O_WRONLY));
    SHOW(open(".", O_WRONLY));
    SHOW(openat(-1, "file", O_RDWR));
    SHOW(open("file", O_WRONLY | O_SYNC));
    SHOW(rename("missing", "other"));
    SHOW(rename(unmapped, "other"));
    SHOW(rename("file", "file"));
    SHOW(truncate("missing", 0));
    SHOW(unlink("missing"));
    SHOW(unlink(unmapped));
    SHOW(unlink("file"));
}

int main(void)
{
    int ends[2];
    try_all("-1", -1);
    try_all("closed", 77);
    try_all("huge", INT_MAX);
    CHECK(pipe(ends) == 0);
    try_all("pipe", ends[1]);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    try_all("socket", ends[0]);
    CHECK(mkfifo("fifo", 0644) == 0);
    try_all("fifo", open("fifo", O_RDWR | O_SYNC));
    try_all("null", open("/dev/null", O_RDWR | O_SYNC));
    try_all("proc", open("/proc/version", O_RDONLY));
    try_all("memfd", memfd_create("memfd", 0));
    try_all("directory", open(".", O_RDONLY));
    try_all("O_PATH", file_with(O_PATH));
    try_all("O_RDONLY", file_with(O_RDONLY));
    try_all("O_WRONLY", file_with(O_WRONLY));
    try_all("O_RDWR", file_with(O_RDWR | O_CLOEXEC));
    try_all("O_APPEND", file_with(O_WRONLY | O_APPEND));
    try_all("O_SYNC", file_with(O_RDWR | O_SYNC));
    try_all("O_DSYNC", file_with(O_WRONLY | O_DSYNC));
    mappings();
    paths();
    return 0;
}
