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
extern THREAD_LOCAL uint64_t own_target; /* a private copy, which the child of a fork can trust */

/* Gives this thread a slot, if there is one left. */
struct copier *copier_claim(struct pmem_run *run);

/* Gives this thread's slot back. */
void copier_release(void);

/* In the child of a fork: takes a slot of its own, unless it is in a sandbox. */
void copier_forked(struct pmem_run *run, bool confined);

/* Never 0. Two files with the same key only wait for each other. */
static inline uint64_t copier_key(const struct file *file)
{
    return ((file->number ^ file->device << 32) << 1 | 1) << 16;
}

static inline void copier_enter(const struct file *file, unsigned window)
{
    own_target = copier_key(file) | window;
    atomic_signal_fence(memory_order_seq_cst);
    own_copier->target = own_target;
}

static inline void copier_leave(void)
{
    atomic_store_explicit(&own_copier->target, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    own_target = 0;
}

/* False in a signal handler that has interrupted a copy, and when there is no slot to be had. */
static inline bool copier_ready(struct pmem_run *run)
{
    return !own_target && (own_copier || copier_claim(run));
}

/* Whether a thread of this process has announced the window. */
bool copiers_use_window(const struct pmem_run *run, unsigned window);

/* Waits until no other thread of the run is copying into the file. */
void copiers_await(struct pmem_run *run, const struct file *file);
