#include "windows.h"

#include <signal.h>
#include <time.h>

#include "medium.h"
#include "shim/lock.h"

enum { LENGTH_UNIT = 1 << 20 };

struct window_cache window_cache;

/* The lock guards these, and every change to a window. A copy does not take it. */
static atomic_bool busy;
static _Atomic unsigned windows_used;
static size_t bytes_mapped;

/* Signals wait meanwhile, since a handler may write, fork or never return. */
static uint64_t lock(void)
{
    uint64_t signals = signals_block();
    while (atomic_exchange(&busy, true))
        sys(SYS_nanosleep, &(struct timespec){.tv_nsec = 10 * 1000}, NULL);
    return signals;
}

static void unlock(uint64_t signals)
{
    busy = false;
    signals_restore(signals);
}

/* False if a thread is still copying into it. Then a later sweep finishes the job. */
static bool unmap(const struct pmem_run *run, struct window *window)
{
    window->generation = 0;
    if (copiers_use_window(run, (unsigned)(window - window_cache.windows))) {
        window_cache.swept = UINT64_MAX;
        return false;
    }
    /* In this order, so that the child of a fork in between does not unmap what is not ours. */
    char *address = window->address;
    window->address = NULL;
    sys(SYS_munmap, address, window->length);
    bytes_mapped -= window->length;
    return true;
}

/* The victim is random: a log cycles through its segments, and so would always miss under LRU. */
static bool evict(const struct step *step)
{
    static uint32_t seed;
    seed = seed * 1664525 + 1013904223;
    for (unsigned i = 0; i < windows_used; i++) {
        struct window *window = &window_cache.windows[((seed >> 16) + i) % windows_used];
        if (window->address && unmap(step->shared, window)) {
            step_count(step, MAPPINGS_EVICTED, 1);
            return true;
        }
    }
    return false;
}

static struct window *free_entry(const struct step *step, size_t length)
{
    while (bytes_mapped + length > (size_t)step->option[PMEM_CACHE] && evict(step))
        continue;
    do {
        for (unsigned i = 0; i < windows_used; i++)
            if (!window_cache.windows[i].address)
                return &window_cache.windows[i];
        if (windows_used < MAX_WINDOWS)
            return &window_cache.windows[windows_used++];
    } while (evict(step));
    return NULL;
}

/* On a huge page's boundary, so that DAX can map 2 MiB with one fault. */
static char *map_aligned(int fd, int flags, uint64_t offset, size_t length)
{
    long room = sys(SYS_mmap, NULL, length + HUGE_PAGE, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sys_failed(room))
        return NULL;
    size_t before = (size_t)-room % HUGE_PAGE;
    char *address = (char *)room + before;
    if (sys_failed(sys(SYS_mmap, address, length, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd,
                       offset))) {
        sys(SYS_munmap, room, length + HUGE_PAGE);
        return NULL;
    }
    if (before)
        sys(SYS_munmap, room, before);
    sys(SYS_munmap, address + length, HUGE_PAGE - before);
    sys(SYS_madvise, address, length, MADV_DONTDUMP);
    return address;
}

/* A range that is wanted in a window, and what was learnt of its file. */
struct request {
    const struct file *file;
    struct pmem_file *state;
    uint64_t generation;
    struct span span;
    struct stat status;
};

static struct window *map(const struct step *step, const struct request *request, uint64_t start)
{
    uint64_t rest = (uint64_t)request->status.st_size - start;
    size_t length =
        rest < WINDOW_SIZE ? (rest + LENGTH_UNIT - 1) & -(size_t)LENGTH_UNIT : (size_t)WINDOW_SIZE;
    struct window *window = free_entry(step, length);
    int flags = request->state->medium == MEDIUM_DAX ? MAP_FLAGS_SYNCHRONOUS : MAP_SHARED;
    char *address = window ? map_aligned(request->file->fd, flags, start, length) : NULL;
    if (!address)
        return NULL;
    for (size_t i = 0; i < LENGTH_OF(window->backed); i++)
        atomic_store_explicit(&window->backed[i], 0, memory_order_relaxed);
    window->start = start;
    window->length = length;
    window->state = request->state;
    window->end = start;
    window->address = address;
    window->generation = request->generation;
    bytes_mapped += length;
    step_count(step, MAPPINGS_MADE, 1);
    return window;
}

static struct window *find_or_map(const struct step *step, const struct request *request)
{
    uint64_t start = request->span.start & -(uint64_t)WINDOW_SIZE;
    for (unsigned i = 0; i < windows_used; i++) {
        struct window *window = &window_cache.windows[i];
        if (window->generation != request->generation || window->start != start)
            continue;
        if (request->span.end <= start + window->length)
            return window;
        unmap(step->shared, window); /* the file has outgrown it */
    }
    return map(step, request, start);
}

static enum pmem_reason back(struct window *window, const struct request *request)
{
    struct span span = request->span;
    if (window_backed(window, span.start, span.end - span.start))
        return NOT_PASSED;
    enum pmem_reason reason = medium_prepare(request->file, request->state, &request->status,
                                             (uintptr_t)window->address - window->start, &span);
    if (reason != NOT_PASSED)
        return reason;
    if (span.end > window->start + window->length)
        span.end = window->start + window->length;

