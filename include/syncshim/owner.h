/*
 * The rest of the interface, for built-in policies that own files, and for the library itself.
 * It opens the types that policy.h keeps opaque. It is not installed, and changes with any version.
 */
#pragma once

#include <syncshim/policy.h>

#include <sys/types.h>

#include <syncshim/calls.h>

struct reporter;

/* ---- Files ---- */

enum file_class { CLASS_WAL, CLASS_DATA, CLASS_TEMP, CLASS_DIR, CLASS_OTHER, CLASS_COUNT };

/* One open file, as this process knows it. */
struct file {
    int fd;    /* -1 for a call by path, for sync(), and for a mapping whose file is closed */
    int flags; /* the open flags that the program asked for */
    int kernel_flags; /* the flags that the kernel has */
    uint8_t kind;     /* enum file_kind; FILE_NONE for sync() and syncfs() */
    uint8_t class;    /* enum file_class */
    uint16_t rule;    /* the first rule without role= that selects it */
    uint64_t device, number;
    struct inode *inode; /* NULL unless a policy has `inode_size`, or when that table is full */
    union {
        uint64_t role_rules;
        const struct rule *held_rule; /* in a live run's calls: see shim/engine/governing.h */
    };
    uint64_t path_hash;
    uint32_t name_epoch;
    uint16_t row, symlink_dir;
};

/* What a policy that owns files hears of, besides the operations. It must heed them all. */
enum notice {
    NOTICE_OPENED,     /* this process opened the file, or saw its descriptor for the first time */
    NOTICE_REUSED,     /* the inode number now names a new file: its state is the old file's */
    NOTICE_CLOSING,    /* a descriptor is about to close; an error returned here fails close() */
    NOTICE_EXPOSED,    /* stdio, POSIX AIO, sendfile or the like is about to use the file */
    NOTICE_INSPECTING, /* SEEK_DATA, SEEK_HOLE, a reflink, chmod, utimes or the like is next */
    NOTICE_RENAMING, /* it is about to gain, change or lose a name, though not its last; fd is -1 */
    NOTICE_MOVED,    /* it has changed or lost a name, though not its last; fd is O_PATH */
    NOTICE_UNLINKED, /* its last name is gone, but it may still be open somewhere; fd is -1 */
    NOTICE_LOCKING,  /* flock() or an OFD lock comes next, which a mapping would keep alive */
    NOTICE_UNLOCKING,   /* a lock of any kind on it is about to be released or downgraded */
    NOTICE_ASYNC_IO,    /* io_uring or kernel AIO is being set up; file is NULL */
    NOTICE_CONFINING,   /* a sandbox is next, in which new files have no inode; file is NULL */
    NOTICE_LIMITING,    /* RLIMIT_FSIZE is about to become finite; file is NULL */
    NOTICE_LIMITED,     /* RLIMIT_FSIZE or RLIMIT_AS has changed; file is NULL */
    NOTICE_CROWDED,     /* mmap() found no room, or mlockall() is next; file is NULL */
    NOTICE_FORKING,     /* this thread is about to fork; file is NULL */
    NOTICE_FORKED,      /* this is the child of a fork; file is NULL */
    NOTICE_LEAVING,     /* the process is about to exit, exec or enter a sandbox; file is NULL */
    NOTICE_STAYING,     /* ... but the exec has failed; file is NULL */
    NOTICE_SPAWNING,    /* a program or library is about to be started or loaded; file is NULL */
    NOTICE_RESTRICTING, /* setuid, chroot or the like is next; file is NULL */
    NOTICE_BYPASSED,    /* from here on, it may be read, written, truncated or closed unseen, in any
                           process; fd may be -1. If file is NULL, that is true of every file */
};

/* ---- Policies that own files ---- */

enum {
    /*
     * Its state belongs to the file, so it refuses `role=` and `calls=`, and nested runs. Every
     * chain without it gets it as a first step with `unselected` set, so that it sees all
     * operations on all files. All its steps have the same `shared`, of the largest size that any
     * asks for.
     */
    POLICY_OWNS_FILES = 1 << 2,
    /* Its file state begins with an atomic uint32_t. While that is 0, reads may pass it by. */
    POLICY_GATES_READS = 1 << 3,
    /* It takes the place of a plug-in in a report. It has no code, and accepts any options. */
    POLICY_STAND_IN = 1 << 4,
    /* It has an `extension`. A plug-in's struct policy may end before that member. */
    POLICY_EXTENDED = 1 << 5,
};

