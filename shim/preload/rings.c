/* The wrappers of liburing, which makes its system calls inline. */
#include "liburing.h"
#include "shim/engine/async.h"
#include "wrapper.h"

/* The parts of its structures that we use. Its header compiles them into every program. */
struct entry {
    uint8_t operation, flags;
    uint16_t priority;
    int32_t fd;
    int64_t offset;
    uint64_t address;
    uint32_t size, operation_flags;
    uint64_t user_data;
    uint16_t buffer_index, personality;
    int32_t second_fd;
    uint64_t rest[2];
};

struct ring {
    const unsigned *kernel_head, *kernel_tail, *mask, *shared[4];
    struct entry *entries;
    unsigned head, tail; /* around the entries that are prepared, and not yet submitted */
    uint64_t others[15];
    unsigned flags;
};

_Static_assert(sizeof(struct entry) == 64 && offsetof(struct ring, flags) == 192, "as liburing's");

// clang-format off
enum {
    NOP, READV, WRITEV, FSYNC, READ_FIXED, WRITE_FIXED, SYNC_FILE_RANGE = 8, CLOSE = 19,
    READ = 22, WRITE,
    READV_FIXED = 60, WRITEV_FIXED, NOP_128 = 63, COMMAND_128,
};
enum { /* a ring's flags */
    POLLED = 1 << 0, RESTRICTED = 1 << 6, DOUBLE_ENTRIES = 1 << 10, MIXED_ENTRIES = 1 << 19,
    FIRST_UNKNOWN_FLAG = 1 << 21,
};
// clang-format on
enum { REGISTERED_FILE = 1 << 0, SELECTS_BUFFER = 1 << 5 }; /* an entry's */
enum { ONLY_DATA = 1 };                                     /* FSYNC's */

/* ---- Entries ---- */

/* CALL_OPEN for an operation that we pass over. */
static enum call call_of(const struct entry *entry)
{
    static const enum call calls[] = {
        [READ] = CALL_PREAD,     [READ_FIXED] = CALL_PREAD,
        [READV] = CALL_PREADV,   [READV_FIXED] = CALL_PREADV,
        [WRITE] = CALL_PWRITE,   [WRITE_FIXED] = CALL_PWRITE,
        [WRITEV] = CALL_PWRITEV, [WRITEV_FIXED] = CALL_PWRITEV,
        [FSYNC] = CALL_FSYNC,    [SYNC_FILE_RANGE] = CALL_SYNC_FILE_RANGE};
    if (entry->operation == FSYNC && (entry->operation_flags & ONLY_DATA))
        return CALL_FDATASYNC;
    return entry->operation < LENGTH_OF(calls) ? calls[entry->operation] : CALL_OPEN;
}

/* A sync that the kernel would refuse stays, so that the program gets its error. */
static bool may_become_nop(const struct ring *ring, const struct entry *entry)
{
    unsigned known_flags =
        entry->operation == FSYNC
            ? ONLY_DATA
            : SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    return !(ring->flags & (POLLED | RESTRICTED)) && !(entry->operation_flags & ~known_flags) &&
           !(entry->flags & SELECTS_BUFFER) && !entry->priority && entry->offset >= 0 &&
           !entry->address && !entry->buffer_index && !entry->second_fd;
}

/* The entry keeps its place in a chain of linked ones, and its completion. */
static void change_entry(const struct ring *ring, struct entry *entry,
                         struct async_request *request)
{
    if (!request->emptied) {
        entry->operation_flags = (uint32_t)request->kernel_write_flags;
    } else if (may_become_nop(ring, entry)) {
        entry->operation = NOP;
        entry->offset = entry->size = entry->operation_flags = 0;
    } else {
        async_leave_unchanged(request);
    }
}

static void note_unseen_requests(void)
{
    static _Atomic bool noted;
    if (!noted && !atomic_exchange(&noted, true))
        note(INCIDENT_UNSEEN_REQUESTS, this_process.program);
}

/* Around the descriptors that earlier entries close. Later ones may mean another file, or none. */
struct closed {
    int lowest, highest;
};

static void examine_entry(const struct ring *ring, struct entry *entry, struct closed *closed)
{
    struct async_request request = {.call = call_of(entry),
                                    .write_flags = (int)entry->operation_flags};
    if (entry->operation == CLOSE && entry->fd >= 0) {
        descriptors_forget((unsigned)entry->fd, (unsigned)entry->fd);
        closed->lowest = entry->fd < closed->lowest ? entry->fd : closed->lowest;
        closed->highest = entry->fd > closed->highest ? entry->fd : closed->highest;
    }
    if (request.call == CALL_OPEN)
        return;
    if ((entry->flags & REGISTERED_FILE) ||
        (entry->fd >= closed->lowest && entry->fd <= closed->highest)) {
        note_unseen_requests();
    } else if (descriptor_find(entry->fd, &request.file)) {
        async_measure(&request, entry->address, entry->size);
        if (async_decide(&request))
            change_entry(ring, entry, &request);
        async_count(&request);
    }
}

