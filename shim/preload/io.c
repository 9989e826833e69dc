/* Reads and writes. */
#include "shim/rules/headers.h"
#include "wrapper.h"

#ifndef __GLIBC__
/*
 * Under O_APPEND the kernel's pwrite appends, but that of musl 1.2.6 writes at the offset. No
 * policy can tell which it will be, so none may hold this file's data.
 */
static NO_INLINE ssize_t write_as_musl_does(struct op *op)
{
    if (inside_wrapper)
        op->uncancellable = true; /* it came by syscall(), so it goes round libc */
    else if (shim.owns_files)
        notify(NOTICE_EXPOSED, op->file);
    return submit_transfer(op);
}
#endif

ALWAYS_INLINE ssize_t carry_out(enum call call, struct op *op)
{
#ifndef __GLIBC__
    if ((call == CALL_PWRITE || call == CALL_PWRITEV) && (op->file->kernel_flags & O_APPEND))
        return write_as_musl_does(op);
#endif
    if (op->flags || !transfer_is_plain(call, op->file))
        return submit_transfer(op);
    if (!this_run.counting)
        return call_through_libc(call, op);
    uint64_t started = clock_start();
    ssize_t result = call_through_libc(call, op);
    account(op, result, clock_elapsed_ns(started));
    return result;
}

ALWAYS_INLINE ssize_t transfer_vector(enum call call, const struct file *file,
                                      const struct iovec *iov, int count, off_t offset, int flags)
{
    return to_libc(carry_out(call, &(struct op){call, file, iov, count, flags, .offset = offset}));
}

ALWAYS_INLINE ssize_t transfer(enum call call, const struct file *file, const void *buffer,
                               size_t size, off_t offset)
{
    struct iovec iov = {(void *)buffer, size};
    ssize_t result =
        carry_out(call, &(struct op){call, file, &iov, 1, .offset = offset, .length = size});
    if (unlikely(offset <= 0) && file->class == CLASS_OTHER && shim.needs_paths && result > 0 &&
        header_is_database(buffer, (size_t)result))
        descriptor_holds_database(file->fd);
    return to_libc(result);
}

/* Only preadv2 and pwritev2 take -1 for the file position; the others must go on refusing it. */
static off_t explicit_offset(off_t offset)
{
    return offset == AT_FILE_POSITION ? offset - 1 : offset;
}

/* ---- Writes ---- */

WRAPPER(ssize_t, write, (int fd, const void *buffer, size_t size))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(write)(fd, buffer, size);
    return transfer(CALL_WRITE, &file, buffer, size, AT_FILE_POSITION);
}
SPELLING(__write, write);

static NO_INLINE ssize_t pwrite_in_full(int fd, const void *buffer, size_t size, off_t offset)
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(pwrite)(fd, buffer, size, offset);
    return transfer(CALL_PWRITE, &file, buffer, size, explicit_offset(offset));
}

static NO_INLINE ssize_t pwrite_by_shortcut(int fd, const void *buffer, size_t size, off_t offset)
{
    const struct file *file = file_at_hand(fd);
    const struct step *step = file ? this_run.rules.rules[file->rule].chain : NULL;
    if (step && step->owner.pwrite_at_once &&
        (offset > 0 || (offset == 0 && !(file->class == CLASS_OTHER && shim.needs_paths))))
        return step->owner.pwrite_at_once(file, buffer, size, offset, step, pwrite_in_full);
    return pwrite_in_full(fd, buffer, size, offset);
}

static NO_INLINE ssize_t pwrite_unless_cancelled(int fd, const void *buffer, size_t size,
                                                 off_t offset)
{
    pthread_testcancel();
    return pwrite_by_shortcut(fd, buffer, size, offset);
}

WRAPPER(ssize_t, pwrite, (int fd, const void *buffer, size_t size, off_t offset))
{
    if (!shortcuts_apply())
        return pwrite_in_full(fd, buffer, size, offset);
    return may_be_cancelled() ? pwrite_unless_cancelled(fd, buffer, size, offset)
                              : pwrite_by_shortcut(fd, buffer, size, offset);
}
SPELLING(pwrite64, pwrite);
SPELLING(__pwrite64, pwrite);

WRAPPER(ssize_t, writev, (int fd, const struct iovec *iov, int count))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(writev)(fd, iov, count);
    return transfer_vector(CALL_WRITEV, &file, iov, count, AT_FILE_POSITION, 0);
}

WRAPPER(ssize_t, pwritev, (int fd, const struct iovec *iov, int count, off_t offset))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(pwritev)(fd, iov, count, offset);
    return transfer_vector(CALL_PWRITEV, &file, iov, count, explicit_offset(offset), 0);
}
SPELLING(pwritev64, pwritev);

WRAPPER(ssize_t, pwritev2, (int fd, const struct iovec *iov, int count, off_t offset, int flags))
{
    struct file file;
    if (governed(fd, &file))
        return transfer_vector(CALL_PWRITEV, &file, iov, count, offset, flags);
    if (!REAL(pwritev2))
        return to_libc(sys(SYS_pwritev2, fd, iov, count, offset, 0, flags));
    return real.pwritev2(fd, iov, count, offset, flags);
}
SPELLING(pwritev64v2, pwritev2);

/* ---- Reads ---- */

WRAPPER(ssize_t, read, (int fd, void *buffer, size_t size))
{
    struct file file;
    if (!already_governed(fd, &file))
        return REAL(read)(fd, buffer, size);
    return transfer(CALL_READ, &file, buffer, size, AT_FILE_POSITION);
}
SPELLING(__read, read);

WRAPPER(ssize_t, pread, (int fd, void *buffer, size_t size, off_t offset))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(pread)(fd, buffer, size, offset);
    return transfer(CALL_PREAD, &file, buffer, size, explicit_offset(offset));
}
SPELLING(pread64, pread);
SPELLING(__pread64, pread);

WRAPPER(ssize_t, readv, (int fd, const struct iovec *iov, int count))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(readv)(fd, iov, count);
    return transfer_vector(CALL_READV, &file, iov, count, AT_FILE_POSITION, 0);
}

WRAPPER(ssize_t, preadv, (int fd, const struct iovec *iov, int count, off_t offset))
{
    struct file file;
    if (!governed(fd, &file))
        return REAL(preadv)(fd, iov, count, offset);
    return transfer_vector(CALL_PREADV, &file, iov, count, explicit_offset(offset), 0);
}
SPELLING(preadv64, preadv);

WRAPPER(ssize_t, preadv2, (int fd, const struct iovec *iov, int count, off_t offset, int flags))
{
    struct file file;
    if (governed(fd, &file))
        return transfer_vector(CALL_PREADV, &file, iov, count, offset, flags);
    if (!REAL(preadv2))
        return to_libc(sys(SYS_preadv2, fd, iov, count, offset, 0, flags));
    return real.preadv2(fd, iov, count, offset, flags);
}
SPELLING(preadv64v2, preadv2);

/* _FORTIFY_SOURCE's spellings, in which libc ends the program if the buffer is too small. */

WRAPPER(ssize_t, __read_chk, (int fd, void *buffer, size_t size, size_t room))
{
    return size > room ? REAL(__read_chk)(fd, buffer, size, room) : wrap_read(fd, buffer, size);
}

WRAPPER(ssize_t, __pread_chk, (int fd, void *buffer, size_t size, off_t offset, size_t room))
{
    return size > room ? REAL(__pread_chk)(fd, buffer, size, offset, room)
                       : wrap_pread(fd, buffer, size, offset);
}
SPELLING(__pread64_chk, __pread_chk);
