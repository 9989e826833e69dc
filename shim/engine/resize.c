/* Changes of a file's size, and of the limits on it. */
#include "file_calls.h"
#include "inodes.h"
#include "shim/base/pointers.h"

long submit_resize(struct op *op)
{
    bool valid =
        op->offset >= 0 && (off_t)op->length >= 0 && (op->file->flags & O_ACCMODE) != O_RDONLY;
    return valid ? submit(op) : submit_unchanged(op);
}

static ssize_t perform_truncate(const struct op *op)
{
    return from_libc(real.truncate(op->request->arguments, (off_t)op->length));
}

int submit_truncate(const char *path, off_t length)
{
    struct file file;
    unsigned links;
    bool keeps_books = any_rule_wants(CALL_UNLINK) && !this_process.confined;
    if (!(inodes_tracked() || keeps_books) ||
        !describe_path(AT_FDCWD, path, O_WRONLY, &file, &links))
        return REAL(truncate)(path, length);
    return (int)to_libc(submit_resize(&(struct op){
        CALL_FTRUNCATE, &file, .offset = keeps_books ? size_at(AT_FDCWD, path, 0) : 0,
        .length = (size_t)length,
        .request = &(struct request){.perform = perform_truncate, .arguments = path}}));
}

bool limit_begin(int resource, const struct rlimit *limit)
{
    if ((resource != RLIMIT_FSIZE && resource != RLIMIT_AS) || !shim_active() || in_vfork_child() ||
        !readable(limit, sizeof *limit))
        return false;
    if (resource == RLIMIT_FSIZE && limit->rlim_cur != RLIM_INFINITY)
        notify_all(NOTICE_LIMITING);
    return true;
}

long limit_end(bool announced, long result)
{
    if (announced)
        notify_all(NOTICE_LIMITED);
    return result;
}
