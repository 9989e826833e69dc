#include "members.h"

#include <signal.h>
#include <sys/shm.h>

#include "shim/base/clock.h"
#include "shim/base/proc.h"
#include "shim/base/process.h"
#include "shim/base/text.h"

/*
 * A member is its id, three flags, and a time at which it existed. A process with that id that
 * started later is another one. So joining need not read its own start time from /proc.
 */
enum {
    PID_MASK = (1 << 22) - 1,
    RESERVED = 1 << 22, /* the id is still the parent's */
    COUNTED = 1 << 23,
    LEFT = 1 << 24, /* kept for a moment, so that a slow parent does not enter it again */
    TIME_SHIFT = 25,
    TICKS_PER_SECOND = 100, /* USER_HZ, the unit of /proc/PID/stat */
};

static bool foreign; /* see members_check_namespace() */

static uint64_t ticks_now(void)
{
    return clock_ns(CLOCK_BOOTTIME) / (NS_PER_SECOND / TICKS_PER_SECOND);
}

uint64_t member_word(pid_t pid)
{
    return ticks_now() << TIME_SHIFT | (uint64_t)pid;
}

static bool older_than(uint64_t word, uint64_t now, uint64_t seconds)
{
    return (word >> TIME_SHIFT) + seconds * TICKS_PER_SECOND < now;
}

static bool is_process(uint64_t word, pid_t pid)
{
    return !foreign && (word & (PID_MASK | RESERVED)) == (uint64_t)pid;
}

static unsigned slot_count(const struct run *run)
{
    unsigned count = run->member_count;
    return count < MAX_MEMBERS ? count : MAX_MEMBERS;
}

/* ---- Is it alive? ---- */

enum { TASK_IS_EXITING = 4 }; /* PF_EXITING */

static const char *skip_fields(const char *field, int count)
{
    for (; count > 0 && *field; field++)
        count -= *field == ' ';
    return field;
}

bool member_is_alive(uint64_t word)
{
    if (!word || (word & LEFT))
        return false;
    if (word & RESERVED) /* only a fork that failed inside libc leaves one for long */
        return !older_than(word, ticks_now(), 30);
    if (sys(SYS_kill, word & PID_MASK, 0) == -ESRCH)
        return false;

    char status[768];
    const char *name_end = read_task_stat(word & PID_MASK, status, sizeof status);
    if (!name_end)
        return sys(SYS_kill, word & PID_MASK, 0) != -ESRCH;

    /* Fields 3, 9, 20, 22 and 31 of proc(5). */
    const char *state = skip_fields(name_end, 1), *flags = skip_fields(state, 6);
    const char *threads = skip_fields(flags, 11), *started = skip_fields(threads, 2);
    const char *pending = skip_fields(started, 9);
    /* Killed, exiting or a zombie. With other threads, that may be true of the main one alone. */
    bool ending = (text_take_number(&flags) & TASK_IS_EXITING) || *state == 'Z' ||
                  (text_take_number(&pending) & 1U << (SIGKILL - 1));
    if (ending && text_take_number(&threads) <= 1)
        return false;
    return text_take_number(&started) <= (word >> TIME_SHIFT) + 1;
}

/* Counts live members, up to `enough`, and frees the places of those that died without leaving. */
static unsigned sweep(struct run *run, unsigned enough)
{
    unsigned alive = 0;
    for (unsigned i = 0; i < slot_count(run) && alive < enough; i++) {
        uint64_t word = run->members[i];
        if (member_is_alive(word))
            alive++;
        else if (word && !(word & LEFT))
            alive += !atomic_compare_exchange_strong(&run->members[i], &word, 0) &&
                     member_is_alive(word);
    }
    return alive;
}

/*
 * Saves a process its first look into /proc, which takes some 50 microseconds. The kernel gives the
 * id of the segment's creator as this namespace knows it. Before Linux 4.17 it did not translate
 * the id, so the parent must be a member too.
 */
static bool knows_members_by_their_ids(const struct run *run)
{
    struct shmid_ds status = {0};
    pid_t parent = (pid_t)sys(SYS_getppid);
    return parent > 0 && sys(SYS_shmctl, run->id, IPC_STAT, &status) == 0 &&
           status.shm_cpid == run->first_pid && run_has_process(run, parent);
}

