/* syscall() is a second way to most of what the other wrappers cover, and is handed to them. */
#include <sched.h>
#include <signal.h>

#include "kernel_aio.h"
#include "shim/base/pointers.h"
#include "shim/run/users.h"
#include "wrapper.h"

/* Newer than some headers. They have these numbers on every architecture. */
enum {
    NUMBER_LANDLOCK_RESTRICT_SELF = 446,
    NUMBER_FCHMODAT2 = 452,
    NUMBER_SETXATTRAT = 463,
    NUMBER_REMOVEXATTRAT = 466,
    NUMBER_FILE_SETATTR = 469
};

/*
 * System calls whose libc function takes the same arguments, and the type that it returns. Whole
 * numbers and pointers all travel in the same registers, so one prototype serves for all.
 */
// clang-format off
#define EACH_DESCRIPTOR_CALL(X) \
    X(read, read, long) X(pread64, pread, long) X(readv, readv, long) X(preadv, preadv, long) \
    X(write, write, long) X(pwrite64, pwrite, long) X(writev, writev, long) \
    X(pwritev, pwritev, long) X(fsync, fsync, int) X(fdatasync, fdatasync, int) \
    X(sync_file_range, sync_file_range, int) X(ftruncate, ftruncate, int) \
    X(fallocate, fallocate, int) X(lseek, lseek, long) X(flock, flock, int) X(fcntl, fcntl, int) \
    X(ioctl, ioctl, int) X(readahead, readahead, long)

#define EACH_OTHER_CALL(X) \
    X(openat, openat, int) X(close, close, int) X(close_range, close_range, int) X(dup, dup, int) \
    X(dup3, dup3, int) X(syncfs, syncfs, int) X(msync, msync, int) X(truncate, truncate, int) \
    X(renameat, renameat, int) X(renameat2, renameat2, int) X(linkat, linkat, int) \
    X(unlinkat, unlinkat, int) X(sendfile, sendfile, long) X(splice, splice, long) \
    X(copy_file_range, copy_file_range, long) X(execve, execve, int) X(execveat, execveat, int) \
    X(prctl, prctl, int) X(mmap, mmap, long) X(openat2, openat2, int) \
    X(open_by_handle_at, open_by_handle_at, int) X(mkdirat, mkdirat, int) \
    X(mremap, mremap, long) X(mlockall, mlockall, int) EACH_OLD_CALL(X)

#ifdef SYS_open
#define EACH_OLD_CALL(X) \
    X(open, open, int) X(creat, creat, int) X(dup2, dup2, int) X(rename, rename, int) \
    X(link, link, int) X(unlink, unlink, int) X(mkdir, mkdir, int) X(rmdir, rmdir, int)
#else
#define EACH_OLD_CALL(X)
#endif
// clang-format on

#define DECLARE(number, name, type)                                                                \
    DECLARE_WRAPPER(type, name, (long, long, long, long, long, long));
EACH_DESCRIPTOR_CALL(DECLARE)
EACH_OTHER_CALL(DECLARE)
DECLARE(_, preadv2, long)
DECLARE(_, pwritev2, long)
DECLARE(_, posix_fadvise, int)
DECLARE_WRAPPER(void, sync, (void));

