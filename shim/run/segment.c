#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

#include "live.h"
#include "members.h"
#include "shim/base/clock.h"
#include "shim/base/text.h"

/* A key says that a segment is probably ours, and whether anyone may come back for its contents. */
enum { KEY_BASE = 0x53590000, KEY_HAS_OUTPUT = 0x8000, KEY_SERIAL = 0x7fff };
enum { KEEP_ORPHANS_SECONDS = 24 * 60 * 60, LONGEST_EXEC_SECONDS = 60, PAGE = 4096 };

static const uint64_t magic = 0x73796e6300000000U + sizeof(struct run);

size_t arena_size;

/* The sizes that the kernel gave for the attached segments. The tool holds up to three at once. */
static struct attachment {
    const struct run *run;
    size_t size;
} attachments[8];

/* With NULL, a free entry. NULL if there is none. */
static struct attachment *attachment_of(const struct run *run)
{
    for (size_t i = 0; i < LENGTH_OF(attachments); i++)
        if (attachments[i].run == run)
            return &attachments[i];
    return NULL;
}

/* ---- What follows `struct run` ---- */

static size_t shared_size_of(const struct step *step)
{
    return step->owner.shared_size_for ? step->owner.shared_size_for(step)
                                       : step->policy->shared_size;
}

/* The steps of a policy that owns files all use the state of its first one. */
static const struct step *state_owner(const struct ruleset *rules, const struct step *step,
                                      size_t *size)
{
    const struct policy *policy = step->policy;
    *size = shared_size_of(step);
    const struct step *first = NULL;
    for (unsigned r = 0; r < rules->count && (policy->traits & POLICY_OWNS_FILES); r++) {
        for (unsigned s = 0; s < rules->rules[r].step_count; s++) {
            const struct step *other = &rules->rules[r].steps[s];
            if (other->policy != policy)
                continue;
            first = first ? first : other;
            size_t wanted = shared_size_of(other);
            *size = wanted > *size ? wanted : *size;
        }
    }
    return first ? first : step;
}

static void place_step(struct layout *layout, const struct ruleset *rules, struct step *step)
{
    step->tallies = layout_reserve(layout, sizeof *step->tallies, ARENA_UNIT);
    size_t size;
    const struct step *owner = state_owner(rules, step, &size);
    if (owner != step) {
        step->shared = owner->shared;
        step->inode_offset = owner->inode_offset;
        return;
    }
    step->shared = layout_reserve(layout, size, size >= PAGE ? PAGE : ARENA_UNIT);
    step->inode_offset = (uint32_t)layout->inode_stride;
    layout->inode_stride += inode_state_size(step->policy);
}

static void place_later_rules(struct layout *layout, struct ruleset *rules)
{
    rules->live = layout_reserve(layout, sizeof *rules->live, PAGE);
    rules->live_inode_offset = (uint32_t)layout->inode_stride;
    for (const struct policy *const *policy = rules->policies; *policy; policy++)
        layout->inode_stride += live_inode_size(*policy);
}

/* Every process lays the same rules out in the same way. Returns the inode table. */
static void *lay_out(struct layout *layout, struct run *run, struct ruleset *rules, size_t arena)
{
    *layout = (struct layout){(char *)run, sizeof *run + arena, INODE_HEADER_SIZE};
    for (unsigned r = 0; r <= rules->count; r++) {
        struct rule *rule = &rules->rules[r];
        rule->tallies = layout_reserve(layout, sizeof *rule->tallies, ARENA_UNIT);
        rule->matches = (struct matches){run ? run->matches : NULL, LENGTH_OF(run->matches), r};
        for (unsigned s = 0; s < rule->step_count; s++)
            place_step(layout, rules, &rule->steps[s]);
    }
    if (rules->changeable)
        place_later_rules(layout, rules);
    if (layout->inode_stride == INODE_HEADER_SIZE)
        return NULL;
    layout->inode_stride = (layout->inode_stride + ARENA_UNIT - 1) & ~(size_t)(ARENA_UNIT - 1);
    return layout_reserve(layout, MAX_INODES * layout->inode_stride, PAGE);
}

void run_bind(struct run *run, struct ruleset *rules)
{
    size_t stride;
    run_inodes(run, rules, &stride);
}

void *run_inodes(struct run *run, struct ruleset *rules, size_t *stride)
{
    /* The arena is what the rest leaves of the segment. */
    struct layout layout;
    lay_out(&layout, NULL, rules, 0);
    const struct attachment *attachment = attachment_of(run);
    arena_size = attachment && attachment->size > layout.size ? attachment->size - layout.size : 0;
    void *table = lay_out(&layout, run, rules, arena_size);
    *stride = layout.inode_stride;
    return table;
}

