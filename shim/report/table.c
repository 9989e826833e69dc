/* The dump as a table for people. */
#include <string.h>

#include "shim/base/sys.h"
#include "shim/report/output.h"

static const int named_rows[] = {-20, 9, 9, 9, 9, 9, 9, 9};

static void put_heading(struct output *out, const struct report *report)
{
    put(out, "Command ");
    for (const struct entry *word = report->command; word; word = word->next) {
        bool quoted = !*word->name || strchr(word->name, ' ');
        put(out, quoted ? " '" : " ");
        put_visible(out, word->name);
        put(out, quoted ? "'" : "");
    }
    put(out, "\nPolicy   ");
    put_visible(out, report->policy);
    put(out, report->changes ? " (since the last change)" : "");
    static const char *const verdicts[] = {
        [DURABLE_NO] = "NO: a power cut can lose synced data",
        [DURABLE_UNKNOWN] = "unknown: see the warnings",
        [DURABLE_YES] = "yes",
    };
    put(out, "\nDurable  ");
    put(out, verdicts[report->durability]);
    put(out, "\nElapsed  ");
    put(out, format_measured(report->elapsed_ns).text);
    put(out, report->live ? " so far, " : ", ");
    put_number(out, report->processes);
    put(out, report->processes == 1 ? " process" : " processes");
    put(out, "\nKernel   ");
    put_visible(out, report->kernel);
    for (const struct filesystem *each = report->filesystems; each; each = each->next) {
        if (!*each->type)
            continue;
        put(out, "\nStorage  ");
        put_visible(out, each->type);
        put(out, *each->mount ? " on " : "");
        put_visible(out, each->mount);
        put(out, " (");
        put_visible(out, each->options);
        put(out, *each->scheduler ? "), scheduler " : ")");
        put_visible(out, each->scheduler);
    }
    put(out, "\n");
}

static struct quantity time_if(bool known, uint64_t ns)
{
    return known ? format_measured(ns) : (struct quantity){"-"};
}

static void put_calls(struct output *out, const char *title,
                      const struct figures *const of[CALL_COUNT])
{
    put(out, "\n");
    PUT_ROW(out, named_rows, title, "count", "errors", "bytes", "total", "p50", "p99", "max");
    for (unsigned call = 0; call < CALL_COUNT; call++) {
        const struct figures *each = of[call];
        if (each)
            PUT_ROW(out, named_rows, call_name(call), format_count(each->count).text,
                    format_count(each->errors).text, format_size(each->bytes).text,
                    format_measured(each->total_ns).text,
                    time_if(each->has_percentiles, each->percentile_ns[P50]).text,
                    time_if(each->has_percentiles, each->percentile_ns[P99]).text,
                    format_measured(each->max_ns).text);
    }
}

#define SUMMARY_TITLES "read", "writes", "written", "syncs", "issued", "sync time"

/* A group's name comes first. A file's comes last, after its class, because it may be long. */
static const int file_rows[] = {0, 9, 9, 9, 9, 9, 9, 0, -6, 0};

static void put_summary(struct output *out, const struct subtotal *of, bool is_file)
{
    struct figures writes = usage_sum(&of->usage, VIEW_ASKED, CALLS_WRITE);
    struct figures syncs = usage_sum(&of->usage, VIEW_ASKED, CALLS_SYNC);
    PUT_ROW(out, is_file ? file_rows : named_rows, is_file ? "" : of->name,
            format_size(usage_sum(&of->usage, VIEW_ASKED, CALLS_READ).bytes).text,
            format_count(writes.count).text, format_size(writes.bytes).text,
            format_count(syncs.count).text,
            format_count(usage_sum(&of->usage, VIEW_ISSUED, CALLS_SYNC).count).text,
            time_if(syncs.count, syncs.total_ns).text, is_file ? "" : NULL, of->class, of->name);
}

static void put_groups(struct output *out, const char *title, const struct subtotal *group)
{
    if (!group)
        return;
    put(out, "\n");
    PUT_ROW(out, named_rows, title, SUMMARY_TITLES);
    for (; group; group = group->next)
        put_summary(out, group, false);
}

struct ranked {
    uint64_t ns;
    const struct subtotal *file;
};

/* Keeps the `limit` files with the most time in I/O, the busiest first. */
static void rank_files(struct ranked *ranks, size_t limit, const struct subtotal *file)
{
    for (size_t count = 0; file; file = file->next) {
        uint64_t ns =
            usage_sum(&file->usage, VIEW_ASKED, CALLS_READ | CALLS_WRITE | CALLS_SYNC).total_ns;
        size_t place = count < limit ? count++ : limit;
        for (; place && ranks[place - 1].ns < ns; place--)
            ranks[place] = ranks[place - 1];
        ranks[place] = (struct ranked){ns, file};
    }
}

