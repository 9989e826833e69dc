/* Who is calling: a thread's process, its role, and the way to its descriptors and memory. */
#include <elf.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"
#include "shim/base/paths.h"
#include "shim/base/proc.h"
#include "shim/run/members.h"

enum {
    TABLE_SIZE = 251,
    DESCRIPTORS_PER_TASK = 4 + LENGTH_OF((struct task){0}.recent),
    OF_THREAD = O_EXCL, /* PIDFD_THREAD, from Linux 6.9 */
    JOINS_PER_SWEEP = 256,
};

static struct task tasks[TABLE_SIZE];
static unsigned table_used = 1;

bool task_read(const struct task *task, uint64_t address, void *buffer, size_t size)
{
    struct iovec here = {buffer, size}, there = {(void *)address, size};
    return process_vm_readv(task->id, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool task_read_path(const struct task *task, uint64_t address, char path[PATH_MAX])
{
    /* The page after its end need not be mapped. */
    size_t first = PATH_MAX - address % PATH_MAX;
    return task_read(task, address, path, first) &&
           (memchr(path, 0, first) ||
            (task_read(task, address + first, path + first, PATH_MAX - first) &&
             memchr(path, 0, PATH_MAX)));
}

static size_t read_about(pid_t id, const char *name, void *buffer, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return read_small_file(path, buffer, size);
}

/* ---- Roles ---- */

/* The name that exec gave every thread. The process's own stands in for it, if that is hidden. */
static void find_program(struct task *task)
{
    Elf64_auxv_t vector[64];
    char path[PATH_MAX];
    size_t count = read_about(task->id, "auxv", vector, sizeof vector) / sizeof *vector, i = 0;
    while (i < count && vector[i].a_type != AT_EXECFN)
        i++;
    if (i == count || !task_read_path(task, vector[i].a_un.a_val, path)) {
        size_t length = read_about(task->pid, "comm", path, sizeof path);
        path[length ? length - 1 : 0] = '\0';
    }
    snprintf(task->program, sizeof task->program, "%.*s", NAME_MAX, path_base_name(path));
}

/* False if the thread has ended, so that its id may be another's. */
static bool refresh_role(struct task *task)
{
    char name[sizeof task->name] = "";
    ssize_t length = pread(task->name_fd, name, sizeof name, 0);
    if (length < 1)
        return false;
    name[length - 1] = '\0';
    if (!task->program[0] || strcmp(name, task->name) != 0) {
        memcpy(task->name, name, sizeof name);
        find_program(task);
    }
    char title[256];
    length = pread(task->title_fd, title, sizeof title - 1, 0);
    title[length < 0 ? 0 : length] = '\0';
    bool named = strncmp(name, task->program, sizeof name - 1) != 0;
    role_normalise(title, named ? name : NULL, task->program, task->role);
    return true;
}

/* ---- The table ---- */

void tasks_prepare(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    /* The rest is for the calls under way, which each hold the program's file. */
    rlim_t fitting = files.rlim_cur / 4 / DESCRIPTORS_PER_TASK;
    table_used = fitting < TABLE_SIZE ? (unsigned)fitting | 1 : TABLE_SIZE;
}

static void forget(struct task *task)
{
    if (!task->id)
        return;
    close(task->directory);
    close(task->name_fd);
    close(task->title_fd);
    close(task->pidfd);
    for (size_t i = 0; i < LENGTH_OF(task->recent); i++)
        close(task->recent[i].link);
    task->id = 0;
}

static int open_pidfd(const struct task *task)
{
    long pidfd = sys(SYS_pidfd_open, task->id, OF_THREAD);
    /* The process's leads to its first thread's descriptors, which another need not share. */
    if (pidfd < 0 && sys(SYS_kcmp, task->pid, task->id, KCMP_FILES) <= 0)
        pidfd = sys(SYS_pidfd_open, task->pid);
    return pidfd < 0 ? -1 : (int)pidfd;
}

/* So `stats` and `top` find the run by it. No process tells us of its end, hence the sweep. */
static void enter_process(pid_t pid)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned joins;
    pthread_mutex_lock(&lock);
    if (++joins % JOINS_PER_SWEEP == 0)
        run_live_members(this_run.segment);
    member_join(this_run.segment, pid);
    pthread_mutex_unlock(&lock);
}

static bool meet(struct task *task, int listener, const struct seccomp_notif *request)
{
    static const char label[] = "\nTgid:";
    char text[256];
    forget(task);
    pid_t id = (pid_t)request->pid;
    read_about(id, "status", text, sizeof text);
    const char *line = strstr(text, label);
    if (!line)
        return false;
    task->id = id;
    task->pid = (pid_t)strtol(line + strlen(label), NULL, 10);
    snprintf(text, sizeof text, "/proc/%d", id);
    task->directory = open(text, O_PATH | O_CLOEXEC);
    task->name_fd = openat(task->directory, "comm", O_RDONLY | O_CLOEXEC);
    task->title_fd = openat(task->directory, "cmdline", O_RDONLY | O_CLOEXEC);
    task->pidfd = open_pidfd(task);
    task->program[0] = '\0';
    for (size_t i = 0; i < LENGTH_OF(task->recent); i++)
        task->recent[i] = (struct recent){.fd = -1, .link = -1};
    /* While the call still waits, the id has been this thread's all along. */
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->id) != 0 || !refresh_role(task))
        return false;
    enter_process(task->pid);
    return true;
}

struct task *task_take(int listener, const struct seccomp_notif *request, struct task *spare)
{
    struct task *task = &tasks[request->pid % table_used];
    if (atomic_exchange(&task->busy, true)) {
        task = spare;
        *task = (struct task){.is_spare = true};
    }
    bool known = task->id && task->id == (pid_t)request->pid && refresh_role(task);
    if (known || meet(task, listener, request)) {
        thread_stand_for(task->pid, task->role);
        return task;
    }
    forget(task);
    task->busy = false;
    thread_stand_for(request->pid ? (pid_t)request->pid : -1, "unknown");
    return NULL;
}

struct task *task_take_known(const struct seccomp_notif *request)
{
    struct task *task = &tasks[request->pid % table_used];
    if (atomic_exchange(&task->busy, true))
        return NULL;
    if (!task->id || task->id != (pid_t)request->pid) {
        task->busy = false;
        return NULL;
    }
    thread_stand_for(task->pid, task->role);
    return task;
}

void task_close_if_spare(struct task *task)
{
    if (task->is_spare)
        forget(task);
}

void task_give(struct task *task)
{
    task_close_if_spare(task);
    task->busy = false;
}
