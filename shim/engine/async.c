#include "async.h"

#include "chain.h"
#include "governing.h"
#include "kernel.h"
#include "shim/base/pointers.h"
#include "shim/run/counters.h"

extern const struct policy noop_policy;

void async_measure(struct async_request *request, uint64_t address, uint64_t size)
{
    const struct iovec *iov = (const void *)address;
    request->length = 0;
    if (!(CALL_BIT(request->call) & CALLS_WITH(VECTORED)))
        request->length = size;
    else if (this_run.counting && size <= IOV_MAX && readable(iov, size * sizeof *iov))
        for (size_t i = 0; i < size; i++)
            request->length += iov[i].iov_len;
}

/* The sync that the request is or includes, if its file has these flags; or 0. */
static call_set sync_of(const struct async_request *request, int open_flags, int write_flags)
{
    call_set call = CALL_BIT(request->call);
    return call & CALLS_WRITE ? sync_within_write(open_flags, write_flags)
                              : call & CALLS_WITH(TO_SYNC);
}

static bool noop_takes(const struct file *file, call_set sync)
{
    HOLD_RULES(file);
    const struct step *noop = file_step(&noop_policy, file);
    return noop && (noop->calls & sync);
}

bool async_decide(struct async_request *request)
{
    const struct file *file = &request->file;
    call_set sync = sync_of(request, file->flags, request->write_flags);
    async_leave_unchanged(request);
    request->drops = sync && shim.changes_flags && noop_takes(file, sync);
    if (!(CALL_BIT(request->call) & CALLS_WRITE))
        request->emptied = request->drops;
    else if (request->drops)
        request->kernel_write_flags &= ~(RWF_DSYNC | RWF_SYNC);
    else if (file->flags & ~file->kernel_flags & O_SYNC) /* no sync of ours can follow the write */
        request->kernel_write_flags |= sync == CALL_BIT(CALL_FSYNC) ? RWF_SYNC : RWF_DSYNC;
    return request->emptied || request->kernel_write_flags != request->write_flags;
}

static void count_sync(const struct async_request *request, call_set asked)
{
    const struct file *file = &request->file;
    struct run *run = this_run.segment;
    call_set issued =
        request->emptied ? 0 : sync_of(request, file->kernel_flags, request->kernel_write_flags);
    struct op op = op_new((enum call)__builtin_ctz(asked), file);
    count_untimed(&op, SIDE_ASKED, 0);
    if (asked & CALLS_SYNC)
        run->untimed[UNTIMED_SYNCS]++;
    if (issued) {
        op.call = (enum call)__builtin_ctz(issued);
        count_untimed(&op, SIDE_ISSUED, 0);
    }
    if (issued & CALLS_SYNC)
        run->files[file_row_index(file)].untimed_syncs++;

    if (!issued && request->drops)
        count_rewritten_for(file);
    else if (!issued)
        note(INCIDENT_LOST_SYNC, file_row_path(file));
    else if (request->drops && (CALL_BIT(request->call) & CALLS_WRITE) &&
             (file->kernel_flags & O_DSYNC))
        note(INCIDENT_INHERITED_SYNC, file_row_path(file));
}

void async_count(const struct async_request *request)
{
    if (!this_run.counting)
        return;
    const struct file *file = &request->file;
    struct run *run = this_run.segment;
    call_set call = CALL_BIT(request->call);
    if (call & CALLS_WITH(MOVES)) {
        struct op op = op_new(request->call, file);
        count_untimed(&op, SIDE_BOTH, request->length);
        run->untimed[call & CALLS_WRITE ? UNTIMED_WRITES : UNTIMED_READS]++;
    }
    if (call & CALLS_WRITE) {
        run->untimed[UNTIMED_BYTES_WRITTEN] += request->length;
        run->files[file_row_index(file)].untimed_bytes += request->length;
    }
    call_set sync = sync_of(request, file->flags, request->write_flags);
    if (sync)
        count_sync(request, sync);
    if (file->role_rules)
        count_governed(file);
}
