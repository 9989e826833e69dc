#include "governing.h"

#include "links.h"
#include "shim/base/paths.h"
#include "shim/base/text.h"
#include "shim/run/counters.h"
#include "shim/run/live.h"
#include "symlink_dirs.h"

/*
 * This process's parsed copies of the run's slots. There is no lock, since a signal handler may
 * come here at any point. The first copy that no call holds is reused, so few are ever touched.
 */
enum { MAX_ADOPTED = 1024, CACHED_MATCHES = 1024, BEING_FILLED = 1 << 30 };

struct adopted {
    _Atomic uint32_t holds;
    uint64_t born; /* that of the slot; 0 if it is empty */
    struct ruleset rules;
    _Atomic uint64_t matched[CACHED_MATCHES]; /* a key's upper 48 bits, then a rule's index */
};

static struct adopted *_Atomic copies, *_Atomic latest;

/* ---- Adopting ---- */

/* With a `born` of 0, whichever rules it has will do. */
static bool try_hold(struct adopted *copy, uint64_t born)
{
    if (!copy)
        return false;
    if (copy->holds++ < BEING_FILLED && copy->born && (!born || copy->born == born))
        return true;
    copy->holds--;
    return false;
}

static struct adopted *claim(void)
{
    if (!copies) {
        struct adopted *table = pages_take(MAX_ADOPTED * sizeof *table), *none = NULL;
        if (!table)
            return NULL;
        if (!atomic_compare_exchange_strong(&copies, &none, table))
            pages_give(table, MAX_ADOPTED * sizeof *table);
    }
    for (struct adopted *copy = copies, *end = copy + MAX_ADOPTED; copy < end; copy++)
        if (copy != latest &&
            atomic_compare_exchange_strong(&copy->holds, &(uint32_t){0}, BEING_FILLED))
            return copy;
    return NULL;
}

static void discard(struct adopted *copy)
{
    chain_unlink(&copy->rules);
    rules_free(&copy->rules);
    memset(copy->matched, 0, sizeof copy->matched);
    copy->born = 0;
}

/* Returns it held, or NULL. */
static struct adopted *adopt(struct live_slot *slot, uint64_t born)
{
    struct adopted *copy = this_process.confined ? NULL : claim();
    if (!copy)
        return NULL;
    if (copy->born && copy->born != born)
        discard(copy);
    if (!copy->born && live_read(&this_run.rules, slot, born, &copy->rules)) {
        copy->born = born;
        if (!chain_link(&copy->rules))
            discard(copy);
    }
    bool adopted = copy->born;
    copy->holds -= BEING_FILLED - adopted;
    if (adopted)
        latest = copy;
    return adopted ? copy : NULL;
}

/* False if the rules changed meanwhile. Otherwise the setter sees that the slot is busy. */
static bool hold_slot(struct hold *hold, struct live *live, union live_word now)
{
    struct live_slot *slot = &live->slots[now.slot];
    hold->busy = &slot->busy[thread_shard()].calls;
    ++*hold->busy;
    uint64_t born = slot->born;
    if (live->current == now.word) {
        struct adopted *copy = latest;
        hold->rules = try_hold(copy, born) ? copy : adopt(slot, born);
        if (hold->rules)
            return true;
    }
    --*hold->busy;
    hold->busy = NULL;
    if (live->current != now.word)
        return false;
    note(INCIDENT_STALE_RULES, this_process.program);
    struct adopted *older = latest;
    hold->rules = try_hold(older, 0) ? older : NULL;
    return true;
}

/* ---- Matching ---- */

/* The file's row has its path, even after its descriptor is closed. */
static unsigned match_anew(const struct ruleset *rules, const struct file *file, const char *role)
{
    const char *opened = "/(unknown)", *resolved = opened;
    struct paths *paths = rules->selects_files ? paths_take() : NULL;
    if (paths) {
        struct text text = text_in(paths->resolved, sizeof paths->resolved);
        text_add(&text, file_row_path(file));
        if (text.length || descriptor_path(file->fd, paths->resolved) == 0) {
            resolved = paths->resolved;
            opened = symlink_dir_retrace(file->symlink_dir, paths);
        }
    }
    uint64_t role_rules;
    unsigned index = rules_match_file(rules, opened, resolved, file->class, &role_rules);
    paths_give(paths);
    role_rules &= rules_match_role(rules, role);
    return role_rules ? rules->role_rules[__builtin_ctzll(role_rules)] : index;
}

static unsigned match(struct adopted *copy, const struct file *file)
{
    const struct ruleset *rules = &copy->rules;
    if (file->kind == FILE_NONE || !rules->whole_system)
        return rules->whole_system;
    const char *role = rules->role_rule_count ? thread_with_role()->role : "";
    uint64_t key =
        file->path_hash +
        (text_hash(role) + ((uint64_t)file->symlink_dir << 8) + file->class) * 0x9e3779b97f4a7c15U;
    _Atomic uint64_t *place = &copy->matched[key % CACHED_MATCHES];
    uint64_t entry = atomic_load_explicit(place, memory_order_relaxed);
    if (!entry || (entry ^ key) > UINT16_MAX) {
        entry = (key & ~(uint64_t)UINT16_MAX) | match_anew(rules, file, role);
        atomic_store_explicit(place, entry, memory_order_relaxed);
    }
    return (uint16_t)entry;
}

/* ---- Holds ---- */

const struct file *hold_take(struct hold *hold, const struct file *file)
{
    struct live *live = this_run.rules.live;
    *hold = (struct hold){.file = *file};
    for (union live_word now; (now = live_current(live)).changes && !hold_slot(hold, live, now);)
        continue;
    hold->file.held_rule =
        hold->rules ? &hold->rules->rules.rules[match(hold->rules, file)] : rule_of(file);
    hold->file.rule = RULE_IS_HELD;
    return &hold->file;
}

void hold_release(struct hold *hold)
{
    if (hold->busy)
        --*hold->busy;
    hold->rules->holds--;
}

void count_governed(const struct file *file)
{
    HOLD_RULES(file);
    if (file->kind != FILE_NONE)
        count_match(rule_of(file), file);
}

void count_rewritten_for(const struct file *file)
{
    HOLD_RULES(file);
    count_rewritten(rule_of(file));
}

bool rule_wants(const struct file *file, enum call call)
{
    HOLD_RULES(file);
    return rule_of(file)->calls & CALL_BIT(call);
}
