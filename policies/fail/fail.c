#include "policies/support/timing.h"
#include "quota.h"

enum { ERRNO, AFTER, TIMES, P, SEED, SHORT, QUOTA, CALLS /* in `given`, after the options */ };
enum { FAILED, SHORTENED };

enum {
    CALLS_GROWING = CALLS_WRITE | CALLS_RESIZE,
    DIRECT_BLOCK = 4096, /* O_DIRECT refuses a write that ends within one */
};

/* Calls are numbered across the run, and a call's fate follows from its number and the seed. */
struct progress {
    _Atomic uint64_t seen, doomed;
    quota_used used;
};

static bool must_fail(const struct step *step)
{
    struct progress *progress = syncshim.shared(step);
    uint64_t index = progress->seen++;
    if (index < (uint64_t)syncshim.option(step, AFTER) ||
        timing_dice((uint64_t)syncshim.option(step, SEED), index, PROBABILITY_ONE) >=
            (uint64_t)syncshim.option(step, P))
        return false;
    return !syncshim.option(step, TIMES) ||
           progress->doomed++ < (uint64_t)syncshim.option(step, TIMES);
}

static ssize_t refuse(const struct step *step, struct op *op)
{
    if (op->already_done)
        syncshim.next(step, op); /* it reached the kernel, and must be counted so */
    syncshim.rewritten(op);
    syncshim.count(step, FAILED, 1);
    return -syncshim.option(step, ERRNO);
}

static size_t writable_part(const struct op *op, size_t most)
{
    return op->file->kernel_flags & O_DIRECT ? most - most % DIRECT_BLOCK : most;
}

/* It ends with a whole buffer if it can, since a copy of the vector would not fit on the stack. */
static ssize_t write_part(const struct step *step, const struct op *op, size_t most)
{
    struct op part = *op;
    part.length = 0;
    for (part.iov_count = 0; part.length + op->iov[part.iov_count].iov_len <= most;)
        part.length += op->iov[part.iov_count++].iov_len;
    struct iovec first = {op->iov[part.iov_count].iov_base, most};
    if (!part.length) {
        part.iov = &first;
        part.iov_count = 1;
        part.length = most;
    }
    syncshim.rewritten(op);
    syncshim.count(step, SHORTENED, 1);
    return syncshim.next(step, &part);
}

/* truncate() and O_TRUNC come as an ftruncate with no descriptor, for policies to know of them. */
static bool may_fail(const struct step *step, const struct op *op)
{
    return syncshim.chosen(step, op->call) && (op->call != CALL_FTRUNCATE || op->file->fd >= 0);
}

/* As on a full disk, a write gets as far as there is room, and only the next one fails. */
static ssize_t keep_to_quota(const struct step *step, struct op *op)
{
    quota_used *used = &((struct progress *)syncshim.shared(step))->used;
    int64_t growth = quota_growth(op);
    int64_t claimed = growth > 0 ? quota_claim(used, syncshim.option(step, QUOTA), growth) : 0;
    ssize_t result;
    if (claimed < growth && may_fail(step, op) && must_fail(step)) {
        int64_t fitting = (int64_t)op->length - (growth - claimed);
        bool partly = (CALL_BIT(op->call) & CALLS_WRITE) && fitting > 0;
        size_t most = partly ? writable_part(op, (size_t)fitting) : 0;
        result = most ? write_part(step, op, most) : refuse(step, op);
    } else {
        result = syncshim.next(step, op);
    }
    *used += quota_taken(op, growth, result) - claimed;
    return result;
}

static ssize_t maybe_fail(const struct step *step, struct op *op)
{
    if (step->calls & CALL_BIT(CALL_UNLINK)) /* only with a quota, which may be 0 */
        return keep_to_quota(step, op);
    if (!syncshim.option(step, SHORT))
        return may_fail(step, op) && must_fail(step) ? refuse(step, op) : syncshim.next(step, op);
    size_t most = writable_part(op, (size_t)syncshim.option(step, SHORT));
    return most && most < op->length && must_fail(step) ? write_part(step, op, most)
                                                        : syncshim.next(step, op);
}

static const char *choose_calls(struct step *step, unsigned given)
{
    bool has_quota = given & 1U << QUOTA;
    if ((given & 1U << SHORT) && !step->option[SHORT])
        return "short= of fail must be at least 1";
    if (step->option[SHORT] && has_quota)
        return "fail takes short= or quota=, not both: chain two steps with '+'";
    if (!step->option[SHORT] && !has_quota)
        return NULL;
    call_set possible = step->option[SHORT] ? CALLS_WRITE : CALLS_GROWING;
    if (!(given & 1U << CALLS))
        step->calls = step->chosen = possible;
    if (step->option[SHORT])
        return step->chosen & ~possible ? "with short=, calls= of fail may name only writes" : NULL;
    if (step->chosen & ~possible)
        return "with quota=, calls= of fail may name only writes, fallocate and ftruncate";
    step->calls = CALLS_GROWING | CALLS_WITH(TO_NAME);
    if (!(given & 1U << ERRNO))
        step->option[ERRNO] = ENOSPC;
    return NULL;
}

const struct policy fail_policy = {
    .name = "fail",
    .summary = "Makes syncs or other calls fail, cuts writes short, or acts as a full disk.",
    .risk = "The program may stop, or mishandle the error and damage its data.",
    .traits = POLICY_EXTENDED,
    .options =
        (const struct policy_option[]){
            [ERRNO] = {"errno", OPTION_ERRNO, "EIO", .help = "The error, by name or number."},
            [AFTER] = {"after", OPTION_COUNT, "0", .help = "Let this many calls succeed first."},
            [TIMES] = {"times", OPTION_COUNT, "0", .help = "Stop after this many; 0 is never."},
            [P] = {"p", OPTION_PROBABILITY, "1", .help = "The chance that a call fails."},
            [SEED] = {"seed", OPTION_COUNT, "1", .help = "The same seed fails the same calls."},
            [SHORT] = {"short", OPTION_SIZE, "0",
                       .help = "If given, cut writes to this size instead."},
            [QUOTA] = {"quota", OPTION_SIZE, "0", "If given, files can grow by only this much.",
                       .max = 1LL << 60},
            {0},
        },
    .calls = CALLS_SYNC & ~CALL_BIT(CALL_SYNC), /* sync() has no way to report an error */
    .optional_calls = CALLS_GROWING | CALLS_READ | CALL_BIT(CALL_SYNC_FILE_RANGE) |
                      CALL_BIT(CALL_OPEN) | CALL_BIT(CALL_RENAME),
    .counters = (const char *const[]){[FAILED] = "failed", [SHORTENED] = "shortened", NULL},
    .shared_size = sizeof(struct progress),
    .read = maybe_fail,
    .write = maybe_fail,
    .sync = maybe_fail,
    .resize = maybe_fail,
    .extension = &(const struct extension){.name = maybe_fail, .adapt = choose_calls},
};