static void examine_ring(const struct ring *ring)
{
    if (!shim_active() || !async_is_watched())
        return;
    if (ring->flags >= FIRST_UNKNOWN_FLAG) {
        note_unseen_requests();
        return;
    }
    size_t stride = ring->flags & DOUBLE_ENTRIES ? 2 : 1;
    struct closed closed = {INT_MAX, -1};
    for (unsigned at = ring->head; (int)(ring->tail - at) > 0; at++) {
        struct entry *entry = &ring->entries[(at & *ring->mask) * stride];
        examine_entry(ring, entry, &closed);
        at += (ring->flags & MIXED_ENTRIES) &&
              (entry->operation == NOP_128 || entry->operation == COMMAND_128);
    }
}

/* ---- Wrappers ---- */

/* None takes more than six arguments, and all of those travel in the same registers. */
typedef int function(long, long, long, long, long, long);

static int forward(function *real_function, const long *a)
{
    return real_function(a[0], a[1], a[2], a[3], a[4], a[5]);
}

static int set_up(function *real_function, const long *a, enum incident incident)
{
    static THREAD_LOCAL bool nested; /* one of these functions may call another */
    if (!shim_ready() || nested)
        return forward(real_function, a);
    if (this_run.refuses_async)
        return -ENOSYS;
    nested = true;
    int result = forward(real_function, a);
    nested = false;
    if (result >= 0) {
        if (incident == INCIDENT_LIBURING)
            shim.uses_liburing = true;
        async_io_seen(incident);
    }
    return result;
}

static int set_up_ring(function *real_function, const long *a)
{
    return set_up(real_function, a, INCIDENT_LIBURING);
}

/* The program fills and submits this one's entries by itself. */
static int set_up_bare_ring(function *real_function, const long *a)
{
    return set_up(real_function, a, INCIDENT_IO_URING);
}

static int submit_entries(function *real_function, const long *a)
{
    examine_ring((const struct ring *)a[0]);
    return forward(real_function, a);
}

/* It names the ring only by its descriptor, so we cannot find the entries. */
static int enter_ring(function *real_function, const long *a)
{
    if ((unsigned)a[1] && shim_active())
        note_unseen_requests();
    return forward(real_function, a);
}

/*
 * Each is exported only under liburing's version of it, and not as the default. A program that was
 * linked with liburing asks for that version. One that probes with dlsym() or a weak symbol asks
 * for none, and finds only what it would find without us. musl binds no such symbol at all.
 */
#ifdef __GLIBC__
#define SYMBOL(name) "wrap_" #name
#define VERSION(name, version) __asm__(".symver wrap_" #name ", " #name "@LIBURING_" #version)
#else
#define SYMBOL(name) #name
#define VERSION(name, version) _Static_assert(true, "")
#endif

#define RING_WRAPPER(name, version, action)                                                        \
    EXPORTED function wrap_##name __asm__(SYMBOL(name));                                           \
    int wrap_##name(long a, long b, long c, long d, long e, long f)                                \
    {                                                                                              \
        static function *_Atomic found;                                                            \
        if (!found)                                                                                \
            found = liburing_find(#name);                                                          \
        return found ? action(found, (const long[]){a, b, c, d, e, f}) : -ENOSYS;                  \
    }                                                                                              \
    VERSION(name, version)

/* liburing-ffi came with 2.4, and gives that version to all that are older. */
#define OLD_RING_WRAPPER(name, version, action)                                                    \
    RING_WRAPPER(name, version, action);                                                           \
    VERSION(name, 2.4)

OLD_RING_WRAPPER(io_uring_setup, 2.3, set_up_bare_ring);
OLD_RING_WRAPPER(io_uring_queue_init, 2.0, set_up_ring);
OLD_RING_WRAPPER(io_uring_queue_init_params, 2.0, set_up_ring);
RING_WRAPPER(io_uring_queue_init_mem, 2.5, set_up_ring);

OLD_RING_WRAPPER(io_uring_enter, 2.3, enter_ring);
OLD_RING_WRAPPER(io_uring_enter2, 2.3, enter_ring);
OLD_RING_WRAPPER(io_uring_submit, 2.0, submit_entries);
OLD_RING_WRAPPER(io_uring_submit_and_wait, 2.0, submit_entries);
OLD_RING_WRAPPER(io_uring_submit_and_wait_timeout, 2.2, submit_entries);
OLD_RING_WRAPPER(io_uring_submit_and_get_events, 2.3, submit_entries);
RING_WRAPPER(io_uring_submit_and_wait_min_timeout, 2.8, submit_entries);
RING_WRAPPER(io_uring_submit_and_wait_reg, 2.9, submit_entries);
