/* Renaming, linking and unlinking. A rename can move an open file into or out of a rule. */
#include "shim/files/inodes.h"
#include "wrapper.h"

enum {
    EXCHANGE = 2
}; /* RENAME_EXCHANGE */

/* The number of names that the file has; 0 if it does not exist or no policy cares. */
static unsigned tracked_names(int directory, const char *path, int flags, struct file *file)
{
    unsigned links = 0;
    bool tracked = shim_ready() && inodes_tracked() && !shim.confined &&
                   describe_path(directory, path, flags, file, &links);
    return tracked ? links : 0;
}

static void announce_new_name(int directory, const char *path, int flags)
{
    struct file file;
    if (tracked_names(directory, path, flags, &file))
        notify(NOTICE_RENAMING, &file);
}

/* A file that may lose its last name. `pin` keeps its inode number from going to a new file. */
struct victim {
    long pin;
    struct file file;
};

static struct victim watch(int directory, const char *path)
{
    struct victim victim = {.pin = -1};
    unsigned names = tracked_names(directory, path, O_NOFOLLOW, &victim.file);
    if (names == 0 || victim.file.kind != FILE_REGULAR)
        return victim;
    if (names > 1)
        notify(NOTICE_RENAMING, &victim.file);
    victim.pin = sys(SYS_openat, directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return victim;
}

static int unlinked(const struct victim *victim, int result)
{
    if (victim->pin < 0)
        return result;
    struct stat status = {0};
    if (result == 0 && sys(SYS_fstat, victim->pin, &status) == 0 && status.st_nlink == 0 &&
        status.st_ino == victim->file.number)
        notify(NOTICE_UNLINKED, &victim->file);
    sys(SYS_close, victim->pin);
    return result;
}

static struct victim before_rename(int from_directory, const char *from, int to_directory,
                                   const char *to, unsigned flags)
{
    announce_new_name(from_directory, from, O_NOFOLLOW);
    if (flags & EXCHANGE)
        announce_new_name(to_directory, to, O_NOFOLLOW);
    return watch(to_directory, to);
}

static int renamed(const struct victim *victim, int result)
{
    if (result == 0 && shim_active() && shim.needs_paths)
        descriptors_outdate();
    return unlinked(victim, result);
}

WRAPPER(int, rename, (const char *from, const char *to))
{
    struct victim victim = before_rename(AT_FDCWD, from, AT_FDCWD, to, 0);
    return renamed(&victim, REAL(rename)(from, to));
}

WRAPPER(int, renameat, (int from_directory, const char *from, int to_directory, const char *to))
{
    struct victim victim = before_rename(from_directory, from, to_directory, to, 0);
    return renamed(&victim, REAL(renameat)(from_directory, from, to_directory, to));
}

WRAPPER(int, renameat2,
        (int from_directory, const char *from, int to_directory, const char *to, unsigned flags))
{
    struct victim victim = before_rename(from_directory, from, to_directory, to, flags);
    long result = REAL(renameat2)
                      ? real.renameat2(from_directory, from, to_directory, to, flags)
                      : to_libc(sys(SYS_renameat2, from_directory, from, to_directory, to, flags));
    return renamed(&victim, (int)result);
}

WRAPPER(int, link, (const char *from, const char *to))
{
    announce_new_name(AT_FDCWD, from, O_NOFOLLOW);
    return REAL(link)(from, to);
}

WRAPPER(int, linkat,
        (int from_directory, const char *from, int to_directory, const char *to, int flags))
{
    if (flags & AT_EMPTY_PATH)
        notify_owners(NOTICE_RENAMING, from_directory);
    announce_new_name(from_directory, from, flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW);
    return REAL(linkat)(from_directory, from, to_directory, to, flags);
}

WRAPPER(int, unlink, (const char *path))
{
    struct victim victim = watch(AT_FDCWD, path);
    return unlinked(&victim, REAL(unlink)(path));
}

WRAPPER(int, unlinkat, (int directory, const char *path, int flags))
{
    struct victim victim = watch(directory, path);
    return unlinked(&victim, REAL(unlinkat)(directory, path, flags));
}

WRAPPER(int, remove, (const char *path))
{
    struct victim victim = watch(AT_FDCWD, path);
    return unlinked(&victim, REAL(remove)(path));
}
