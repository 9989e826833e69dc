/* Finding a thread's series, and choosing which of its calls are timed. */
#include "counters.h"
#include "shim/base/clock.h"
#include "slowest.h"
#include "thread.h"

enum { ALWAYS_TIMED = 1000, LONGEST_GAP = 256, RECENT = 8 };

static THREAD_LOCAL struct series *recent[RECENT];
static THREAD_LOCAL unsigned timed_here; /* up to ALWAYS_TIMED */

bool series_wanted(void)
{
    return this_run.counting;
}

static void enlist(struct series *series, uint32_t ref, enum series_list list, arena_ref *head)
{
    uint32_t first = *head;
    do
        series->next[list] = first;
    while (!atomic_compare_exchange_weak(head, &first, ref));
}

static struct series *find_or_add(const struct file *file, uint64_t key, call_set parts)
{
    struct run *run = this_run.segment;
    struct row *row = &run->files[file_row_index(file)].row;
    struct series_walk walk = series_walk_of(run);
    for (struct series *each = series_at(&walk, row->series); each;
         each = series_at(&walk, each->next[SERIES_OF_FILE]))
        if (each->key == key)
            return each;

    uint32_t ref = allocate_for_file(sizeof(struct series));
    struct series *series = arena_at(run, ref);
    if (!series)
        return NULL;
    series->key = key;
    series->parts = parts;
    enlist(series, ref, SERIES_OF_RULE, &this_run.rules.rules[file->rule].tallies->series);
    enlist(series, ref, SERIES_OF_ROLE,
           &run->roles[this_thread.role_row].by_class[file->class].series);
    enlist(series, ref, SERIES_OF_FILE, &row->series); /* last, since it can then be found */
    return series;
}

static inline uint64_t key_of(const struct file *file, unsigned writer, enum call call, bool drains)
{
    return (uint64_t)writer << 48 | (uint64_t)file->rule << 32 | (uint64_t)file->row << 16 |
           (uint64_t)this_thread.role_row << 9 | (uint64_t)file->class << 6 | (uint64_t)call << 1 |
           drains;
}

_Static_assert(MAX_ROLES < 1 << 7 && CLASS_COUNT <= 1 << 3 && CALL_FDATASYNC < 1 << 5, "the key");

static inline struct series **recent_for(const struct file *file, enum call call)
{
    return &recent[((unsigned)file->fd * 2 + (call == CALL_PWRITE)) % RECENT];
}

__attribute__((noinline)) static struct series *look_up(const struct file *file, unsigned writer,
                                                        enum call call, bool drains)
{
    call_set parts = CALL_BIT(call) | (call == CALL_PWRITE ? CALL_BIT(CALL_PMEM_MEMCPY) : 0) |
                     (drains ? CALL_BIT(CALL_PMEM_DRAIN) : 0);
    thread_with_role();
    struct series *series = find_or_add(file, key_of(file, writer, call, drains), parts);
    *recent_for(file, call) = series;
    return series;
}

struct series *series_of(const struct file *file, unsigned writer, enum call call, bool drains)
{
    struct series *series = *recent_for(file, call);
    if (unlikely(!series || thread_role_is_stale() ||
                 series->key != key_of(file, writer, call, drains)))
        return look_up(file, writer, call, drains);
    return series;
}

/* At random, so as not to fall in step with the program. A young series is timed more often. */
static uint64_t calls_until_next(uint64_t calls, uint64_t noise)
{
    if (timed_here < ALWAYS_TIMED) {
        timed_here++;
        return 1;
    }
    uint64_t longest = calls < LONGEST_GAP ? calls + 1 : LONGEST_GAP;
    return 1 + (noise * UINT64_C(0x9e3779b97f4a7c15) >> 32) % longest;
}

void series_time(struct series *series, const struct file *file, uint64_t began, uint64_t copied,
                 uint64_t ended)
{
    const uint64_t ns[PART_COUNT] = {clock_between_ns(began, ended),
                                     clock_between_ns(began, copied),
                                     clock_between_ns(copied, ended)};
    uint64_t calls = series->calls, settled = series->settled;
    /* A signal handler may come here too. */
    if (settled > calls || !atomic_compare_exchange_strong(&series->settled, &settled, calls))
        return;
    series_add(&series->timed, 1);
    atomic_store_explicit(&series->due, calls + calls_until_next(calls, ended),
                          memory_order_relaxed);
    for (unsigned call = 0; call < CALL_COUNT; call++) {
        if (!(series->parts & CALL_BIT(call)))
            continue;
        enum series_part part = series_part_of(call);
        if (calls > settled)
            count_times(file, call, series->ns[part], calls - settled);
        atomic_store_explicit(&series->ns[part], ns[part], memory_order_relaxed);
        if (part == PART_ASKED)
            count_if_slow(&(struct op){.call = call, .file = file}, ns[part]);
    }
}