/* ---- Attaching ---- */

static int attach(int id, size_t size, struct run **run)
{
    struct attachment *attachment = attachment_of(NULL);
    long address = attachment ? sys(SYS_shmat, id, NULL, 0) : -EMFILE;
    if (sys_failed(address))
        return (int)address;
    sys(SYS_madvise, address, size, MADV_DONTDUMP);
    *run = (struct run *)address;
    *attachment = (struct attachment){*run, size};
    return 0;
}

int run_attach(int id, struct run **run)
{
    struct shmid_ds status = {0};
    int error = (int)sys(SYS_shmctl, id, IPC_STAT, &status);
    if (error < 0)
        return error;
    if (status.shm_segsz < sizeof **run)
        return -EINVAL;
    error = attach(id, status.shm_segsz, run);
    if (error == 0 &&
        ((*run)->magic != magic || (*run)->id != id || (*run)->size != status.shm_segsz)) {
        run_detach(*run);
        return -EINVAL;
    }
    return error;
}

void run_detach(struct run *run)
{
    struct attachment *attachment = attachment_of(run);
    if (attachment)
        attachment->run = NULL;
    sys(SYS_shmdt, run);
}

uid_t run_owner(const struct run *run)
{
    struct shmid_ds status = {0};
    if (sys(SYS_shmctl, run->id, IPC_STAT, &status) < 0)
        return (uid_t)-1;
    /* A creator can name anyone as the owner, root included, and still write. */
    return status.shm_perm.cuid != 0 ? status.shm_perm.cuid : status.shm_perm.uid;
}

static key_t key_of(const struct shmid_ds *status)
{
    key_t key; /* the first member, which each libc names in its own way */
    memcpy(&key, &status->shm_perm, sizeof key);
    return key;
}

bool run_is_in_reach(const struct run *run)
{
    struct shmid_ds status = {0};
    long error = sys(SYS_shmctl, run->id, IPC_STAT, &status);
    if (error < 0)
        return error != -EINVAL && error != -EIDRM; /* a lack of permission is told elsewhere */
    return status.shm_segsz == run->size &&
           ((status.shm_perm.mode & SHM_DEST) || key_of(&status) == run->key);
}

/* The id of the next segment with one of our keys, or -1. */
static int next_segment(int *cursor, struct shmid_ds *status)
{
    struct shm_info totals;
    for (long last = sys(SYS_shmctl, 0, SHM_INFO, &totals); *cursor <= last;) {
        long id = sys(SYS_shmctl, (*cursor)++, SHM_STAT, status);
        if (id >= 0 && (key_of(status) & ~(KEY_HAS_OUTPUT | KEY_SERIAL)) == KEY_BASE)
            return (int)id;
    }
    return -1;
}

struct run *run_next(int *cursor)
{
    struct shmid_ds status = {0};
    struct run *run = NULL;
    for (int id; (id = next_segment(cursor, &status)) >= 0;)
        if (run_attach(id, &run) == 0)
            return run;
    return NULL;
}

/* ---- What killed runs leave ---- */

void run_lend(struct run *run, void *pages, size_t size, const _Atomic int32_t *in_use)
{
    run->lent.start = (uint64_t)((char *)pages - (char *)run);
    run->lent.in_use = (uint64_t)((const char *)in_use - (char *)run);
    run->lent.size = size;
}

static void free_lent(struct run *run, size_t segment_size)
{
    /* Checked against the kernel's size, since another user may have written them. */
    uint64_t start = run->lent.start, size = run->lent.size;
    uint64_t page = (uint64_t)getpagesize(), skipped = -start % page;
    if (start <= segment_size && size <= segment_size - start && size > skipped)
        sys(SYS_madvise, (char *)run + start + skipped, (size - skipped) / page * page,
            MADV_REMOVE);
}

void run_reclaim(struct run *run, bool attached)
{
    struct shmid_ds status = {0};
    uint64_t count = run->lent.in_use;
    /* A process that is attached but no member may be using the pages. */
    if (run->closed || !run->lent.size || !run_is_in_reach(run) ||
        sys(SYS_shmctl, run->id, IPC_STAT, &status) < 0 || status.shm_nattch > 1 ||
        count > status.shm_segsz - sizeof(int32_t))
        return;
    if (attached && *(_Atomic int32_t *)((char *)run + count) > 0)
        return;
    /* One that joins looks at `closed` afterwards, so one of us sees the other. */
    run->closed = true;
    bool alone = sys(SYS_shmctl, run->id, IPC_STAT, &status) == 0 && status.shm_nattch == 1;
    if (alone)
        free_lent(run, status.shm_segsz);
    run->closed = alone && !attached;
}

