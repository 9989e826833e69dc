/* Decides on the warnings with which a dump says what its figures leave out. */
#include <string.h>
#include <sys/stat.h>

#include "policies/registry.h"
#include "shim/base/clock.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/report/incidents.h"
#include "shim/report/snapshot.h"
#include "shim/run/members.h"

#define NO_ROW "without a row of its own"

static const struct {
    const char *name, *effect;
} tables[TABLE_COUNT] = {
    [TABLE_INODES] = {"inodes", " is full: policies that keep state for each file, such as sort "
                                "and pmem, left later files alone."},
    [TABLE_FILES] = {"files", " is full: later files share one row for each class."},
    [TABLE_ROLES] = {"roles", " is full: later roles share one row."},
    [TABLE_MATCHES] = {"matched paths", " is full: a rule's figure for files may be too high."},
    [TABLE_DEVICES] = {"devices", " is full: later file systems are not listed."},
    [TABLE_MEMBERS] = {"processes", " was full: this dump may lack the end of the run."},
};

bool snapshot_has_unseen_io(const struct run *run)
{
    for (unsigned i = 0; i < INCIDENT_COUNT; i++)
        if (run->incidents[i].count && incidents[i].unseen)
            return true;
    for (unsigned i = 0; i < MAX_AWAITED; i++)
        if (run->awaited_keys[i])
            return true;
    return false;
}

/* Adds `diagnostic`, with its subject between `before` and `after` as the message. */
static void warn(struct report *report, struct diagnostic diagnostic, const char *before,
                 const char *after)
{
    size_t size = strlen(before) + strlen(diagnostic.subject) + strlen(after) + 64;
    char *sentence = pool_take(&report->pool, size);
    if (!sentence)
        return;
    struct text text = text_in(sentence, size);
    text_add(&text, before);
    text_add(&text, diagnostic.subject);
    text_add(&text, after);
    if (diagnostic.count > 1) {
        text_add(&text, " This is the first of ");
        text_add_number(&text, diagnostic.count);
        text_add(&text, " such cases.");
    }
    diagnostic.message = sentence;
    diagnostic_add(report, diagnostic);
}

static struct diagnostic about(const char *code, const char *subject, uint64_t count)
{
    return (struct diagnostic){.code = code, .subject = subject, .count = count, .rule = NO_RULE};
}

static void add_unseen(struct report *report, const char *cause)
{
    if (cause && !entry_find(report->unseen, cause))
        entry_append(&report->pool, &report->unseen, cause, NULL, 0);
}

static bool is_built_in(const struct policy *policy)
{
    const struct policy *const *known = policies;
    while (*known && *known != policy)
        known++;
    return *known;
}

/* A plug-in only claims to be durable, so the claim is checked against the counts. */
static void warn_of_dropped_syncs(struct report *report, const struct policy *policy)
{
    struct figures asked = usage_sum(&report->usage, VIEW_ASKED, CALLS_SYNC);
    struct figures issued = usage_sum(&report->usage, VIEW_ISSUED, CALLS_SYNC);
    if (report->durability == DURABLE_NO || is_built_in(policy) ||
        issued.count + asked.errors >= asked.count)
        return;
    report->durability = DURABLE_UNKNOWN;
    warn(report, about("plugin_dropped_syncs", policy->name, 1), "The plug-in ",
         " does not say that it weakens syncs, but fewer reached the kernel than succeeded.");
}

void snapshot_warn_of_rule(struct report *report, const struct rule *rule, unsigned index,
                           const struct rule_report *counts)
{
    for (unsigned i = 0; i < rule->step_count; i++)
        warn_of_dropped_syncs(report, rule->steps[i].policy);

    /* Of a rule that only counts, nothing can be wrong but its selector. */
    if (counts->rewritten || (counts->only_counts && (counts->files || !rule->selector)))
        return;
    struct diagnostic diagnostic =
        about(counts->files ? "rule_rewrote_nothing" : "rule_matched_nothing", counts->text, 1);
    diagnostic.rule = index;
    warn(report, diagnostic, "The rule '",
         counts->files ? "' matched files but rewrote nothing." : "' matched nothing.");
}

void snapshot_warn_of_changes(struct report *report, const struct ruleset *first, uint64_t unlisted,
                              bool forgot_tallies)
{
    if (unlisted)
        warn(report, about("history_cut", "", 1),
             "The rules changed so often that the history lacks the older changes.", "");
    if (!forgot_tallies)
        return;
    warn(report, about("rules_forgotten", "", 1),
         "The run had over 32 different sets of rules: the older ones' own figures are left out, "
         "though their calls are counted.",
         "");
    for (const struct policy *const *policy = first->policies; *policy; policy++)
        warn_of_dropped_syncs(report, *policy);
}

static bool was_asked(struct run *run, const struct row *row, call_set calls)
{
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        const struct lane *lane = arena_at(run, row->lane[shard]);
        for (unsigned call = 0; lane && call < CALL_COUNT; call++)
            if (calls & CALL_BIT(call) &&
                (lane->cell[call][SIDE_ASKED] || lane->cell[call][SIDE_BOTH]))
                return true;
    }
    return false;
}

static bool is_large(const char *path)
{
    struct stat status = {0};
    return sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
           status.st_size >= SIDE_FILE_BYTES;
}

