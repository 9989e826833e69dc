/* Renaming, linking and unlinking. A rename can move an open file into or out of a rule. */
#include "file_calls.h"
#include "inodes.h"
#include "shim/base/paths.h"

/* A file that may lose its last name. `pin` keeps its inode number from going to a new file. */
struct unlinking {
    int pin;
    struct file file;
};

/* The number of names that the file has; 0 if it does not exist or no policy cares. */
static unsigned tracked_names(int directory, const char *path, int flags, struct file *file)
{
    unsigned links = 0;
    bool tracked = shim_active() && inodes_tracked() && !this_process.confined &&
                   describe_path(directory, path, flags, file, &links);
    return tracked ? links : 0;
}

static void announce_new_name(int directory, const char *path, int flags)
{
    struct file file;
    if (tracked_names(directory, path, flags, &file))
        notify(NOTICE_RENAMING, &file);
}

static struct unlinking unlink_begin(int directory, const char *path)
{
    struct unlinking call = {.pin = -1};
    unsigned names = tracked_names(directory, path, O_NOFOLLOW, &call.file);
    if (names == 0 || call.file.kind != FILE_REGULAR)
        return call;
    if (names > 1)
        notify(NOTICE_RENAMING, &call.file);
    call.pin = open_for_looking(directory, path, O_NOFOLLOW);
    if (call.pin < 0) /* no notice can follow, so nothing may stay held or mapped */
        notify(NOTICE_INSPECTING, &call.file);
    return call;
}

static int unlink_end(struct unlinking *call, int result)
{
    if (call->pin < 0)
        return result;
    struct stat status = {0};
    if (result == 0 && sys(SYS_fstat, call->pin, &status) == 0 &&
        status.st_ino == call->file.number) {
        call->file.fd = status.st_nlink ? call->pin : -1;
        notify(status.st_nlink ? NOTICE_MOVED : NOTICE_UNLINKED, &call->file);
    }
    sys(SYS_close, call->pin);
    return result;
}

int submit_unlink(const struct naming *naming)
{
    struct unlinking call = unlink_begin(naming->directory, naming->path);
    return unlink_end(&call, name_call(CALL_UNLINK, naming));
}

int submit_link(const struct naming *naming)
{
    if (naming->flags & AT_EMPTY_PATH)
        notify_owners(NOTICE_RENAMING, naming->directory);
    announce_new_name(naming->directory, naming->path,
                      naming->flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW);
    return name_call(CALL_LINK, naming);
}

static void announce_move(int directory, const char *path)
{
    int fd = open_for_looking(directory, path, O_NOFOLLOW);
    if (fd < 0)
        return;
    struct origin origin = {directory, path, O_NOFOLLOW, O_NOFOLLOW};
    struct file file;
    unsigned links;
    if (describe_looked_up(fd, &origin, &file, &links) && links) {
        file.fd = fd;
        notify(NOTICE_MOVED, &file);
    }
    sys(SYS_close, fd);
}

int submit_rename(const struct naming *naming)
{
    announce_new_name(naming->directory, naming->path, O_NOFOLLOW);
    if (naming->flags & RENAME_EXCHANGES)
        announce_new_name(naming->to_directory, naming->to, O_NOFOLLOW);
    struct unlinking replaced = unlink_begin(naming->to_directory, naming->to);
    int result = name_call(CALL_RENAME, naming);
    bool renamed = result == 0 && shim_active();
    if (renamed && shim.needs_paths)
        descriptors_outdate();
    if (renamed && shim.owns_files && !this_process.confined) {
        announce_move(naming->to_directory, naming->to);
        if (naming->flags & RENAME_EXCHANGES)
            announce_move(naming->directory, naming->path);
    }
    return unlink_end(&replaced, result);
}
