/*
 * A run is the first process that loads the library and all its descendants. What they share lives
 * in one System V segment: that needs no /dev/shm, cannot raise SIGBUS, and takes no descriptor.
 * The segment is large but sparse. Reading a page allocates it, so follow the counts and
 * references.
 */
#pragma once

#include <limits.h>
#include <syncshim/series.h>

#include "shim/base/lock.h"
#include "shim/rules/plugins.h"
#include "shim/rules/rules.h"

enum {
    SHARDS = 32, /* threads take shards in turn, so that busy counters keep their cache lines */
    MAX_MEMBERS = 1 << 16,
    MAX_ROLES = 64,
    MAX_FILE_ROWS = 1 << 14,
    MAX_DEVICES = 32,
    MAX_INODES = 1 << 18,
    INODE_HEADER_SIZE = 16,
    TRACE_BUFFERS = 32,
    MAX_AWAITED = 64,
    TRACE_BUFFER_SIZE = 256 * 1024,
    COMMAND_SIZE = 16 * 1024,
    ARENA_UNIT = 64,
    SMALLEST_ARENA = 4 << 20,
    LARGEST_ARENA = 192 << 20,
};

/* ---- Statistics ---- */

/* A place in the arena, in units of ARENA_UNIT; 0 is none. */
typedef _Atomic uint32_t arena_ref;

/*
 * A call that went straight to the kernel is counted once, as SIDE_BOTH. SIDE_SERIES has only the
 * times of calls that a series counts.
 */
enum side { SIDE_ASKED, SIDE_ISSUED, SIDE_BOTH, SIDE_SERIES, SIDE_COUNT };

/* Log-linear: 32 buckets to each power of two, so a bucket's middle is off by 1.6% at most. */
enum { GROUP_BITS = 5, GROUP_SIZE = 1 << GROUP_BITS, GROUPS = 38, BUCKETS = GROUPS * GROUP_SIZE };

