#include "live.h"

#include <string.h>
#include <unistd.h>

#include "shim/base/clock.h"
#include "shim/rules/syntax.h"

/* ---- What cannot change ---- */

static bool same_step(const struct step *a, const struct step *b)
{
    return a->policy == b->policy && a->calls == b->calls && a->chosen == b->chosen &&
           memcmp(a->option, b->option, sizeof a->option) == 0;
}

static bool same_selector(const struct rule *a, const struct rule *b)
{
    struct span one = span_of(a->text), other = span_of(b->text);
    span_take(&one, '@');
    span_take(&other, '@');
    if (!one.start || !other.start)
        return one.start == other.start;
    one = span_trim(one);
    other = span_trim(other);
    return one.length == other.length && memcmp(one.start, other.start, one.length) == 0;
}

/* A policy that owns files also writes outside calls, through the steps that first followed it. */
static bool same_ending(const struct rule *a, unsigned in_a, const struct rule *b, unsigned in_b)
{
    if (a->step_count - in_a != b->step_count - in_b || !same_selector(a, b))
        return false;
    while (in_a < a->step_count)
        if (!same_step(&a->steps[in_a++], &b->steps[in_b++]))
            return false;
    return true;
}

/* The step of `set` that stands for step `index` of another set's rule, or NULL. */
static const struct step *twin_in(const struct ruleset *set, const struct rule *rule,
                                  unsigned index)
{
    const struct step *step = &rule->steps[index];
    for (const struct rule *other = set->rules; other < set->rules + set->count; other++)
        for (unsigned s = 0; s < other->step_count; s++)
            if (step->policy->owner ? same_ending(rule, index, other, s)
                                    : same_step(step, &other->steps[s]))
                return &other->steps[s];
    return NULL;
}

/* A call is no place for a policy's start(), so such a step keeps the state that it began with. */
static bool is_fixed(const struct policy *policy)
{
    return policy->owner || policy->start;
}

static bool refuse_owner(struct parser *parser, const struct rule *rule, unsigned index,
                         const char *verb)
{
    return parser_fail(parser,
                       "a change cannot %s %q: %s holds files, so it keeps its options, its "
                       "selector and the steps after it for the whole run",
                       verb, span_of(rule->text), rule->steps[index].policy->name);
}

static bool keeps_owners(struct parser *parser, const struct ruleset *first,
                         const struct ruleset *rules)
{
    for (const struct rule *rule = first->rules; rule < first->rules + first->count; rule++)
        for (unsigned s = 0; s < rule->step_count; s++)
            if (rule->steps[s].policy->owner && !twin_in(rules, rule, s))
                return refuse_owner(parser, rule, s, "remove or alter");
    return true;
}

/* ---- A slot's layout ---- */

static bool place_file_state(struct parser *parser, const struct ruleset *first, struct rule *rule,
                             unsigned index)
{
    struct step *step = &rule->steps[index];
    size_t offset = first->live_inode_offset, earlier = 0;
    for (const struct policy *const *policy = first->policies; *policy != step->policy; policy++)
        offset += live_inode_size(*policy);
    for (unsigned s = 0; s < index; s++)
        earlier += rule->steps[s].policy == step->policy;
    step->inode_offset = (uint32_t)(offset + earlier * inode_state_size(step->policy));
    return !step->policy->inode_size || earlier < LIVE_STEPS_WITH_FILE_STATE ||
           parser_fail(parser, "a change can have %s at most %u times in one chain",
                       step->policy->name, (unsigned)LIVE_STEPS_WITH_FILE_STATE);
}

static bool inherit_state(struct parser *parser, const struct ruleset *first, struct rule *rule,
                          unsigned index)
{
    struct step *step = &rule->steps[index];
    const struct step *twin = twin_in(first, rule, index);
    if (!twin && step->policy->owner)
        return refuse_owner(parser, rule, index, "add");
    if (!twin)
        return parser_fail(parser,
                           "%s has work to do when a program starts, so a change can use it only "
                           "with options that the run began with",
                           step->policy->name);
    step->shared = twin->shared;
    step->inode_offset = twin->inode_offset;
    return true;
}

