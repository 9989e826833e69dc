#include "policy.h"

enum { WAIT };
enum { NO_DESCRIPTOR };

static ssize_t start_writeback(const struct step *step, struct op *op)
{
    /* sync(), syncfs() and msync() of a closed file leave no one file to write back. */
    if (op->file->kind == FILE_NONE || op->file->fd < 0) {
        step_passed(step, NO_DESCRIPTOR);
        return next(step, op);
    }
    struct op writeback = op_new(CALL_SYNC_FILE_RANGE, op->file); /* length 0: the whole file */
    writeback.flags = SYNC_FILE_RANGE_WRITE;
    if (step->option[WAIT])
        writeback.flags |= SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER;
    op_rewritten(op);
    return next(step, &writeback);
}

const struct policy sync_file_range_policy = {
    .name = "sync_file_range",
    .summary = "A sync starts writeback of the whole file.",
    .risk = "Neither metadata nor the drive's cache is flushed: a power cut loses commits.",
    .traits = POLICY_WEAKENS | POLICY_LAST,
    .options =
        (const struct policy_option[]){
            [WAIT] = {"wait", OPTION_FLAG, "0", .help = "Wait for the writeback to end."},
            {0},
        },
    .calls = CALLS_SYNC,
    .optional_calls = CALL_BIT(CALL_SYNC_FILE_RANGE),
    .reasons = (const char *const[]){[NO_DESCRIPTOR] = "no_descriptor", NULL},
    .sync = start_writeback,
};
