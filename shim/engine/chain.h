/* The chains of steps that operations and notices travel down. */
#pragma once

#include "governing.h"
#include "links.h"

ssize_t chain_run(const struct step *step, struct op *op);

/* The rules of a live run may come to want any call. */
static inline bool any_rule_wants(enum call call)
{
    for (unsigned i = 0; i < this_run.rules.count; i++)
        if (this_run.rules.rules[i].calls & CALL_BIT(call))
            return true;
    return this_run.live;
}

/* All leave errno alone. notify() returns the first error that a step gave. */
int notify(enum notice notice, const struct file *file);
void notify_all(enum notice notice);
void notify_of_lock(const struct file *file, const struct flock *lock);
