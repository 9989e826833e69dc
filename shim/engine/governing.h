/*
 * Which rule governs a file. The descriptor table answers by the rules that the run began with.
 * In a live run, a call first takes a hold on the rules of that moment, and goes on with a copy of
 * the file that names its rule among them. So it never sees two sets, nor one that is being freed.
 */
#pragma once

#include "state.h"

enum { RULE_IS_HELD = UINT16_MAX }; /* as a file's `rule`: see its `held_rule` */

/* The rule that governs the file for this thread. */
static inline const struct rule *rule_of(const struct file *file)
{
    if (unlikely(file->role_rules)) {
        if (file->rule == RULE_IS_HELD)
            return file->held_rule;
        uint64_t matching = file->role_rules & thread_with_role()->role_rules;
        if (matching)
            return &this_run.rules.rules[this_run.rules.role_rules[__builtin_ctzll(matching)]];
    }
    return &this_run.rules.rules[file->rule];
}

struct hold {
    struct adopted *rules; /* NULL if there is nothing to let go of */
    _Atomic int32_t *busy;
    struct file file;
};

static inline bool needs_hold(const struct file *file)
{
    return unlikely(this_run.live) && file->rule != RULE_IS_HELD;
}

/* Returns the copy, which is good until the release. Both leave errno alone. */
const struct file *hold_take(struct hold *hold, const struct file *file);
void hold_release(struct hold *hold);

static inline void hold_end(struct hold *hold)
{
    if (unlikely(hold->rules))
        hold_release(hold);
}

/* Until the end of the block, the pointer `file` leads to a file that rule_of() is right about. */
#define HOLD_RULES(file)                                                                           \
    __attribute__((cleanup(hold_end))) struct hold hold;                                           \
    hold.rules = NULL;                                                                             \
    (file) = needs_hold(file) ? hold_take(&hold, file) : (file)

/* These hold the rules for themselves. The last two add to the figures of the file's rule. */
bool rule_wants(const struct file *file, enum call call);
void count_governed(const struct file *file);
void count_rewritten_for(const struct file *file);