static bool is_database_class(const char *class)
{
    return strcmp(class, class_name(CLASS_WAL)) == 0 || strcmp(class, class_name(CLASS_DATA)) == 0;
}

bool report_writes_database(const struct report *report)
{
    for (const struct subtotal *class = report->classes; class; class = class->next)
        if (is_database_class(class->name) &&
            usage_sum(&class->usage, VIEW_ISSUED, CALLS_WRITE).count)
            return true;
    return false;
}

/* Every server writes a pid file or the like as a stream, and that changes no result. */
static void warn_of_stdio(struct report *report)
{
    const char *example = NO_ROW;
    uint64_t files = 0;
    bool any_database_file = false;
    uint64_t harmless_syncs = report_writes_database(report) ? SIDE_FILE_SYNCS : 0;
    for (const struct subtotal *file = report->files; file; file = file->next) {
        if (!file->streamed)
            continue;
        bool database_file = is_database_class(file->class);
        if (!database_file &&
            usage_sum(&file->usage, VIEW_ASKED, CALLS_SYNC).count <= harmless_syncs &&
            (file->spill || !is_large(file->name)))
            continue;
        if (!file->spill && (!files || (database_file && !any_database_file)))
            example = file->name;
        any_database_file |= database_file;
        files++;
    }
    if (files)
        warn(report, about("stdio", example, files), "The file ",
             " was open for writing through stdio, which the library cannot follow in this "
             "program: those writes are neither counted nor governed, though its syncs are.");
    if (any_database_file)
        add_unseen(report, "stdio");
}

static void warn_of_incident(struct report *report, enum incident i, const char *detail,
                             uint64_t count)
{
    if (!count)
        return;
    if (incidents[i].after)
        warn(report, about(incidents[i].code, detail, count), incidents[i].before,
             incidents[i].after);
    else
        warn(report, about(incidents[i].code, "", 1), incidents[i].before, "");
    add_unseen(report, incidents[i].unseen);
    if (incidents[i].hides_syncs && report->durability == DURABLE_YES)
        report->durability = DURABLE_UNKNOWN;
}

/* Whatever its name, a mapped file that is synced holds data. One that is not is shared memory. */
static void warn_of_mappings(struct report *report, struct run *run)
{
    const char *example = NULL;
    uint64_t files = 0;
    for (unsigned i = 0, used = file_rows_used(run); i < used; i++) {
        const struct file_row *row = &run->files[i];
        if (row->mapped_writes && was_asked(run, &row->row, CALLS_SYNC) && !files++)
            example = arena_at(run, row->path);
    }
    warn_of_incident(report, INCIDENT_WRITABLE_MAP,
                     pool_copy(&report->pool, example ? example : NO_ROW, PATH_MAX), files);
}

static void warn_of_absent_programs(struct report *report, struct run *run)
{
    /* While the run goes on, a program may still be loading. */
    enum { LOADING_SECONDS = 5 };
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), programs = 0;
    const char *example = "";
    for (unsigned i = 0; i < MAX_AWAITED; i++) {
        if (!run->awaited_keys[i])
            continue;
        const struct awaited *awaited = &run->awaited[i];
        uint64_t since_ns = awaited->since_ns;
        bool overdue = since_ns && since_ns + (uint64_t)LOADING_SECONDS * NS_PER_SECOND < now_ns;
        if ((overdue || !report->live) && !programs++)
            example = pool_copy(&report->pool, awaited->path, sizeof awaited->path);
    }
    warn_of_incident(report, INCIDENT_NEVER_JOINED, example, programs);
}

static void take_untimed(struct report *report, struct run *run)
{
    static const char *const keys[] = {[UNTIMED_READS] = "reads",
                                       [UNTIMED_WRITES] = "writes",
                                       [UNTIMED_BYTES_WRITTEN] = "bytes_written",
                                       [UNTIMED_SYNCS] = "syncs"};
    if (run->untimed[UNTIMED_READS] || run->untimed[UNTIMED_WRITES] || run->untimed[UNTIMED_SYNCS])
        for (unsigned i = 0; i < UNTIMED_COUNT; i++)
            entry_append(&report->pool, &report->untimed, keys[i], NULL, run->untimed[i]);
}

void snapshot_warn_of_run(struct report *report, struct run *run)
{
    take_untimed(report, run);
    for (unsigned i = 0; i < INCIDENT_COUNT; i++) {
        const struct incident_record *record = &run->incidents[i];
        uint64_t count = record->count;
        warn_of_incident(report, i, pool_copy(&report->pool, record->detail, sizeof record->detail),
                         count);
    }
    for (unsigned i = 0; i < TABLE_COUNT; i++)
        if (run->full[i])
            warn(report, about("table_full", tables[i].name, 1), "The run's table of ",
                 tables[i].effect);
    if (!entry_find(report->unseen, incidents[INCIDENT_WRITABLE_MAP].unseen))
        warn_of_mappings(report, run);
    warn_of_absent_programs(report, run);
    uint64_t supervisor = run->supervisor;
    if (supervisor && members_can_be_judged(run) && !member_is_alive(supervisor))
        warn_of_incident(report, INCIDENT_SECCOMP_KILLED, "", run->supervisor != 0);
    warn_of_stdio(report);
    if (!run->counting)
        warn(report, about("no_statistics", "", 1),
             "This run keeps no statistics, since SYNCSHIM_STATS is not set.", "");
}
