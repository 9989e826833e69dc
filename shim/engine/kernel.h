/* The end of the chain: the one place where an operation becomes a real call. */
#pragma once

#include "shim/base/real.h"
#include "state.h"

/* One call of the program, which all the copies that steps make of its operation share. */
struct request {
    /* Makes the call, if its operation cannot describe it: truncate(), open(O_TRUNC) and the like.
     */
    ssize_t (*perform)(const struct op *op);
    const void *arguments; /* for `perform` */
    bool rewritten;
    size_t synced_bytes; /* written by the kernel with O_DSYNC or the like in force */
};

static inline bool op_has_performer(const struct op *op)
{
    return op->request && op->request->perform;
}

/* The sync that a write with these open and RWF_ flags includes, or 0. */
static inline call_set sync_within_write(int open_flags, int write_flags)
{
    if (!(open_flags & O_DSYNC) && !(write_flags & (RWF_DSYNC | RWF_SYNC)))
        return 0;
    bool full = (open_flags & O_SYNC) == O_SYNC || (write_flags & RWF_SYNC);
    return CALL_BIT(full ? CALL_FSYNC : CALL_FDATASYNC);
}

/* truncate() and open(O_TRUNC) go down the chain so that policies know, but are not counted. */
static inline bool op_is_by_path(const struct op *op)
{
    return op_has_performer(op) && op->file->fd < 0 &&
           !(CALL_BIT(op->call) & CALLS_WITH(BY_NAME | TO_SYNC));
}

/* Makes the call, and counts it under `issued`. */
ssize_t kernel_issue(struct op *op);

/* These make the call and count nothing. The second goes round libc. */
ssize_t kernel_call(const struct op *op);
ssize_t kernel_call_directly(const struct op *op);

/* From libc's convention, -1 and errno, to ours, and back. */
static inline long from_libc(long result)
{
    return result == -1 ? -errno : result;
}

static inline long to_libc(long result)
{
    if (!sys_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

/* Calls libc's function, or the kernel if libc lacks it or it has not been looked up yet. */
#define REAL_OR_SYS(name, ...)                                                                     \
    (real.name ? (long)real.name(__VA_ARGS__) : to_libc(sys(SYS_##name, __VA_ARGS__)))

static inline bool needs_second_version(const struct op *op)
{
    return op->flags || op->offset == AT_FILE_POSITION;
}

/* libc makes these cancellation points, and a library preloaded after us may want to see them. */
ALWAYS_INLINE ssize_t call_through_libc(enum call call, const struct op *op)
{
    int fd = op->file->fd, count = op->iov_count;
    const struct iovec *iov = op->iov;
    switch (call) { /* op->call, but a constant where the caller knows it */
    case CALL_READ:
        return from_libc(real.read(fd, iov->iov_base, iov->iov_len));
    case CALL_PREAD:
        return from_libc(real.pread(fd, iov->iov_base, iov->iov_len, op->offset));
    case CALL_READV:
        return from_libc(real.readv(fd, iov, count));
    case CALL_PREADV:
        if (!needs_second_version(op))
            return from_libc(real.preadv(fd, iov, count, op->offset));
        return real.preadv2 ? from_libc(real.preadv2(fd, iov, count, op->offset, op->flags))
                            : kernel_call_directly(op);
    case CALL_WRITE:
        return from_libc(real.write(fd, iov->iov_base, iov->iov_len));
    case CALL_PWRITE:
        return from_libc(real.pwrite(fd, iov->iov_base, iov->iov_len, op->offset));
    case CALL_WRITEV:
        return from_libc(real.writev(fd, iov, count));
    case CALL_PWRITEV:
        if (!needs_second_version(op))
            return from_libc(real.pwritev(fd, iov, count, op->offset));
        return real.pwritev2 ? from_libc(real.pwritev2(fd, iov, count, op->offset, op->flags))
                             : kernel_call_directly(op);
    case CALL_FSYNC:
        return from_libc(real.fsync(fd));
    case CALL_FDATASYNC:
        return from_libc(real.fdatasync(fd));
    case CALL_MSYNC:
        return from_libc(real.msync(op->address, op->length, op->flags));
    case CALL_SYNCFS:
        return from_libc(real.syncfs(fd));
    case CALL_SYNC:
        real.sync();
        return 0;
    case CALL_SYNC_FILE_RANGE:
        return from_libc(
            real.sync_file_range(fd, op->offset, (off_t)op->length, (unsigned)op->flags));
    case CALL_MMAP:
        return from_libc(
            (long)real.mmap(op->address, op->length, op->protection, op->flags, fd, op->offset));
    case CALL_FTRUNCATE:
        return from_libc(real.ftruncate(fd, (off_t)op->length));
    case CALL_FALLOCATE:
        return from_libc(real.fallocate(fd, op->flags, op->offset, (off_t)op->length));
    default:
        return kernel_call_directly(op);
    }
}
