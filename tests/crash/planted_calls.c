/* The engine's writes and syncs, by plain calls. */
#include <errno.h>
#include <unistd.h>

#include "planted_io.h"

bool put(int fd, const void *bytes, size_t size, off_t offset)
{
    errno = ENOSPC; /* for a short write */
    return pwrite(fd, bytes, size, offset) == (ssize_t)size;
}

bool flush(int fd)
{
    return fsync(fd) == 0;
}