static long pass_on(long number, const long *a)
{
    return real.syscall ? real.syscall(number, a[0], a[1], a[2], a[3], a[4], a[5])
                        : to_libc(sys6(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}

/* ---- Calls with a wrapper ---- */

#define CASE(number, name, type) case SYS_##number:
#define FORWARD(number, name, type)                                                                \
    case SYS_##number:                                                                             \
        return wrap_##name(a[0], a[1], a[2], a[3], a[4], a[5]);

static bool has_wrapper(long number, const long *a)
{
    struct file file;
    switch (number) {
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_fadvise64:
        EACH_DESCRIPTOR_CALL(CASE)
        return descriptor_find((int)a[0], &file);
    case SYS_sync:
        EACH_OTHER_CALL(CASE)
        return true;
    default:
        return false;
    }
}

static long call_wrapper(long number, const long *a)
{
    switch (number) {
        EACH_DESCRIPTOR_CALL(FORWARD)
        EACH_OTHER_CALL(FORWARD)
    case SYS_preadv2: /* the kernel takes the offset in two halves */
        return wrap_preadv2(a[0], a[1], a[2], a[3], a[5], 0);
    case SYS_pwritev2:
        return wrap_pwritev2(a[0], a[1], a[2], a[3], a[5], 0);
    case SYS_fadvise64: /* libc's function returns the error */
        return to_libc(-wrap_posix_fadvise(a[0], a[1], a[2], a[3], 0, 0));
    default:
        wrap_sync();
        return 0;
    }
}

/* Unlike those functions, syscall() is no cancellation point. */
static long call_uncancellably(long number, const long *a)
{
    int cancel_state;
    bool returns = number != SYS_execve && number != SYS_execveat; /* or a vfork parent inherits */
    if (!returns)
        return call_wrapper(number, a);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    inside_wrapper = true;
    long result = call_wrapper(number, a);
    inside_wrapper = false;
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

/* ---- Calls that we only need to know of ---- */

static long fork_by_number(long number, const long *a, uint64_t flags)
{
    clone_prepare(flags);
    if (flags & (CLONE_VM | CLONE_SETTLS))
        return pass_on(number, a);
    fork_prepare();
    long child = pass_on(number, a);
    fork_done((pid_t)child);
    return child;
}

/* Their libc functions differ from them in what they refuse, or do not exist. */
static void announce_attributes(long number, const long *a)
{
    // clang-format off
    switch (number) {
    case SYS_fchmod: case SYS_fchown: case SYS_fsetxattr: case SYS_fremovexattr:
        notify_owners(NOTICE_INSPECTING, (int)a[0]);
        break;
#ifdef SYS_chmod
    case SYS_chmod: case SYS_chown: case SYS_lchown: case SYS_utime: case SYS_utimes:
#endif
    case SYS_setxattr: case SYS_lsetxattr: case SYS_removexattr: case SYS_lremovexattr:
        notify_owners_of_path(NOTICE_INSPECTING, AT_FDCWD, (const char *)a[0]);
        break;
#ifdef SYS_futimesat
    case SYS_futimesat:
#endif
    case SYS_fchmodat: case NUMBER_FCHMODAT2: case SYS_fchownat: case SYS_utimensat:
    case NUMBER_SETXATTRAT: case NUMBER_REMOVEXATTRAT: case NUMBER_FILE_SETATTR:
        notify_owners_of_path(NOTICE_INSPECTING, (int)a[0], (const char *)a[1]);
        break;
    case SYS_acct: case SYS_swapon:
        notify_owners_of_path(NOTICE_EXPOSED, AT_FDCWD, (const char *)a[0]);
        break;
    default:
        break;
    }
    // clang-format on
}

static bool restricts(long number, const long *a)
{
    // clang-format off
    switch (number) {
    case SYS_setuid: case SYS_setreuid: case SYS_setresuid: case SYS_setfsuid: case SYS_capset:
    case SYS_chroot: case SYS_pivot_root: case SYS_setns: case NUMBER_LANDLOCK_RESTRICT_SELF:
        return true;
    default:
        return number == SYS_unshare && (a[0] & CLONE_NEWUSER);
    }
    // clang-format on
}

/* `limit` leads to the resource and its new limit. */
static long set_limit(long number, const long *a, const long *limit)
{
    bool announced = limit_begin((int)limit[0], (const struct rlimit *)limit[1]);
    return limit_end(announced, pass_on(number, a));
}

static long observe(long number, const long *a)
{
    enum { SET_STRICT_MODE, SET_FILTER_MODE };
    long result;
    switch (number) {
    case SYS_io_setup:
    case SYS_io_uring_setup:
        if (this_run.refuses_async)
            return to_libc(-ENOSYS);
        result = pass_on(number, a);
        if (result >= 0)
            async_io_seen(number == SYS_io_setup ? INCIDENT_KERNEL_AIO : INCIDENT_IO_URING);
        return result;
    case SYS_io_submit:
        return to_libc(kernel_aio_submit(a[0], a[1], (void *)a[2]));
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        result = pass_on(number, a);
        kernel_aio_collected((const void *)a[3], result);
        return result;
    case SYS_seccomp: /* libseccomp probes for both modes with arguments that must fail */
        if ((int)a[0] == SET_FILTER_MODE ? a[2] != 0 : (int)a[0] == SET_STRICT_MODE && !(int)a[1])
            return install_filter((const void *)a[2], number, a);
        break;
#ifdef SYS_fork
    case SYS_fork:
        return fork_by_number(number, a, 0);
#endif
    case SYS_clone:
        return fork_by_number(number, a, (uint64_t)a[0]);
    case SYS_clone3:
        return readable((const void *)a[0], sizeof(uint64_t))
                   ? fork_by_number(number, a, *(const uint64_t *)a[0])
                   : pass_on(number, a);
    case SYS_munmap:
        announce_unmapping((void *)a[0], (size_t)a[1]);
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        announce_protection((void *)a[0], (size_t)a[1], (int)a[2]);
        break;
    case SYS_setuid:
        run_hand_over((uid_t)a[0]);
        break;
    case SYS_setreuid:
    case SYS_setresuid:
        run_hand_over((uid_t)a[1]);
        break;
    case SYS_unshare:
        if (a[0] & CLONE_FILES)
            descriptors_unsharing();
        break;
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_pidfd_getfd:
        return receive_end(pass_on(number, a));
    case SYS_exit:
        leave_thread();
        break;
    case SYS_exit_group:
        leave_process();
        break;
    case SYS_setrlimit:
    case SYS_prlimit64:
        return set_limit(number, a, number == SYS_setrlimit ? a : a + 1);
    default:
        announce_attributes(number, a);
        break;
    }
    return pass_on(number, a);
}

/* Allocators come this way while they start, but never for these, and must not start us. */
static NO_INLINE bool start_for(long number)
{
    return (number == SYS_fsync || number == SYS_fdatasync || number == SYS_syncfs ||
            number == SYS_sync || number == SYS_sync_file_range || number == SYS_io_setup ||
            number == SYS_io_uring_setup) &&
           shim_ready();
}

WRAPPER(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    const long arguments[] = {a, b, c, d, e, f};
    if (!shim_active() && (shim.phase == PHASE_IDLE || !start_for(number)))
        return pass_on(number, arguments);
    if (!inside_wrapper && has_wrapper(number, arguments))
        return call_uncancellably(number, arguments);
    if (restricts(number, arguments))
        notify_owners_of_process(NOTICE_RESTRICTING);
    return observe(number, arguments);
}
