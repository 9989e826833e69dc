/* Adds up the segment's cells, by class, role and file. */
#include <string.h>

#include "shim/base/text.h"
#include "shim/report/snapshot.h"

#define EVERY_CLASS ((1U << CLASS_COUNT) - 1)

/* What is being added up. It is too large for the stack. */
struct adder {
    struct run *run;
    struct pool *pool;
    unsigned spilled_classes; /* bit c: last_resort[c] counts too */
    size_t lane_count, row_count;
    enum series_list list; /* SERIES_OF_FILE if the rows are files' */
    struct series_walk walk;
    struct figures sum;
    bool unbinned; /* some of its calls are not in the histogram */
    uint64_t groups;
    uint64_t histogram[BUCKETS];
    const struct row *rows[(MAX_ROLES + 1) * CLASS_COUNT]; /* those that have series */
    const struct lane *lanes[(MAX_ROLES + 1) * CLASS_COUNT * SHARDS];
};

/* Returns its number of calls, and adds the rest. */
static uint64_t add_cell(struct adder *adder, const struct cell *cell)
{
    if (!cell)
        return 0;
    uint64_t calls = cell->count;
    adder->unbinned |= calls > 0;
    adder->sum.errors += cell->errors;
    adder->sum.bytes += cell->bytes;
    adder->sum.total_ns += cell->total_ns;
    uint64_t max_ns = cell->max_ns;
    if (max_ns > adder->sum.max_ns)
        adder->sum.max_ns = max_ns;

    /* Only a timed_cell has a bit set. */
    uint64_t groups = cell->groups & ((UINT64_C(1) << GROUPS) - 1);
    adder->groups |= groups;
    for (; groups; groups &= groups - 1) {
        unsigned first = (unsigned)__builtin_ctzll(groups) * GROUP_SIZE;
        for (unsigned bucket = first; bucket < first + GROUP_SIZE; bucket++) {
            uint64_t count = ((const struct timed_cell *)cell)->histogram[bucket];
            adder->histogram[bucket] += count;
            calls += count;
        }
    }
    return calls;
}

static uint64_t add_side(struct adder *adder, unsigned call, enum side side)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < adder->lane_count; i++)
        calls += add_cell(adder, arena_at(adder->run, adder->lanes[i]->cell[call][side]));
    for (unsigned class = 0; class < CLASS_COUNT; class ++)
        if (adder->spilled_classes & 1U << class)
            calls += add_cell(adder, &adder->run->last_resort[class][call][side].cell);
    return calls;
}

/* Its counts, and the times of the calls that are not in the cells yet. */
static void add_series(struct adder *adder, const struct series *series, unsigned call)
{
    uint64_t ns = series->ns[series_part_of(call)], calls = series->calls;
    uint64_t settled = series->settled;
    adder->sum.count += calls;
    if (CALL_BIT(call) & CALLS_WITH(MOVES))
        adder->sum.bytes += series->bytes;
    if (calls <= settled)
        return;
    adder->sum.total_ns += (calls - settled) * ns;
    if (ns > adder->sum.max_ns)
        adder->sum.max_ns = ns;
    adder->histogram[bucket_of(ns)] += calls - settled;
    adder->groups |= UINT64_C(1) << (bucket_of(ns) / GROUP_SIZE);
    adder->unbinned |= adder->list == SERIES_OF_FILE && !(CALL_BIT(call) & CALLS_SYNC);
}

static void add_all_series(struct adder *adder, unsigned call)
{
    add_side(adder, call, SIDE_SERIES);
    for (size_t i = 0; i < adder->row_count; i++)
        for (const struct series *each = series_at(&adder->walk, adder->rows[i]->series); each;
             each = series_at(&adder->walk, each->next[adder->list]))
            if (each->parts & CALL_BIT(call))
                add_series(adder, each, call);
}

