#include "kernel_aio.h"

#include "shim/base/pointers.h"
#include "shim/engine/async.h"
#include "wrapper.h"

/* From <linux/aio_abi.h>, which musl-gcc lacks. */
struct control_block {
    uint64_t data;
    uint32_t key;
    int32_t write_flags;
    uint16_t command;
    int16_t priority;
    int32_t fd;
    uint64_t buffer, size, offset, reserved;
    uint32_t flags, event_fd;
};

struct event {
    uint64_t data;
    const struct control_block *block;
    int64_t result, second_result;
};

enum { PREAD, PWRITE, FSYNC, FDSYNC, PREADV = 7, PWRITEV };
enum { SIGNALS_EVENT_FD = 1 };

/* The kernel itself sends requests on to the disk in batches of this size. */
enum { BATCH = 32 };

/* False for one that we pass over. It is read first, since once complete it may be freed. */
static bool describe(struct control_block *const *place, struct async_request *request)
{
    static const enum call calls[] = {
        [PREAD] = CALL_PREAD,      [PWRITE] = CALL_PWRITE, [FSYNC] = CALL_FSYNC,
        [FDSYNC] = CALL_FDATASYNC, [PREADV] = CALL_PREADV, [PWRITEV] = CALL_PWRITEV};
    if (!readable(place, sizeof(void *)) || !readable(*place, sizeof **place))
        return false;
    const struct control_block *block = *place;
    if (block->command >= LENGTH_OF(calls) || !calls[block->command] ||
        !descriptor_find(block->fd, &request->file))
        return false;
    request->call = calls[block->command];
    request->write_flags = block->write_flags;
    async_measure(request, block->buffer, block->size);
    return true;
}

/*
 * ---- Changing a sync ----
 *
 * An event names its request by address, so the kernel must get the program's own block. We change
 * that for the length of the call, and keep its event from other threads until it is restored.
 */

static struct change {
    _Atomic pid_t process; /* 0 if free; the parent's if it was in use at a fork */
    const struct control_block *_Atomic block;
} changes[64];

static _Atomic bool collects_events; /* by the system call, where we can keep them back */

static void pause_briefly(void)
{
    sys(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000}, NULL);
}

static struct change *claim_change(void)
{
    for (size_t i = 0; i < LENGTH_OF(changes); i++) {
        pid_t user = changes[i].process;
        if (user != this_process.pid &&
            atomic_compare_exchange_strong(&changes[i].process, &user, this_process.pid))
            return &changes[i];
    }
    return NULL;
}

void kernel_aio_collected(const void *events, long count)
{
    if (!collects_events)
        collects_events = true;
    for (size_t i = 0; shim.changes_flags && i < LENGTH_OF(changes); i++)
        for (long e = 0; e < count && changes[i].process == this_process.pid; e++)
            while (changes[i].block == ((const struct event *)events)[e].block)
                pause_briefly();
}

/*
 * The kernel has no empty command, and refuses even an empty read of a directory. A thread that an
 * eventfd wakes may read the event from the ring by itself, and would then find the block changed.
 */
static bool can_empty(const struct control_block *block, const struct file *file)
{
    return file->kind != FILE_DIRECTORY && !block->buffer && !block->size && !block->offset &&
           !block->write_flags && block->flags <= (collects_events ? SIGNALS_EVENT_FD : 0);
}

/* The kernel stores to `key` too, and answers EFAULT if it cannot. */
static bool is_writable(struct control_block *block)
{
    uint32_t key = block->key;
    if (sys(SYS_getcpu, &block->key, NULL, NULL) != 0)
        return false;
    block->key = key;
    return true;
}

static bool needs_change(struct control_block *block, struct async_request *request)
{
    if (async_decide(request) && !this_process.confined &&
        (!request->emptied || can_empty(block, &request->file)) && is_writable(block))
        return true;
    async_leave_unchanged(request);
    return false;
}

static long submit_changed(long context, struct control_block **place,
                           struct async_request *request)
{
    uint64_t signals = signals_block();
    struct change *change;
    while (!(change = claim_change()))
        pause_briefly();
    struct control_block *block = *place, original = *block;
    change->block = block;
    block->write_flags = request->kernel_write_flags;
    if (request->emptied)
        block->command = (request->file.kernel_flags & O_ACCMODE) == O_WRONLY ? PWRITE : PREAD;
    struct control_block changed = *block;
    changed.key = 0; /* as the kernel sets it */
    long result = sys(SYS_io_submit, context, 1, place);
    /* A thread that reads the ring of events by itself may have filled the block anew. */
    if (memcmp(block, &changed, sizeof changed) == 0) {
        block->write_flags = original.write_flags;
        block->command = original.command;
    }
    change->block = NULL;
    change->process = 0;
    signals_restore(signals);
    return result;
}

/* ---- Submitting ---- */

/* Submits the first `*count` blocks, or lowers that so that one which is changed goes alone. */
static long submit_batch(long context, struct control_block **blocks, long *count)
{
    struct async_request requests[BATCH];
    bool known[BATCH] = {0}, changed = false;
    for (long i = 0; i < *count; i++) {
        known[i] = describe(&blocks[i], &requests[i]);
        if (known[i] && needs_change(blocks[i], &requests[i])) {
            changed = i == 0;
            *count = changed ? 1 : i;
        }
    }
    long accepted = changed ? submit_changed(context, blocks, requests)
                            : sys(SYS_io_submit, context, *count, blocks);
    for (long i = 0; i < accepted && i < *count; i++)
        if (known[i])
            async_count(&requests[i]);
    return accepted;
}

long kernel_aio_submit(long context, long count, void *requests)
{
    if (count <= 0 || !async_is_watched())
        return sys(SYS_io_submit, context, count, requests);
    long done = 0;
    while (done < count) {
        long batch = count - done < BATCH ? count - done : BATCH;
        long accepted = submit_batch(context, (struct control_block **)requests + done, &batch);
        if (accepted < 0)
            return done ? done : accepted;
        done += accepted;
        if (accepted < batch)
            break;
    }
    return done;
}
