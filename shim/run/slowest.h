/* The run's slowest calls. Only while this_run.counting. */
#pragma once

#include "run.h"

/* A call no slower than this is not among them. It lags behind the segment, which costs no call. */
INTERNAL _Atomic uint64_t slowest_floor_ns;

void slowest_offer(const struct op *op, uint64_t ns);

static inline void count_if_slow(const struct op *op, uint64_t ns)
{
    if (unlikely(ns > atomic_load_explicit(&slowest_floor_ns, memory_order_relaxed)))
        slowest_offer(op, ns);
}
