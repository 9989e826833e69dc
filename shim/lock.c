#include "lock.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "sys.h"

enum { SPINS = 100, PATIENCE_NS = 100000000 };

uint64_t signals_block(void)
{
    /* A seccomp trap that finds SIGSYS blocked kills the process. */
    uint64_t all = ~(UINT64_C(1) << (SIGSYS - 1));
    uint64_t before = 0;
    sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    return before;
}

void signals_restore(uint64_t mask)
{
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool lock_init(pthread_mutex_t *lock)
{
    pthread_mutexattr_t kind;
    return pthread_mutexattr_init(&kind) == 0 &&
           pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) == 0 &&
           pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST) == 0 &&
           pthread_mutex_init(lock, &kind) == 0;
}

static enum lock_result outcome(pthread_mutex_t *lock, int error)
{
    if (error != EOWNERDEAD)
        return error ? LOCK_BUSY : LOCK_TAKEN;
    /* Should we die in turn while we mend things, the next holder is told again. */
    pthread_mutex_consistent(lock);
    return LOCK_INHERITED;
}

enum lock_result lock_try(pthread_mutex_t *lock)
{
    return outcome(lock, pthread_mutex_trylock(lock));
}

enum lock_result lock_take(pthread_mutex_t *lock)
{
    enum lock_result result = LOCK_BUSY;
    /* Most holders only copy a page or two, which is over sooner than a sleep. */
    for (int i = 0; i < SPINS && result == LOCK_BUSY; i++)
        result = lock_try(lock);

    /* A waiter that is woken and then killed takes the wake-up with it, so look again at times. */
    while (result == LOCK_BUSY) {
        struct timespec until = {0};
        sys(SYS_clock_gettime, CLOCK_REALTIME, &until);
        until.tv_nsec += PATIENCE_NS;
        until.tv_sec += until.tv_nsec / NS_PER_SECOND;
        until.tv_nsec %= NS_PER_SECOND;
        result = outcome(lock, pthread_mutex_timedlock(lock, &until));
    }
    return result;
}
