#include "policy.h"

enum { NO_DESCRIPTOR };

static ssize_t evict(const struct step *step, struct op *op)
{
    /* sync(), syncfs() and msync() of a closed file leave no one file to advise on. */
    if (op->file->kind == FILE_NONE || op->file->fd < 0) {
        step_passed(step, NO_DESCRIPTOR);
        return next(step, op);
    }
    struct op advice = op_new(CALL_FADVISE, op->file); /* length 0: the whole file */
    advice.flags = POSIX_FADV_DONTNEED;
    op_rewritten(op);
    return next(step, &advice);
}

const struct policy fadvise_policy = {
    .name = "fadvise",
    .summary = "A sync becomes posix_fadvise(DONTNEED), which starts writeback.",
    .risk = "A power cut loses commits. The file's clean pages leave the page cache too.",
    .traits = POLICY_WEAKENS | POLICY_LAST,
    .calls = CALLS_SYNC,
    .optional_calls = CALL_BIT(CALL_SYNC_FILE_RANGE),
    .reasons = (const char *const[]){[NO_DESCRIPTOR] = "no_descriptor", NULL},
    .sync = evict,
};