/* A segment that nobody has attached belongs to a dead run, or to a process that is in exec. */
static bool is_dead(struct run *run, time_t idle)
{
    return members_can_be_judged(run) ? !members_remain(run) : idle > LONGEST_EXEC_SECONDS;
}

/* A run whose last process was killed leaves its segment. One with a dump to write gets a day. */
static void remove_orphans(bool however_young)
{
    struct shmid_ds status = {0};
    time_t now = (time_t)(clock_ns(CLOCK_REALTIME) / 1000000000);
    for (int cursor = 0, id; (id = next_segment(&cursor, &status)) >= 0;) {
        struct run *run = NULL;
        if (status.shm_nattch > 0 || run_attach(id, &run) < 0)
            continue;
        /* Looking at a segment moves its times, so the first look notes when it was left. */
        if (run->left_at_seen != run->last_seen_ns) {
            run->left_at = status.shm_dtime;
            run->left_at_seen = run->last_seen_ns;
        }
        time_t idle = now - run->left_at;
        bool wanted = (key_of(&status) & KEY_HAS_OUTPUT) && idle < KEEP_ORPHANS_SECONDS;
        if (!wanted || however_young) {
            if (is_dead(run, idle))
                sys(SYS_shmctl, id, IPC_RMID, NULL);
        } else if (run->lent.size && !run->closed && is_dead(run, idle)) {
            run_reclaim(run, false);
        }
        run_detach(run);
    }
}

/* ---- Creating ---- */

static long new_segment(size_t size, bool has_output, uint64_t serial, key_t *key)
{
    long id = -EEXIST;
    for (int attempt = 0; attempt <= KEY_SERIAL && id == -EEXIST; attempt++, serial++) {
        *key = KEY_BASE | (has_output ? KEY_HAS_OUTPUT : 0) | (key_t)(serial & KEY_SERIAL);
        id = sys(SYS_shmget, *key, size, IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
    }
    return id;
}

/* The arena counts against the program's ulimit -v, and mlockall() would allocate all of it. */
static size_t choose_arena(bool has_output)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    sys(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    size_t share = limit.rlim_cur / 32 / SMALLEST_ARENA * SMALLEST_ARENA;
    if (!has_output || share < SMALLEST_ARENA)
        return SMALLEST_ARENA;
    return share < LARGEST_ARENA ? share : LARGEST_ARENA;
}

int run_create(struct ruleset *rules, bool has_output, struct run **created)
{
    struct layout layout;
    lay_out(&layout, NULL, rules, choose_arena(has_output));
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    remove_orphans(false);
    key_t key = 0;
    long id = new_segment(layout.size, has_output, now, &key);
    if (id == -ENOSPC) {
        remove_orphans(true);
        id = new_segment(layout.size, has_output, now, &key);
    }
    if (id < 0)
        return (int)id;
    struct run *run = NULL;
    int error = attach((int)id, layout.size, &run);
    if (error < 0 || !run) {
        sys(SYS_shmctl, id, IPC_RMID, NULL);
        return error;
    }

    run->id = (int)id;
    run->key = key;
    run->size = layout.size;
    run->first_pid = (pid_t)sys(SYS_getpid);
    run->cookie = now ^ (uint64_t)run->first_pid << 40;
    run->started_ns = now;
    struct text policy = text_in(run->policy, sizeof run->policy);
    text_add(&policy, rules->text);
    run->is_live = rules->changeable;
    if (run->is_live) {
        run_bind(run, rules);
        lock_init(&rules->live->setting);
        rules->live->began_ns = clock_ns(CLOCK_REALTIME);
    }
    member_join(run, run->first_pid);
    atomic_thread_fence(memory_order_seq_cst); /* until it has a member, it looks like an orphan */
    run->magic = magic;
    *created = run;
    return 0;
}

void run_note(struct run *run, enum incident incident, const char *detail)
{
    struct incident_record *record = &run->incidents[incident];
    if (atomic_fetch_add(&record->count, 1) == 0) {
        struct text text = text_in(record->detail, sizeof record->detail);
        text_add(&text, detail);
    }
}
