/*
 * A sync goes down its chain as it does in the library, and we make the real call on the program's
 * own open file. Whatever the kernel would refuse goes to the kernel.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"
#include "shim/engine/mappings.h"

/* A call that only the program can make: msync, or any on a file that is merely reopened. */
struct deferred {
    struct request request; /* first, so that the performer can cast it back */
    enum call call;
    bool wanted;
};

static ssize_t defer(const struct op *op)
{
    struct deferred *deferred = (struct deferred *)op->request;
    if (op->call != deferred->call && op->call != CALL_MSYNC)
        return kernel_call_directly(op);
    deferred->wanted = true;
    return 0;
}

static long submit_deferred(const struct task *task, struct op op)
{
    struct deferred deferred = {.request.perform = defer, .call = op.call};
    op.request = &deferred.request;
    long result = submit(&op);
    if (result < 0 || !deferred.wanted)
        return result < 0 ? result : 0;
    note(op.call == CALL_MSYNC ? INCIDENT_SECCOMP_MSYNC : INCIDENT_SECCOMP_REOPENED, task->program);
    return LET_THROUGH;
}

long answer_blindly(enum call call, const char *program)
{
    note(INCIDENT_SECCOMP_HIDDEN, program);
    struct file unknown = describe_whole_system(-1);
    unknown.rule = (uint16_t)this_run.rules.count;
    if (call < CALL_COUNT)
        account(&(struct op){.call = call, .file = &unknown}, 0, 0);
    return LET_THROUGH;
}

/* ---- msync ---- */

struct area {
    uintptr_t start, end;
    uint64_t offset, number;
    char *path; /* NULL unless it is a shared mapping of a file */
};

static struct area parse_area(char *line)
{
    static const char deleted[] = " (deleted)\n";
    struct area area;
    area.start = strtoull(line, &line, 16);
    area.end = strtoull(line + 1, &line, 16);
    bool shared = line[4] == 's';
    area.offset = strtoull(line + 5, &line, 16);
    area.number = strtoull(strchr(line + 1, ' '), &line, 10);
    area.path = line + strspn(line, " ");
    char *end = strstr(area.path, deleted);
    *(end ? end : strchrnul(area.path, '\n')) = '\0';
    bool anonymous = end && (!strcmp(area.path, "/dev/zero") || !strncmp(area.path, "/SYSV", 5));
    if (!shared || anonymous || *area.path != '/')
        area.path = NULL;
    return area;
}

/* If any part of the range is to be synced, the program syncs all of it. */
static long sync_areas(const struct task *task, FILE *maps, struct op op, uintptr_t end)
{
    uintptr_t at = (uintptr_t)op.address, exact_end = at + op.length;
    long result = 0;
    bool hole = false, through = false;
    char *line = NULL;
    for (size_t size = 0; at < end && result >= 0 && getline(&line, &size, maps) > 0;) {
        struct area area = parse_area(line);
        if (area.end <= at)
            continue;
        if (area.start >= end)
            break;
        hole |= area.start > at;
        at = area.start > at ? area.start : at;
        struct file file;
        if (area.path && file_borrow_by_name(task, area.path, area.number, &file)) {
            op.file = &file;
            op.address = (void *)at;
            op.offset = (off_t)(area.offset + at - area.start);
            op.length = (area.end < exact_end ? area.end : exact_end) - at;
            result = submit_deferred(task, op);
            file_release(&file);
        } else {
            result = area.path ? answer_blindly(CALL_MSYNC, task->program) : 0;
        }
        through |= result == LET_THROUGH;
        at = area.end;
    }
    free(line);
    return result < 0 ? result : through ? LET_THROUGH : hole || at < end ? -ENOMEM : 0;
}

static long answer_msync(const struct task *task, const __u64 *arguments)
{
    struct op op = {CALL_MSYNC, .flags = (int)arguments[2], .length = arguments[1],
                    .address = (void *)arguments[0]};
    uintptr_t end = page_range_end(op.address, op.length);
    if ((op.flags & ~MS_INVALIDATE) != MS_SYNC || !end)
        return LET_THROUGH;
    int fd = openat(task->directory, "maps", O_RDONLY | O_CLOEXEC);
    FILE *maps = fdopen(fd, "r");
    if (!maps) {
        close(fd);
        return answer_blindly(CALL_MSYNC, task->program);
    }
    long result = sync_areas(task, maps, op, end);
    fclose(maps);
    return result;
}

/* ---- The others ---- */

static long sync_descriptor(struct task *task, struct op op, enum reach reach)
{
    struct file whole_system = describe_whole_system(op.file->fd);
    /* Any descriptor names a file system, even a pipe. */
    if (op.call == CALL_SYNCFS && op.file->fd >= 0 && !(op.file->flags & O_PATH))
        op.file = &whole_system;
    else if (reach == REACH_OTHER)
        return LET_THROUGH;
    else if (reach == REACH_REFUSED)
        return answer_blindly(op.call, task->program);

    bool valid = op.call != CALL_SYNC_FILE_RANGE || sync_range_is_valid(&op);
    if (reach == REACH_REOPENED && valid)
        return submit_deferred(task, op);
    long result = valid ? submit(&op) : submit_unchanged(&op);
    return result < 0 ? result : 0;
}

static bool is_dropped(const struct file *file, enum call call)
{
    const struct step *first = rule_of(file)->chain;
    return first && (first->calls & CALL_BIT(call)) && strcmp(first->policy->name, "noop") == 0;
}

bool answer_at_once(const struct seccomp_notif *request)
{
    enum call call =
        call_of_number(request->data.nr, CALL_BIT(CALL_FSYNC) | CALL_BIT(CALL_FDATASYNC));
    /* The role is a moment old, which will do for the figures, but not for a rule or a trace. */
    if (call == CALL_COUNT || !filter_is_native(&request->data) || this_run.tracing ||
        this_run.live || this_run.rules.role_rule_count)
        return false;
    struct task *task = task_take_known(request);
    if (!task)
        return false;
    int fd = (int)request->data.args[0];
    const struct file *file = file_just_seen(task, fd);
    bool dropped = file && is_dropped(file, call) && file_has_same_name(task, fd);
    if (dropped) {
        struct op op = op_new(call, file);
        submit(&op);
    }
    task_give(task);
    return dropped;
}

long answer_sync(struct task *task, enum call call, const __u64 *arguments)
{
    if (call == CALL_MSYNC)
        return answer_msync(task, arguments);
    struct file file = describe_whole_system(-1);
    struct op op = op_new(call, &file);
    if (call == CALL_SYNC) {
        task_close_if_spare(task);
        submit(&op);
        return 0;
    }
    if (call == CALL_SYNC_FILE_RANGE) {
        op.offset = (off_t)arguments[1];
        op.length = arguments[2];
        op.flags = (int)arguments[3];
    }
    enum reach reach = file_borrow(task, (int)arguments[0], &file);
    task_close_if_spare(task);
    long result = sync_descriptor(task, op, reach);
    file_release(&file); /* before the reply, since it would keep a lock or a mount alive */
    return result;
}
