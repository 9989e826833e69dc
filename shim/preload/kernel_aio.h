/* Kernel AIO. libaio reaches it by syscall(), so none of its functions needs a wrapper. */
#pragma once

/* These return a result or -errno. */
long kernel_aio_submit(long context, long count, void *requests);

/* Comes between the call that collected these events and the program. */
void kernel_aio_collected(const void *events, long count);