/* Returns how many buckets have counts. With `bins`, it moves them there. */
static size_t collect_bins(struct adder *adder, struct bin *bins)
{
    size_t count = 0;
    for (uint64_t groups = adder->groups; groups; groups &= groups - 1) {
        unsigned first = (unsigned)__builtin_ctzll(groups) * GROUP_SIZE;
        for (unsigned bucket = first; bucket < first + GROUP_SIZE; bucket++) {
            if (!adder->histogram[bucket])
                continue;
            if (bins) {
                bins[count] = (struct bin){bucket_floor(bucket), adder->histogram[bucket]};
                adder->histogram[bucket] = 0;
            }
            count++;
        }
    }
    return count;
}

static const struct figures *add_call(struct adder *adder, unsigned call, enum side side)
{
    adder->sum = (struct figures){0};
    adder->groups = adder->unbinned = 0;
    uint64_t calls = add_side(adder, call, side) + add_side(adder, call, SIDE_BOTH);
    if (adder->row_count && (CALL_BIT(call) & CALLS_IN_SERIES) &&
        (side == SIDE_ASKED) == (series_part_of(call) == PART_ASKED))
        add_all_series(adder, call);
    adder->sum.count += calls;
    if (!adder->sum.count)
        return NULL;

    size_t bin_count = collect_bins(adder, NULL);
    struct figures *figures =
        pool_take(adder->pool, sizeof *figures + bin_count * sizeof(struct bin));
    if (!figures)
        return NULL;
    *figures = adder->sum;
    figures->bins = (struct bin *)(figures + 1);
    collect_bins(adder, figures->bins);
    /* Percentiles of only some of the calls would mislead. */
    figures->bin_count = adder->unbinned ? 0 : bin_count;
    figures_set_percentiles(figures);
    return figures;
}

static void choose_row(struct adder *adder, const struct row *row)
{
    if (row->series)
        adder->rows[adder->row_count++] = row;
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        const struct lane *lane = arena_at(adder->run, row->lane[shard]);
        if (lane)
            adder->lanes[adder->lane_count++] = lane;
    }
}

static void choose_roles(struct adder *adder, unsigned first, unsigned end, unsigned classes)
{
    for (unsigned role = first; role < end; role++)
        for (unsigned class = 0; class < CLASS_COUNT; class ++)
            if (classes & 1U << class)
                choose_row(adder, &adder->run->roles[role].by_class[class]);
    if (end > MAX_ROLES && adder->run->spilled)
        adder->spilled_classes = classes;
}

/* Adds up what was chosen, and forgets the choice. False if there was no call at all. */
static bool add_chosen(struct adder *adder, struct usage *usage)
{
    bool any = false;
    for (unsigned call = 0; call < CALL_COUNT; call++) {
        usage->of[VIEW_ASKED][call] = add_call(adder, call, SIDE_ASKED);
        usage->of[VIEW_ISSUED][call] = add_call(adder, call, SIDE_ISSUED);
        any |= usage->of[VIEW_ASKED][call] || usage->of[VIEW_ISSUED][call];
    }
    adder->lane_count = adder->row_count = adder->spilled_classes = 0;
    return any;
}

/* Appends a group for what was chosen, unless that is nothing, and moves `end` past it. */
static struct subtotal *add_group(struct adder *adder, struct subtotal ***end, const char *name)
{
    if (!adder->lane_count && !adder->row_count && !adder->spilled_classes)
        return NULL;
    struct usage usage;
    struct subtotal *group =
        add_chosen(adder, &usage) ? pool_take(adder->pool, sizeof *group) : NULL;
    if (group) {
        group->name = name;
        group->usage = usage;
        **end = group;
        *end = &group->next;
    }
    return group;
}