/* Writes nothing in the slot. A plug-in's stand-in gives the same layout as the plug-in. */
static bool bind(struct parser *parser, const struct ruleset *first, struct live_slot *slot,
                 struct ruleset *rules)
{
    struct layout layout = {.base = slot->state};
    for (unsigned r = 0; r <= rules->count; r++) {
        struct rule *rule = &rules->rules[r];
        rule->tallies = layout_reserve(&layout, sizeof *rule->tallies, ARENA_UNIT);
        rule->matches = (struct matches){slot->matches, LENGTH_OF(slot->matches), r};
        for (unsigned s = 0; s < rule->step_count; s++) {
            struct step *step = &rule->steps[s];
            size_t size = step->policy->owner ? 0 : step->policy->shared_size;
            step->tallies = layout_reserve(&layout, sizeof *step->tallies, ARENA_UNIT);
            step->shared =
                layout_reserve(&layout, size, size >= LIVE_ALIGNMENT ? LIVE_ALIGNMENT : ARENA_UNIT);
            if (!(is_fixed(step->policy) ? inherit_state : place_file_state)(parser, first, rule,
                                                                             s))
                return false;
        }
    }
    return layout.size <= sizeof slot->state ||
           parser_fail(parser,
                       "the rules need more than the %u MiB that a change has for counters and "
                       "state, which is enough for about 150 rules",
                       (unsigned)LIVE_STATE_SIZE >> 20);
}

bool live_read(const struct ruleset *first, struct live_slot *slot, uint64_t born,
               struct ruleset *rules)
{
    char error[RULES_ERROR_SIZE];
    struct parser parser = {.error = text_in(error, sizeof error)};
    char *text = pages_take(sizeof slot->text);
    if (!text)
        return false;
    memcpy(text, slot->text, strnlen(slot->text, MAX_RULES_TEXT));
    atomic_thread_fence(memory_order_acquire);
    bool parsed = born && slot->born == born && rules_parse(text, first->policies, rules, error);
    pages_give(text, sizeof slot->text);
    if (parsed && keeps_owners(&parser, first, rules) && bind(&parser, first, slot, rules))
        return true;
    if (parsed)
        rules_free(rules);
    return false;
}

/* ---- The history ---- */

static uint64_t text_end_of(const struct live *live, uint64_t number)
{
    return number ? live->history[number % LIVE_HISTORY].text_end : 0;
}

static void record(struct run *run, struct live *live, uint64_t number, const char *text)
{
    uint64_t end = text_end_of(live, number - 1);
    for (const char *letter = text; *letter; letter++)
        live->texts[end++ % LIVE_HISTORY_TEXT] = *letter;
    live->history[number % LIVE_HISTORY] =
        (struct live_change){clock_ns(CLOCK_MONOTONIC) - run->started_ns, clock_ns(CLOCK_REALTIME),
                             end, (uint32_t)strlen(text)};
}