bool members_can_be_judged(const struct run *run)
{
    if (!run->pid_namespace || knows_members_by_their_ids(run))
        return true;
    uint64_t own = own_pid_namespace();
    return !own || own == run->pid_namespace;
}

void members_check_namespace(struct run *run)
{
    foreign = !members_can_be_judged(run);
}

/* Not until the first child, since a process's first look into /proc is slow. */
static void note_pid_namespace(struct run *run)
{
    if (!run->pid_namespace)
        run->pid_namespace = own_pid_namespace();
}

bool members_remain(struct run *run)
{
    if (!members_can_be_judged(run))
        return true;
    /* A member may enter a child in a place that we have passed, and leave before we see it. */
    for (;;) {
        uint64_t arrivals = run->arrivals;
        if (sweep(run, 1))
            return true;
        if (arrivals == run->arrivals)
            return false;
    }
}

unsigned run_live_members(struct run *run)
{
    return members_can_be_judged(run) ? sweep(run, MAX_MEMBERS) : 1;
}

bool run_has_process(const struct run *run, pid_t pid)
{
    for (unsigned i = 0; i < slot_count(run); i++)
        if (is_process(run->members[i], pid) && !(run->members[i] & LEFT))
            return true;
    return run->first_pid == pid;
}

/* ---- Coming and going ---- */

static _Atomic uint64_t *find_place(struct run *run, uint64_t word)
{
    for (unsigned i = 0; i < MAX_MEMBERS; i++) {
        uint64_t old = run->members[i];
        if (old && !((old & LEFT) && older_than(old, word >> TIME_SHIFT, 1)))
            continue;
        unsigned count = run->member_count;
        while (count <= i && !atomic_compare_exchange_weak(&run->member_count, &count, i + 1))
            continue;
        if (atomic_compare_exchange_strong(&run->members[i], &old, word))
            return &run->members[i];
    }
    return NULL;
}

static _Atomic uint64_t *enter(struct run *run, uint64_t word)
{
    if (foreign)
        return NULL;
    _Atomic uint64_t *slot = find_place(run, word);
    if (!slot && run_live_members(run) < MAX_MEMBERS)
        slot = find_place(run, word);
    if (!slot)
        run_note_full(run, TABLE_MEMBERS);
    run->arrivals++;
    return slot;
}

void member_join(struct run *run, pid_t pid)
{
    run->last_seen_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t own = member_word(pid) | COUNTED, found = 0;
    for (unsigned i = 0; i < slot_count(run); i++) {
        uint64_t word = run->members[i];
        if (is_process(word, pid) && !(word & LEFT) &&
            atomic_compare_exchange_strong(&run->members[i], &word, own))
            found |= word;
    }
    if (!found)
        enter(run, own);
    if (!(found & COUNTED))
        run->processes++;
}

void member_expect(struct run *run, pid_t pid)
{
    note_pid_namespace(run);
    uint64_t own = member_word(pid);
    for (unsigned i = 0; i < slot_count(run); i++) {
        uint64_t word = run->members[i];
        if (is_process(word, pid) && !older_than(word, own >> TIME_SHIFT, 1))
            return;
    }
    enter(run, own);
}

void member_leave(struct run *run, pid_t pid)
{
    /* In a sandbox even the clock may be out of bounds. */
    uint64_t gone = (this_process.confined ? (uint64_t)pid : member_word(pid)) | LEFT;
    if (!this_process.confined)
        run->last_seen_ns = clock_ns(CLOCK_MONOTONIC);
    for (unsigned i = 0; i < slot_count(run); i++) {
        uint64_t word = run->members[i];
        if (is_process(word, pid))
            atomic_compare_exchange_strong(&run->members[i], &word, gone);
    }
}

struct reservation member_reserve(struct run *run, pid_t parent)
{
    note_pid_namespace(run);
    uint64_t value = member_word(parent) | RESERVED;
    return (struct reservation){enter(run, value), value};
}

void member_fill(struct reservation reservation, pid_t child)
{
    if (reservation.slot && !foreign)
        atomic_compare_exchange_strong(reservation.slot, &reservation.value,
                                       child > 0 ? member_word(child) : 0);
}
