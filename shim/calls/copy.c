/* Copies inside the kernel, whose data no policy sees. */
#include "wrapper.h"

/* False, with errno set, if the program may not read the source. */
static bool announce_copy(int from, int to)
{
    struct file file;
    if (governed(from, &file)) {
        if (file_hides_read_access(&file)) {
            errno = EBADF;
            return false;
        }
        notify(NOTICE_EXPOSED, &file);
    }
    if (governed(to, &file)) {
        notify(NOTICE_EXPOSED, &file);
        note(INCIDENT_KERNEL_COPY, shim.program);
    }
    return true;
}

WRAPPER(ssize_t, sendfile, (int to, int from, off_t *offset, size_t size))
{
    return announce_copy(from, to) ? REAL(sendfile)(to, from, offset, size) : -1;
}
SPELLING(sendfile64, sendfile);

WRAPPER(ssize_t, splice,
        (int from, off_t *from_offset, int to, off_t *to_offset, size_t size, unsigned flags))
{
    if (!announce_copy(from, to))
        return -1;
    return REAL(splice)(from, from_offset, to, to_offset, size, flags);
}

WRAPPER(ssize_t, copy_file_range,
        (int from, off_t *from_offset, int to, off_t *to_offset, size_t size, unsigned flags))
{
    if (!announce_copy(from, to))
        return -1;
    return REAL(copy_file_range)(from, from_offset, to, to_offset, size, flags);
}
