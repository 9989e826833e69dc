#include "links.h"

static const struct step *step_in_rule(const struct rule *rule, const struct policy *policy)
{
    for (unsigned i = 0; i < rule->step_count; i++)
        if (rule->steps[i].policy == policy)
            return &rule->steps[i];
    return NULL;
}

const struct step *first_step(const struct ruleset *rules, const struct policy *policy)
{
    const struct step *step = NULL;
    for (unsigned i = 0; i < rules->count && !step; i++)
        step = step_in_rule(&rules->rules[i], policy);
    return step;
}

static bool wants_reads(const struct step *chain)
{
    while (chain && !(chain->policy->read && (chain->calls & CALLS_READ)))
        chain = chain->next;
    return chain;
}

static void prepend(struct rule *rule, struct step *step)
{
    step->next = rule->chain;
    rule->chain = step;
    if (step->policy->read && (step->calls & CALLS_READ)) {
        bool alone = !wants_reads(step->next);
        rule->read_gate = alone && (step->policy->traits & POLICY_GATES_READS) ? step : NULL;
    }
    rule->calls |= step->policy->read ? step->calls : step->calls & ~(call_set)CALLS_READ;
    if (step->policy->traits & POLICY_WEAKENS)
        rule->weakened |= step->calls;
}

static bool add_unselected_steps(struct ruleset *rules, const struct step *owner)
{
    struct step *copies = pages_take((rules->count + 1) * sizeof *copies);
    if (!copies)
        return false;
    for (unsigned i = 0; i <= rules->count; i++) {
        if (step_in_rule(&rules->rules[i], owner->policy))
            continue;
        copies[i] = *owner;
        copies[i].unselected = true;
        prepend(&rules->rules[i], &copies[i]);
    }
    return true;
}

bool chain_link(struct ruleset *rules)
{
    for (unsigned i = 0; i < rules->count; i++) {
        struct rule *rule = &rules->rules[i];
        for (unsigned s = rule->step_count; s-- > 0;)
            prepend(rule, &rule->steps[s]);
    }
    for (const struct policy *const *policy = rules->policies; *policy; policy++) {
        const struct step *owner = (*policy)->owner ? first_step(rules, *policy) : NULL;
        if (owner && !add_unselected_steps(rules, owner))
            return false;
    }
    return true;
}

void chain_unlink(struct ruleset *rules)
{
    /* The last rule has no steps of its own, so its chain has the last of each owner's copies. */
    for (const struct step *step = rules->rules[rules->count].chain, *next; step; step = next) {
        next = step->next;
        pages_give((struct step *)step - rules->count, (rules->count + 1) * sizeof *step);
    }
}
