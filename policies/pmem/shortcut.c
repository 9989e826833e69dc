/*
 * The steady state of a log, and nothing else. The CPU (measured on AMD Zen 3) overlaps a drain
 * with the next copy only if a dozen stores or fewer come in between. The frames of the general
 * path are many more, and add half to the cost. So this builds nothing on the stack, and every call
 * that leads to the copy is a jump. With statistics, it adds a small frame and two stores.
 */
#include <syncshim/series.h>

#include "libpmem.h"
#include "shim/base/clock.h"
#include "windows.h"
#include "write.h"

static bool counted;

void pmem_shortcuts_start(void)
{
    counted = series_wanted();
}

static enum call implied_sync(const struct file *file)
{
    return (file->flags & O_SYNC) == O_SYNC ? CALL_FSYNC : CALL_FDATASYNC;
}

static __attribute__((noinline)) ssize_t copy(char *to, const void *buffer, size_t size)
{
    libpmem.memcpy_nodrain(to, buffer, size);
    hazard_slot_leave();
    return (ssize_t)size;
}

static __attribute__((noinline)) ssize_t copy_and_drain(char *to, const void *buffer, size_t size)
{
    libpmem.memcpy_nodrain(to, buffer, size);
    hazard_slot_leave();
    libpmem.drain();
    return (ssize_t)size;
}

/* ---- With statistics ---- */

static struct series *own_series(const struct step *step, const struct file *file, enum call call,
                                 bool drains)
{
    const struct pmem_run *run = step->shared;
    return series_of(file, (unsigned)(own_hazard_slot - run->hazard_slots), call, drains);
}

static __attribute__((noinline)) void copy_timed(char *to, const void *buffer, size_t size,
                                                 struct series *series, const struct file *file,
                                                 bool drains)
{
    uint64_t began = clock_start();
    libpmem.memcpy_nodrain(to, buffer, size);
    hazard_slot_leave();
    uint64_t copied = clock_start();
    if (drains)
        libpmem.drain();
    series_time(series, file, began, copied, drains ? clock_start() : copied);
}

static __attribute__((noinline)) void drain_timed(struct series *series, const struct file *file)
{
    uint64_t began = clock_start();
    libpmem.drain();
    series_time(series, file, began, began, clock_start());
}

ALWAYS_INLINE void drain_counted(struct series *series, const struct file *file)
{
    if (unlikely(series_is_due(series)))
        drain_timed(series, file);
    else
        libpmem.drain();
    series_count(series, 0);
}

/* As on the long way, the sync that O_DSYNC implies is a call of its own, with its own drain. */
static __attribute__((noinline)) ssize_t write_counted(const struct file *file, const void *buffer,
                                                       size_t size, off_t offset,
                                                       const struct step *step,
                                                       pwrite_function *otherwise)
{
    bool drains = step->option[PMEM_DRAIN] == DRAIN_AT_WRITE, syncs = file->flags & O_DSYNC;
    struct series *series = own_series(step, file, CALL_PWRITE, drains);
    struct series *implied = syncs ? own_series(step, file, implied_sync(file), true) : NULL;
    char *to = window_find(file, file_state(step, file), (uint64_t)offset, size);
    if (!to || !series || (syncs && !implied)) {
        hazard_slot_leave();
        return otherwise(file->fd, buffer, size, offset);
    }
    if (unlikely(series_is_due(series))) {
        copy_timed(to, buffer, size, series, file, drains);
    } else {
        libpmem.memcpy_nodrain(to, buffer, size);
        hazard_slot_leave();
        if (drains)
            libpmem.drain();
    }
    series_count(series, size);
    if (implied)
        drain_counted(implied, file);
    return (ssize_t)size;
}

static __attribute__((noinline)) int sync_counted(const struct file *file, enum call call,
                                                  const struct step *step, sync_function *otherwise)
{
    struct series *series = own_hazard_slot ? own_series(step, file, call, true) : NULL;
    if (!series)
        return otherwise(file->fd, call);
    drain_counted(series, file);
    return 0;
}

/* ---- The way in ---- */

/* Descriptors 0 to 2 take the long way, which looks for stdio on them. */
static const struct pmem_file *state_if_governed(const struct step *step, const struct file *file)
{
    return step->unselected || file->fd <= 2 ? NULL : file_state(step, file);
}

static bool is_steady(const struct step *step, const struct file *file, const void *buffer,
                      size_t size, uint64_t offset)
{
    const struct pmem_run *run = step->shared;
    const struct pmem_file *state = state_if_governed(step, file);
    if (!state || !state->mtime_due || !own_hazard_slot || own_target() ||
        window_cache.swept != run->retirements)
        return false;
    if (!writable(file) || file->kernel_flags & O_APPEND || !plausible(buffer) ||
        size - 1 >= WINDOW_SIZE - offset % WINDOW_SIZE || offset + size > window_cache.size_limit)
        return false;
    if (file->kernel_flags & O_DIRECT &&
        (!stores_persist(run, state) || (offset | size | (uintptr_t)buffer) % LARGEST_SECTOR))
        return false;
    return !(file->flags & O_DSYNC) ||
           why_sync_is_real(run, state, implied_sync(file)) == NOT_PASSED;
}

ssize_t pmem_pwrite_at_once(const struct file *file, const void *buffer, size_t size, off_t offset,
                            const struct step *step, pwrite_function *otherwise)
{
    if (!is_steady(step, file, buffer, size, (uint64_t)offset))
        return otherwise(file->fd, buffer, size, offset);
    if (counted)
        return write_counted(file, buffer, size, offset, step, otherwise);
    char *to = window_find(file, file_state(step, file), (uint64_t)offset, size);
    if (!to) {
        hazard_slot_leave();
        return otherwise(file->fd, buffer, size, offset);
    }
    if (file->flags & O_DSYNC || step->option[PMEM_DRAIN] == DRAIN_AT_WRITE)
        return copy_and_drain(to, buffer, size);
    return copy(to, buffer, size);
}

int pmem_sync_at_once(const struct file *file, enum call call, const struct step *step,
                      sync_function *otherwise)
{
    const struct pmem_file *state = state_if_governed(step, file);
    if (!state || why_sync_is_real(step->shared, state, call) != NOT_PASSED)
        return otherwise(file->fd, call);
    if (counted)
        return sync_counted(file, call, step, otherwise);
    libpmem.drain();
    return 0;
}
