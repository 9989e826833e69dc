#include "clock.h"

#include <string.h>

#include "proc.h"
#include "symbols.h"

uint64_t clock_ns_per_tick;
static int (*libc_clock_gettime)(clockid_t, struct timespec *);

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    if (!libc_clock_gettime || libc_clock_gettime(clock, &now) != 0)
        sys(SYS_clock_gettime, clock, &now);
    return to_ns(now);
}

void clock_find_fallback(void)
{
    libc_clock_gettime = libc_symbol("clock_gettime");
}

struct clock_sample clock_sample(void)
{
    /* The narrowest of a few brackets, since an interrupt can land in any one of them. */
    struct clock_sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = counter_ticks();
        uint64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = counter_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_sample){before + width / 2, ns, width / 2};
        }
    }
    return best;
}

#if defined(__x86_64__)
uint64_t clock_calibrate(struct clock_sample since)
{
    /* The kernel takes the counter off this list when it finds it unsteady. */
    char sources[128];
    if (!read_small_file("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                         sources, sizeof sources) ||
        (strncmp(sources, "tsc ", 4) != 0 && !strstr(sources, " tsc ")))
        return 0;

    /* This long mostly gives the rate within 0.1%. Slow samples, as under a tracer, need longer. */
    enum { SHORTEST_NS = 60000, TICKS_PER_DOUBT = 100 };
    struct clock_sample now;
    do {
        now = clock_sample();
        if (!since.ns || !now.ns || now.ticks <= since.ticks) /* 0: a sandbox refuses the clock */
            return 0;
    } while (now.ns - since.ns < SHORTEST_NS ||
             now.ticks - since.ticks < TICKS_PER_DOUBT * (since.doubt + now.doubt));
    return (uint64_t)(((unsigned __int128)(now.ns - since.ns) << 32) / (now.ticks - since.ticks));
}
#else
uint64_t clock_calibrate(struct clock_sample since)
{
    (void)since;
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return hertz ? ((uint64_t)NS_PER_SECOND << 32) / hertz : 0;
}
#endif
