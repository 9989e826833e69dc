#include "shim/report/snapshot.h"
#include "policies/support/reporter.h"
#include "shim/base/clock.h"
#include "shim/run/live.h"

#include <string.h>
#include <time.h>

struct collector {
    struct reporter reporter; /* first, so that callbacks can cast it back */
    struct report *report;
    struct step_report *step;
    unsigned rule;
};

static void add_number(struct pool *pool, struct entry **list, const char *name, uint64_t number)
{
    struct entry *entry = entry_find(*list, name);
    if (entry)
        entry->number += number;
    else
        entry_append(pool, list, name, NULL, number);
}

static void collect_figure(struct reporter *reporter, const char *name, uint64_t value)
{
    struct collector *collector = (struct collector *)reporter;
    add_number(&collector->report->pool, &collector->step->figures, name, value);
}

static void collect_label(struct reporter *reporter, const char *name, const char *value)
{
    struct collector *collector = (struct collector *)reporter;
    if (!entry_find(collector->step->labels, name))
        entry_append(&collector->report->pool, &collector->step->labels, name, value, 0);
}

static void collect_warning(struct reporter *reporter, const char *code, const char *sentence)
{
    struct collector *collector = (struct collector *)reporter;
    diagnostic_add(collector->report, (struct diagnostic){.code = code,
                                                          .message = sentence,
                                                          .subject = collector->step->policy,
                                                          .count = 1,
                                                          .rule = collector->rule});
}

static void collect_not_durable(struct reporter *reporter)
{
    ((struct collector *)reporter)->report->durability = DURABLE_NO;
}

/* `first` is a counter of the first shard. Shards that no thread took stay unread, and sparse. */
static uint64_t sum_shards(const struct tallies *tallies, const _Atomic uint64_t *first,
                           unsigned shards)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < shards; i++)
        sum += *(const _Atomic uint64_t *)((const char *)first + i * sizeof tallies->shard[0]);
    return sum;
}

/* `again` says that an earlier set of rules has shown the state of the policies that own files. */
static void take_step(struct report *report, struct rule_report *rule, unsigned index,
                      struct step_report *result, const struct step *step, unsigned shards,
                      bool again)
{
    const struct policy *policy = step->policy;
    const struct tallies *tallies = step->tallies;
    result->policy = pool_copy(&report->pool, policy->name, PLUGIN_NAME_SIZE);
    for (unsigned i = 0; policy->reasons && policy->reasons[i]; i++)
        add_number(&report->pool, &rule->passed, policy->reasons[i],
                   sum_shards(tallies, &tallies->shard[0].passed[i], shards));
    for (unsigned i = 0; policy->counters && policy->counters[i]; i++)
        add_number(&report->pool, &result->figures, policy->counters[i],
                   sum_shards(tallies, &tallies->shard[0].counter[i], shards));
    if (policy->traits & POLICY_WEAKENS)
        report->durability = DURABLE_NO;
    bool has_calls = policy->calls | policy->optional_calls;
    rule->only_counts &= !has_calls && !policy->open_flags;
    rule->acts_at_open |= !has_calls && policy->open_flags;
    struct collector collector = {
        {collect_figure, collect_label, collect_warning, collect_not_durable},
        report,
        result,
        index};
    if (policy->report && !(again && policy->owner))
        policy->report(step, &collector.reporter);
}

/* A rule that several of a live run's sets have is one entry of the report. NULL without memory. */
static struct rule_report *entry_for(struct report *report, const struct rule *rule,
                                     unsigned *index)
{
    struct rule_report **place = &report->rules;
    for (*index = 0; *place && strcmp((*place)->text, rule->text) != 0; ++*index)
        place = &(*place)->next;
    if (!*place && (*place = pool_take(&report->pool, sizeof **place))) {
        (*place)->text = pool_copy(&report->pool, rule->text, MAX_RULES_TEXT);
        (*place)->only_counts = true;
    }
    return *place;
}

