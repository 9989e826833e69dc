/*
 * Requests to io_uring and kernel AIO. The kernel carries them out later and in its own order, so
 * they cannot go down a chain. They are counted as they are submitted, and noop drops their syncs.
 */
#pragma once

#include "descriptors.h"

struct async_request {
    struct file file;
    enum call call;
    int write_flags; /* RWF_DSYNC and the like */
    size_t length;   /* of a read or write */

    /* What the kernel is to get. */
    int kernel_write_flags;
    bool emptied; /* a sync becomes a request that does nothing */
    bool drops;   /* its rule drops the sync that it is or includes */
};

/* Whether this run counts requests, or may change their syncs. */
static inline bool async_is_watched(void)
{
    return this_run.counting || shim.changes_flags;
}

/* Sets the length from a request's address and size, which may be those of a vector. */
void async_measure(struct async_request *request, uint64_t address, uint64_t size);

/* Sets what the kernel is to get. True if that differs from what the program asked for. */
bool async_decide(struct async_request *request);

/* For a front end that cannot make the change. */
static inline void async_leave_unchanged(struct async_request *request)
{
    request->kernel_write_flags = request->write_flags;
    request->emptied = false;
}

void async_count(const struct async_request *request);
