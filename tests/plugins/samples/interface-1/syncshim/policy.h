/*
 * All that a syncshim policy needs. writing-a-policy.md, in the documentation, is the guide.
 * Callbacks run inside the program's own calls, on any thread and in signal handlers. So they use
 * no malloc, stdio or large stack frame, and reach files only through `syncshim`, below.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define SYNCSHIM_INTERFACE 1 /* a plug-in that was built for another version is refused */

struct step;    /* one use of a policy in a rule, with its options and its state */
struct file;    /* one open file */
struct request; /* one call of the program */

// clang-format off
enum call { /* every libc spelling folds into one of these */
    CALL_OPEN, CALL_CLOSE, CALL_READ, CALL_PREAD, CALL_READV, CALL_PREADV, CALL_WRITE, CALL_PWRITE,
    CALL_WRITEV, CALL_PWRITEV, CALL_FSYNC, CALL_FDATASYNC, CALL_MSYNC, CALL_SYNCFS, CALL_SYNC,
    CALL_SYNC_FILE_RANGE, CALL_FADVISE, CALL_MMAP, CALL_FTRUNCATE, CALL_FALLOCATE,
};
enum option_type { /* the values are bytes, nanoseconds, and parts of PROBABILITY_ONE */
    OPTION_SIZE, OPTION_TIME, OPTION_PROBABILITY, OPTION_COUNT, OPTION_FLAG, OPTION_CHOICE,
    OPTION_ERRNO,
};
// clang-format on

typedef uint32_t call_set;
#define CALL_BIT(call) ((call_set)1 << (call))
enum {
    CALLS_READ = 1 << CALL_READ | 1 << CALL_PREAD | 1 << CALL_READV | 1 << CALL_PREADV,
    CALLS_WRITE = 1 << CALL_WRITE | 1 << CALL_PWRITE | 1 << CALL_WRITEV | 1 << CALL_PWRITEV,
    CALLS_FILE_SYNC = 1 << CALL_FSYNC | 1 << CALL_FDATASYNC | 1 << CALL_MSYNC,
    CALLS_SYNC = CALLS_FILE_SYNC | 1 << CALL_SYNCFS | 1 << CALL_SYNC,
    CALLS_RESIZE = 1 << CALL_FTRUNCATE | 1 << CALL_FALLOCATE,
};

enum { PROBABILITY_ONE = 1000000000, AT_FILE_POSITION = -1 };
enum { MAX_OPTIONS = 8, MAX_REASONS = 16, MAX_COUNTERS = 24 };
enum file_kind { FILE_NONE, FILE_REGULAR, FILE_DIRECTORY, FILE_BLOCK_DEVICE };

struct file_info {
    int fd;                  /* -1 for a call by path, sync(), or a mapping of a closed file */
    int flags, kernel_flags; /* the open flags that the program asked for, and those in force */
    enum file_kind kind;     /* FILE_NONE for sync() and syncfs() */
    uint64_t device, inode_number;
};

/* One call on its way to the kernel. A policy may hand on a changed copy, or one of its own. */
struct op {
    enum call call;
    const struct file *file;
    const struct iovec *iov; /* the buffers of a read or write; `length` is their sum */
    int iov_count;
    int flags, protection; /* the call's flags, mode or advice; mmap's protection */
    off_t offset;          /* AT_FILE_POSITION for read, write, readv and writev */
    size_t length;
    void *address;      /* of msync and mmap */
    bool implied;       /* this sync stands for O_SYNC, O_DSYNC or RWF_(D)SYNC on a write */
    bool already_done;  /* ... and the kernel made it within that write, so next() only counts it */
    bool uncancellable; /* next() is then no cancellation point, as it must not be under a lock */
    struct request *request; /* what it carries out; NULL in a call that a policy adds */
};

struct policy_option {
    const char *name;
    enum option_type type;
    const char *preset, *help;  /* the default as a user would write it, or NULL if required */
    int64_t min, max;           /* a max of 0 means no limit */
    const char *const *choices; /* for OPTION_CHOICE, whose value is an index; ends with NULL */
};

enum { POLICY_WEAKENS = 1 };   /* a sync can succeed and leave data unsafe */
enum { POLICY_LAST = 1 << 1 }; /* it replaces the sync, so no step may follow it */

typedef ssize_t policy_callback(const struct step *, struct op *); /* gives a result or -errno */
struct reporter;

struct policy {
    const char *name, *summary, *risk;   /* the last two are a line each */
    unsigned traits;                     /* POLICY_WEAKENS and POLICY_LAST */
    const struct policy_option *options; /* ends with an empty entry; may be NULL */
    call_set calls, optional_calls;      /* what it changes, and what `calls=` may choose too */
    call_set watched_calls;              /* what it sees whatever `calls=` is */
    const char *const *counters;         /* names for count(); ends with NULL */
    const char *const *reasons;          /* names for passed(); ends with NULL */
    size_t shared_size, inode_size;      /* bytes for the run and for each file, zero at first */
    const char *(*start)(const struct step *, bool first); /* before main; a message stops it */
    int (*open_flags)(const struct step *, int flags);     /* the flags to open a file with */
    void (*opened)(const struct step *, const struct file *);
    void (*reused)(const struct step *, const struct file *); /* its state is a deleted file's */
    policy_callback *read, *write, *sync, *map, *resize;
    void (*report)(const struct step *, struct reporter *); /* NULL in a plug-in */
    const struct owner *owner;                              /* NULL in a plug-in */
};

/* What the library does for a policy, as in syncshim.next(step, op). */
extern __attribute__((visibility("hidden"))) struct syncshim {
    ssize_t (*next)(const struct step *, struct op *);    /* hands on, in the end to the kernel */
    void (*rewritten)(const struct op *);                 /* says that the call was changed */
    void (*passed)(const struct step *, unsigned reason); /* says why it could not be */
    void (*count)(const struct step *, unsigned counter, uint64_t amount);
    int64_t (*option)(const struct step *, unsigned index);
    bool (*chosen)(const struct step *, enum call); /* false for a call that it only watches */
    void *(*shared)(const struct step *);           /* the same in every process of the run */
    void *(*file_state)(const struct step *, const struct file *); /* NULL if there is no room */
    struct file_info (*file_info)(const struct file *);
    uint64_t (*now)(void); /* CLOCK_MONOTONIC, in nanoseconds */
    void (*sleep_until)(uint64_t time);
} syncshim;

/* A plug-in ends with SYNCSHIM_PLUGIN(its_policy). The loader checks it and fills in `syncshim`. */
struct syncshim_plugin {
    unsigned interface;
    const struct policy *policy;
    struct syncshim *functions;
};
#define SYNCSHIM_PLUGIN(policy)                                                                    \
    struct syncshim syncshim;                                                                      \
    __attribute__((visibility("default")))                                                         \
    const struct syncshim_plugin syncshim_plugin = {SYNCSHIM_INTERFACE, &(policy), &syncshim}