static void add_roles(struct adder *adder, struct subtotal **end, unsigned named)
{
    for (unsigned role = 0; role < named; role++) {
        const char *name = pool_copy(adder->pool, adder->run->roles[role].name, ROLE_SIZE);
        if (*name) {
            choose_roles(adder, role, role + 1, EVERY_CLASS);
            add_group(adder, &end, name);
        }
    }
    for (unsigned role = 0; role < named; role++)
        if (!adder->run->roles[role].name[0])
            choose_roles(adder, role, role + 1, EVERY_CLASS);
    if (named == MAX_ROLES || adder->run->spilled)
        choose_roles(adder, MAX_ROLES, MAX_ROLES + 1, EVERY_CLASS);
    struct subtotal *rest = add_group(adder, &end, "(other roles)");
    if (rest)
        rest->spill = true;
}

static void add_files(struct adder *adder, struct subtotal **end)
{
    unsigned used = file_rows_used(adder->run);
    adder->list = SERIES_OF_FILE;
    for (unsigned i = 0; i < used; i++) {
        unsigned index = (i + CLASS_COUNT) % used; /* the spill rows come last */
        const struct file_row *row = &adder->run->files[index];
        bool spill = index < CLASS_COUNT;
        const char *path = spill ? "(other files)" : arena_at(adder->run, row->path);
        if (!path)
            continue;
        choose_row(adder, &row->row);
        struct subtotal *group = add_group(adder, &end, path);
        if (!group)
            continue;
        unsigned class = spill ? index : row->class;
        group->name = pool_copy(adder->pool, path, PATH_MAX);
        group->class = class_name(class < CLASS_COUNT ? class : CLASS_OTHER);
        group->spill = spill;
        group->streamed = row->stdio_writes;
        group->syncs_within_writes = row->syncs_within_writes;
        group->untimed_bytes = row->untimed_bytes;
        group->untimed_syncs = row->untimed_syncs;
    }
}

/* The unused role rows are skipped, since reading a page of the segment allocates it. */
static void choose_classes(struct adder *adder, unsigned named, unsigned classes)
{
    choose_roles(adder, 0, named, classes);
    if (named == MAX_ROLES || adder->run->spilled)
        choose_roles(adder, MAX_ROLES, MAX_ROLES + 1, classes);
}

void snapshot_sums(struct report *report, struct run *run)
{
    struct adder *adder = pool_take(&report->pool, sizeof *adder);
    if (!adder)
        return;
    adder->run = run;
    adder->pool = &report->pool;
    adder->walk = series_walk_of(run);
    /* Each is read for every such call: in the total, and for its class, its role and its file. */
    adder->walk.steps_left *= (size_t)__builtin_popcountll(CALLS_IN_SERIES) * 4;
    unsigned named = 0;
    while (named < MAX_ROLES && run->roles[named].hash)
        named++;

    choose_classes(adder, named, EVERY_CLASS);
    add_chosen(adder, &report->usage);
    struct subtotal **end = &report->classes;
    for (unsigned class = 0; class < CLASS_COUNT; class ++) {
        choose_classes(adder, named, 1U << class);
        add_group(adder, &end, class_name(class));
    }
    add_roles(adder, &report->roles, named);
    add_files(adder, &report->files);
}

uint64_t snapshot_series_of_rule(struct report *report, struct run *run, const struct rule *rule,
                                 unsigned index)
{
    struct series_walk walk = series_walk_of(run);
    uint64_t calls = 0, timed = 0;
    for (const struct series *each = series_at(&walk, rule->tallies->series); each;
         each = series_at(&walk, each->next[SERIES_OF_RULE])) {
        calls += each->calls;
        timed += each->timed;
    }
    if (calls <= timed)
        return calls;
    char message[256];
    struct text text = text_in(message, sizeof message);
    text_add(&text, "Only ");
    text_add_number(&text, timed);
    text_add(&text, " of the ");
    text_add_number(&text, calls);
    text_add(&text, " writes and syncs that never entered the kernel were timed, so their times "
                    "are estimates. Counts and bytes are exact.");
    diagnostic_add(report, (struct diagnostic){.code = "times_sampled",
                                               .message = message,
                                               .subject = rule->text,
                                               .count = calls - timed,
                                               .rule = index});
    return calls;
}
