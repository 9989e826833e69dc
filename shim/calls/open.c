#include "shim/files/disguise.h"
#include "shim/files/inodes.h"
#include "shim/run/record.h"
#include "shim/text.h"
#include "wrapper.h"

struct attempt {
    const struct opening *opening;
    int flags;
};

static ssize_t perform_open(const struct op *op)
{
    const struct attempt *attempt = op->arguments;
    return from_libc(attempt->opening->open(attempt->opening, attempt->flags));
}

/* O_TRUNC is a change of size, which must happen inside the chain of the file that it empties. */
static int try_open(const struct opening *opening, int flags, const struct file *emptied)
{
    struct op op = op_new(CALL_FTRUNCATE, emptied);
    op.perform = perform_open;
    op.arguments = &(struct attempt){opening, flags};
    if (!emptied)
        return (int)perform_open(&op);

    int cancel_state;
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = (int)submit(&op);
    pthread_setcancelstate(cancel_state, NULL);
    return fd;
}

static void opened(int fd, const struct origin *origin, bool as_stream, uint64_t ns)
{
    struct file file;
    if (!descriptor_opened(fd, origin, &file))
        return;
    /* With stderr closed, any file can get its number. What we write there would corrupt it. */
    if (fd == shim.stderr_fd && !as_stream && !(file.flags & O_APPEND) && !borrowing_memory())
        shim.stderr_fd = -1;
    int changed = file.flags ^ file.kernel_flags;
    if (changed)
        disguise_write(&file);
    if ((changed & (O_DIRECT | O_NOATIME)) && shim.counting)
        record_rewritten(rule_of(&file));
    struct op op = op_new(CALL_OPEN, &file);
    account(&op, fd, ns);
}

int open_file(const struct opening *opening)
{
    int flags = opening->flags;
    if (!shim_ready_to_open(opening->path))
        return opening->open(opening, flags);

    int saved = errno;
    struct origin origin = {opening->directory, opening->path, flags, flags};
    struct file target;
    unsigned links = 0;
    bool may_disguise = !opening->as_stream && disguise_possible(flags);
    bool truncates = (flags & O_TRUNC) && !(flags & O_PATH) && inodes_tracked();
    bool foreseen = (may_disguise || truncates) &&
                    describe_path(origin.directory, origin.path, flags, &target, &links);
    if (foreseen && may_disguise)
        origin.kernel_flags = disguise_choose(&target);
    const struct file *emptied =
        foreseen && truncates && links && target.kind == FILE_REGULAR ? &target : NULL;

    uint64_t started = issued_start();
    int fd = try_open(opening, origin.kernel_flags, emptied);
    int plain_flags = (flags & ~O_SYNC) | (origin.kernel_flags & O_SYNC);
    if ((fd == -EACCES || fd == -EPERM) && origin.kernel_flags != plain_flags &&
        !opening->only_once) {
        origin.kernel_flags = plain_flags;
        fd = try_open(opening, plain_flags, emptied);
    }
    if (fd >= 0)
        opened(fd, &origin, opening->as_stream, time_since(started));
    errno = saved;
    return (int)to_libc(fd);
}

/* ---- open, openat and creat ---- */

static bool takes_mode(int flags)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

static int real_open(const struct opening *opening, int flags)
{
    return REAL(open)(opening->path, flags, opening->mode);
}

static int real_openat(const struct opening *opening, int flags)
{
    return REAL(openat)(opening->directory, opening->path, flags, opening->mode);
}

WRAPPER(int, open, (const char *path, int flags, ...))
{
    mode_t mode = takes_mode(flags) ? (mode_t)OPTIONAL_ARGUMENT(flags) : 0;
    return open_file(&(struct opening){AT_FDCWD, path, flags, mode, .open = real_open});
}
SPELLING(open64, open);
SPELLING(__open, open);
SPELLING(__open64, open);

WRAPPER(int, openat, (int directory, const char *path, int flags, ...))
{
    mode_t mode = takes_mode(flags) ? (mode_t)OPTIONAL_ARGUMENT(flags) : 0;
    return open_file(&(struct opening){directory, path, flags, mode, .open = real_openat});
}
SPELLING(openat64, openat);

WRAPPER(int, creat, (const char *path, mode_t mode))
{
    return wrap_open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
SPELLING(creat64, creat);

/* _FORTIFY_SOURCE's spellings, in which libc ends the program if a mode is missing. */

WRAPPER(int, __open_2, (const char *path, int flags))
{
    return takes_mode(flags) ? REAL(__open_2)(path, flags) : wrap_open(path, flags);
}
SPELLING(__open64_2, __open_2);

WRAPPER(int, __openat_2, (int directory, const char *path, int flags))
{
    return takes_mode(flags) ? REAL(__openat_2)(directory, path, flags)
                             : wrap_openat(directory, path, flags);
}
SPELLING(__openat64_2, __openat_2);

/* ---- opendir, whose descriptor programs sync ---- */

static int real_opendir(const struct opening *opening, int flags)
{
    (void)flags;
    DIR *directory = *(DIR **)opening->details = REAL(opendir)(opening->path);
    return directory ? dirfd(directory) : -1;
}

WRAPPER(DIR *, opendir, (const char *path))
{
    DIR *directory = NULL;
    open_file(&(struct opening){AT_FDCWD, path, O_RDONLY | O_DIRECTORY, .as_stream = true,
                                .details = &directory, .open = real_opendir});
    return directory;
}

/* ---- shm_open, which opens a file in /dev/shm ---- */

static int real_shm_open(const struct opening *opening, int flags)
{
    return REAL(shm_open)(opening->details, flags, opening->mode);
}

WRAPPER(int, shm_open, (const char *name, int flags, mode_t mode))
{
    char path[sizeof "/dev/shm/" + NAME_MAX];
    struct text text = text_in(path, sizeof path);
    text_add(&text, "/dev/shm/");
    text_add(&text, name + strspn(name, "/"));
    return open_file(&(struct opening){AT_FDCWD, path, flags, mode, .details = (void *)name,
                                       .open = real_shm_open});
}

/* ---- mkstemp and its family ---- */

static int real_mkostemps(const struct opening *opening, int flags)
{
    return REAL(mkostemps)((char *)opening->path, *(int *)opening->details, flags);
}

WRAPPER(int, mkostemps, (char *template, int suffix_length, int flags))
{
    flags = (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL;
    return open_file(&(struct opening){AT_FDCWD, template, flags, .only_once = true,
                                       .details = &suffix_length, .open = real_mkostemps});
}
SPELLING(mkostemps64, mkostemps);

WRAPPER(int, mkostemp, (char *template, int flags))
{
    return wrap_mkostemps(template, 0, flags);
}
SPELLING(mkostemp64, mkostemp);

WRAPPER(int, mkstemps, (char *template, int suffix_length))
{
    return wrap_mkostemps(template, suffix_length, 0);
}
SPELLING(mkstemps64, mkstemps);

WRAPPER(int, mkstemp, (char *template))
{
    return wrap_mkostemps(template, 0, 0);
}
SPELLING(mkstemp64, mkstemp);
