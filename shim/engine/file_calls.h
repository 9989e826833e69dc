/*
 * What the program's calls mean, apart from reads, writes and syncs, which submit.h has. A
 * submit_ function makes the call, needs an active library, and fails as libc does unless it says
 * otherwise. A _begin and an _end go around a call that the wrapper makes, and the second returns
 * the result for the program. An announce_ function comes before a call.
 */
#pragma once

#include "descriptors.h"
#include "shim/base/clock.h"
#include "submit.h"

static inline uint64_t time_since(uint64_t started)
{
    return this_run.counting ? clock_elapsed_ns(started) : 0;
}

/* ---- open.c ---- */

/* One call that opens a file, and how to make it. */
struct opening {
    int directory;
    const char *path;
    int flags;
    mode_t mode;
    bool as_stream; /* so `open` can take no other flags */
    bool only_once; /* it cannot be tried again */
    void *details;
    int (*open)(const struct opening *opening, int flags); /* a descriptor, or -1 and errno */
    /* If the path alone does not tell which file is meant: an O_PATH descriptor, or -errno. */
    int (*look)(const struct opening *opening);
};

int submit_open(const struct opening *opening);

/* ---- close.c ---- */

struct closing {
    int fd, error;
    bool tracked;
    uint64_t started;
    struct file file;
};

/* The close fails if writes that a policy had deferred fail. */
struct closing close_begin(int fd);
int close_end(const struct closing *closing, int result);
void close_range_begin(unsigned first, unsigned last);
void dup_begin(int from, int to);
int dup_end(int from, int to);
long receive_end(long result); /* of a call that may bring descriptors from another process */

/* The program is closing stderr, as many do at their end, and the table may still be due there. */
void keep_stderr_for_dump(void);

/* ---- file_control.c and locks.c ---- */

int submit_fcntl(struct file *file, int command, long argument);
int submit_record_lock(struct file *file, int command, struct flock *lock);
void announce_lock(const struct file *file, bool takes, bool exclusive, bool on_open_file);

/* Closing any descriptor of such a file releases locks. It may be true of other files too. */
bool may_be_locked(const struct file *file);

/* ---- name_calls.c and names.c. These work before the library is active. ---- */

/* One call that makes, moves or removes a name, and how to make it. */
struct naming {
    int directory;
    const char *path;
    int (*make)(const struct naming *naming); /* returns 0, or -1 and errno */
    int to_directory;                         /* these two are for rename and link */
    const char *to;
    unsigned flags; /* the call's own, or mkdir's mode */
};

/* Makes the call, and counts it if the name is that of a file or directory. */
int name_call(enum call call, const struct naming *naming);

/* The size of the regular file at this path, or 0. `flags` are those of fstatat. */
off_t size_at(int directory, const char *path, int flags);

/* Counts an open that a policy made fail. */
void count_refused_open(const struct opening *opening, struct file *file, long error, uint64_t ns);

/* As name_call(), and they tell the policies that keep state for the files. */
int submit_rename(const struct naming *naming);
int submit_link(const struct naming *naming);
int submit_unlink(const struct naming *naming);

/* ---- map.c. All but msync work before the library is active, since allocators call them. ---- */

enum { MREMAP_KEEPS_OLD = 4 }; /* MREMAP_DONTUNMAP, which older headers lack */

/* `op->file` is NULL unless the mapping is of a file that the rules govern. */
void *submit_mmap(const struct op *op, int fd);
void *submit_mremap(void *old, size_t old_length, size_t length, int flags, void *wanted);
int submit_msync(void *address, size_t length, int flags);
void announce_unmapping(const void *address, size_t length);
void announce_protection(void *address, size_t length, int protection);

/* Asks the policies to give up their own mappings. Returns false if none could have any. */
bool ask_for_room(void);

/* ---- resize.c ---- */

long submit_resize(struct op *op); /* fails with -errno */
int submit_truncate(const char *path, off_t length);
bool limit_begin(int resource, const struct rlimit *limit);
long limit_end(bool announced, long result);

/* ---- announce.c. All but copy_begin() work before the library is active. ---- */

/* These tell the policies that own files. With no path or an empty one, `directory` is meant. */
void notify_owners(enum notice notice, int fd);
void notify_owners_of_process(enum notice notice);
void notify_owners_of_path(enum notice notice, int directory, const char *path);

void announce_stream(int fd, bool writes);
int submit_ioctl(int fd, unsigned long request, long argument);

/* Returns the descriptor to read from, which is a stand-in if the program may not read its own. */
int copy_begin(int from, int to);
ssize_t copy_end(int from, int source, ssize_t result);
