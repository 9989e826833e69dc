/* The functions behind ours: the next preloaded library's, or libc's. */
#pragma once

#include <aio.h>
#include <dirent.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "sys.h"

struct msghdr;
struct termios;
struct winsize;

/* Every libc has these. On 64-bit systems, the spellings that end in 64 are the same functions. */
#define EACH_REAL(X)                                                                               \
    X(int, open, (const char *, int, ...))                                                         \
    X(int, openat, (int, const char *, int, ...))                                                  \
    X(int, mkostemps, (char *, int, int))                                                          \
    X(FILE *, fopen, (const char *, const char *))                                                 \
    X(FILE *, freopen, (const char *, const char *, FILE *))                                       \
    X(FILE *, fdopen, (int, const char *))                                                         \
    X(FILE *, tmpfile, (void))                                                                     \
    X(int, vdprintf, (int, const char *, va_list))                                                 \
    X(int, close, (int))                                                                           \
    X(int, fclose, (FILE *))                                                                       \
    X(int, pclose, (FILE *))                                                                       \
    X(int, endmntent, (FILE *))                                                                    \
    X(DIR *, opendir, (const char *))                                                              \
    X(int, posix_fadvise, (int, off_t, off_t, int))                                                \
    X(int, closedir, (DIR *))                                                                      \
    X(int, dup, (int))                                                                             \
    X(int, dup2, (int, int))                                                                       \
    X(int, dup3, (int, int, int))                                                                  \
    X(ssize_t, recvmsg, (int, struct msghdr *, int))                                               \
    X(int, unshare, (int))                                                                         \
    X(int, fcntl, (int, int, ...))                                                                 \
    X(int, flock, (int, int))                                                                      \
    X(int, lockf, (int, int, off_t))                                                               \
    X(off_t, lseek, (int, off_t, int))                                                             \
    X(int, ioctl, (int, unsigned long, ...))                                                       \
    X(ssize_t, read, (int, void *, size_t))                                                        \
    X(ssize_t, pread, (int, void *, size_t, off_t))                                                \
    X(ssize_t, readv, (int, const struct iovec *, int))                                            \
    X(ssize_t, preadv, (int, const struct iovec *, int, off_t))                                    \
    X(ssize_t, write, (int, const void *, size_t))                                                 \
    X(ssize_t, pwrite, (int, const void *, size_t, off_t))                                         \
    X(ssize_t, writev, (int, const struct iovec *, int))                                           \
    X(ssize_t, pwritev, (int, const struct iovec *, int, off_t))                                   \
    X(ssize_t, sendfile, (int, int, off_t *, size_t))                                              \
    X(ssize_t, splice, (int, off_t *, int, off_t *, size_t, unsigned))                             \
    X(ssize_t, copy_file_range, (int, off_t *, int, off_t *, size_t, unsigned))                    \
    X(int, fsync, (int))                                                                           \
    X(int, fdatasync, (int))                                                                       \
    X(int, msync, (void *, size_t, int))                                                           \
    X(int, syncfs, (int))                                                                          \
    X(void, sync, (void))                                                                          \
    X(int, sync_file_range, (int, off_t, off_t, unsigned))                                         \
    X(void *, mmap, (void *, size_t, int, int, int, off_t))                                        \
    X(int, mprotect, (void *, size_t, int))                                                        \
    X(int, setrlimit, (int, const struct rlimit *))                                                \
    X(int, prlimit, (pid_t, int, const struct rlimit *, struct rlimit *))                          \
    X(int, munmap, (void *, size_t))                                                               \
    X(void *, mremap, (void *, size_t, size_t, int, ...))                                          \
    X(int, ftruncate, (int, off_t))                                                                \
    X(int, truncate, (const char *, off_t))                                                        \
    X(int, fallocate, (int, int, off_t, off_t))                                                    \
    X(int, posix_fallocate, (int, off_t, off_t))                                                   \
    X(int, rename, (const char *, const char *))                                                   \
    X(int, renameat, (int, const char *, int, const char *))                                       \
    X(int, link, (const char *, const char *))                                                     \
    X(int, linkat, (int, const char *, int, const char *, int))                                    \
    X(int, unlink, (const char *))                                                                 \
    X(int, unlinkat, (int, const char *, int))                                                     \
    X(int, remove, (const char *))                                                                 \
    X(int, rmdir, (const char *))                                                                  \
    X(int, mkdir, (const char *, mode_t))                                                          \
    X(int, mkdirat, (int, const char *, mode_t))                                                   \
    X(pid_t, fork, (void))                                                                         \
    X(pid_t, vfork, (void))                                                                        \
    X(int, clone, (int (*)(void *), void *, int, void *, ...))                                     \
    X(int, daemon, (int, int))                                                                     \
    X(int, execve, (const char *, char *const *, char *const *))                                   \
    X(int, execvpe, (const char *, char *const *, char *const *))                                  \
    X(int, fexecve, (int, char *const *, char *const *))                                           \
    X(int, posix_spawn, SPAWN_PARAMETERS)                                                          \
    X(int, posix_spawnp, SPAWN_PARAMETERS)                                                         \
    X(int, system, (const char *))                                                                 \
    X(FILE *, popen, (const char *, const char *))                                                 \
    X(void, _exit, (int))                                                                          \
    X(int, setuid, (uid_t))                                                                        \
    X(int, seteuid, (uid_t))                                                                       \
    X(int, setreuid, (uid_t, uid_t))                                                               \
    X(int, setresuid, (uid_t, uid_t, uid_t))                                                       \
    X(int, prctl, (int, ...))                                                                      \
    X(int, pthread_setname_np, (pthread_t, const char *))                                          \
    X(long, syscall, (long, ...))

