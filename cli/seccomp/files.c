/* Which file a call is about. We see no open, close or rename, so every call asks the kernel. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"
#include "shim/base/proc.h"
#include "shim/base/text.h"
#include "shim/engine/inodes.h"
#include "shim/rules/headers.h"

/* Shorter than an exec. Within it, a descriptor that keeps its name is taken to be unchanged. */
enum { MOMENT_NS = 250000 };

static void check_for_reuse(const struct file *file)
{
    if (inode_was_reused(file))
        notify(NOTICE_REUSED, file);
}

/*
 * The library sees a database's first page as the program reads it, but we must read it. That can
 * change the access time, so a file that the program cannot both read and write is left alone.
 */
static bool holds_database(const struct file *file)
{
    _Alignas(DATABASE_PAGE_SIZE) char page[DATABASE_PAGE_SIZE]; /* for O_DIRECT */
    bool may_be = file->class == CLASS_OTHER && file->kind == FILE_REGULAR &&
                  ((file->flags & O_ACCMODE) == O_RDWR || (file->flags & O_NOATIME));
    ssize_t size = may_be ? pread(file->fd, page, sizeof page, 0) : 0;
    return size > 0 && header_is_database(page, (size_t)size);
}

static bool describe(int fd, struct file *file)
{
    if (!file_describe(fd, file))
        return false;
    if (holds_database(file))
        describe_again(file, true);
    check_for_reuse(file);
    return true;
}

/* ---- What is remembered, since matching the rules again would cost several times as much ---- */

static struct recent *recent_of(struct task *task, int fd)
{
    return &task->recent[(unsigned)fd % LENGTH_OF(task->recent)];
}

/* The open link follows the number and holds no file. Its text costs no lookup. 0 on failure. */
static uint64_t hash_link(const struct recent *recent)
{
    char path[PATH_MAX];
    ssize_t length = readlinkat(recent->link, "", path, sizeof path - 1);
    if (length < 0)
        return 0;
    path[length] = '\0';
    return text_hash(path);
}

/* Forgets the file if the descriptor's name has changed. */
static void check_name(const struct task *task, int fd, struct recent *recent)
{
    if (recent->fd != fd || recent->link < 0) {
        char name[32];
        snprintf(name, sizeof name, "fd/%d", fd);
        close(recent->link);
        recent->link = openat(task->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        recent->fd = fd;
    }
    uint64_t hash = hash_link(recent);
    if (!hash || hash != recent->link_hash)
        recent->file.kind = FILE_NONE;
    recent->link_hash = hash;
}

/*
 * Not by fstat. Asking for a file's times makes NFS write it back, and from Linux 6.13 makes the
 * next write change them, which gives the next fsync more to do.
 */
static bool is_same_file(int fd, const struct file *known)
{
    struct statx status = {0};
    return known->kind != FILE_NONE && known->name_epoch == *shim.name_epoch &&
           sys(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
           status.stx_ino == known->number &&
           makedev(status.stx_dev_major, status.stx_dev_minor) == known->device &&
           fcntl(fd, F_GETFL) == known->kernel_flags;
}

const struct file *file_just_seen(struct task *task, int fd)
{
    const struct recent *recent = recent_of(task, fd);
    bool seen = recent->fd == fd && recent->file.kind != FILE_NONE &&
                clock_elapsed_ns(recent->checked) < MOMENT_NS;
    return seen ? &recent->file : NULL;
}

bool file_has_same_name(struct task *task, int fd)
{
    const struct recent *recent = recent_of(task, fd);
    return recent->link_hash && hash_link(recent) == recent->link_hash;
}

/* ---- Borrowing ---- */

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
    fcntl(fd, F_SETFL, O_NOATIME); /* which only its owner and root may */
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

static enum reach share(int own, const struct file *known, struct file *file)
{
    if (!is_same_file(own, known))
        return describe(own, file) ? REACH_SHARED : REACH_OTHER;
    *file = *known;
    file->fd = own;
    check_for_reuse(file);
    return REACH_SHARED;
}

enum reach file_borrow(struct task *task, int fd, struct file *file)
{
    *file = (struct file){.fd = -1};
    struct recent *recent = recent_of(task, fd);
    check_name(task, fd, recent);
    long own = sys(SYS_pidfd_getfd, task->pidfd, fd, 0);
    enum reach reach =
        own < 0 ? borrow_through_proc(task, fd, file) : share((int)own, &recent->file, file);
    recent->file = reach == REACH_SHARED || reach == REACH_REOPENED ? *file : (struct file){0};
    recent->file.fd = -1;
    recent->checked = clock_start();
    return reach;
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
