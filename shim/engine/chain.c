#include "chain.h"

#include "kernel.h"
#include "policies/support/timing.h"

/* ---- Running ---- */

static policy_callback *callback_for(const struct policy *policy, call_set call)
{
    if (call & CALLS_WRITE)
        return policy->write;
    if (call & CALLS_READ)
        return policy->read;
    if (call & CALLS_RESIZE)
        return policy->resize;
    if (call & CALLS_WITH(TO_NAME))
        return policy->extension->name;
    return call & CALLS_WITH(TO_MAP) ? policy->map : policy->sync;
}

ssize_t chain_run(const struct step *step, struct op *op)
{
    call_set call = CALL_BIT(op->call);
    for (; step; step = step->next) {
        policy_callback *callback = step->calls & call ? callback_for(step->policy, call) : NULL;
        if (callback)
            return callback(step, op);
    }
    return kernel_issue(op);
}

ssize_t step_next(const struct step *step, struct op *op)
{
    return chain_run(step->next, op);
}

static int notify_step(const struct step *step, enum notice notice, const struct file *file)
{
    if (step->owner.notice)
        return step->owner.notice(step, notice, file);
    if (notice == NOTICE_OPENED && step->policy->opened)
        step->policy->opened(step, file);
    if (notice == NOTICE_REUSED && step->policy->reused)
        step->policy->reused(step, file);
    return 0;
}

int notify(enum notice notice, const struct file *file)
{
    HOLD_RULES(file);
    int saved = errno, first_error = 0;
    for (const struct step *step = rule_of(file)->chain; step; step = step->next) {
        int error = notify_step(step, notice, file);
        if (!first_error)
            first_error = error;
    }
    errno = saved;
    return first_error;
}

void notify_all(enum notice notice)
{
    int saved = errno;
    for (const struct policy *const *policy = this_run.rules.policies; *policy; policy++) {
        const struct step *step = (*policy)->owner ? first_step(&this_run.rules, *policy) : NULL;
        if (step)
            notify_step(step, notice, NULL);
    }
    errno = saved;
}

void notify_of_lock(const struct file *file, const struct flock *lock)
{
    int saved = errno;
    for (const struct step *step = rule_of(file)->chain; step; step = step->next)
        if (step->owner.lock_changed)
            step->owner.lock_changed(file, lock);
    errno = saved;
}

/* ---- For policies ---- */

const struct step *file_step(const struct policy *policy, const struct file *file)
{
    const struct step *step = rule_of(file)->chain;
    while (step && step->policy != policy)
        step = step->next;
    return step;
}

void shared_lend(void *pages, size_t size, const _Atomic int32_t *in_use)
{
    run_lend(this_run.segment, pages, size, in_use);
}

void op_rewritten(const struct op *op)
{
    if (op->request)
        op->request->rewritten = true;
}

void step_passed(const struct step *step, unsigned reason)
{
    if (this_run.counting && !step->unselected && reason < MAX_REASONS)
        atomic_fetch_add_explicit(&step->tallies->shard[thread_shard()].passed[reason], 1,
                                  memory_order_relaxed);
}

void step_count(const struct step *step, unsigned counter, uint64_t amount)
{
    if (this_run.counting && counter < MAX_COUNTERS)
        atomic_fetch_add_explicit(&step->tallies->shard[thread_shard()].counter[counter], amount,
                                  memory_order_relaxed);
}

static int64_t step_option(const struct step *step, unsigned index)
{
    return index < MAX_OPTIONS ? step->option[index] : 0;
}

static bool step_chose(const struct step *step, enum call call)
{
    return step->chosen & CALL_BIT(call);
}

static void *step_shared(const struct step *step)
{
    return step->shared;
}

static struct file_info file_info(const struct file *file)
{
    return (struct file_info){file->fd,   file->flags,  file->kernel_flags,
                              file->kind, file->device, file->number};
}

struct syncshim syncshim = {
    .next = step_next,
    .rewritten = op_rewritten,
    .passed = step_passed,
    .count = step_count,
    .option = step_option,
    .chosen = step_chose,
    .shared = step_shared,
    .file_state = file_state,
    .file_info = file_info,
    .now = timing_now,
    .sleep_until = timing_sleep_until,
};