static void put_files(struct output *out, const struct subtotal *files, size_t limit)
{
    size_t count = 0;
    for (const struct subtotal *file = files; file; file = file->next)
        count++;
    limit = limit < count ? limit : count;
    size_t size = (limit + 1) * sizeof(struct ranked); /* the last takes what falls off */
    struct ranked *ranks = limit ? pages_take(size) : NULL;
    if (!ranks)
        return;
    rank_files(ranks, limit, files);
    put(out, "\nFiles by time in reads, writes and syncs, ");
    put_number(out, limit);
    put(out, " of ");
    put_number(out, count);
    put(out, "\n");
    PUT_ROW(out, file_rows, "", SUMMARY_TITLES, "", "class", "path");
    for (size_t i = 0; i < limit; i++)
        put_summary(out, ranks[i].file, true);
    pages_give(ranks, size);
}

static void put_slowest(struct output *out, const struct slow_report *call)
{
    enum { MOST = 10 };
    static const int widths[] = {-12, 9, 8, -18, -15, 0};
    if (!call)
        return;
    put(out, "\nSlowest calls\n");
    PUT_ROW(out, widths, "time (UTC)", "took", "pid", "role", "call", "path");
    for (unsigned shown = 0; call && shown < MOST; call = call->next, shown++)
        PUT_ROW(out, widths, format_time_of_day(call->time_us).text,
                format_measured(call->duration_ns).text, format_count(call->pid).text, call->role,
                call->call, *call->path ? call->path : "-");
}

/* The first rules, and the latest changes. */
static void put_history(struct output *out, const struct report *report)
{
    enum { MOST = 20 };
    static const int widths[] = {-12, 9, 0, 0};
    size_t left = 0;
    for (const struct period *each = report->history; each; each = each->next)
        left++;
    put(out, "\nRules over time, with ");
    put_number(out, report->changes);
    put(out, report->changes == 1 ? " change\n" : " changes\n");
    PUT_ROW(out, widths, "from (UTC)", "elapsed", "", "rules");
    for (const struct period *each = report->history; each; each = each->next, left--) {
        if (each == report->history || left <= MOST)
            PUT_ROW(out, widths, format_time_of_day(each->time_us).text,
                    format_measured(each->elapsed_ns).text, "", each->policy);
        if (each == report->history && (left > MOST + 1 || left <= report->changes))
            put(out, "...\n");
    }
}

/* One line to each entry, leaving out the numbers that are zero. */
static void put_entries(struct output *out, const char *owner, const struct entry *entry)
{
    for (; entry; entry = entry->next) {
        if (!entry->text && !entry->number)
            continue;
        put(out, "  ");
        put_visible(out, owner);
        put(out, " ");
        put_visible(out, entry->name);
        put(out, ": ");
        if (entry->text)
            put_visible(out, entry->text);
        else
            put_number(out, entry->number);
        put(out, "\n");
    }
}

static void put_rule(struct output *out, const struct rule_report *rule)
{
    put(out, "Rule ");
    put_visible(out, rule->text);
    put(out, ": ");
    put_number(out, rule->files);
    put(out, rule->files == 1 ? " file, " : " files, ");
    put_number(out, rule->rewritten);
    put(out, rule->rewritten == 1 ? " call rewritten\n" : " calls rewritten\n");
    put_entries(out, "passed through,", rule->passed);
    for (const struct step_report *step = rule->steps; step; step = step->next) {
        put_entries(out, step->policy, step->labels);
        put_entries(out, step->policy, step->figures);
    }
}

void report_write_table(struct output *out, const struct report *report, size_t file_limit)
{
    put_heading(out, report);
    put_calls(out, "Asked for", report->usage.of[VIEW_ASKED]);
    put_calls(out, "Issued", report->usage.of[VIEW_ISSUED]);
    put_groups(out, "Class", report->classes);
    put_groups(out, "Role", report->roles);
    put_files(out, report->files, file_limit);
    put_slowest(out, report->slowest);
    if (report->changes)
        put_history(out, report);
    put(out, "\n");
    put(out, report->untimed ? "Counted, but not timed\n" : "");
    put_entries(out, "asynchronous", report->untimed);
    for (const struct rule_report *rule = report->rules; rule; rule = rule->next)
        put_rule(out, rule);
    for (const struct diagnostic *warning = report->diagnostics; warning; warning = warning->next) {
        put(out, "Warning: ");
        put_visible(out, warning->message);
        put(out, "\n");
    }
}
