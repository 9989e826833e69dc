/* The engine's writes and syncs, by io_uring. Status 77 means that the kernel refuses a ring. */
#include <err.h>
#include <errno.h>
#include <liburing.h>

#include "planted_io.h"

static struct io_uring ring;

static struct io_uring_sqe *next_entry(void)
{
    if (!ring.ring_fd && io_uring_queue_init(2, &ring, 0) != 0)
        errx(77, "no io_uring here");
    return io_uring_get_sqe(&ring);
}

static bool completes_with(int wanted)
{
    struct io_uring_cqe *completion;
    if (io_uring_submit(&ring) != 1 || io_uring_wait_cqe(&ring, &completion) != 0)
        errx(1, "the ring failed");
    int result = completion->res;
    io_uring_cqe_seen(&ring, completion);
    errno = result < 0 ? -result : ENOSPC;
    return result == wanted;
}

bool put(int fd, const void *bytes, size_t size, off_t offset)
{
    io_uring_prep_write(next_entry(), fd, bytes, (unsigned)size, (__u64)offset);
    return completes_with((int)size);
}

bool flush(int fd)
{
    io_uring_prep_fsync(next_entry(), fd, 0);
    return completes_with(0);
}
