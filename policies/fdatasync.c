#include "policy.h"

enum { SYNCHRONOUS_WRITE };

static ssize_t sync_data_only(const struct step *step, struct op *op)
{
    if (op->already_done) {
        step_passed(step, SYNCHRONOUS_WRITE);
        return next(step, op);
    }
    struct op lighter = *op;
    lighter.call = CALL_FDATASYNC;
    op_rewritten(op);
    return next(step, &lighter);
}

const struct policy fdatasync_policy = {
    .name = "fdatasync",
    .summary = "fsync becomes fdatasync.",
    .risk = "The data is safe; a power cut can lose a file's times, mode or owner.",
    .calls = CALL_BIT(CALL_FSYNC),
    .reasons = (const char *const[]){[SYNCHRONOUS_WRITE] = "synchronous_write", NULL},
    .sync = sync_data_only,
};
