/* Each thread's role, and the shard of the counters that it writes to. */
#pragma once

#include <string.h>

#include "this_run.h"

struct thread {
    uint8_t role_row;
    uint16_t shard; /* plus 1; 0 until it takes one */
    uint32_t role_epoch;
    uint64_t role_rules;
    char title[16]; /* enough of it to notice a new role, too little to see PostgreSQL's status */
    char role[ROLE_SIZE];
    pid_t stands_for; /* in the supervisor, the process whose call this thread is answering */
};

extern THREAD_LOCAL struct thread this_thread;
INTERNAL _Atomic uint32_t role_epoch; /* moves whenever a thread is given a name */

/* These go around a call that names a thread. The second returns `result`. */
void thread_naming_begin(void);
int thread_naming_end(int result);

void thread_refresh_role(void);

/* From here on, this thread's calls count as those of another process. */
void thread_stand_for(pid_t pid, const char *role);

/* The process that is making the call. */
static inline pid_t thread_caller(void)
{
    if (unlikely(this_thread.stands_for))
        return this_thread.stands_for;
    return in_vfork_child() ? (pid_t)sys(SYS_getpid) : this_process.pid;
}

static inline bool thread_role_is_stale(void)
{
    return this_thread.role_epoch != atomic_load_explicit(&role_epoch, memory_order_relaxed) ||
           memcmp(this_thread.title, this_process.title, sizeof this_thread.title) != 0;
}

/* This thread, with its role up to date. */
static inline const struct thread *thread_with_role(void)
{
    if (unlikely(thread_role_is_stale()))
        thread_refresh_role();
    return &this_thread;
}

/* Needs a segment. */
static inline unsigned thread_shard(void)
{
    if (unlikely(!this_thread.shard))
        this_thread.shard =
            (uint16_t)(atomic_fetch_add(&this_run.segment->next_shard, 1) % SHARDS + 1);
    return this_thread.shard - 1U;
}
