/* The sentences with which a dump says what its figures leave out. */
#include <string.h>
#include <sys/stat.h>

#include "policies/registry.h"
#include "shim/base/clock.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/report/snapshot.h"
#include "shim/run/members.h"

#define NO_ROW "without a row of its own"
#define ONLY_COUNTED                                                                               \
    ": its reads, writes and syncs there are counted, but not timed or traced, and only noop "     \
    "governs them. With --refuse-async it may fall back to plain calls."

/* A sentence is `before`, the incident's detail and `after`; or `before` alone. */
static const struct {
    const char *code;
    const char *unseen; /* the cause's short name, if I/O bypassed the library */
    const char *before, *after;
    bool hides_syncs; /* so nobody can say whether they were made */
} incidents[INCIDENT_COUNT] = {
    [INCIDENT_IO_URING] = {.code = "io_uring",
                           "io_uring",
                           "The program ",
                           " set up io_uring without a shared liburing: the I/O and syncs that go "
                           "through it are neither counted nor governed.",
                           .hides_syncs = true},
    [INCIDENT_LIBURING] = {.code = "io_uring",
                           "io_uring",
                           "The program ",
                           " set up io_uring" ONLY_COUNTED},
    [INCIDENT_UNSEEN_REQUESTS] = {.code = "io_uring",
                                  "io_uring",
                                  "The program ",
                                  " gave io_uring requests for registered files, or a ring of an "
                                  "unknown kind: those are neither counted nor governed.",
                                  .hides_syncs = true},
    [INCIDENT_KERNEL_AIO] = {.code = "kernel_aio",
                             "aio",
                             "The program ",
                             " set up kernel AIO" ONLY_COUNTED},
    [INCIDENT_LOST_SYNC] =
        {.code = "kernel_aio",
         NULL,
         "The file ",
         " got an asynchronous write without the O_SYNC or O_DSYNC that a policy had taken off, "
         "since a sandbox kept the library from putting it back.",
         .hides_syncs = true},
    [INCIDENT_POSIX_AIO] = {.code = "posix_aio",
                            "aio",
                            "The program ",
                            " used POSIX AIO: those reads and writes are neither counted nor "
                            "governed."},
    [INCIDENT_KERNEL_COPY] = {.code = "kernel_copy",
                              "kernel_copy",
                              "The program ",
                              " wrote a file with sendfile, splice or copy_file_range: those bytes "
                              "are neither counted nor governed."},
    [INCIDENT_WRITABLE_MAP] = {.code = "writable_map",
                               "mmap",
                               "The file ",
                               " has a shared writable mapping (mmap): stores to it are neither "
                               "counted nor governed, though its syncs are."},
    [INCIDENT_ENVIRONMENT] = {.code = "environment",
                              "environment",
                              "The program ",
                              " was started with an environment that lacks the library: its I/O is "
                              "neither counted nor governed.",
                              .hides_syncs = true},
    [INCIDENT_OPAQUE_PROGRAM] =
        {.code = "opaque_program",
         "opaque_program",
         "The program ",
         " is static, written in Go, privileged or built for another system: its "
         "I/O is neither counted nor governed. 'syncshim run --via seccomp' reaches the syncs of "
         "static and Go programs.",
         .hides_syncs = true},
    [INCIDENT_NESTED_RUN] = {.code = "nested_run",
                             "nested_run",
                             "The program ",
                             " had other settings and started a run of its own: its I/O is not in "
                             "this dump.",
                             .hides_syncs = true},
    [INCIDENT_INHERITED_SYNC] =
        {.code = "inherited_sync",
         NULL,
         "The file ",
         " was inherited open with O_SYNC or O_DSYNC, or opened so before the rules "
         "changed. That cannot be weakened: its writes stay synchronous."},
    [INCIDENT_SECOND_USER] = {.code = "second_user",
                              "second_user",
                              "Processes changed to more than one user: programs that the earlier "
                              "user started afterwards are not counted.",
                              NULL,
                              .hides_syncs = true},
    [INCIDENT_NO_PROC] = {.code = "no_proc",
                          NULL,
                          "Without /proc, inherited descriptors and renamed files have no "
                          "known path, so a rule may have missed them.",
                          NULL},
    [INCIDENT_SANDBOX] = {.code = "sandbox",
                          NULL,
                          "The program ",
                          " installed a seccomp filter that forbids the library's housekeeping: "
                          "paths and counts may be incomplete."},
    [INCIDENT_DIRECT_BINDING] = {.code = "direct_binding",
                                 "direct_binding",
                                 "A program bound code straight to libc, by ",
                                 ": the calls of that code are neither counted nor governed.",
                                 .hides_syncs = true},
    [INCIDENT_LIBRARY_UNREADABLE] = {.code = "library_unreadable",
                                     "environment",
                                     "The program ",
                                     " was started where the library is missing or unreadable, as "
                                     "in a chroot: its I/O is neither counted nor governed.",
                                     .hides_syncs = true},
    [INCIDENT_NEVER_JOINED] =
        {.code = "never_joined",
         "never_joined",
         "The program ",
         " was started but never joined the run: it could not load the library or reach the run, "
         "or it ended first. Its I/O is not in this dump.",
         .hides_syncs = true},
    [INCIDENT_STACKED_PRELOAD] =
        {.code = "stacked_preload",
         "stacked_preload",
         "",
         " intercepts opens, writes or syncs too, as a preloaded library does: what is counted may "
         "not be what the program asked for or the kernel got.",
         .hides_syncs = true},
    [INCIDENT_LONG_PATH] = {.code = "long_path",
                            NULL,
                            "The program ",
                            " used a file whose path is longer than 4095 bytes: a rule with a path "
                            "or a class may have missed it."},
    [INCIDENT_LINKED_LIBURING] = {.code = "io_uring",
                                  "io_uring",
                                  "The program ",
                                  " has liburing linked in or looks its functions up, so it can "
                                  "set up io_uring unnoticed: any I/O and syncs that go "
                                  "through it are neither counted nor governed.",
                                  .hides_syncs = true},
    [INCIDENT_SPLIT_DESCRIPTORS] =
        {.code = "split_descriptors",
         NULL,
         "The program ",
         " unshared its descriptors from a thread, or shared them with another process: each later "
         "call was slower, and rules matched only resolved paths."},
    [INCIDENT_STALE_RULES] = {.code = "stale_rules",
                              NULL,
                              "The program ",
                              " could not follow a change of the rules, in a sandbox or for lack "
                              "of memory: it made calls under earlier ones."},
    [INCIDENT_TRACE_LOST] = {.code = "trace_lost",
                             NULL,
                             "The trace ",
                             " could not be written in full: it lacks rows."},
    [INCIDENT_SPLIT_RUN] = {.code = "split_run",
                            "split_run",
                            "The program ",
                            " was started where the run's shared memory cannot be reached, as in "
                            "another IPC namespace: its I/O is not in this dump.",
                            .hides_syncs = true},
    [INCIDENT_LOST_RUN] = {.code = "split_run",
                           "split_run",
                           "The program ",
                           " began this run because its parent's had ended or was in another IPC "
                           "namespace: that run's I/O is not in this dump.",
                           .hides_syncs = true},
    [INCIDENT_SECCOMP] = {.code = "seccomp",
                          "seccomp",
                          "With --via seccomp only syncs are seen: opens, reads, writes, mappings "
                          "and calls on names are neither counted nor governed.",
                          NULL},
    [INCIDENT_SECCOMP_PRESUMED] =
        {.code = "seccomp_presumed",
         "seccomp",
         "With --via seccomp, writes and calls on names are recorded before they are made: each is "
         "presumed to succeed in full, and is not timed. Reads, mappings, closes, copies within "
         "the "
         "kernel and opens that change nothing are not seen.",
         NULL},
    [INCIDENT_SECCOMP_HIDDEN] =
        {.code = "seccomp_hidden",
         "seccomp_hidden",
         "The supervisor may not look into the program ",
         ", which is not dumpable, is another user's or is 32-bit: its calls went to the kernel "
         "ungoverned, with unknown files, times and results.",
         .hides_syncs = true},
    [INCIDENT_SECCOMP_REOPENED] =
        {.code = "seccomp_untimed",
         "seccomp_untimed",
         "The supervisor may not take the descriptors of the program ",
         ", as under Yama or in a container without CAP_SYS_PTRACE: the rules applied, but the "
         "figures lack the time and the errors of the syncs that reached the kernel."},
    [INCIDENT_SECCOMP_MSYNC] = {.code = "seccomp_untimed",
                                "seccomp_untimed",
                                "The program ",
                                " made its msync calls itself, after the rules had applied: the "
                                "figures lack their time and their errors."},
    [INCIDENT_SECCOMP_SYNC_WRITES] =
        {.code = "seccomp_sync_writes",
         "seccomp_sync_writes",
         "The program ",
         " asked for O_SYNC, O_DSYNC or the like: with --via seccomp such writes stay synchronous, "
         "and no rule governs or times the syncs within them."},
    [INCIDENT_SECCOMP_ASYNC] = {.code = "seccomp_async",
                                "seccomp_async",
                                "The program ",
                                " set up io_uring or kernel AIO: with --via seccomp the syncs that "
                                "go through it are neither counted nor governed.",
                                .hides_syncs = true},
    [INCIDENT_SECCOMP_THREADS] = {.code = "seccomp_threads",
                                  NULL,
                                  "The supervisor could start no more threads, so some syncs may "
                                  "have waited for others.",
                                  NULL},
    [INCIDENT_SECCOMP_KILLED] = {.code = "seccomp_killed",
                                 "seccomp_killed",
                                 "The supervisor was killed: every later sync failed with ENOSYS, "
                                 "and is not counted.",
                                 NULL,
                                 .hides_syncs = true},
};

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
