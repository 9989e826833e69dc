/* The parts of a report that say when: the slowest calls, and the changes of a live run's rules. */
#include <string.h>

#include "shim/base/clock.h"
#include "shim/report/snapshot.h"
#include "shim/run/live.h"

static const char *path_of(struct run *run, const struct slow_call *call, unsigned index)
{
    if (call->has_own_path)
        return run->slowest_paths[index];
    const char *path =
        call->row < LENGTH_OF(run->files) ? arena_at(run, run->files[call->row].path) : NULL;
    return path ? path : "";
}

static void add_slow_call(struct report *report, struct run *run, unsigned index)
{
    const struct slow_call *entry = &run->slowest[index];
    uint64_t ns = entry->ns;
    if (!ns || ns == SLOW_CALL_UNFINISHED)
        return;
    struct slow_report *call = pool_take(&report->pool, sizeof *call);
    unsigned which = entry->call;
    if (!call || which >= CALL_COUNT)
        return;
    *call = (struct slow_report){
        .time_us = entry->time_ns / 1000,
        .pid = (uint64_t)(entry->pid > 0 ? entry->pid : 0),
        .duration_ns = ns,
        .role = pool_copy(&report->pool, entry->role, sizeof entry->role),
        .call = call_name(which),
        .path = pool_copy(&report->pool, path_of(run, entry, index), PATH_MAX)};
    atomic_thread_fence(memory_order_acquire);
    if (entry->ns != ns) /* a slower call took its place meanwhile */
        return;
    struct slow_report **place = &report->slowest;
    while (*place && (*place)->duration_ns >= ns)
        place = &(*place)->next;
    call->next = *place;
    *place = call;
}

void snapshot_slowest(struct report *report, struct run *run)
{
    report->has_slowest = true;
    for (unsigned i = 0; i < SLOWEST_ROOM; i++)
        add_slow_call(report, run, i);
    struct slow_report **end = &report->slowest;
    for (unsigned i = 0; i < SLOWEST_SHOWN && *end; i++)
        end = &(*end)->next;
    *end = NULL;
}

static void prepend_period(struct report *report, const struct live_change *change,
                           const char *text)
{
    struct period *period = pool_take(&report->pool, sizeof *period);
    if (!period)
        return;
    *period = (struct period){report->history, change->elapsed_ns, change->time_ns / 1000,
                              pool_copy(&report->pool, text, MAX_RULES_TEXT)};
    report->history = period;
}

void snapshot_history(struct report *report, const struct ruleset *first)
{
    union live_word now = live_current(first->live);
    char *text = pool_take(&report->pool, MAX_RULES_TEXT + 1);
    uint64_t number = now.changes;
    for (struct live_change change; text && number && now.changes - number < LIVE_HISTORY &&
                                    live_recall(first->live, number, &change, text);
         number--) {
        prepend_period(report, &change, text);
        if (number == now.changes && report->history)
            report->policy = report->history->policy;
    }
    prepend_period(report, &(struct live_change){.time_ns = first->live->began_ns}, first->text);
    report->changes = now.changes;
    if (now.weakened)
        report->durability = DURABLE_NO;
    snapshot_warn_of_changes(report, first, number, now.forgot);
}