static inline unsigned bucket_of(uint64_t ns)
{
    if (ns < GROUP_SIZE)
        return (unsigned)ns;
    unsigned shift = 63U - GROUP_BITS - (unsigned)__builtin_clzll(ns);
    unsigned bucket = shift * GROUP_SIZE + (unsigned)(ns >> shift);
    return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

static inline uint64_t bucket_floor(unsigned bucket)
{
    if (bucket < GROUP_SIZE)
        return bucket;
    return (uint64_t)(GROUP_SIZE + bucket % GROUP_SIZE) << (bucket / GROUP_SIZE - 1);
}

struct cell {
    /* With a histogram, the calls are counted there and `count` stays 0: add the two. */
    _Alignas(ARENA_UNIT) _Atomic uint64_t count;
    _Atomic uint64_t errors, bytes, total_ns, max_ns;
    _Atomic uint64_t groups; /* bit g: the histogram may have counts in group g */
    bool has_histogram;      /* this is then the start of a timed_cell */
};

struct timed_cell {
    struct cell cell;
    _Atomic uint64_t histogram[BUCKETS];
};

struct lane {
    arena_ref cell[CALL_COUNT][SIDE_COUNT];
};

struct row {
    arena_ref lane[SHARDS];
    arena_ref series;
};

/* A series is in three lists, which begin in two rows and in a rule's tallies. */
enum series_list { SERIES_OF_ROLE, SERIES_OF_FILE, SERIES_OF_RULE };

#define CALLS_IN_SERIES                                                                            \
    (CALL_BIT(CALL_PWRITE) | CALL_BIT(CALL_FSYNC) | CALL_BIT(CALL_FDATASYNC) |                     \
     CALL_BIT(CALL_PMEM_MEMCPY) | CALL_BIT(CALL_PMEM_DRAIN))

static inline enum series_part series_part_of(enum call call)
{
    return call == CALL_PMEM_MEMCPY ? PART_COPY : call == CALL_PMEM_DRAIN ? PART_DRAIN : PART_ASKED;
}

struct role_row {
    _Atomic uint64_t hash; /* 0: unused, and so are the rows after it */
    char name[ROLE_SIZE];  /* empty if its writer was killed just then */
    struct row by_class[CLASS_COUNT];
};

_Static_assert(CLASS_COUNT + MAX_FILE_ROWS <= UINT16_MAX, "a file keeps its row in 16 bits");

struct file_row {
    arena_ref path; /* a string; 0 in a row that was given up, which has no counts */
    _Atomic uint8_t class;
    _Atomic bool stdio_writes;            /* it was opened for writing as a stream */
    _Atomic bool mapped_writes;           /* it had a shared mapping that could be written */
    _Atomic uint64_t syncs_within_writes; /* counted as issued, and no system call of their own */
    _Atomic uint64_t untimed_bytes, untimed_syncs; /* issued to io_uring or kernel AIO */
    struct row row; /* only syncs have histograms, and only while there is room */
};

/* Counters of one rule or step. Sum them over the shards. */
struct tallies {
    struct {
        _Alignas(ARENA_UNIT) _Atomic uint64_t rewritten; /* rules */
        _Atomic uint64_t files;                          /* rules: distinct paths */
        _Atomic uint64_t passed[MAX_REASONS];            /* steps */
        _Atomic uint64_t counter[MAX_COUNTERS]; /* steps; unselected ones add to the first's */
    } shard[SHARDS];
    arena_ref series; /* rules: these calls were rewritten too */
};

/* A writer that is killed loses one entry for good, so there are more than the dump shows. */
enum { SLOWEST_SHOWN = 20, SLOWEST_ROOM = 24 };
#define SLOW_CALL_UNFINISHED UINT64_MAX

struct slow_call {
    _Atomic uint64_t ns; /* 0 in an unused entry, and SLOW_CALL_UNFINISHED while it is written */
    uint64_t time_ns;    /* CLOCK_REALTIME at its start; 0 if unknown */
    pid_t pid;
    uint16_t row;
    uint8_t call;
    bool has_own_path; /* its file has no row, so the path is in `slowest_paths` */
    char role[ROLE_SIZE];
};

/* What the dump must warn of. */
enum incident {
    INCIDENT_IO_URING,       /* detail: the program */
    INCIDENT_KERNEL_AIO,     /* detail: the program */
    INCIDENT_POSIX_AIO,      /* aio_read, aio_write, lio_listio; detail: the program */
    INCIDENT_KERNEL_COPY,    /* sendfile, splice or copy_file_range into a file; detail: program */
    INCIDENT_WRITABLE_MAP,   /* a shared writable mapping of a wal or data file; detail: its path */
    INCIDENT_ENVIRONMENT,    /* a program was started without the library; detail: its path */
    INCIDENT_OPAQUE_PROGRAM, /* a static, Go or setuid program was started; detail: its path */
    INCIDENT_NESTED_RUN,     /* a descendant with other settings left the run; detail: program */
    INCIDENT_INHERITED_SYNC, /* an O_SYNC descriptor could not be weakened; detail: its path */
    INCIDENT_SECOND_USER,    /* changes to two users: the first one's new programs go uncounted */
    INCIDENT_NO_PROC,        /* without /proc, inherited descriptors and renames have no path */
    INCIDENT_SANDBOX,        /* a seccomp filter forbids our housekeeping; detail: the program */
    INCIDENT_TRACE_LOST,     /* trace rows could not be written; detail: the trace's path */
    INCIDENT_DIRECT_BINDING, /* code was bound to libc itself; detail: the call that did it */
    INCIDENT_SPLIT_RUN, /* a program was started out of the segment's reach; detail: its path */
    INCIDENT_LOST_RUN,  /* this run began because its parent's was gone; detail: the program */
    INCIDENT_LIBRARY_UNREADABLE,  /* a program was started where it cannot load; detail: its path */
    INCIDENT_NEVER_JOINED,        /* a started program never reached the run; detail: its path */
    INCIDENT_STACKED_PRELOAD,     /* another library defines our calls too; detail: its path */
    INCIDENT_LONG_PATH,           /* a path is beyond PATH_MAX; detail: the program */
    INCIDENT_LINKED_LIBURING,     /* a program contains liburing; detail: the program */
    INCIDENT_SPLIT_DESCRIPTORS,   /* a process gave up its descriptor table; detail: the program */
    INCIDENT_SECCOMP,             /* the run is under that front end, which sees only syncs */
    INCIDENT_SECCOMP_PRESUMED,    /* ... or which also watches writes and names */
    INCIDENT_SECCOMP_HIDDEN,      /* it may not look into a process; detail: the program */
    INCIDENT_SECCOMP_REOPENED,    /* it may not take a descriptor; detail: the program */
    INCIDENT_SECCOMP_MSYNC,       /* it let an msync through; detail: the program */
    INCIDENT_SECCOMP_SYNC_WRITES, /* O_SYNC or the like under it; detail: the program */
    INCIDENT_SECCOMP_ASYNC,       /* io_uring or kernel AIO under it; detail: the program */
    INCIDENT_SECCOMP_THREADS,     /* the supervisor could start no more threads */
    INCIDENT_SECCOMP_KILLED,      /* never noted: the report finds `supervisor` dead */
    INCIDENT_STALE_RULES, /* a process could not follow a change of rules; detail: the program */
    INCIDENT_LIBURING,    /* a ring whose requests we count; detail: the program */
    INCIDENT_UNSEEN_REQUESTS, /* some of such a ring's that we cannot; detail: the program */
    INCIDENT_LOST_SYNC,       /* an asynchronous write went without its O_SYNC; detail: its path */
    INCIDENT_COUNT
};

/* Requests to io_uring and kernel AIO, which are in the cells too. */
enum untimed { UNTIMED_READS, UNTIMED_WRITES, UNTIMED_BYTES_WRITTEN, UNTIMED_SYNCS, UNTIMED_COUNT };

/* The tables that can fill up, which the dump must warn of too. */
enum table {
    TABLE_INODES,
    TABLE_FILES,
    TABLE_ROLES,
    TABLE_MATCHES,
    TABLE_DEVICES,
    TABLE_MEMBERS,
    TABLE_COUNT
};

struct incident_record {
    _Atomic uint64_t count;
    char detail[248]; /* of the first occurrence */
};

/* A program that was started and has yet to join the run: see arrivals.c. */
struct awaited {
    _Atomic uint64_t since_ns; /* CLOCK_MONOTONIC; 0 while the entry is being made or removed */
    char path[248];
};

/* What a report needs to know of a plug-in: see plugin_records.h. */
struct plugin_record {
    char name[PLUGIN_NAME_SIZE]; /* empty in the first unused record */
    char counters[MAX_COUNTERS][PLUGIN_NAME_SIZE], reasons[MAX_REASONS][PLUGIN_NAME_SIZE];
    uint64_t shared_size, inode_size;
    uint32_t traits, calls, changes_flags, unused; /* no padding, so that memcmp can compare them */
};

/* ---- The segment ---- */

struct run {
    uint64_t magic;  /* changes with this layout */
    uint64_t cookie; /* tells this run from a later one with the same segment id */
    uint64_t size;
    int id;
    key_t key;
    pid_t first_pid;
    uint64_t pid_namespace;      /* in which the members' ids hold; 0 if unknown */
    bool counting;               /* statistics are kept */
    bool is_live;                /* it accepts `syncshim set` */
    bool via_seccomp;            /* so later rules can govern only syncs */
    bool owns_files;             /* a policy has POLICY_OWNS_FILES */
    uint64_t started_ns;         /* CLOCK_MONOTONIC */
    uint64_t ns_per_tick;        /* 32.32 fixed point; 0 when the time stamp counter is not used */
    _Atomic uint32_t name_epoch; /* moves at a rename or F_SETFL; read by every call */

    _Alignas(ARENA_UNIT) _Atomic uint64_t processes;
    _Atomic uint64_t arrivals;     /* moves whenever a member is entered */
    _Atomic uint64_t last_seen_ns; /* CLOCK_MONOTONIC at the latest start or end of a process */
    _Atomic uint64_t finisher;     /* the member that is writing the dump */
    _Atomic uint64_t supervisor;   /* the member that answers a seccomp filter, until it leaves */
    _Atomic uint32_t member_count, next_shard, arena_used;
    _Atomic uint32_t file_row_count; /* may run past the table; row i is files[CLASS_COUNT + i] */
    _Atomic bool touched_files;
    _Atomic bool spilled;                  /* `last_resort` is in use */
    _Atomic uint32_t given_to_uid;         /* the user that the segment was handed to, plus 1 */
    _Atomic uint64_t devices[MAX_DEVICES]; /* st_dev of the files written or synced; 0 ends it */
    _Atomic uint64_t without_liburing[64]; /* fingerprints of programs: see load.c */
    struct incident_record incidents[INCIDENT_COUNT];
    _Atomic bool full[TABLE_COUNT];
    _Atomic uint64_t untimed[UNTIMED_COUNT];
    struct slow_call slowest[SLOWEST_ROOM];

    /* Memory that no dump needs, by its offsets in the segment: see run_lend(). */
    struct {
        uint64_t start, size, in_use;
    } lent;
    time_t left_at;        /* when its last process went, as first seen by a later run */
    uint64_t left_at_seen; /* `last_seen_ns` at that time */
    _Atomic bool closed;   /* that memory is gone with what it held, so nobody may join */
    _Atomic uint64_t awaited_keys[MAX_AWAITED]; /* 0: that entry of `awaited` is free */
    struct awaited awaited[MAX_AWAITED];

    uint32_t command_size;
    char dump_path[PATH_MAX]; /* absolute, "stderr" or empty */
    char trace_path[PATH_MAX];
    char policy[MAX_RULES_TEXT + 1];
    struct plugin_record plugins[MAX_PLUGINS];
    char command[COMMAND_SIZE]; /* the first process's arguments, each ended by a NUL */

    _Atomic uint64_t members[MAX_MEMBERS]; /* here, they need no page table of their own */

    struct {
        _Atomic uint64_t cursor; /* see trace.c */
        _Atomic bool emptied;    /* the file has lost an earlier run's rows */
        struct lock emptying, locks[TRACE_BUFFERS];
        char buffers[TRACE_BUFFERS][TRACE_BUFFER_SIZE];
    } trace;

    char slowest_paths[SLOWEST_ROOM][PATH_MAX];

    /* Every call is in exactly one role's row or in `last_resort`: these give the totals. */
    struct role_row roles[MAX_ROLES + 1]; /* the last takes the roles that found no room */
    struct timed_cell last_resort[CLASS_COUNT][CALL_COUNT][SIDE_COUNT];

    /* All but sync and syncfs are here too. Row c < CLASS_COUNT is class c's spill. */
    struct file_row files[CLASS_COUNT + MAX_FILE_ROWS];
    _Atomic uint64_t file_index[MAX_FILE_ROWS * 2];
    _Atomic uint64_t direct_paths[1 << 13]; /* see path_is_direct() */
    _Atomic uint64_t matches[1 << 19]; /* the set of (rule, path) pairs behind `files` in tallies */

    _Alignas(4096) char arena[];
    /* Then come the tallies, the policies' shared state and the inode table: see run_bind(). */
};

/* That of the run last given to run_bind(). It is not kept where another user could change it. */
extern size_t arena_size;

/* NULL for no place, and for one outside the arena: another user may have written it. */
static inline void *arena_at(struct run *run, uint32_t ref)
{
    size_t offset = (size_t)ref * ARENA_UNIT;
    return ref && offset + sizeof(struct timed_cell) <= arena_size ? run->arena + offset : NULL;
}

/* Another user may have linked the series in a circle, so a walk along them has a limit. */
struct series_walk {
    struct run *run;
    size_t steps_left;
};

static inline struct series_walk series_walk_of(struct run *run)
{
    return (struct series_walk){run, arena_size / sizeof(struct series)};
}

static inline struct series *series_at(struct series_walk *walk, uint32_t ref)
{
    if (!ref || !walk->steps_left)
        return NULL;
    walk->steps_left--;
    return arena_at(walk->run, ref);
}

/* ---- Segments, for the library and the tool (segment.c) ---- */

/* These return 0 or -errno. A new segment is for its creator's user alone, and has one member. */
int run_create(struct ruleset *rules, bool has_output, struct run **run);
int run_attach(int id, struct run **run);
void run_detach(struct run *run);

/* Attaches the next run that this user can reach, or returns NULL. Start with *cursor = 0. */
struct run *run_next(int *cursor);

/* Points the `tallies` and `shared` of the rules, parsed from run->policy, into the segment. */
void run_bind(struct run *run, struct ruleset *rules);

/* run_bind(), and gives the inode table and its entries' size; NULL if no policy needs one. */
void *run_inodes(struct run *run, struct ruleset *rules, size_t *stride);

/* The user that owns the segment, and so may have written anything in it. */
uid_t run_owner(const struct run *run);

/* False if its id names no segment or another one here, as in another IPC namespace. */
bool run_is_in_reach(const struct run *run);

/* Marks a policy's pages as worthless while `*in_use` is not above 0, and once the run is dead. */
void run_lend(struct run *run, void *pages, size_t size, const _Atomic int32_t *in_use);

/* Frees those pages of a run without members. `attached` says that this process still uses it. */
void run_reclaim(struct run *run, bool attached);

static inline void run_note_full(struct run *run, enum table table)
{
    if (!run->full[table])
        run->full[table] = true;
}

void run_note(struct run *run, enum incident incident, const char *detail);

/* ---- Members (members.c) ---- */

/* True if `pid` is the run's first process, alive or not, or a member that has not left. */
bool run_has_process(const struct run *run, pid_t pid);
unsigned run_live_members(struct run *run);
