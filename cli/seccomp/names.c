/*
 * The calls that make, move and remove names, for --watch-writes. They have yet to be made, so one
 * is recorded only if the tree as it stands would let it succeed.
 */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"
#include "shim/base/paths.h"
#include "shim/run/counters.h"
#include "shim/run/trace.h"

/* A path of the task's, as we reach it. */
struct place {
    int parent, found; /* O_PATH descriptors; `found` is -1 if nothing has the name */
    struct stat status;
    char text[PATH_MAX], path[PATH_MAX];
};

static int open_start(const struct task *task, int directory, const char **path)
{
    static const char own[] = "/proc/self/";
    char name[32] = "cwd";
    if (strncmp(*path, own, strlen(own)) == 0) {
        *path += strlen(own);
        return dup(task->directory);
    }
    if (**path == '/')
        strcpy(name, "root");
    else if (directory != AT_FDCWD)
        snprintf(name, sizeof name, "fd/%d", directory);
    *path += strspn(*path, "/");
    return openat(task->directory, name, O_PATH | O_CLOEXEC);
}

/* False if the directory is missing. Either way, the place must be given to leave(). */
static bool visit(const struct task *task, uint64_t directory, uint64_t address, bool follow,
                  struct place *place)
{
    place->parent = place->found = -1;
    if (!task_read_path(task, address, place->text)) {
        if (errno != EFAULT)
            answer_blindly(CALL_COUNT, task->program);
        return false;
    }
    for (size_t end = strlen(place->text); end > 1 && place->text[end - 1] == '/';)
        place->text[--end] = '\0';
    const char *path = place->text;
    int start = open_start(task, (int)directory, &path);
    const char *name = path_base_name(path);
    snprintf(place->path, PATH_MAX, "%.*s.", (int)(name - path), path);
    place->parent = open_for_looking(start, place->path, 0);
    place->found = *path ? open_for_looking(start, path, follow ? 0 : O_NOFOLLOW) : dup(start);
    close(start);
    if (place->found >= 0)
        return fstat(place->found, &place->status) == 0 &&
               describe_location(place->found, place->path);
    return place->found == -ENOENT && path_absolute(place->parent, name, place->path);
}

static void leave(const struct place *place)
{
    close(place->parent);
    close(place->found);
}

static bool may_change(const struct place *place)
{
    return faccessat(place->parent, ".", W_OK, AT_EACCESS) == 0;
}

static bool is_full_directory(const struct place *place)
{
    DIR *entries = place->found >= 0 && S_ISDIR(place->status.st_mode)
                       ? fdopendir(openat(place->found, ".", O_RDONLY | O_CLOEXEC))
                       : NULL;
    unsigned count = 0;
    while (entries && count <= 2 && readdir(entries))
        count++;
    if (entries)
        closedir(entries);
    return count > 2;
}

static bool describe_place(const struct place *place, int flags, struct file *file)
{
    struct origin origin = {AT_FDCWD, place->path, flags, flags};
    unsigned links;
    return place->found >= 0 ? describe_looked_up(place->found, &origin, file, &links)
                             : describe_path(AT_FDCWD, place->path, flags | O_CREAT, file, &links);
}

static void record(enum call call, const struct place *place, const char *target, uint64_t flags)
{
    struct file file;
    if (!describe_place(place, O_NOFOLLOW, &file))
        return;
    file.row = (uint16_t)file_row_for_name(place->path, &file);
    if (call == CALL_MKDIR) {
        file.kind = FILE_DIRECTORY;
        file.class = CLASS_DIR;
    }
    struct traced_names names = {place->path, target};
    struct op op = {call, &file, .flags = (int)flags, .address = &names};
    if (*target && S_ISREG(place->status.st_mode))
        op.length = (size_t)place->status.st_size;
    account(&op, 0, 0);
}

void watch_open(const struct task *task, uint64_t directory, uint64_t address, uint64_t flags)
{
    struct place place;
    struct file file;
    bool reached = visit(task, directory, address, !(flags & O_NOFOLLOW), &place);
    bool creates = reached && place.found < 0 && (flags & O_CREAT) && may_change(&place);
    bool empties = reached && place.found >= 0 && S_ISREG(place.status.st_mode) &&
                   (flags & O_TRUNC) && !(flags & O_EXCL);
    if ((creates || empties) && describe_place(&place, (int)flags, &file)) {
        file.row = (uint16_t)file_row_for(place.path, &file);
        account(&(struct op){CALL_OPEN, .file = &file}, 0, 0);
        if (creates)
            account(&(struct op){CALL_CREATE, .file = &file}, 0, 0);
    }
    leave(&place);
}

void watch_mkdir(const struct task *task, uint64_t directory, uint64_t address)
{
    struct place place;
    if (visit(task, directory, address, false, &place) && place.found < 0 && may_change(&place))
        record(CALL_MKDIR, &place, "", 0);
    leave(&place);
}

void watch_unlink(const struct task *task, uint64_t directory, uint64_t address, uint64_t flags)
{
    struct place place;
    if (visit(task, directory, address, false, &place) && place.found >= 0 && may_change(&place) &&
        S_ISDIR(place.status.st_mode) == !!(flags & AT_REMOVEDIR) && !is_full_directory(&place))
        record(CALL_UNLINK, &place, "", 0);
    leave(&place);
}

static bool may_move(enum call call, const struct place *from, const struct place *to,
                     uint64_t flags)
{
    struct stat parent;
    if (from->found < 0 || !may_change(to) || fstat(to->parent, &parent) != 0)
        return false;
    if (call == CALL_LINK)
        return to->found < 0 && !S_ISDIR(from->status.st_mode);
    /* On overlayfs a file's device need not be its directory's. */
    dev_t device = parent.st_dev;
    if (!may_change(from) || fstat(from->parent, &parent) != 0 || parent.st_dev != device)
        return false;
    if (to->found < 0 || (flags & RENAME_EXCHANGE))
        return (to->found >= 0) == !!(flags & RENAME_EXCHANGE);
    return !(flags & RENAME_NOREPLACE) && !is_full_directory(to) &&
           S_ISDIR(from->status.st_mode) == S_ISDIR(to->status.st_mode);
}

void watch_move(const struct task *task, enum call call, const __u64 places[4], uint64_t flags)
{
    struct place from, to;
    bool follow = call == CALL_LINK && (flags & AT_SYMLINK_FOLLOW);
    bool reached = visit(task, places[0], places[1], follow, &from);
    if (visit(task, places[2], places[3], false, &to) && reached &&
        may_move(call, &from, &to, flags))
        record(call, &from, to.path, flags);
    leave(&from);
    leave(&to);
}
