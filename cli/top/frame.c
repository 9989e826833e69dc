#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/top/frame.h"

struct frame {
    const struct screen *screen;
    double seconds;
};

/* What some calls did in the interval. A latency of 0 is unknown. */
struct activity {
    uint64_t count, bytes, total_ns, p50_ns, p99_ns;
};

__attribute__((format(printf, 3, 4))) static void show(const struct frame *frame, bool heading,
                                                       const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    frame->screen->show(line, heading);
}

static void show_row(const struct frame *frame, bool heading, const int widths[],
                     const char *const cells[])
{
    struct output line = {.fd = -1}; /* a row is far shorter than the buffer */
    put_row(&line, widths, cells);
    show(frame, heading, "%.*s", (int)line.length - 1, line.buffer);
}
#define SHOW_ROW(frame, heading, widths, ...)                                                      \
    show_row(frame, heading, widths, (const char *const[]){__VA_ARGS__, NULL})

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

static struct activity totals(const struct usage *before, const struct usage *now, enum view view,
                              call_set calls)
{
    struct figures a = usage_sum(before, view, calls);
    struct figures b = usage_sum(now, view, calls);
    return (struct activity){.count = growth(a.count, b.count),
                             .bytes = growth(a.bytes, b.bytes),
                             .total_ns = growth(a.total_ns, b.total_ns)};
}

/* The totals, and percentiles of just the calls that the histograms gained. */
static struct activity with_latency(const struct usage *before, const struct usage *now,
                                    call_set calls)
{
    struct activity activity = totals(before, now, VIEW_ASKED, calls);
    if (!activity.count)
        return activity;
    struct bin bins[BUCKETS];
    for (unsigned bucket = 0; bucket < BUCKETS; bucket++)
        bins[bucket] = (struct bin){bucket_floor(bucket), 0};
    uint64_t timed = 0;
    for (unsigned call = 0; call < CALL_COUNT; call++) {
        const struct figures *a = before->of[VIEW_ASKED][call];
        const struct figures *b = calls & CALL_BIT(call) ? now->of[VIEW_ASKED][call] : NULL;
        for (size_t i = 0, j = 0; b && i < b->bin_count; i++) {
            bool known = a && j < a->bin_count && a->bins[j].floor_ns == b->bins[i].floor_ns;
            uint64_t gained = growth(known ? a->bins[j++].count : 0, b->bins[i].count);
            bins[bucket_of(b->bins[i].floor_ns)].count += gained;
            timed += gained;
        }
    }
    if (timed == activity.count) {
        activity.p50_ns = bins_percentile(bins, BUCKETS, 500);
        activity.p99_ns = bins_percentile(bins, BUCKETS, 990);
    }
    return activity;
}

static struct quantity rate(const struct frame *frame, uint64_t count)
{
    struct quantity cell;
    double per_second = (double)count / frame->seconds;
    snprintf(cell.text, sizeof cell.text, "%.*f", count && per_second < 10 ? 1 : 0, per_second);
    return cell;
}

static struct quantity byte_rate(const struct frame *frame, uint64_t bytes)
{
    uint64_t per_second = (uint64_t)((double)bytes / frame->seconds);
    return bytes && !per_second ? (struct quantity){"0 B"} : format_size(per_second);
}

/* The share of the interval spent in the calls, which passes 100 with several threads. */
static struct quantity busy_percent(const struct frame *frame, uint64_t ns)
{
    struct quantity cell;
    snprintf(cell.text, sizeof cell.text, "%.1f", (double)ns / 1e7 / frame->seconds);
    return cell;
}

static void show_calls(const struct frame *frame, const struct usage *before,
                       const struct usage *now)
{
    static const int widths[] = {-19, 9, 9, 10, 9, 9, 7};
    SHOW_ROW(frame, true, widths, "CALL", "ASKED/s", "ISSUED/s", "BYTES/s", "P50", "P99", "BUSY%");
    for (unsigned call = 0; call < CALL_COUNT; call++) {
        struct activity asked = with_latency(before, now, CALL_BIT(call));
        struct activity issued = totals(before, now, VIEW_ISSUED, CALL_BIT(call));
        if (asked.count || issued.count)
            SHOW_ROW(frame, false, widths, call_name(call), rate(frame, asked.count).text,
                     rate(frame, issued.count).text,
                     byte_rate(frame, asked.count ? asked.bytes : issued.bytes).text,
                     format_duration(asked.p50_ns).text, format_duration(asked.p99_ns).text,
                     busy_percent(frame, asked.count ? asked.total_ns : issued.total_ns).text);
    }
}

struct change {
    const char *name;
    const struct usage *before, *now;
    uint64_t total_ns;
};

