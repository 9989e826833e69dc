#include "submit.h"

#include "descriptors.h"
#include "shim/base/clock.h"
#include "shim/base/pointers.h"
#include "shim/run/counters.h"
#include "shim/run/slowest.h"
#include "shim/run/trace.h"

__attribute__((noinline)) static void trace_with_rule(const struct op *op, ssize_t result,
                                                      uint64_t ns)
{
    const struct file *file = op->file;
    HOLD_RULES(file);
    trace_call(op, rule_of(file), result, ns);
}

ALWAYS_INLINE void conclude(const struct op *op, enum side side, ssize_t result, uint64_t ns)
{
    count_call(op, side, result, ns);
    count_if_slow(op, ns);
    if (unlikely(op->call == CALL_UNLINK))
        path_set_direct(op->file, false);
    if (unlikely(op->file->role_rules))
        count_governed(op->file);
    if (unlikely(this_run.tracing))
        trace_with_rule(op, result, ns);
}

void account(const struct op *op, ssize_t result, uint64_t ns)
{
    if (this_run.counting)
        conclude(op, SIDE_BOTH, result, ns);
}

ssize_t submit_unchanged(struct op *op)
{
    int saved = errno;
    ssize_t result;
    if (this_run.counting && !op_is_by_path(op)) {
        uint64_t started = clock_start();
        result = kernel_call(op);
        conclude(op, SIDE_BOTH, result, clock_elapsed_ns(started));
    } else {
        result = kernel_call(op);
    }
    errno = saved;
    return result;
}

ALWAYS_INLINE ssize_t run_rule(const struct rule *rule, struct op *op)
{
    /* A policy may never reach the libc function in which a cancelled thread would have ended. */
    if ((CALL_BIT(op->call) & CALLS_WITH(CANCELS)) && !op->uncancellable)
        pthread_testcancel();

    int saved = errno;
    ssize_t result;
    if (this_run.counting && !op_is_by_path(op)) {
        struct op asked = *op; /* steps may change theirs */
        uint64_t started = clock_start();
        result = chain_run(rule->chain, op);
        conclude(&asked, SIDE_ASKED, result, clock_elapsed_ns(started));
        if (asked.request->rewritten)
            count_rewritten(rule);
    } else {
        result = chain_run(rule->chain, op);
    }
    errno = saved;
    return result;
}

__attribute__((noinline)) static ssize_t with_rules_held(ssize_t (*way)(struct op *), struct op *op)
{
    const struct file *given = op->file;
    HOLD_RULES(op->file);
    ssize_t result = way(op);
    op->file = given;
    return result;
}

ssize_t submit(struct op *op)
{
    if (needs_hold(op->file))
        return with_rules_held(submit, op);
    const struct rule *rule = rule_of(op->file);
    if (!(rule->calls & CALL_BIT(op->call)))
        return submit_unchanged(op);
    if (unlikely(op->request))
        return run_rule(rule, op);
    struct request request = {0};
    op->request = &request;
    ssize_t result = run_rule(rule, op);
    op->request = NULL;
    return result;
}

/* False if the arguments are such that only the kernel should look at them. */
static bool measure(struct op *op)
{
    if (op->offset < AT_FILE_POSITION || !op->iov || op->iov_count < 0 || op->iov_count > IOV_MAX)
        return false;
    if ((CALL_BIT(op->call) & CALLS_WITH(VECTORED)) &&
        !readable(op->iov, (size_t)op->iov_count * sizeof *op->iov))
        return false;
    size_t length = 0;
    for (int i = 0; i < op->iov_count; i++)
        if (__builtin_add_overflow(length, op->iov[i].iov_len, &length) || length > SSIZE_MAX)
            return false;
    op->length = length;
    return true;
}

ALWAYS_INLINE ssize_t transfer(const struct rule *rule, struct op *op)
{
    if (!(rule->calls & CALL_BIT(op->call)) || !measure(op))
        return submit_unchanged(op);
    return run_rule(rule, op);
}

static ssize_t write_then_sync(const struct rule *rule, struct op *op, call_set call)
{
    struct op sync = op_new((enum call)__builtin_ctz(call), op->file);
    sync.implied = true;
    sync.uncancellable = true; /* the write has happened, so the program must hear of it */

    const struct request *request = op->request;
    bool weakened = rule->weakened & call;
    if (weakened)
        op->flags &= ~(RWF_DSYNC | RWF_SYNC);
    ssize_t written = transfer(rule, op);
    if (written <= 0)
        return written;

    sync.already_done = request->synced_bytes >= (size_t)written;
    if (sync.already_done && this_run.counting)
        this_run.segment->files[sync.file->row].syncs_within_writes++;
    if (weakened && sync.already_done) {
        note(INCIDENT_INHERITED_SYNC, file_row_path(sync.file));
        submit_unchanged(&sync);
        return written;
    }
    ssize_t error = submit(&sync);
    return error < 0 ? error : written;
}

static ssize_t refuse_read(const struct op *op)
{
    (void)op;
    return -EBADF;
}

ssize_t submit_transfer(struct op *op)
{
    if (needs_hold(op->file))
        return with_rules_held(submit_transfer, op);
    const struct file *file = op->file;
    const struct rule *rule = rule_of(file);
    struct request request = {0};
    op->request = &request;

    bool writing = CALL_BIT(op->call) & CALLS_WRITE;
    call_set sync = writing ? sync_within_write(file->flags, op->flags) : 0;
    ssize_t result;
    if (unlikely(sync)) {
        result = write_then_sync(rule, op, sync);
    } else if (unlikely(!writing && file_hides_read_access(file) && op->offset >= -1)) {
        request.perform = refuse_read;
        result = submit_unchanged(op);
    } else {
        result = transfer(rule, op);
    }
    op->request = NULL;
    return result;
}
