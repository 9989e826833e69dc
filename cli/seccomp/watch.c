/*
 * The calls that are only watched. We hear of each before the kernel does, and never of its result,
 * so what is recorded is what the program asked for.
 */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"

bool watching_writes;

/* ---- Writes and changes of size ---- */

static bool measure_vector(const struct task *task, const __u64 *arguments, size_t *length)
{
    struct iovec vector[IOV_MAX];
    size_t count = arguments[2];
    if (count > IOV_MAX || !task_read(task, arguments[1], vector, count * sizeof *vector))
        return false;
    *length = 0;
    for (size_t i = 0; i < count; i++)
        *length += vector[i].iov_len;
    return true;
}

static void record_write(const struct task *task, struct op op, const __u64 *arguments)
{
    const struct file *file = op.file;
    op.length = arguments[2];
    if ((CALL_BIT(op.call) & CALLS_WITH(VECTORED)) &&
        !measure_vector(task, arguments, &op.length)) {
        if (errno != EFAULT && arguments[2] <= IOV_MAX)
            answer_blindly(CALL_COUNT, task->program);
        return;
    }
    bool positioned = op.call == CALL_PWRITE || op.call == CALL_PWRITEV;
    op.offset = positioned ? (off_t)arguments[3] : AT_FILE_POSITION;
    struct statx status = {0}; /* fstat would ask for the times too, which changes later writes */
    if (((file->flags & O_APPEND) || (op.flags & RWF_APPEND)) &&
        sys(SYS_statx, file->fd, "", AT_EMPTY_PATH, STATX_SIZE, &status) == 0)
        op.offset = (off_t)status.stx_size;
    else if (op.offset == AT_FILE_POSITION)
        op.offset = lseek(file->fd, 0, SEEK_CUR);
    account(&op, (ssize_t)op.length, 0);

    call_set sync = op.length ? sync_within_write(file->flags, op.flags) : 0;
    if (sync)
        account(&(struct op){(enum call)__builtin_ctz(sync), file, .implied = true}, 0, 0);
}

static void record_resize(struct op op, const __u64 *arguments)
{
    bool allocates = op.call == CALL_FALLOCATE;
    op.flags = allocates ? (int)arguments[1] : 0;
    op.offset = allocates ? (off_t)arguments[2] : 0;
    op.length = arguments[allocates ? 3 : 1];
    account(&op, 0, 0);
}

static void watch_change(struct task *task, enum call call, const __u64 *arguments, int flags)
{
    struct file file;
    enum reach reach = file_borrow(task, (int)arguments[0], &file);
    struct op op = {call, &file, .flags = flags};
    bool writable = reach == REACH_SHARED && (file.flags & O_ACCMODE) != O_RDONLY;
    if (writable && (CALL_BIT(call) & CALLS_WRITE))
        record_write(task, op, arguments);
    else if (writable)
        record_resize(op, arguments);
    else if (reach == REACH_REFUSED || reach == REACH_REOPENED)
        answer_blindly(CALL_COUNT, task->program);
    file_release(&file);
}

/* ---- Which call it is ---- */

static void opening(const struct task *task, uint64_t directory, uint64_t path, uint64_t flags)
{
    if (flags & O_DSYNC)
        note(INCIDENT_SECCOMP_SYNC_WRITES, task->program);
    if (watching_writes && (flags & (O_CREAT | O_TRUNC)))
        watch_open(task, directory, path, flags);
}

/* The spellings without a directory's descriptor, which aarch64 lacks. */
static void watch_older_call(const struct task *task, int number, const __u64 *arguments)
{
#ifdef SYS_open
    const uint64_t here = (uint64_t)AT_FDCWD;
    if (number == SYS_open || number == SYS_creat)
        opening(task, here, arguments[0],
                number == SYS_open ? arguments[1] : O_WRONLY | O_CREAT | O_TRUNC);
    else if (number == SYS_rename || number == SYS_link)
        watch_move(task, number == SYS_link ? CALL_LINK : CALL_RENAME,
                   (__u64[]){here, arguments[0], here, arguments[1]}, 0);
    else if (number == SYS_unlink || number == SYS_rmdir)
        watch_unlink(task, here, arguments[0], number == SYS_rmdir ? AT_REMOVEDIR : 0);
    else if (number == SYS_mkdir)
        watch_mkdir(task, here, arguments[0]);
#else
    (void)task, (void)number, (void)arguments;
#endif
}

void watch_call(struct task *task, const struct seccomp_data *call)
{
    const __u64 *arguments = call->args;
    enum call change = call_of_number(call->nr, CALLS_WRITE | CALLS_RESIZE);
    uint64_t flags = 0;
    switch (call->nr) {
    case SYS_io_uring_setup:
    case SYS_io_setup:
        note(INCIDENT_SECCOMP_ASYNC, task->program);
        break;
    case SYS_openat:
        opening(task, arguments[0], arguments[1], arguments[2]);
        break;
    case SYS_openat2: /* the flags come first in its structure */
        if (task_read(task, arguments[2], &flags, sizeof flags))
            opening(task, arguments[0], arguments[1], flags);
        else if (errno != EFAULT)
            answer_blindly(CALL_COUNT, task->program);
        break;
    case SYS_pwritev2:
        if (arguments[5] & (RWF_DSYNC | RWF_SYNC))
            note(INCIDENT_SECCOMP_SYNC_WRITES, task->program);
        if (watching_writes)
            watch_change(task, CALL_PWRITEV, arguments, (int)arguments[5]);
        break;
    case SYS_renameat:
    case SYS_renameat2:
        watch_move(task, CALL_RENAME, arguments, call->nr == SYS_renameat ? 0 : arguments[4]);
        break;
    case SYS_linkat:
        watch_move(task, CALL_LINK, arguments, arguments[4]);
        break;
    case SYS_unlinkat:
        watch_unlink(task, arguments[0], arguments[1], arguments[2]);
        break;
    case SYS_mkdirat:
        watch_mkdir(task, arguments[0], arguments[1]);
        break;
    default:
        if (change < CALL_COUNT)
            watch_change(task, change, arguments, 0);
        else
            watch_older_call(task, call->nr, arguments);
    }
}
