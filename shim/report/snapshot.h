/*
 * From a segment to the model. The run may still be counting, and another user may have written
 * anything in it, so each value is read once and each string and reference is bounded.
 */
#pragma once

#include "shim/report/model.h"
#include "shim/run/run.h"

/*
 * Fills a zeroed report. A `live` run has lasted until now. Returns false without memory; either
 * way, end with pool_release().
 */
bool snapshot_take(struct report *report, struct run *run, const struct ruleset *rules, bool live);

/* Its parts. */
void snapshot_sums(struct report *report, struct run *run);
/* Returns how many calls the rule's shortcuts made, and warns if not all of them were timed. */
uint64_t snapshot_series_of_rule(struct report *report, struct run *run, const struct rule *rule,
                                 unsigned index);
void snapshot_system(struct report *report, struct run *run);
void snapshot_warn_of_rule(struct report *report, const struct rule *rule, unsigned index,
                           const struct rule_report *counts);
void snapshot_warn_of_classes(struct report *report, const struct ruleset *rules);
void snapshot_warn_of_run(struct report *report, struct run *run);
void snapshot_slowest(struct report *report, struct run *run);
void snapshot_history(struct report *report, const struct ruleset *first);
void snapshot_warn_of_changes(struct report *report, const struct ruleset *first, uint64_t unlisted,
                              bool forgot_tallies);

/* True if something may have touched files without the library's knowledge. */
bool snapshot_has_unseen_io(const struct run *run);

/* The rows of run->files that are in use. */
static inline unsigned file_rows_used(struct run *run)
{
    uint32_t count = run->file_row_count;
    return CLASS_COUNT + (count < MAX_FILE_ROWS ? count : MAX_FILE_ROWS);
}

/*
 * Beside its log and data, a database writes small files through stdio, such as its statistics, and
 * syncs each once or twice as it renames it into place. They change no result.
 */
enum { SIDE_FILE_BYTES = 1 << 20, SIDE_FILE_SYNCS = 2 };
bool report_writes_database(const struct report *report);
