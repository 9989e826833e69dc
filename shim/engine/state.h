/* What the rules ask of the engine in this process. Start-up fixes all but the atomics. */
#pragma once

#include "shim/run/thread.h"

enum phase {
    PHASE_COLD,     /* no call has needed us yet, and our constructor has not run */
    PHASE_STARTING, /* calls made meanwhile go straight through */
    PHASE_IDLE,     /* nothing to change and nothing to count */
    PHASE_ACTIVE,
};

struct shim {
    _Atomic enum phase phase;
    bool needs_paths;             /* statistics, a selector or a policy asks which file it is */
    bool owns_files;              /* some policy has POLICY_OWNS_FILES */
    bool changes_flags;           /* some policy changes the flags that files are opened with */
    _Atomic bool sees_streams;    /* writes through stdio come to us */
    _Atomic bool uses_liburing;   /* so a ring among the descriptors is no news */
    _Atomic bool has_locked;      /* so closing a descriptor of our own might release a lock */
    _Atomic uint32_t *name_epoch; /* the run's, or this process's own if there is no segment */
};

INTERNAL struct shim shim;

static inline bool shim_active(void)
{
    return atomic_load_explicit(&shim.phase, memory_order_acquire) == PHASE_ACTIVE;
}
