/* Every way through libc to sync an open file. Each scenario syncs once. */
#include "scenario.h"

#include <aio.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    WRITE_AND_WAIT =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER
};

static int dirty_file(void)
{
    int fd = create_file("file");
    overwrite(fd);
    return fd;
}

static char *dirty_mapping(void)
{
    int fd = dirty_file();
    char *map = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(map != MAP_FAILED);
    /* The mapping outlives its descriptor, so msync cannot lean on that. */
    CHECK(close(fd) == 0);
    map[PAGE] = 'x';
    return map;
}

static void by_fsync(void)
{
    CHECK(fsync(dirty_file()) == 0);
}

static void by_fdatasync(void)
{
    CHECK(fdatasync(dirty_file()) == 0);
}

static void by_syncfs(void)
{
    CHECK(syncfs(dirty_file()) == 0);
}

static void by_sync(void)
{
    dirty_file();
    sync();
}

static void by_msync(void)
{
    CHECK(msync(dirty_mapping(), FILE_SIZE, MS_SYNC) == 0);
}

static void by_msync_after_mremap(void)
{
    char *target = mmap(NULL, FILE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    CHECK(mremap(dirty_mapping(), FILE_SIZE, FILE_SIZE, flags, target) == target);
    CHECK(msync(target, FILE_SIZE, MS_SYNC) == 0);
}

static void by_sync_file_range(void)
{
    CHECK(sync_file_range(dirty_file(), 0, 0, WRITE_AND_WAIT) == 0);
}

static void by_aio(int operation)
{
    sigset_t done;
    sigemptyset(&done);
    sigaddset(&done, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &done, NULL) == 0);

    struct aiocb request = {.aio_fildes = dirty_file()};
    request.aio_sigevent.sigev_notify = SIGEV_SIGNAL;
    request.aio_sigevent.sigev_signo = SIGUSR1;
    request.aio_sigevent.sigev_value.sival_int = 42;
    CHECK(aio_fsync(operation, &request) == 0);

    siginfo_t info;
    CHECK(sigtimedwait(&done, &info, &(struct timespec){.tv_sec = 60}) == SIGUSR1);
    CHECK(info.si_value.sival_int == 42);
    CHECK(aio_suspend((const struct aiocb *[]){&request}, 1, NULL) == 0);
    CHECK(aio_error(&request) == 0 && aio_return(&request) == 0);
}

static void by_aio_fsync(void)
{
    by_aio(O_SYNC);
}

static void by_aio_fdatasync(void)
{
    by_aio(O_DSYNC);
}

static void by_syscall_fsync(void)
{
    CHECK(syscall(SYS_fsync, dirty_file()) == 0);
}

static void by_syscall_fdatasync(void)
{
    CHECK(syscall(SYS_fdatasync, dirty_file()) == 0);
}

static void by_syscall_syncfs(void)
{
    CHECK(syscall(SYS_syncfs, dirty_file()) == 0);
}

static void by_syscall_sync(void)
{
    dirty_file();
    CHECK(syscall(SYS_sync) == 0);
}

static void by_syscall_msync(void)
{
    CHECK(syscall(SYS_msync, dirty_mapping(), (long)FILE_SIZE, MS_SYNC) == 0);
}

static void by_syscall_sync_file_range(void)
{
    CHECK(syscall(SYS_sync_file_range, dirty_file(), 0L, 0L, WRITE_AND_WAIT) == 0);
}

static void by_shm_open(void)
{
    char name[32];
    snprintf(name, sizeof name, "/syncshim-test-%d", getpid());
    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL | O_SYNC, 0600);
    CHECK(fd >= 0 && shm_unlink(name) == 0);
    overwrite(fd);
}

#ifdef __GLIBC__
static char text[] = "text";
static const struct iovec vector = {text, 4};

static void by_rwf_sync(void)
{
    CHECK(pwritev2(dirty_file(), &vector, 1, 0, RWF_SYNC) == 4);
}

static void by_rwf_dsync(void)
{
    CHECK(pwritev64v2(dirty_file(), &vector, 1, 0, RWF_DSYNC) == 4);
}

static void by_syscall_rwf_dsync(void)
{
    CHECK(syscall(SYS_pwritev2, dirty_file(), &vector, 1L, 0L, 0L, RWF_DSYNC) == 4);
}
#endif

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"fsync", by_fsync},
        {"fdatasync", by_fdatasync},
        {"syncfs", by_syncfs},
        {"sync", by_sync},
        {"msync", by_msync},
        {"msync_after_mremap", by_msync_after_mremap},
        {"sync_file_range", by_sync_file_range},
        {"aio_fsync", by_aio_fsync},
        {"aio_fdatasync", by_aio_fdatasync},
        {"syscall_fsync", by_syscall_fsync},
        {"syscall_fdatasync", by_syscall_fdatasync},
        {"syscall_syncfs", by_syscall_syncfs},
        {"syscall_sync", by_syscall_sync},
        {"syscall_msync", by_syscall_msync},
        {"syscall_sync_file_range", by_syscall_sync_file_range},
        {"shm_open", by_shm_open},
#ifdef __GLIBC__
        {"rwf_sync", by_rwf_sync},
        {"rwf_dsync", by_rwf_dsync},
        {"syscall_rwf_dsync", by_syscall_rwf_dsync},
#endif
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
