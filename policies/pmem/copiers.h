/*
 * A store into a page that was truncated or unmapped kills the program, and a lock on every write
 * would cost too much. So a thread first announces its target in a slot of its own, and then checks
 * that the mapping still serves. Whoever takes pages away first marks the mapping as stale, and
 * then looks through the slots. One of the two always sees the other.
 */
#pragma once

#include "state.h"

enum {
    NO_WINDOW = 0xffff
};

extern THREAD_LOCAL struct copier *own_copier;

/* Gives this thread a slot, if there is one left. */
struct copier *copier_claim(struct pmem_run *run);

/* Gives this thread's slot back. */
void copier_release(void);

/* Never 0. Two files with the same key only wait for each other. */
static inline uint64_t copier_key(const struct file *file)
{
    return ((file->number ^ file->device << 32) << 1 | 1) << 16;
}

static inline void copier_enter(struct copier *copier, const struct file *file, unsigned window)
{
    copier->target = copier_key(file) | window;
}

static inline void copier_leave(struct copier *copier)
{
    atomic_store_explicit(&copier->target, 0, memory_order_release);
}

/* True in a signal handler that has interrupted a copy. */
static inline bool copier_busy(const struct copier *copier)
{
    return atomic_load_explicit(&copier->target, memory_order_relaxed) != 0;
}

/* Whether a thread of this process has announced the window. */
bool copiers_use_window(const struct pmem_run *run, unsigned window);

/* Waits until no other thread of the run is copying into the file. */
void copiers_await(struct pmem_run *run, const struct file *file);