/* Parts of glibc since 2.34. Elsewhere they are looked up when the program first calls them. */
#define EACH_NEWER_REAL(X)                                                                         \
    X(ssize_t, preadv2, (int, const struct iovec *, int, off_t, int))                              \
    X(ssize_t, pwritev2, (int, const struct iovec *, int, off_t, int))                             \
    X(int, close_range, (unsigned, unsigned, int))                                                 \
    X(void, closefrom, (int))                                                                      \
    X(int, renameat2, (int, const char *, int, const char *, unsigned))                            \
    X(pid_t, _Fork, (void))                                                                        \
    X(int, execveat, (int, const char *, char *const *, char *const *, int))                       \
    X(int, pkey_mprotect, (void *, size_t, int, int))                                              \
    X(int, login_tty, (int))

/* Not for signal handlers in any case, so looked up at first use. */
#define EACH_RARE_REAL(X)                                                                          \
    X(int, recvmmsg, (int, void *, unsigned, int, void *))                                         \
    X(int, mlockall, (int))                                                                        \
    X(ssize_t, readahead, (int, off_t, size_t))                                                    \
    X(int, __open_2, (const char *, int))                                                          \
    X(int, __openat_2, (int, const char *, int))                                                   \
    X(ssize_t, __read_chk, (int, void *, size_t, size_t))                                          \
    X(ssize_t, __pread_chk, (int, void *, size_t, off_t, size_t))                                  \
    X(int, __vdprintf_chk, (int, int, const char *, va_list))                                      \
    X(pid_t, forkpty, (int *, char *, const struct termios *, const struct winsize *))             \
    X(void *, dlopen, (const char *, int))                                                         \
    X(void *, dlmopen, (long, const char *, int))                                                  \
    X(void *, dlsym, (void *, const char *))                                                       \
    X(void *, dlvsym, (void *, const char *, const char *))                                        \
    X(int, openat2, (int, const char *, const void *, size_t))                                     \
    X(int, open_by_handle_at, (int, void *, int))                                                  \
    X(FILE *, setmntent, (const char *, const char *))                                             \
    X(int, posix_close, (int, int))                                                                \
    X(int, mq_close, (int))                                                                        \
    X(int, pidfd_spawn, SPAWN_PARAMETERS)                                                          \
    X(int, pidfd_spawnp, SPAWN_PARAMETERS)                                                         \
    X(pid_t, pidfd_getpid, (int))                                                                  \
    X(int, posix_spawn_file_actions_addopen,                                                       \
      (posix_spawn_file_actions_t *, int, const char *, int, mode_t))                              \
    X(int, wordexp, (const char *, void *, int))                                                   \
    X(long, ulimit, (int, ...))                                                                    \
    X(int, vlimit, (int, int))                                                                     \
    X(char *, mkdtemp, (char *))                                                                   \
    X(int, shm_unlink, (const char *))                                                             \
    X(int, shm_open, (const char *, int, mode_t))                                                  \
    X(int, aio_read, (struct aiocb *))                                                             \
    X(int, aio_write, (struct aiocb *))                                                            \
    X(int, aio_fsync, (int, struct aiocb *))                                                       \
    X(int, aio_error, (const struct aiocb *))                                                      \
    X(int, aio_suspend, (const struct aiocb *const *, int, const struct timespec *))               \
    X(int, lio_listio, (int, struct aiocb *const *, int, struct sigevent *))