static int busiest_first(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

static bool same_group(const struct subtotal *a, const struct subtotal *b)
{
    return strcmp(a->name, b->name) == 0 && (!a->class || strcmp(a->class, b->class) == 0);
}

/* Groups keep their order and never leave, so one pass pairs them up. */
static size_t find_changes(struct change *changes, const struct subtotal *before,
                           const struct subtotal *now)
{
    static const struct usage none;
    size_t count = 0;
    for (; now; now = now->next) {
        struct change change = {now->name, &none, &now->usage, 0};
        if (before && same_group(before, now)) {
            change.before = &before->usage;
            before = before->next;
        }
        struct activity all = totals(change.before, change.now, VIEW_ASKED, ~(call_set)0);
        change.total_ns = all.total_ns;
        if (all.count)
            changes[count++] = change;
    }
    qsort(changes, count, sizeof *changes, busiest_first);
    return count;
}

enum { NAME_WIDTH = 26 };

/* A path's end says most. */
static const char *end_of(const char *name, size_t width, char shown[NAME_WIDTH + 2])
{
    size_t length = strlen(name);
    bool cut = length > width;
    name += cut ? length - width : 0;
    while (cut && (*name & 0xc0) == 0x80)
        name++;
    snprintf(shown, NAME_WIDTH + 2, "%s%s", cut ? "<" : "", name);
    return shown;
}

static void show_groups(const struct frame *frame, const char *title, const struct subtotal *before,
                        const struct subtotal *now, size_t limit)
{
    static struct change changes[CLASS_COUNT + MAX_FILE_ROWS];
    size_t count = find_changes(changes, before, now);
    static const int widths[] = {-(NAME_WIDTH + 1), 10, 10, 9, 10, 7};
    SHOW_ROW(frame, true, widths, title, "READ/s", "WRITTEN/s", "SYNCS/s", "SYNC P99", "BUSY%");
    for (const struct change *each = changes; each < changes + count && limit; each++, limit--) {
        struct activity syncs = with_latency(each->before, each->now, CALLS_SYNC);
        char shown[NAME_WIDTH + 2];
        SHOW_ROW(
            frame, false, widths, end_of(each->name, NAME_WIDTH, shown),
            byte_rate(frame, totals(each->before, each->now, VIEW_ASKED, CALLS_READ).bytes).text,
            byte_rate(frame, totals(each->before, each->now, VIEW_ASKED, CALLS_WRITE).bytes).text,
            rate(frame, syncs.count).text, format_duration(syncs.p99_ns).text,
            busy_percent(frame, each->total_ns).text);
    }
}

static void show_slowest(const struct frame *frame, const struct slow_report *call)
{
    enum { MOST = 5, PATH_WIDTH = 18 };
    static const int widths[] = {-13, 8, 7, -16, -11, 0};
    SHOW_ROW(frame, true, widths, "SLOWEST (UTC)", "TOOK", "PID", "BY", "IN", "PATH");
    for (unsigned shown = 0; call && shown < MOST; call = call->next, shown++) {
        char path[NAME_WIDTH + 2];
        SHOW_ROW(frame, false, widths, format_time_of_day(call->time_us).text,
                 format_measured(call->duration_ns).text, format_count(call->pid).text, call->role,
                 call->call, end_of(call->path, PATH_WIDTH, path));
    }
}

void show_frame(const struct screen *screen, const struct report *before, const struct report *now,
                unsigned live_processes)
{
    uint64_t interval_ns = growth(before->elapsed_ns, now->elapsed_ns);
    const struct frame *frame =
        &(struct frame){screen, interval_ns ? (double)interval_ns / 1e9 : 1};
    show(frame, false, "Run %ju: %s", (uintmax_t)now->pid, command_line(now->command));
    static const char *const verdicts[] = {[DURABLE_NO] = "NOT durable",
                                           [DURABLE_UNKNOWN] = "Durability unknown",
                                           [DURABLE_YES] = "Durable"};
    if (now->changes)
        show(frame, false, "%s so far; since change %ju under %s", verdicts[now->durability],
             (uintmax_t)now->changes, now->policy);
    else
        show(frame, false, "%s under %s", verdicts[now->durability], now->policy);
    show(frame, false, "Up %s, %u running of %ju processes; rates over the last %s",
         format_duration(now->elapsed_ns).text, live_processes, (uintmax_t)now->processes,
         format_duration(interval_ns).text);
    for (const struct entry *cause = now->unseen; cause; cause = cause->next)
        show(frame, false, "Some I/O is unseen (%s): 'syncshim stats %ju' explains.", cause->name,
             (uintmax_t)now->pid);
    show_calls(frame, &before->usage, &now->usage);
    show_groups(frame, "CLASS", before->classes, now->classes, SIZE_MAX);
    show_groups(frame, "ROLE", before->roles, now->roles, SIZE_MAX);
    show_slowest(frame, now->slowest);
    show_groups(frame, "FILE", before->files, now->files, screen->file_limit);
}
