/* The sentences with which a dump says what its figures leave out. */
#include <string.h>

#include "shim/report/snapshot.h"
#include "shim/text.h"

/* A sentence is `before`, the incident's detail and `after`; or `before` alone. */
static const struct {
    const char *unseen; /* the cause's short name, if I/O went round the library */
    const char *before, *after;
} incidents[INCIDENT_COUNT] = {
    [INCIDENT_IO_URING] = {"io_uring", "The program ",
                           " set up io_uring: the I/O and syncs that go through it are neither "
                           "counted nor governed."},
    [INCIDENT_KERNEL_AIO] = {"aio", "The program ",
                             " set up kernel AIO: the I/O and syncs that go through it are neither "
                             "counted nor governed."},
    [INCIDENT_POSIX_AIO] = {"aio", "The program ",
                            " used POSIX AIO: those reads and writes are neither counted nor "
                            "governed."},
    [INCIDENT_KERNEL_COPY] = {"kernel_copy", "The program ",
                              " wrote a file with sendfile, splice or copy_file_range: those bytes "
                              "are neither counted nor governed."},
    [INCIDENT_WRITABLE_MAP] = {"mmap", "The file ",
                               " has a shared writable mapping (mmap): stores to it are neither "
                               "counted nor governed, though its syncs are."},
    [INCIDENT_ENVIRONMENT] = {"environment", "The program ",
                              " was started with an environment that lacks the library: its I/O is "
                              "neither counted nor governed."},
    [INCIDENT_OPAQUE_PROGRAM] = {"opaque_program", "The program ",
                                 " is static, written in Go, setuid or has file capabilities: its "
                                 "I/O is neither counted nor governed."},
    [INCIDENT_NESTED_RUN] = {"nested_run", "The program ",
                             " had other settings and started a run of its own: its I/O is not in "
                             "this dump."},
    [INCIDENT_INHERITED_SYNC] = {NULL, "The file ",
                                 " was inherited open with O_SYNC or O_DSYNC, which cannot be "
                                 "weakened: its writes stay synchronous."},
    [INCIDENT_SECOND_USER] = {"second_user",
                              "Processes changed to more than one user: programs that the earlier "
                              "user started afterwards are not counted.",
                              NULL},
    [INCIDENT_NO_PROC] = {NULL,
                          "Without /proc, inherited descriptors and renamed files have no "
                          "known path, so a rule may have missed them.",
                          NULL},
    [INCIDENT_SANDBOX] = {NULL, "The program ",
                          " installed a seccomp filter that forbids the library's housekeeping: "
                          "paths and counts may be incomplete."},
    [INCIDENT_TRACE_LOST] = {NULL, "The trace ", " could not be written in full: it lacks rows."},
};

static void warn(struct report *report, const char *before, const char *subject, const char *after,
                 uint64_t cases)
{
    size_t size = strlen(before) + strlen(subject) + strlen(after) + 64;
    char *sentence = pool_take(&report->pool, size);
    if (!sentence)
        return;
    struct text text = text_in(sentence, size);
    text_add(&text, before);
    text_add(&text, subject);
    text_add(&text, after);
    if (cases > 1) {
        text_add(&text, " This is the first of ");
        text_add_number(&text, cases);
        text_add(&text, " such cases.");
    }
    entry_append(&report->pool, &report->warnings, sentence, NULL, 0);
}

static void add_unseen(struct report *report, const char *cause)
{
    if (cause && !entry_find(report->unseen, cause))
        entry_append(&report->pool, &report->unseen, cause, NULL, 0);
}

void snapshot_warn_of_rule(struct report *report, const struct rule *rule,
                           const struct rule_report *counts)
{
    bool only_counts = true;
    for (unsigned i = 0; i < rule->step_count; i++)
        only_counts &= strcmp(rule->steps[i].policy->name, "pass") == 0;
    if (counts->rewritten)
        return;
    if (!counts->files)
        warn(report, RULE_WARNING, counts->text, "' matched nothing.", 0);
    else if (!only_counts)
        warn(report, RULE_WARNING, counts->text, "' matched files but rewrote nothing.", 0);
}

static void warn_of_stdio(struct report *report, struct run *run)
{
    const char *example = "without a row of its own";
    uint64_t files = 0;
    bool matters = false;
    for (unsigned i = 0, used = file_rows_used(run); i < used; i++) {
        const struct file_row *row = &run->files[i];
        if (!row->stdio_writes)
            continue;
        unsigned class = i < CLASS_COUNT ? i : row->class;
        bool database_file = class == CLASS_WAL || class == CLASS_DATA;
        const char *path = arena_at(run, row->path);
        if (path && (!files || (database_file && !matters)))
            example = path;
        matters |= database_file;
        files++;
    }
    if (files)
        warn(report, "The file ", pool_copy(&report->pool, example, PATH_MAX),
             " was open for writing through stdio: those writes are neither counted nor governed, "
             "though its syncs are.",
             files);
    if (matters)
        add_unseen(report, "stdio");
}

void snapshot_warn_of_run(struct report *report, struct run *run)
{
    for (unsigned i = 0; i < INCIDENT_COUNT; i++) {
        const struct incident_record *record = &run->incidents[i];
        uint64_t count = record->count;
        if (!count)
            continue;
        if (incidents[i].after)
            warn(report, incidents[i].before,
                 pool_copy(&report->pool, record->detail, sizeof record->detail),
                 incidents[i].after, count);
        else
            warn(report, incidents[i].before, "", "", 0);
        add_unseen(report, incidents[i].unseen);
    }
    warn_of_stdio(report, run);
    if (!run->counting)
        warn(report, "This run keeps no statistics, since SYNCSHIM_STATS is not set.", "", "", 0);
}
