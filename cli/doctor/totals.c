/* For each file, the syncs and bytes that the kernel got and those that the library issued. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/doctor/tree.h"
#include "cli/doctor/witness.h"
#include "cli/tool.h"
#include "shim/base/paths.h"
#include "shim/report/snapshot.h"
#include "shim/rules/rules.h"

enum { MOST_FILES = 1 << 16, FILES_SHOWN = 10 };

/* ---- Adding up ---- */

static bool is_ignored(const char *path)
{
    struct stat status, own;
    if (path_is_under(path, "/proc") || path_is_under(path, "/sys"))
        return true;
    if (stat(path, &status) != 0)
        return path_is_under(path, "/dev") && !path_is_under(path, "/dev/shm");
    /* The command's output goes to our stderr, which the user may have sent to a file. */
    if (fstat(STDERR_FILENO, &own) == 0 && own.st_dev == status.st_dev &&
        own.st_ino == status.st_ino)
        return true;
    return !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISBLK(status.st_mode);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file_totals *)a)->path, ((const struct file_totals *)b)->path);
}

struct file_totals *totals_of_file(struct totals *totals, const char *path)
{
    static const char rest[] = "(other files)";
    struct file_totals **found =
        tfind(&(struct file_totals){.path = path}, &totals->by_path, compare_paths);
    if (found)
        return *found;
    bool ignored = *path == '/' && is_ignored(path);
    if (totals->file_count >= MOST_FILES && *path == '/')
        return totals_of_file(totals, ignored ? "(ignored)" : rest);
    struct file_totals *file = pool_take(&totals->pool, sizeof *file);
    if (file)
        *file = (struct file_totals){totals->files, pool_copy(&totals->pool, path, strlen(path)),
                                     .ignored = ignored || strcmp(path, "(ignored)") == 0};
    if (!file || !tsearch(file, &totals->by_path, compare_paths))
        fail("out of memory");
    totals->file_count++;
    return totals->files = file;
}

static uint64_t successes(const struct usage *usage, call_set calls)
{
    struct figures sum = usage_sum(usage, VIEW_ISSUED, calls);
    return sum.count - sum.errors;
}

static void add_issued(struct amounts *amounts, uint64_t amount, bool after)
{
    *(after ? &amounts->issued_after : &amounts->issued_before) += amount;
}

static void add_report(struct totals *totals, const struct report *report, bool after)
{
    const call_set by_descriptor = CALL_BIT(CALL_FSYNC) | CALL_BIT(CALL_FDATASYNC);
    for (const struct subtotal *row = report->files; row; row = row->next) {
        uint64_t syncs = successes(&row->usage, by_descriptor);
        uint64_t bytes = usage_sum(&row->usage, VIEW_ISSUED, CALLS_WRITE).bytes;
        if (!syncs && !bytes && !row->streamed)
            continue;
        struct file_totals *file = totals_of_file(totals, row->name);
        file->streamed |= row->streamed && !row->spill;
        uint64_t without_call = row->syncs_within_writes + row->untimed_syncs;
        if (syncs > without_call)
            add_issued(&file->of[SYNCS], syncs - without_call, after);
        if (bytes > row->untimed_bytes)
            add_issued(&file->of[BYTES], bytes - row->untimed_bytes, after);
    }
    add_issued(&totals_of_file(totals, NO_FILE)->of[SYNCS],
               successes(&report->usage, CALLS_SYNC & ~by_descriptor), after);
}

void totals_add_reports(struct totals *totals, const struct report *before,
                        const struct report *after)
{
    add_report(totals, before, false);
    add_report(totals, after, true);
}

/* ---- The comparison ---- */

/* Above 0 for what the library never saw, and below 0 for what the kernel never got. */
static int64_t difference(const struct amounts *amounts)
{
    if (amounts->certain > amounts->issued_after)
        return (int64_t)(amounts->certain - amounts->issued_after);
    if (amounts->possible < amounts->issued_before)
        return -(int64_t)(amounts->issued_before - amounts->possible);
    return 0;
}

