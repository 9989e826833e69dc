/* What the processes of a run share under the pmem policy, and the names that its parts use. */
#pragma once

#include <syncshim/owner.h>

#include "shim/base/sys.h"

enum pmem_option {
    PMEM_DRAIN,
    PMEM_CACHE,
    PMEM_KEEP,
};

/* Which files stay mapped once they are closed. */
enum pmem_keep {
    KEEP_WAL,
    KEEP_NONE,
    KEEP_ALL,
};

enum pmem_drain {
    DRAIN_AT_WRITE,
    DRAIN_AT_SYNC,
};

enum pmem_counter {
    MAPPINGS_MADE,
    MAPPINGS_EVICTED,
};

/* Why a call went to the kernel. */
enum pmem_reason {
    PASSED_APPEND,
    PASSED_NO_SPACE,
    PASSED_SPARSE,
    PASSED_DIRECT,
    PASSED_UNMAPPABLE,
    PASSED_UNUSUAL,
    PASSED_BUSY,
    PASSED_SANDBOX,
    PASSED_NO_DAX,
    PASSED_FIRST_SYNC,
    PASSED_KERNEL_CHANGE,
    PASSED_EXPOSED,
    PASSED_NOT_MAPPED,
    PASSED_LARGE_RANGE,
    PASSED_MEMORY_LIMIT,
    PASSED_SYNCHRONOUS,
    NOT_PASSED,
};

enum medium {
    MEDIUM_UNKNOWN,
    MEDIUM_DAX,
    MEDIUM_TMPFS,
    MEDIUM_DISK,   /* behind the page cache, and overwritten in place */
    MEDIUM_UNSAFE, /* a store into a mapping may need space there, and so raise SIGBUS */
};

/* One file. There is no lock to recover: see changes.h for a process that is killed half way. */
struct pmem_file {
    /* Mappings serve while this stands. No two files share a value, and 0 means never mapped. */
    _Atomic uint64_t generation;
    /* Changes made through the kernel, which a drain does not cover. */
    _Atomic uint64_t changes_begun, changes_ended;
    /* 1 + `changes_begun` as of the last real sync of any kind, and as of the last real fsync. */
    _Atomic uint64_t data_synced, all_synced;
    _Atomic uint32_t resizers;
    _Atomic uint32_t unannounced; /* changes under way that no slot tells of */
    _Atomic uint16_t direct_unit; /* an alignment below 4 KiB that O_DIRECT has accepted */
    _Atomic uint8_t medium;
    atomic_bool closed_synced;  /* it has been closed after a copy and a sync */
    atomic_bool recycled;       /* ... and that has happened again */
    atomic_bool exposed;        /* it may be written where the library does not see */
    atomic_bool bypassed;       /* ... or even truncated */
    atomic_bool stored_to;      /* the program has had a writable shared mapping of it */
    atomic_bool plainly_mapped; /* ... or any shared one, without MAP_SYNC */
    atomic_bool locked;         /* it has taken a lock that a mapping would keep alive */
    atomic_bool mtime_due;
    atomic_bool overwriting; /* the last write at the file position went into a mapping */
};

/* Where one thread says what it is copying into. See hazard_slots.h. */
struct hazard_slot {
    _Alignas(64) _Atomic uint64_t target;
    _Atomic uint64_t thread; /* its PID namespace and its id; 0 if the slot is free */
    _Atomic uint64_t change; /* what it is changing through the kernel: see changes.h */
    _Atomic int32_t process;
};

enum { MAX_HAZARD_SLOTS = 8192 };

struct pmem_run {
    _Atomic uint64_t generations; /* the last one given out */
    _Atomic uint64_t retirements; /* moves when some process may hold a mapping that is stale */
    _Atomic uint32_t hazard_slots_used;
    _Atomic uint32_t unannounced; /* the sum over the files */
    atomic_bool short_of_memory;  /* a limit has cut the cache down */
    atomic_bool waited;           /* a truncation has waited long for a copy */
    atomic_bool emulated, saw_dax, saw_other;
    atomic_bool unseen_writes; /* any file may be written where the library does not see */
    atomic_bool bypassed;      /* ... or even truncated */
    atomic_bool stood_aside;   /* a write went to the kernel for that, or for the file's own flag */
    struct hazard_slot hazard_slots[MAX_HAZARD_SLOTS];
};

/* Whether a drained store is durable, or is to be taken as such. */
static inline bool stores_persist(const struct pmem_run *run, const struct pmem_file *state)
{
    enum medium medium = state->medium;
    return medium == MEDIUM_DAX || (run->emulated && medium != MEDIUM_UNKNOWN);
}

/* NOT_PASSED if a drain can stand in for this kind of sync. */
static inline enum pmem_reason why_sync_is_real(const struct pmem_run *run,
                                                const struct pmem_file *state, enum call call)
{
    if (!stores_persist(run, state))
        return state->medium == MEDIUM_UNKNOWN ? PASSED_NOT_MAPPED : PASSED_NO_DAX;
    if (state->exposed || run->unseen_writes ||
        (call == CALL_MSYNC ? state->plainly_mapped : state->stored_to))
        return PASSED_EXPOSED;
    uint64_t synced = call == CALL_FSYNC ? state->all_synced : state->data_synced;
    if (synced != state->changes_begun + 1)
        return synced ? PASSED_KERNEL_CHANGE : PASSED_FIRST_SYNC;
    return NOT_PASSED;
}

/* Makes the file's next sync a real one. */
static inline void note_change(struct pmem_file *state)
{
    state->changes_begun++;
    state->changes_ended++;
}

static inline void count_passed(const struct step *step, enum pmem_reason reason)
{
    if (!step->unselected)
        step_passed(step, reason);
}

/* The callbacks that have files of their own. */
policy_callback pmem_on_write, pmem_on_sync, pmem_on_map;
void pmem_shortcuts_start(void);
ssize_t pmem_pwrite_at_once(const struct file *file, const void *buffer, size_t size, off_t offset,
                            const struct step *step, pwrite_function *otherwise);
int pmem_sync_at_once(const struct file *file, enum call call, const struct step *step,
                      sync_function *otherwise);