struct extension {
    /* Gets opens, renames and unlinks. There is no descriptor, and `offset` is the bytes freed. */
    policy_callback *name;
    /* Fits a parsed step to its options; bit i of `given` is option i. A message refuses it. */
    const char *(*adapt)(struct step *step, unsigned given);
};

typedef ssize_t pwrite_function(int fd, const void *buffer, size_t size, off_t offset);
typedef int sync_function(int fd, enum call call);

/* The further callbacks of such a policy. Any may be NULL. */
struct owner {
    size_t (*shared_size_for)(const struct step *step); /* in place of `shared_size` */

    /*
     * The one place for dlopen, in the library's constructor. start() and other callbacks may come
     * earlier, from another library that holds a lock which the loaded code's constructors need.
     * A message returned ends the program with 125.
     */
    const char *(*load)(void);

    /*
     * Shortcuts, tried before an op is built,
     * when nothing is counted and the step is first in its chain. Each does the whole call, with
     * any sync that O_SYNC implies, and leaves errno alone; or it returns what `otherwise` does.
     */
    ssize_t (*pwrite_at_once)(const struct file *file, const void *buffer, size_t size,
                              off_t offset, const struct step *step, pwrite_function *otherwise);
    int (*sync_at_once)(const struct file *file, enum call call, const struct step *step,
                        sync_function *otherwise);

    /* Returns 0 or -errno. Without a file, it goes to one selected step of the policy. */
    int (*notice)(const struct step *step, enum notice notice, const struct file *file);

    /* After fcntl() has taken or released a record lock, and before the program goes on. */
    void (*lock_changed)(const struct file *file, const struct flock *lock);
};

struct step {
    const struct policy *policy;
    struct owner owner;          /* a copy of the policy's, which spares the shortcuts a load */
    int64_t option[MAX_OPTIONS]; /* in the order of the option table */
    call_set calls;              /* the calls that reach the callbacks */
    call_set chosen;             /* those of them that it is to rewrite, and not only to watch */
    void *shared;                /* `shared_size` bytes that the whole run sees, zero at first */
    bool class_wal_named;        /* the rule's selector asks for WAL by class, or names paths */
    bool unselected;             /* see POLICY_OWNS_FILES */
    const struct step *next;
    struct tallies *tallies;
    uint32_t inode_offset;
};

/* ---- What the library does for them. The first few are those of `syncshim`, called directly. ----
 */

/* Hands the operation to the next step, and in the end to the kernel. */
ssize_t step_next(const struct step *step, struct op *op);

/* A blank operation for a call that no call of the program stands behind, as in a notice. */
struct op op_new(enum call call, const struct file *file);

/* Says that the program's call was changed. It counts once, however many steps say so. */
void op_rewritten(const struct op *op);

/* Counts a call that matched but could not be rewritten, under policy->reasons[reason]. */
void step_passed(const struct step *step, unsigned reason);

/* Adds to policy->counters[counter]. */
void step_count(const struct step *step, unsigned counter, uint64_t amount);

/* Counts under `issued` a call that did not go through step_next(). `started` is from
 * issued_start(). */
uint64_t issued_start(void);
void issued_count(enum call call, const struct file *file, size_t bytes, uint64_t started);

/* The policy's `inode_size` bytes for this file, shared by the run and zero at first; or NULL. */
static inline void *file_state(const struct step *step, const struct file *file)
{
    return file->inode ? (char *)file->inode + step->inode_offset : NULL;
}

/*
 * Describes a descriptor: the program's, or one that the policy opened with sys() for a moment.
 * Sends no notice and remembers nothing. False if it is no regular file, directory or block device.
 */
bool file_describe(int fd, struct file *file);

/* What tells a file from an earlier one with its inode number; 0 where the file system has none. */
uint64_t file_generation(int fd);

/* True if overlayfs has given the file another inode number since a reader opened it. */
bool file_was_renumbered(const struct file *file, uint64_t generation);

/* Finds the next descriptor from `fd` up that the program is known to have open on a file. */
bool file_next_open(int fd, struct file *file);

/* The step of this policy that governs the file, which may be an unselected one. */
const struct step *file_step(const struct policy *policy, const struct file *file);

/* Marks pages of `shared` as worthless while `*in_use` is not above 0, and once the run is dead. */
void shared_lend(void *pages, size_t size, const _Atomic int32_t *in_use);
