#include "counters.h"

#include "shim/base/text.h"
#include "thread.h"

#define ADD(counter, amount) atomic_fetch_add_explicit(counter, amount, memory_order_relaxed)
#define PEEK(value) atomic_load_explicit(value, memory_order_relaxed)

/* These are 64ths of the arena. Files stop early, so that the totals by role always have room. */
enum {
    ROOM_FOR_FILE_HISTOGRAMS = 16,
    ROOM_FOR_FILES = 32,
    ROOM_FOR_ROLES = 61,
    ROOM_FOR_SPILL_ROWS = 64,
};

static uint32_t allocate(size_t size, size_t share)
{
    size_t room = (arena_size - 2 * sizeof(struct timed_cell)) / 64 * share;
    uint32_t units = (uint32_t)((size + ARENA_UNIT - 1) / ARENA_UNIT);
    uint32_t used = this_run.segment->arena_used;
    do {
        if (((size_t)used + units) * ARENA_UNIT > room)
            return 0;
    } while (!atomic_compare_exchange_weak(&this_run.segment->arena_used, &used, used + units));
    return used + 1;
}

uint32_t allocate_for_file(size_t size)
{
    return allocate(size, ROOM_FOR_FILES);
}

/* ---- Cells ---- */

/* Puts `fresh` in an empty place. The loser of a race uses the winner's. */
static void *install(arena_ref *place, uint32_t fresh)
{
    uint32_t found = 0;
    return arena_at(this_run.segment,
                    atomic_compare_exchange_strong(place, &found, fresh) ? fresh : found);
}

__attribute__((noinline)) static struct cell *add_cell(arena_ref *lane_place, enum call call,
                                                       enum side side, size_t room)
{
    struct lane *lane = arena_at(this_run.segment, *lane_place);
    if (!lane)
        lane = install(lane_place, allocate(sizeof *lane, room));
    if (!lane)
        return NULL;

    bool for_role = room == ROOM_FOR_ROLES;
    uint32_t fresh = 0;
    if (for_role || (CALL_BIT(call) & CALLS_SYNC))
        fresh = allocate(sizeof(struct timed_cell), for_role ? room : ROOM_FOR_FILE_HISTOGRAMS);
    struct cell *timed = arena_at(this_run.segment, fresh);
    if (timed)
        timed->has_histogram = true;
    else if (!for_role)
        fresh = allocate(sizeof(struct cell), room);
    return install(&lane->cell[call][side], fresh);
}

static inline struct cell *cell_in(struct row *row, unsigned shard, enum call call, enum side side,
                                   size_t room)
{
    struct lane *lane = arena_at(this_run.segment, row->lane[shard]);
    struct cell *cell = lane ? arena_at(this_run.segment, lane->cell[call][side]) : NULL;
    return unlikely(!cell) ? add_cell(&row->lane[shard], call, side, room) : cell;
}

/* Calls that each took `ns`. */
struct amount {
    uint64_t calls, bytes, ns;
    bool failed, untimed;
};

ALWAYS_INLINE void count(struct cell *cell, struct amount amount)
{
    uint64_t ns = amount.ns;
    if (!amount.untimed && cell->has_histogram) {
        unsigned bucket = bucket_of(ns);
        uint64_t group = (uint64_t)1 << (bucket / GROUP_SIZE);
        if (unlikely(!(PEEK(&cell->groups) & group)))
            atomic_fetch_or(&cell->groups, group);
        ADD(&((struct timed_cell *)cell)->histogram[bucket], amount.calls);
    } else {
        ADD(&cell->count, amount.calls);
    }
    ADD(&cell->total_ns, ns * amount.calls);
    if (amount.bytes)
        ADD(&cell->bytes, amount.bytes);
    if (unlikely(amount.failed))
        ADD(&cell->errors, 1);
    uint64_t most = PEEK(&cell->max_ns);
    while (unlikely(ns > most) && !atomic_compare_exchange_weak(&cell->max_ns, &most, ns))
        continue;
}

/* ---- Calls ---- */

static uint64_t bytes_moved(const struct op *op, ssize_t result)
{
    if (sys_failed(result))
        return 0;
    if (CALL_BIT(op->call) & CALLS_WITH(MOVES))
        return (uint64_t)result;
    return op->call == CALL_MMAP ? op->length : 0;
}