bool live_recall(const struct live *live, uint64_t number, struct live_change *change,
                 char text[MAX_RULES_TEXT + 1])
{
    *change = live->history[number % LIVE_HISTORY];
    if (change->text_length > MAX_RULES_TEXT)
        return false;
    uint64_t start = change->text_end - change->text_length;
    for (uint32_t i = 0; i < change->text_length; i++)
        text[i] = live->texts[(start + i) % LIVE_HISTORY_TEXT];
    text[change->text_length] = '\0';

    /* Both rings keep a margin for the change that may be under way. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t latest = live_current(live).changes;
    return latest + 1 - number < LIVE_HISTORY &&
           text_end_of(live, latest) + MAX_RULES_TEXT - start <= LIVE_HISTORY_TEXT;
}

/* ---- Changing ---- */

static bool is_busy(const struct live_slot *slot)
{
    for (unsigned i = 0; i < SHARDS; i++)
        if (slot->busy[i].calls)
            return true;
    return false;
}

/* So that fail:times=1 fails once more. State that a policy reports holds figures, and stays. */
static bool restarts(const struct policy *policy)
{
    return policy->shared_size && !is_fixed(policy) && !policy->report;
}

static bool has_restarting_step(const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        for (unsigned s = 0; s < rule->step_count; s++)
            if (restarts(rule->steps[s].policy))
                return true;
    return false;
}

static void restart_policies(const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        for (const struct step *step = rule->steps; step < rule->steps + rule->step_count; step++)
            if (restarts(step->policy))
                memset(step->shared, 0, step->policy->shared_size);
}

static bool is_current(const struct live *live, union live_word now, const struct live_slot *slot)
{
    return now.changes && slot == &live->slots[now.slot];
}

/* A setter that was killed may have filled a slot whose rules never came into force. */
static void drop_unfinished(struct live *live, union live_word now)
{
    for (struct live_slot *slot = live->slots; slot < live->slots + LIVE_SLOTS; slot++)
        if (slot->born > now.changes)
            slot->born = 0;
}

/* A slot whose tallies these rules can carry on. State is never cleared under a call. */
static struct live_slot *slot_with(struct live *live, union live_word now,
                                   const struct ruleset *rules)
{
    bool clears = has_restarting_step(rules);
    for (struct live_slot *slot = live->slots; slot < live->slots + LIVE_SLOTS; slot++)
        if (slot->born && strncmp(slot->text, rules->text, sizeof slot->text) == 0 &&
            !(clears && (is_current(live, now, slot) || is_busy(slot))))
            return slot;
    return NULL;
}

/* An empty slot, or else the one that was set longest ago, if possible with no call under way. */
static struct live_slot *least_missed(struct live *live, union live_word now)
{
    struct live_slot *best = NULL;
    uint64_t least = UINT64_MAX;
    for (struct live_slot *slot = live->slots; slot < live->slots + LIVE_SLOTS; slot++) {
        uint64_t worth = slot->born ? slot->last_set : 0;
        if (is_current(live, now, slot) || (best && worth >= least))
            continue;
        worth += is_busy(slot) ? now.changes : 0;
        if (!best || worth < least) {
            best = slot;
            least = worth;
        }
    }
    return best;
}

/* Whole pages go back to the kernel, so that a run's memory does not grow with its changes. */
static void wipe(char *start, size_t size)
{
    size_t page = (size_t)getpagesize(), head = -(uintptr_t)start % page;
    size_t whole = (size - head) / page * page;
    if (sys(SYS_madvise, start + head, whole, MADV_REMOVE) < 0)
        whole = 0;
    memset(start, 0, head);
    memset(start + head + whole, 0, size - head - whole);
}

static void fill(struct live_slot *slot, const char *text, uint64_t number)
{
    size_t kept = offsetof(struct live_slot, matches);
    slot->born = 0;
    atomic_thread_fence(memory_order_release);
    wipe((char *)slot + kept, sizeof *slot - kept);
    memcpy(slot->text, text, strlen(text) + 1);
    slot->born = number;
}

static bool change(struct parser *parser, struct run *run, const struct ruleset *first,
                   struct ruleset *rules)
{
    struct live *live = first->live;
    union live_word word = live_current(live);
    drop_unfinished(live, word);
    struct live_slot *same = slot_with(live, word, rules);
    struct live_slot *slot = same ? same : least_missed(live, word);
    if (!keeps_owners(parser, first, rules) || !bind(parser, first, slot, rules))
        return false;

    word.changes++;
    if (same) {
        restart_policies(rules);
    } else {
        word.forgot |= slot->born || slot->last_set;
        fill(slot, rules->text, word.changes);
    }
    word.slot = (unsigned)(slot - live->slots) % LIVE_SLOTS;
    word.weakened |= rules_weaken(rules);
    record(run, live, word.changes, rules->text);
    live->current = word.word;
    slot->last_set = word.changes;
    return true;
}

bool live_set(struct run *run, const struct ruleset *first, struct ruleset *rules,
              char error[RULES_ERROR_SIZE])
{
    struct parser parser = {.error = text_in(error, RULES_ERROR_SIZE)};
    uint64_t signals = signals_block();
    bool locked = lock_take(&first->live->setting, WAIT_UNLESS_STOPPED) != LOCK_BUSY;
    bool changed = locked ? change(&parser, run, first, rules)
                          : parser_fail(&parser, "another 'syncshim set' is stopped in the middle "
                                                 "of a change: continue or kill it");
    if (locked)
        lock_give(&first->live->setting);
    signals_restore(signals);
    return changed;
}
