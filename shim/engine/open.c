/* An open: its flags are chosen before the call, and its descriptor is entered afterwards. */
#include "file_calls.h"
#include "inodes.h"
#include "open_flags.h"
#include "shim/run/counters.h"

struct attempt {
    const struct opening *opening;
    int flags;
};

static ssize_t perform_open(const struct op *op)
{
    const struct attempt *attempt = op->request->arguments;
    return from_libc(attempt->opening->open(attempt->opening, attempt->flags));
}

/* O_TRUNC is a change of size, which must happen inside the chain of the file that it empties. */
static int try_open(const struct opening *opening, int flags, const struct file *emptied)
{
    struct op op = op_new(CALL_FTRUNCATE, emptied);
    op.request =
        &(struct request){.perform = perform_open, .arguments = &(struct attempt){opening, flags}};
    if (!emptied)
        return (int)perform_open(&op);

    int cancel_state;
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = (int)submit(&op);
    pthread_setcancelstate(cancel_state, NULL);
    return fd;
}

/*
 * A ring that was set up with no call of ours shows only as a descriptor. Programs set theirs up
 * early, so we look at the 1st, 2nd, 4th, 8th... file that is opened for writing.
 */
static void look_for_rings(const struct file *file)
{
    static _Atomic unsigned opens;
    if (!(shim.owns_files || this_run.counting) || (file->flags & O_ACCMODE) == O_RDONLY ||
        this_process.confined || in_vfork_child())
        return;
    unsigned earlier = opens++;
    if (!(earlier & (earlier + 1)))
        descriptors_find_rings();
}

static void opened(int fd, const struct origin *origin, bool as_stream, bool created, uint64_t ns)
{
    struct file file;
    if (!descriptor_opened(fd, origin, &file))
        return;
    look_for_rings(&file);
    /* With stderr closed, any file can get its number. What we write there would corrupt it. */
    if (fd == this_process.stderr_fd && !as_stream && !(file.flags & O_APPEND) && !in_vfork_child())
        this_process.stderr_fd = -1;
    int changed = file.flags ^ file.kernel_flags;
    if (changed)
        open_flags_write(&file);
    if ((changed & (O_DIRECT | O_NOATIME)) && this_run.counting)
        count_rewritten_for(&file);
    struct op op = op_new(CALL_OPEN, &file);
    account(&op, fd, ns);
    op.call = CALL_CREATE;
    if (created)
        account(&op, 0, 0); /* the time is the open's */
}

/* The kernel does not say whether O_CREAT made the file, so we look first. */
static bool would_create(const struct opening *opening)
{
    if (!(opening->flags & O_CREAT) || !this_run.counting)
        return false;
    struct stat status;
    return (opening->flags & O_EXCL) ||
           (!this_process.confined &&
            sys(SYS_newfstatat, opening->directory, opening->path, &status, 0) == -ENOENT);
}

static bool describe_target(const struct opening *opening, const struct origin *origin,
                            struct file *file, unsigned *links)
{
    int fd = opening->look && !this_process.confined ? opening->look(opening) : -ENOENT;
    if (fd >= 0) {
        bool found = describe_looked_up(fd, origin, file, links);
        sys(SYS_close, fd);
        return found;
    }
    return fd == -ENOENT &&
           describe_path(origin->directory, origin->path, origin->flags, file, links) &&
           !(opening->look && *links);
}

static int open_and_enter(const struct opening *opening)
{
    int flags = opening->flags;
    int saved = errno;
    struct origin origin = {opening->directory, opening->path, flags, flags};
    struct file target;
    unsigned links = 0;
    bool may_change_flags = !opening->as_stream && open_flags_possible(flags);
    bool truncates = (flags & O_TRUNC) && !(flags & O_PATH) && inodes_tracked();
    bool described =
        (may_change_flags || truncates) && describe_target(opening, &origin, &target, &links);
    if (described && may_change_flags)
        origin.kernel_flags = open_flags_choose(&target);
    const struct file *emptied =
        described && truncates && links && target.kind == FILE_REGULAR ? &target : NULL;

    bool creates = would_create(opening);
    uint64_t started = issued_start();
    int fd = try_open(opening, origin.kernel_flags, emptied);
    int plain_flags = (flags & ~O_SYNC) | (origin.kernel_flags & O_SYNC);
    if ((fd == -EACCES || fd == -EPERM) && origin.kernel_flags != plain_flags &&
        !opening->only_once) {
        origin.kernel_flags = plain_flags;
        fd = try_open(opening, plain_flags, emptied);
    }
    if (fd >= 0)
        opened(fd, &origin, opening->as_stream, creates, time_since(started));
    errno = saved;
    return (int)to_libc(fd);
}

static ssize_t perform_whole_open(const struct op *op)
{
    return from_libc(open_and_enter(op->request->arguments));
}

/* The open goes down the chain first, where a step may refuse it. */
__attribute__((noinline)) static int offer_open(const struct opening *opening)
{
    int flags = opening->flags, saved = errno;
    struct origin origin = {opening->directory, opening->path, flags, flags};
    struct file target;
    unsigned links;
    if ((flags & O_PATH) || !describe_target(opening, &origin, &target, &links))
        return open_and_enter(opening);
    struct request request = {.perform = perform_whole_open, .arguments = opening};
    struct op op = {CALL_OPEN, &target, .flags = flags, .request = &request};
    if ((flags & O_TRUNC) && !this_process.confined)
        op.offset = size_at(opening->directory, opening->path, 0);
    uint64_t started = issued_start();
    long result = submit(&op);
    if (request.rewritten && this_run.counting)
        count_refused_open(opening, &target, result, time_since(started));
    errno = saved;
    return (int)to_libc(result);
}

int submit_open(const struct opening *opening)
{
    return any_rule_wants(CALL_OPEN) ? offer_open(opening) : open_and_enter(opening);
}