#define SPAWN_PARAMETERS                                                                           \
    (pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,         \
     char *const *, char *const *)

/* Calls that are only announced: how each names its file, and the notice. All else goes unread. */
// clang-format off
#define EACH_ATTRIBUTE_CALL(X) \
    X(chmod, BY_PATH, INSPECTING) X(lchmod, BY_PATH, INSPECTING) \
    X(fchmod, BY_DESCRIPTOR, INSPECTING) X(fchmodat, BY_BOTH, INSPECTING) \
    X(chown, BY_PATH, INSPECTING) X(lchown, BY_PATH, INSPECTING) \
    X(fchown, BY_DESCRIPTOR, INSPECTING) X(fchownat, BY_BOTH, INSPECTING) \
    X(setxattr, BY_PATH, INSPECTING) X(lsetxattr, BY_PATH, INSPECTING) \
    X(fsetxattr, BY_DESCRIPTOR, INSPECTING) X(removexattr, BY_PATH, INSPECTING) \
    X(lremovexattr, BY_PATH, INSPECTING) X(fremovexattr, BY_DESCRIPTOR, INSPECTING) \
    X(utime, BY_PATH, INSPECTING) X(utimes, BY_PATH, INSPECTING) X(lutimes, BY_PATH, INSPECTING) \
    X(futimes, BY_DESCRIPTOR, INSPECTING) X(futimens, BY_DESCRIPTOR, INSPECTING) \
    X(futimesat, BY_BOTH, INSPECTING) X(utimensat, BY_BOTH, INSPECTING)

/* libc or the kernel reads or writes the file by itself. These are looked up at first use. */
#define EACH_EXPOSING_CALL(X) \
    X(backtrace_symbols_fd, BY_THIRD, EXPOSED) X(catopen, BY_PATH, EXPOSED) \
    X(eventfd_read, BY_DESCRIPTOR, EXPOSED) X(eventfd_write, BY_DESCRIPTOR, EXPOSED) \
    X(updwtmp, BY_PATH, EXPOSED) X(updwtmpx, BY_PATH, EXPOSED) X(utmpname, BY_PATH, EXPOSED) \
    X(utmpxname, BY_PATH, EXPOSED) X(acct, BY_PATH, EXPOSED) X(swapon, BY_PATH, EXPOSED)

/* The process may lose its way to some files. These too are looked up at first use. */
#define EACH_RESTRICTING_CALL(X) \
    X(chroot, BY_PROCESS, RESTRICTING) X(pivot_root, BY_PROCESS, RESTRICTING) \
    X(setns, BY_PROCESS, RESTRICTING) X(setfsuid, BY_PROCESS, RESTRICTING) \
    X(capset, BY_PROCESS, RESTRICTING)
// clang-format on

struct real {
#define X(name, way, notice)                                                                       \
    long (*name)(long, long, long, long, long); // NOLINT(bugprone-macro-parentheses)
    EACH_ATTRIBUTE_CALL(X)
    EACH_EXPOSING_CALL(X)
    EACH_RESTRICTING_CALL(X)
#undef X
#define X(type, name, parameters) type(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    EACH_REAL(X) EACH_NEWER_REAL(X) EACH_RARE_REAL(X)
#undef X
};

INTERNAL struct real real;

/* This is set while we call a function that another library may implement with syscall(). */
extern THREAD_LOCAL bool inside_wrapper;

/* Looks up all that a signal handler or a forked child may call, where dlsym could deadlock. */
void real_resolve(void);

/* Leaves errno alone. */
void *real_find(const char *name);

#define REAL(name)                                                                                 \
    __extension__({                                                                                \
        if (__builtin_expect(!real.name, 0))                                                       \
            real.name = real_find(#name);                                                          \
        real.name;                                                                                 \
    })
