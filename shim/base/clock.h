/* Timing calls. Never through the clock_gettime symbol, which libfaketime may have replaced. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "sys.h"

/* The rate of the CPU's counter, in 32.32 fixed point. While it is 0, the counter is not used. */
INTERNAL uint64_t clock_ns_per_tick;

/* A system call until clock_find_fallback(), so not for the hot path. */
uint64_t clock_ns(clockid_t clock);

struct clock_sample {
    uint64_t ticks, ns;
    uint64_t doubt; /* by how many ticks the two may be apart */
};

/* Between them, these measure the counter's rate to 1% or better. 0 means that it is of no use. */
struct clock_sample clock_sample(void);
uint64_t clock_calibrate(struct clock_sample since);

/* Finds the vDSO's way to the time, for the trace and for machines without a usable counter. */
void clock_find_fallback(void);

static inline uint64_t counter_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline uint64_t clock_start(void)
{
    return unlikely(!clock_ns_per_tick) ? clock_ns(CLOCK_MONOTONIC) : counter_ticks();
}

static inline uint64_t clock_between_ns(uint64_t start, uint64_t end)
{
    uint64_t ticks = end - start;
    if (unlikely((int64_t)ticks < 0)) /* moved to a CPU whose counter is a little behind */
        return 0;
    if (unlikely(!clock_ns_per_tick))
        return ticks;
    return (uint64_t)((unsigned __int128)ticks * clock_ns_per_tick >> 32);
}

static inline uint64_t clock_elapsed_ns(uint64_t start)
{
    return clock_between_ns(start, clock_start());
}
