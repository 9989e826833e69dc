/* The syncs. Whatever the kernel would refuse goes to the kernel, so a policy swallows no error. */
#include "wrapper.h"

static int sync_file(enum call call, const struct file *file)
{
    struct op op = {.call = call, .file = file};
    return (int)to_libc(submit(&op));
}

static NO_INLINE int sync_in_full(int fd, enum call call)
{
    struct file file;
    if (governed(fd, &file))
        return sync_file(call, &file);
    return call == CALL_FSYNC ? REAL(fsync)(fd) : REAL(fdatasync)(fd);
}

static NO_INLINE int sync_by_shortcut(int fd, enum call call)
{
    const struct file *file = file_at_hand(fd);
    const struct step *step = file ? this_run.rules.rules[file->rule].chain : NULL;
    if (step && step->owner.sync_at_once)
        return step->owner.sync_at_once(file, call, step, sync_in_full);
    return sync_in_full(fd, call);
}

static NO_INLINE int sync_unless_cancelled(int fd, enum call call)
{
    pthread_testcancel();
    return sync_by_shortcut(fd, call);
}

ALWAYS_INLINE int sync_descriptor(int fd, enum call call)
{
    if (!shortcuts_apply())
        return sync_in_full(fd, call);
    return may_be_cancelled() ? sync_unless_cancelled(fd, call) : sync_by_shortcut(fd, call);
}

WRAPPER(int, fsync, (int fd))
{
    return sync_descriptor(fd, CALL_FSYNC);
}

WRAPPER(int, fdatasync, (int fd))
{
    return sync_descriptor(fd, CALL_FDATASYNC);
}

WRAPPER(void, sync, (void))
{
    if (!shim_ready()) {
        REAL(sync)();
        return;
    }
    struct file everything = describe_whole_system(-1);
    struct op op = op_new(CALL_SYNC, &everything);
    submit(&op);
}

/* Any descriptor names a file system, even a pipe. */
static bool names_a_file_system(int fd)
{
    struct file file;
    if (descriptor_find(fd, &file))
        return true;
    long flags = this_process.confined ? -1 : sys(SYS_fcntl, fd, F_GETFL);
    return flags >= 0 && !(flags & O_PATH);
}

WRAPPER(int, syncfs, (int fd))
{
    if (!shim_ready() || !names_a_file_system(fd))
        return REAL(syncfs)(fd);
    struct file everything = describe_whole_system(fd);
    return sync_file(CALL_SYNCFS, &everything);
}

WRAPPER(int, sync_file_range, (int fd, off_t offset, off_t length, unsigned flags))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(sync_file_range)(fd, offset, length, flags);
    struct op op = {CALL_SYNC_FILE_RANGE, &file, .flags = (int)flags, .offset = offset,
                    .length = (size_t)length};
    return (int)to_libc(sync_range_is_valid(&op) ? submit(&op) : submit_unchanged(&op));
}

/* The program's own advice is only counted. */
WRAPPER(int, posix_fadvise, (int fd, off_t offset, off_t length, int advice))
{
    struct file file;
    if (!this_run.counting || !already_governed(fd, &file))
        return REAL(posix_fadvise)(fd, offset, length, advice);
    return (int)-submit_unchanged(&(struct op){CALL_FADVISE, &file, .flags = advice,
                                               .offset = offset, .length = (size_t)length});
}
SPELLING(posix_fadvise64, posix_fadvise);

WRAPPER(int, msync, (void *address, size_t length, int flags))
{
    return shim_ready() ? submit_msync(address, length, flags)
                        : REAL(msync)(address, length, flags);
}
