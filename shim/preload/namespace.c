/* Making, renaming, linking and removing names. */
#include "wrapper.h"

static int real_rename(const struct naming *call)
{
    return REAL(rename)(call->path, call->to);
}

WRAPPER(int, rename, (const char *from, const char *to))
{
    shim_ready();
    return submit_rename(&(struct naming){AT_FDCWD, from, .make = real_rename, AT_FDCWD, to});
}

static int real_renameat(const struct naming *call)
{
    return REAL(renameat)(call->directory, call->path, call->to_directory, call->to);
}

WRAPPER(int, renameat, (int from_directory, const char *from, int to_directory, const char *to))
{
    shim_ready();
    return submit_rename(
        &(struct naming){from_directory, from, .make = real_renameat, to_directory, to});
}

static int real_renameat2(const struct naming *call)
{
    if (REAL(renameat2))
        return real.renameat2(call->directory, call->path, call->to_directory, call->to,
                              call->flags);
    return (int)to_libc(
        sys(SYS_renameat2, call->directory, call->path, call->to_directory, call->to, call->flags));
}

WRAPPER(int, renameat2,
        (int from_directory, const char *from, int to_directory, const char *to, unsigned flags))
{
    shim_ready();
    return submit_rename(
        &(struct naming){from_directory, from, .make = real_renameat2, to_directory, to, flags});
}

static int real_link(const struct naming *call)
{
    return REAL(link)(call->path, call->to);
}

WRAPPER(int, link, (const char *from, const char *to))
{
    shim_ready();
    return submit_link(&(struct naming){AT_FDCWD, from, .make = real_link, AT_FDCWD, to});
}

static int real_linkat(const struct naming *call)
{
    return REAL(linkat)(call->directory, call->path, call->to_directory, call->to,
                        (int)call->flags);
}

WRAPPER(int, linkat,
        (int from_directory, const char *from, int to_directory, const char *to, int flags))
{
    shim_ready();
    return submit_link(&(struct naming){from_directory, from, .make = real_linkat, to_directory, to,
                                        (unsigned)flags});
}

static int real_unlink(const struct naming *call)
{
    return REAL(unlink)(call->path);
}

WRAPPER(int, unlink, (const char *path))
{
    shim_ready();
    return submit_unlink(&(struct naming){AT_FDCWD, path, .make = real_unlink});
}

static int real_remove(const struct naming *call)
{
    return REAL(remove)(call->path);
}

WRAPPER(int, remove, (const char *path))
{
    shim_ready();
    return submit_unlink(&(struct naming){AT_FDCWD, path, .make = real_remove});
}

static int real_rmdir(const struct naming *call)
{
    return REAL(rmdir)(call->path);
}

WRAPPER(int, rmdir, (const char *path))
{
    shim_ready();
    return name_call(CALL_UNLINK, &(struct naming){AT_FDCWD, path, .make = real_rmdir});
}

static int real_unlinkat(const struct naming *call)
{
    return REAL(unlinkat)(call->directory, call->path, (int)call->flags);
}

WRAPPER(int, unlinkat, (int directory, const char *path, int flags))
{
    shim_ready();
    return submit_unlink(
        &(struct naming){directory, path, .make = real_unlinkat, .flags = (unsigned)flags});
}

static int real_shm_unlink(const struct naming *call)
{
    return REAL(shm_unlink)(call->to);
}

WRAPPER(int, shm_unlink, (const char *name))
{
    char path[SHARED_MEMORY_PATH_SIZE];
    shim_ready();
    return submit_unlink(
        &(struct naming){AT_FDCWD, shared_memory_path(name, path), real_shm_unlink, .to = name});
}

static int real_mkdir(const struct naming *call)
{
    return REAL(mkdir)(call->path, call->flags);
}

WRAPPER(int, mkdir, (const char *path, mode_t mode))
{
    shim_ready();
    return name_call(CALL_MKDIR,
                     &(struct naming){AT_FDCWD, path, .make = real_mkdir, .flags = mode});
}

static int real_mkdirat(const struct naming *call)
{
    return REAL(mkdirat)(call->directory, call->path, call->flags);
}

WRAPPER(int, mkdirat, (int directory, const char *path, mode_t mode))
{
    shim_ready();
    return name_call(CALL_MKDIR,
                     &(struct naming){directory, path, .make = real_mkdirat, .flags = mode});
}

static int real_mkdtemp(const struct naming *call)
{
    return REAL(mkdtemp)((char *)call->path) ? 0 : -1;
}

WRAPPER(char *, mkdtemp, (char *template))
{
    shim_ready();
    struct naming call = {AT_FDCWD, template, .make = real_mkdtemp};
    return name_call(CALL_MKDIR, &call) == 0 ? template : NULL;
}