static void take_rule(struct report *report, struct run *run, const struct rule *rule,
                      unsigned shards, bool again)
{
    unsigned index;
    struct rule_report *result = entry_for(report, rule, &index);
    if (!result)
        return;
    const struct tallies *tallies = rule->tallies;
    uint64_t files = sum_shards(tallies, &tallies->shard[0].files, shards);
    result->files = files > result->files ? files : result->files;
    result->rewritten += sum_shards(tallies, &tallies->shard[0].rewritten, shards) +
                         snapshot_series_of_rule(report, run, rule, index);
    struct step_report **step = &result->steps;
    for (unsigned i = 0; i < rule->step_count; i++, step = &(*step)->next) {
        if (!*step && !(*step = pool_take(&report->pool, sizeof **step)))
            return;
        take_step(report, result, index, *step, &rule->steps[i], shards, again);
    }
}

/* Reads the sets that changes have brought in, oldest first, and returns how many there are. */
static unsigned read_later_sets(const struct ruleset *first, struct ruleset sets[LIVE_SLOTS])
{
    struct live *live = first->live;
    uint64_t changes = live_current(live).changes, born = 0;
    unsigned count = 0;
    for (unsigned round = 0; round < LIVE_SLOTS && born < changes; round++) {
        struct live_slot *next = NULL;
        uint64_t least = changes + 1;
        for (struct live_slot *slot = live->slots; slot < live->slots + LIVE_SLOTS; slot++) {
            uint64_t its = slot->born;
            if (its > born && its < least) {
                least = its;
                next = slot;
            }
        }
        born = least;
        count += next && live_read(first, next, born, &sets[count]);
    }
    return count;
}

static void take_rules(struct report *report, struct run *run, const struct ruleset *first,
                       unsigned shards)
{
    struct ruleset *sets = pool_take(&report->pool, (1 + LIVE_SLOTS) * sizeof *sets);
    if (!sets)
        return;
    sets[0] = *first;
    unsigned count = 1 + (first->live ? read_later_sets(first, sets + 1) : 0);
    for (unsigned i = 0; i < count; i++)
        for (unsigned r = 0; r < sets[i].count; r++)
            take_rule(report, run, &sets[i].rules[r], shards, i > 0);
    for (unsigned i = 0; i < count; i++) {
        for (unsigned r = 0, index; r < sets[i].count; r++) {
            const struct rule_report *counts = entry_for(report, &sets[i].rules[r], &index);
            if (counts)
                snapshot_warn_of_rule(report, &sets[i].rules[r], index, counts);
        }
        if (i > 0)
            rules_free(&sets[i]);
    }
}

static void take_command(struct report *report, struct run *run)
{
    size_t size = run->command_size;
    if (size > COMMAND_SIZE)
        size = COMMAND_SIZE;
    struct entry **end = &report->command;
    for (size_t at = 0; at < size; end = &(*end)->next) {
        *end = pool_take(&report->pool, sizeof **end);
        if (!*end)
            return;
        (*end)->name = pool_copy(&report->pool, run->command + at, size - at);
        at += strlen((*end)->name) + 1;
    }
}

static uint64_t elapsed_ns(struct run *run, bool live)
{
    uint64_t start = run->started_ns;
    uint64_t end = live ? clock_ns(CLOCK_MONOTONIC) : run->last_seen_ns;
    return end > start ? end - start : 0;
}

bool snapshot_take(struct report *report, struct run *run, const struct ruleset *rules, bool live)
{
    report->policy = pool_copy(&report->pool, rules->text, MAX_RULES_TEXT);
    report->durability = DURABLE_YES;
    report->live = live;
    report->pid = (uint32_t)run->first_pid;
    report->processes = run->processes;
    report->elapsed_ns = elapsed_ns(run, live);
    take_command(report, run);
    snapshot_system(report, run);
    snapshot_sums(report, run);

    uint32_t taken = run->next_shard;
    unsigned shards = taken < SHARDS ? taken + 1 : SHARDS;
    take_rules(report, run, rules, shards);
    if (rules->live)
        snapshot_history(report, rules);
    snapshot_slowest(report, run);
    if (!report->changes) /* the sync time cannot be told apart by the rules in force */
        snapshot_warn_of_classes(report, rules);
    snapshot_warn_of_run(report, run);
    return !report->pool.exhausted;
}