    /* What was the last block may be backed only as far as the file then went. */
    uint64_t last = (window->end - window->start) / WINDOW_BLOCK;
    if (span.end > window->end && window->end % WINDOW_BLOCK)
        window->backed[last / 64] &= ~((uint64_t)1 << last % 64);
    for (uint64_t at = span.start; at < span.end; at += WINDOW_BLOCK) {
        uint64_t i = (at - window->start) / WINDOW_BLOCK;
        uint64_t bits = window->backed[i / 64] | (uint64_t)1 << i % 64;
        atomic_store_explicit(&window->backed[i / 64], bits, memory_order_release);
    }
    if (span.end > window->end)
        window->end = span.end;
    return NOT_PASSED;
}

static enum pmem_reason examine(struct pmem_run *run, struct request *request)
{
    const struct file *file = request->file;
    struct pmem_file *state = request->state;
    const struct stat *status = &request->status;
    if (in_vfork_child())
        return PASSED_BUSY;
    enum medium medium = medium_of(run, file, state);
    if (medium == MEDIUM_UNKNOWN || medium == MEDIUM_UNSAFE)
        return PASSED_UNMAPPABLE;

    /* A resizer counts itself in before it changes the generation, so read them the other way. */
    uint64_t never = 0;
    if (!state->generation)
        atomic_compare_exchange_strong(&state->generation, &never, ++run->generations);
    request->generation = state->generation;
    if (state->resizers)
        return PASSED_BUSY;

    if (sys(SYS_fstat, file->fd, status) < 0 || status->st_ino != file->number)
        return PASSED_UNUSUAL;
    if (request->span.end > (uint64_t)status->st_size)
        return PASSED_APPEND;
    /* A mapping would pin a deleted file's space, and a write has to clear the set-id bits. */
    if (status->st_nlink == 0 || status->st_mode & (S_ISUID | S_ISGID))
        return PASSED_UNMAPPABLE;
    return NOT_PASSED;
}

enum pmem_reason window_make(const struct step *step, const struct file *file,
                             struct pmem_file *state, uint64_t offset, size_t length,
                             char **address)
{
    struct request request = {.file = file, .state = state, .span = {offset, offset + length}};
    copier_enter(file, NO_WINDOW);
    enum pmem_reason reason = examine(step->shared, &request);
    if (reason != NOT_PASSED)
        return reason;

    uint64_t signals = lock();
    struct window *window = find_or_map(step, &request);
    reason = window ? back(window, &request) : PASSED_UNMAPPABLE;
    if (reason == NOT_PASSED) {
        uint16_t index = (uint16_t)(window - window_cache.windows);
        *window_hint(request.generation, offset) = index;
        copier_enter(file, index);
        *address = window->address + (offset - window->start);
    }
    unlock(signals);
    return reason;
}

void windows_retire(struct pmem_run *run, struct pmem_file *state)
{
    if (!state->generation)
        return;
    state->generation = ++run->generations;
    run->retirements++;
}

void windows_sweep(struct pmem_run *run, const struct pmem_file *state)
{
    if (!windows_used || window_cache.closed) {
        window_cache.swept = run->retirements;
        return;
    }
    if (in_vfork_child())
        return;
    uint64_t signals = lock();
    window_cache.swept = run->retirements;
    for (unsigned i = 0; i < windows_used; i++) {
        struct window *window = &window_cache.windows[i];
        if (window->address &&
            (window->state == state || window->generation != window->state->generation))
            unmap(run, window);
    }
    unlock(signals);
}

void windows_divert_own_copy(const struct pmem_file *state, uint64_t size)
{
    uint64_t target = own_target();
    if (!target || (target & NO_WINDOW) == NO_WINDOW)
        return;
    const struct window *window = &window_cache.windows[target & NO_WINDOW];
    uint64_t kept = size > window->start ? (size - window->start + page_size - 1) & -page_size : 0;
    if (window->address && window->state == state && kept < window->length)
        sys(SYS_mmap, window->address + kept, window->length - kept, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void windows_read_size_limit(void)
{
    if (!window_cache.closed && !in_vfork_child())
        window_cache.size_limit = file_size_limit();
}

static void unmap_all(const struct pmem_run *run)
{
    for (unsigned i = 0; i < windows_used; i++)
        if (window_cache.windows[i].address)
            unmap(run, &window_cache.windows[i]);
}

void windows_close(struct pmem_run *run)
{
    if (atomic_exchange(&window_cache.closed, true) || !windows_used)
        return;
    uint64_t signals = lock();
    unmap_all(run);
    unlock(signals);
}

void windows_forked(struct pmem_run *run)
{
    busy = false;
    copier_forked(run, window_cache.closed);
    if (!windows_used || window_cache.closed)
        return;
    uint64_t signals = lock();
    unmap_all(run);
    bytes_mapped = 0; /* another thread may have been in the middle of changing it */
    for (unsigned i = 0; i < windows_used; i++)
        bytes_mapped += window_cache.windows[i].address ? window_cache.windows[i].length : 0;
    unlock(signals);
}