static void note_device(uint64_t device)
{
    for (size_t i = 0; i < MAX_DEVICES && device; i++) {
        uint64_t found = PEEK(&this_run.segment->devices[i]);
        if (found == device ||
            (!found &&
             atomic_compare_exchange_strong(&this_run.segment->devices[i], &found, device)) ||
            found == device)
            return;
    }
    if (device)
        run_note_full(this_run.segment, TABLE_DEVICES);
}

/* Looking at a small file, as `pg_ctl status` does, is not worth replacing a dump for. */
__attribute__((noinline)) static void note_use(const struct op *op, uint64_t bytes)
{
    call_set looks = CALL_BIT(CALL_OPEN) | CALL_BIT(CALL_CLOSE) | CALL_BIT(CALL_FADVISE);
    if (!(op->protection & PROT_WRITE) || !(op->flags & MAP_SHARED))
        looks |= CALL_BIT(CALL_MMAP);
    if (op->file->flags & (O_CREAT | O_TRUNC))
        looks = 0;
    call_set call = CALL_BIT(op->call);
    if ((call & looks) || (op->call == CALL_READ && bytes < 4096))
        return;
    if (unlikely(!PEEK(&this_run.segment->touched_files)))
        this_run.segment->touched_files = true;
    if (!(call & (CALLS_READ | CALLS_WITH(BY_NAME))))
        note_device(op->file->device);
}

ALWAYS_INLINE struct cell *file_cell(const struct file *file, unsigned shard, enum call call,
                                     enum side side)
{
    struct run *run = this_run.segment;
    struct cell *cell =
        cell_in(&run->files[file_row_index(file)].row, shard, call, side, ROOM_FOR_FILES);
    if (unlikely(!cell)) {
        run_note_full(run, TABLE_FILES);
        cell = cell_in(&run->files[file->class].row, 0, call, side, ROOM_FOR_SPILL_ROWS);
    }
    return cell;
}

ALWAYS_INLINE void count_in_rows(const struct file *file, enum call call, enum side side,
                                 struct amount amount)
{
    struct run *run = this_run.segment;
    unsigned shard = thread_shard();
    struct row *row = &run->roles[thread_with_role()->role_row].by_class[file->class];
    struct cell *cell = cell_in(row, shard, call, side, ROOM_FOR_ROLES);
    if (unlikely(!cell)) {
        cell = &run->last_resort[file->class][call][side].cell;
        cell->has_histogram = true;
        run->spilled = true;
        run_note_full(run, TABLE_ROLES);
    }
    /* Both cells are found before any locked add, so that their cache misses overlap. */
    struct cell *of_file = file->kind == FILE_NONE ? NULL : file_cell(file, shard, call, side);
    if (of_file)
        __builtin_prefetch(of_file, 1);
    count(cell, amount);
    if (of_file)
        count(of_file, amount);
}

ALWAYS_INLINE void count_op(const struct op *op, enum side side, struct amount amount)
{
    struct run *run = this_run.segment;
    if (unlikely(!PEEK(&run->touched_files) || op->file->device != PEEK(&run->devices[0])))
        note_use(op, amount.bytes);
    count_in_rows(op->file, op->call, side, amount);
}

void count_call(const struct op *op, enum side side, ssize_t result, uint64_t ns)
{
    count_op(op, side,
             (struct amount){1, bytes_moved(op, result), ns, .failed = sys_failed(result)});
}

void count_untimed(const struct op *op, enum side side, size_t bytes)
{
    count_op(op, side, (struct amount){1, bytes_moved(op, (ssize_t)bytes), .untimed = true});
}

void count_times(const struct file *file, enum call call, uint64_t ns, uint64_t calls)
{
    count_in_rows(file, call, SIDE_SERIES, (struct amount){.calls = calls, .ns = ns});
}

/* ---- Rows ---- */

static const char *path_in_row(uint32_t index)
{
    const char *path = arena_at(this_run.segment, this_run.segment->files[index].path);
    return path ? path : "";
}

/* 0 if there is no room. */
static uint32_t add_file_row(const char *path, enum file_class class)
{
    struct run *run = this_run.segment;
    size_t size = strlen(path) + 1;
    uint32_t ref = run->file_row_count < MAX_FILE_ROWS ? allocate_for_file(size) : 0;
    char *copy = arena_at(run, ref);
    uint32_t number = copy ? atomic_fetch_add(&run->file_row_count, 1) : MAX_FILE_ROWS;
    if (number >= MAX_FILE_ROWS)
        return 0;
    memcpy(copy, path, size);
    run->files[CLASS_COUNT + number].class = (uint8_t) class;
    run->files[CLASS_COUNT + number].path = ref;
    return CLASS_COUNT + number;
}

