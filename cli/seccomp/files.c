/* Which file a call is about. We see no open, close or rename, so every call asks the kernel. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"
#include "shim/base/proc.h"
#include "shim/base/text.h"
#include "shim/engine/inodes.h"

static bool describe(int fd, struct file *file)
{
    bool is_file = file_describe(fd, file);
    if (is_file && inode_was_reused(file))
        notify(NOTICE_REUSED, file);
    return is_file;
}

/* Matching the rules again would cost several times as much. */
static bool is_unchanged(int fd, const struct file *known)
{
    static _Thread_local int descriptors;
    if (!descriptors)
        descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    struct stat status;
    if (known->kind == FILE_NONE || known->inode || known->name_epoch != *shim.name_epoch ||
        sys(SYS_fstat, fd, &status) != 0 || status.st_ino != known->number ||
        status.st_dev != known->device || fcntl(fd, F_GETFL) != known->kernel_flags)
        return false;
    char number[16], path[PATH_MAX];
    struct text text = text_in(number, sizeof number);
    text_add_signed(&text, fd);
    ssize_t length = readlinkat(descriptors, number, path, sizeof path - 1);
    path[length < 0 ? 0 : length] = '\0';
    return text_hash(path) == known->path_hash;
}

/* Takes an O_PATH descriptor. Opening a device or a FIFO could have effects, so those are left. */
static enum reach reopen(int found, struct file *file)
{
    struct stat status = {0};
    char link[DESCRIPTOR_LINK_SIZE];
    fstat(found, &status);
    bool is_file = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
    int fd = is_file ? open(descriptor_link(found, link), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    close(found);
    if (fd < 0)
        return is_file || S_ISBLK(status.st_mode) ? REACH_REFUSED : REACH_OTHER;
    return describe(fd, file) ? REACH_REOPENED : REACH_OTHER;
}

/* Yama and Docker forbid pidfd_getfd where they still allow a look into /proc. */
static enum reach borrow_through_proc(const struct task *task, int fd, struct file *file)
{
    char name[32];
    struct stat link;
    snprintf(name, sizeof name, "fd/%d", fd);
    if (fstatat(task->directory, name, &link, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? REACH_OTHER : REACH_REFUSED;
    if (!(link.st_mode & S_IRWXU)) /* the link's mode is the descriptor's, and O_PATH has none */
        return REACH_OTHER;
    int found = openat(task->directory, name, O_PATH | O_CLOEXEC);
    return found < 0 ? REACH_REFUSED : reopen(found, file);
}

enum reach file_borrow(struct task *task, int fd, struct file *file)
{
    *file = (struct file){.fd = -1};
    long own = sys(SYS_pidfd_getfd, task->pidfd, fd, 0);
    if (own < 0)
        return borrow_through_proc(task, fd, file);
    struct file *recent = &task->recent[(unsigned)fd % LENGTH_OF(task->recent)];
    if (is_unchanged((int)own, recent)) {
        *file = *recent;
        file->fd = (int)own;
    } else if (describe((int)own, file)) {
        *recent = *file;
    } else {
        return REACH_OTHER;
    }
    return REACH_SHARED;
}

bool file_borrow_by_name(const struct task *task, const char *path, uint64_t number,
                         struct file *file)
{
    *file = (struct file){.fd = -1};
    int root = openat(task->directory, "root", O_PATH | O_CLOEXEC);
    int found = openat(root, path + 1, O_PATH | O_CLOEXEC);
    close(root);
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0 || status.st_ino != number)
        close(found);
    else if (reopen(found, file) == REACH_REOPENED)
        return true;
    file_release(file);
    unsigned links;
    return describe_path(AT_FDCWD, path, O_RDWR | O_CREAT, file, &links);
}

void file_release(const struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
}
