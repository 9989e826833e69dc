/* The parts of the supervisor. docs/architecture.md describes how they fit. */
#pragma once

#include <linux/seccomp.h>

#include "cli/tool.h"
#include "shim/engine/file_calls.h"

/* ---- filter.c ---- */

/* Puts this process under the filter and returns the listener, or -errno. */
int filter_install(bool watch_writes);
noreturn void filter_refused(int error);

/* False for a 32-bit program, whose calls have other numbers. */
bool filter_is_native(const struct seccomp_data *call);

/* CALL_COUNT if the system call is none of these. */
enum call call_of_number(int number, call_set among);

/* ---- receivers.c ---- */

/* The first starts a thread, or returns false. After the second, threads answer the listener. */
bool receivers_prepare(void);
void receivers_start(int listener);

/* Waits a moment for the calls that are still being answered, whose callers were killed. */
void receivers_drain(void);

/* ---- tasks.c: the program's threads ---- */

/* What a descriptor was at its last call. */
struct recent {
    int fd, link;       /* its number, and its link under /proc, opened with O_PATH; or -1 */
    uint64_t link_hash; /* of the link's text */
    uint64_t checked;   /* clock_start() at that call */
    struct file file;   /* `kind` is FILE_NONE if it was no file */
};

struct task {
    _Atomic bool busy;
    bool is_spare;         /* not in the table, so it lasts for one call */
    pid_t id, pid;         /* of the thread, or 0 in an empty entry, and of its process */
    int directory;         /* /proc/ID */
    int name_fd, title_fd; /* its comm and cmdline there */
    int pidfd;             /* leads to its descriptors, or is -1 */
    char name[16], program[NAME_MAX + 1], role[ROLE_SIZE];
    struct recent recent[4]; /* by descriptor */
};

/* Raises our limit of descriptors, and fits the table to it. */
void tasks_prepare(void);

/*
 * Finds the caller, and has this thread count under its role until the next call. NULL if it is
 * gone or hidden. `spare` is used if the table has no room.
 */
struct task *task_take(int listener, const struct seccomp_notif *request, struct task *spare);
/* The same without a system call: only a caller in the table, with the role that it had last. */
struct task *task_take_known(const struct seccomp_notif *request);
void task_give(struct task *task);

/* Before a wait. Afterwards only the names of the task may be used. */
void task_close_if_spare(struct task *task);

/* These fail if the kernel does not let us look into the process. */
bool task_read(const struct task *task, uint64_t address, void *buffer, size_t size);
bool task_read_path(const struct task *task, uint64_t address, char path[PATH_MAX]);

/* ---- files.c: the program's files ---- */

enum reach {
    REACH_SHARED,   /* `fd` is the program's own open file */
    REACH_REOPENED, /* `fd` is the same file, but would not report the same write errors */
    REACH_OTHER,    /* no file; `fd` is the program's, or -1 if that is not open */
    REACH_REFUSED,  /* we may not look */
};

/* Describes a descriptor of the task. Give `file` to file_release() afterwards. */
enum reach file_borrow(struct task *task, int fd, struct file *file);

/* What was borrowed through this descriptor a moment ago, or NULL. Only the second checks it. */
const struct file *file_just_seen(struct task *task, int fd);
bool file_has_same_name(struct task *task, int fd);

/* Describes what is at an absolute path of the task's, or was until it was deleted. */
bool file_borrow_by_name(const struct task *task, const char *path, uint64_t number,
                         struct file *file);
void file_release(const struct file *file);

/* ---- syncs.c and watch.c: they return the call's result, -errno or LET_THROUGH ---- */

enum { LET_THROUGH = 1 }; /* the program's own thread makes the call */

long answer_sync(struct task *task, enum call call, const __u64 *arguments);

/* Counts a sync that the rules drop, if that takes nothing that could wait. Its result is 0. */
bool answer_at_once(const struct seccomp_notif *request);

/* Counts a sync whose file cannot be told, and warns of it. */
long answer_blindly(enum call call, const char *program);

/* Records any other call that the filter hands over. They are all let through. */
void watch_call(struct task *task, const struct seccomp_data *call);
extern bool watching_writes;

/* ---- names.c: each path is a directory's descriptor and an address, as the task gave them ---- */

void watch_open(const struct task *task, uint64_t directory, uint64_t address, uint64_t flags);
void watch_mkdir(const struct task *task, uint64_t directory, uint64_t address);
void watch_unlink(const struct task *task, uint64_t directory, uint64_t address, uint64_t flags);
void watch_move(const struct task *task, enum call call, const __u64 places[4], uint64_t flags);