static uint32_t find_file_row(const char *path, const struct file *file, bool may_add)
{
    /* An entry of the index is the upper half of the path's hash, then the row. */
    struct run *run = this_run.segment;
    uint64_t tag = file->path_hash & ~(uint64_t)UINT32_MAX;
    uint32_t fresh = 0;
    for (size_t probe = 0; probe < LENGTH_OF(run->file_index); probe++) {
        _Atomic uint64_t *slot =
            &run->file_index[(file->path_hash + probe) % LENGTH_OF(run->file_index)];
        uint64_t entry = *slot;
        if (!entry) {
            if (!may_add)
                return file->class;
            fresh = fresh ? fresh : add_file_row(path, file->class);
            if (!fresh)
                break;
            if (atomic_compare_exchange_strong(slot, &entry, tag | fresh))
                return fresh;
        }
        uint32_t index = (uint32_t)entry;
        if ((entry ^ index) != tag || index >= LENGTH_OF(run->files) ||
            strcmp(path_in_row(index), path) != 0)
            continue;
        if (fresh)
            run->files[fresh].path = 0;
        if (file->class != CLASS_OTHER && run->files[index].class == CLASS_OTHER)
            run->files[index].class = file->class;
        return index;
    }
    run_note_full(run, TABLE_FILES);
    return file->class;
}

uint32_t file_row_for(const char *path, const struct file *file)
{
    return find_file_row(path, file, true);
}

uint32_t file_row_for_name(const char *path, const struct file *file)
{
    return find_file_row(path, file, this_run.segment->file_row_count < MAX_FILE_ROWS / 16);
}

const char *file_row_path(const struct file *file)
{
    return this_run.counting ? path_in_row(file->row) : "";
}

void count_stdio_writes(const struct file *file)
{
    this_run.segment->files[file->row].stdio_writes = true;
    this_run.segment->touched_files = true;
}

/* ---- Paths without symbolic links ---- */

static uint64_t fingerprint_of(uint64_t path_hash, const struct file *file)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return ((path_hash + file->device) * odd + file->number) * odd + file->name_epoch;
}

static _Atomic uint64_t *direct_path_at(uint64_t hash)
{
    return &this_run.segment->direct_paths[hash % LENGTH_OF(this_run.segment->direct_paths)];
}

bool path_is_direct(const char *path, const struct file *file)
{
    uint64_t hash = text_hash(path);
    return *direct_path_at(hash) == fingerprint_of(hash, file);
}

void path_set_direct(const struct file *file, bool direct)
{
    *direct_path_at(file->path_hash) = direct ? fingerprint_of(file->path_hash, file) : 0;
}

/* ---- Rules ---- */

/* True the first time. The set grows by levels, so that a run with few files touches few pages. */
static bool add_match(const struct matches *matches, uint64_t key)
{
    enum { PROBES = 8, LAST_PROBES = 256, FIRST_LEVEL = 512 };
    for (size_t size = FIRST_LEVEL; 2 * size <= matches->size; size *= 2) {
        /* The last level has no other to fall back on, so a chance cluster must not fill it. */
        size_t probes = 2 * size == matches->size ? LAST_PROBES : PROBES;
        for (size_t probe = 0; probe < probes; probe++) {
            _Atomic uint64_t *slot = &matches->keys[size + (key + probe) % size];
            uint64_t found = *slot;
            if (!found && atomic_compare_exchange_strong(slot, &found, key))
                return true;
            if (found == key)
                return false;
        }
    }
    run_note_full(this_run.segment, TABLE_MATCHES);
    return true; /* beyond some 400,000 files, each open counts as a file */
}

void count_match(const struct rule *rule, const struct file *file)
{
    uint64_t key = file->path_hash + rule->matches.rule * UINT64_C(0x9e3779b97f4a7c15);
    if (rule->step_count && add_match(&rule->matches, key))
        ADD(&rule->tallies->shard[thread_shard()].files, 1);
}

void count_rewritten(const struct rule *rule)
{
    ADD(&rule->tallies->shard[thread_shard()].rewritten, 1);
}