static bool differs(const struct amounts of[MEASURE_COUNT])
{
    return difference(&of[SYNCS]) || difference(&of[BYTES]);
}

/* A pid file, a short log, or the settings that a database writes beside its data. */
static bool is_side_file(const struct file_totals *file, bool of_database)
{
    enum file_class class = *file->path == '/' ? class_of_path(file->path) : CLASS_OTHER;
    int64_t bytes = difference(&file->of[BYTES]);
    return file->streamed && class != CLASS_WAL && class != CLASS_DATA && bytes > 0 &&
           bytes < SIDE_FILE_BYTES && !difference(&file->of[SYNCS]) &&
           file->of[SYNCS].possible <= (of_database ? SIDE_FILE_SYNCS : 0);
}

static void add_amounts(struct amounts sum[MEASURE_COUNT], const struct amounts of[MEASURE_COUNT])
{
    for (unsigned i = 0; i < MEASURE_COUNT; i++) {
        sum[i].certain += of[i].certain;
        sum[i].possible += of[i].possible;
        sum[i].issued_before += of[i].issued_before;
        sum[i].issued_after += of[i].issued_after;
    }
}

static void print_amounts(const char *title, const char *name,
                          const struct amounts of[MEASURE_COUNT])
{
    PRINT_FINDING(title,
                  "%s: the kernel got %ju syncs and %ju bytes; the library issued %ju and %ju",
                  name, (uintmax_t)of[SYNCS].possible, (uintmax_t)of[BYTES].possible,
                  (uintmax_t)of[SYNCS].issued_after, (uintmax_t)of[BYTES].issued_after);
}

/* Syncs matter more than any number of bytes. */
static int by_difference(const void *a, const void *b)
{
    for (unsigned i = 0; i < MEASURE_COUNT; i++) {
        long long first = llabs(difference(&(*(const struct file_totals *const *)a)->of[i]));
        long long second = llabs(difference(&(*(const struct file_totals *const *)b)->of[i]));
        if (first != second)
            return first > second ? -1 : 1;
    }
    return 0;
}

static void print_differences(const struct file_totals **files, size_t count)
{
    qsort(files, count, sizeof(void *), by_difference);
    for (size_t i = 0; i < count && i < FILES_SHOWN; i++)
        print_amounts("Differs", files[i]->path, files[i]->of);
    if (count > FILES_SHOWN)
        PRINT_FINDING("", "%zu more files differ.", count - FILES_SHOWN);
}

/* The totals decide, since the two sides may know a file by different names, as in a chroot. */
bool totals_print(const struct totals *totals, const struct report *report)
{
    const struct file_totals **differing = calloc(totals->file_count, sizeof(void *));
    if (!differing)
        fail("out of memory");
    struct amounts total[MEASURE_COUNT] = {0}, side[MEASURE_COUNT] = {0};
    size_t count = 0, side_count = 0;
    const char *side_example = NULL;
    bool of_database = report_writes_database(report);
    for (const struct file_totals *file = totals->files; file; file = file->next) {
        if (file->ignored)
            continue;
        bool aside = is_side_file(file, of_database);
        add_amounts(aside ? side : total, file->of);
        side_count += aside;
        if (aside)
            side_example = file->path;
        else if (differs(file->of))
            differing[count++] = file;
    }
    print_amounts("Measured", "by strace", total);
    if (side_count)
        PRINT_FINDING("",
                      "That leaves out %jd bytes that went through stdio to %zu small side %s %s.",
                      (intmax_t)difference(&side[BYTES]), side_count,
                      side_count == 1 ? "file," : "files, such as", side_example);
    if (differs(total))
        print_differences(differing, count);
    if (totals->async_calls)
        PRINT_FINDING("Differs",
                      "io_uring or kernel AIO: the kernel got %ju calls, whose I/O is in neither "
                      "figure",
                      (uintmax_t)totals->async_calls);
    free(differing);
    return !differs(total) && !totals->async_calls;
}
