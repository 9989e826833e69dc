/*
 * How a shortcut is counted. Reading a clock or locking a counter would cost as much as the call,
 * so a thread counts its like calls on one file in a *series* that nobody else writes, and times
 * only some of them. Each of the others is taken to last as long as the latest one that was timed.
 */
#pragma once

#include <syncshim/owner.h>

/* A call of the program, and the calls to libpmem that it became. */
enum series_part { PART_ASKED, PART_COPY, PART_DRAIN, PART_COUNT };

/* It lives in the run's segment, so its counts outlast a kill. */
struct series {
    _Atomic uint64_t calls, bytes;
    _Atomic uint64_t due; /* the value of `calls` from which the next one is timed */
    uint64_t key;
    call_set parts;
    _Atomic uint64_t timed;
    _Atomic uint64_t settled; /* the calls whose times are in the cells; the rest take `ns` */
    _Atomic uint64_t ns[PART_COUNT];
    _Atomic uint32_t next[3]; /* see enum series_list */
};

/* The run keeps statistics, so a shortcut must count its calls. Known from a policy's start on. */
bool series_wanted(void);

/*
 * This thread's series for the call, or NULL if there is no room. No other living thread may have
 * the same `writer`, which is below 65,536. Each call in it counts as rewritten.
 */
struct series *series_of(const struct file *file, unsigned writer, enum call call, bool drains);

static inline bool series_is_due(const struct series *series)
{
    return atomic_load_explicit(&series->calls, memory_order_relaxed) >=
           atomic_load_explicit(&series->due, memory_order_relaxed);
}

/* For a call that was due, before series_count(). The three times are from clock_start(). */
void series_time(struct series *series, const struct file *file, uint64_t began, uint64_t copied,
                 uint64_t ended);

/* One instruction, so that a signal handler cannot come in between. */
static inline void series_add(_Atomic uint64_t *counter, uint64_t amount)
{
#if defined(__x86_64__) /* where an atomic add would wait for the copy to reach memory */
    __asm__("addq %1, %0" : "+m"(*counter) : "er"(amount));
#else
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
#endif
}

static inline void series_count(struct series *series, size_t bytes)
{
    series_add(&series->calls, 1);
    if (bytes)
        series_add(&series->bytes, bytes);
}
