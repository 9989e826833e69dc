/* Counting and tracing the calls that make, move and remove names, and showing them to policies. */
#include "file_calls.h"
#include "shim/base/paths.h"
#include "shim/base/pointers.h"
#include "shim/base/proc.h"
#include "shim/base/text.h"
#include "shim/run/counters.h"
#include "shim/run/trace.h"

static int look_at_source(enum call call, const struct naming *naming)
{
    unsigned flags = call == CALL_LINK ? naming->flags : 0;
    if (!(flags & AT_EMPTY_PATH) || !string_readable(naming->path) || naming->path[0])
        return open_for_looking(naming->directory, naming->path,
                                flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW);
    char link[DESCRIPTOR_LINK_SIZE];
    return open_for_looking(AT_FDCWD, descriptor_link(naming->directory, link), 0);
}

static bool describe_source(enum call call, const struct naming *naming, struct file *file,
                            char path[PATH_MAX])
{
    int fd = look_at_source(call, naming);
    if (fd < 0)
        return false;
    struct origin origin = {naming->directory, naming->path, O_NOFOLLOW, O_NOFOLLOW};
    unsigned links;
    bool found =
        describe_looked_up(fd, &origin, file, &links) &&
        (describe_location(fd, path) || path_absolute(origin.directory, origin.path, path));
    sys(SYS_close, fd);
    if (found && this_run.counting)
        file->row = (uint16_t)file_row_for(path, file);
    return found;
}

/* The name as the kernel will spell it, with the links in its directory's path resolved. */
static bool locate_target(const struct naming *naming, char located[PATH_MAX])
{
    struct paths *parts = string_readable(naming->to) ? paths_take() : NULL;
    if (!parts)
        return false;
    size_t start = strlen(naming->to);
    while (start && naming->to[start - 1] == '/')
        start--;
    while (start && naming->to[start - 1] != '/')
        start--;
    struct text parent = text_in(parts->opened, PATH_MAX);
    text_add_bytes(&parent, naming->to, start);
    text_add(&parent, ".");
    int fd = open_for_looking(naming->to_directory, parts->opened, 0);
    paths_give(parts);
    bool found = fd >= 0 && path_absolute(fd, naming->to + start, located);
    if (fd >= 0)
        sys(SYS_close, fd);
    return found || path_absolute(naming->to_directory, naming->to, located);
}

static ssize_t perform_naming(const struct op *op)
{
    const struct naming *naming = op->request->arguments;
    return from_libc(naming->make(naming));
}

static long submit_named(enum call call, const struct naming *naming, struct paths *paths)
{
    struct file file;
    struct traced_names names = {paths->opened, ""};
    struct op op = {call, &file, .flags = (int)naming->flags, .address = &names,
                    .request = &(struct request){.perform = perform_naming, .arguments = naming}};
    if (call == CALL_MKDIR) { /* as with open, there is a file to describe only afterwards */
        uint64_t started = issued_start();
        long result = perform_naming(&op);
        uint64_t ns = time_since(started);
        if (result == 0 && describe_source(call, naming, &file, paths->opened))
            account(&op, 0, ns);
        return result;
    }
    if (!describe_source(call, naming, &file, paths->opened))
        return perform_naming(&op);
    if (call != CALL_UNLINK && this_run.tracing && locate_target(naming, paths->resolved))
        names.target = paths->resolved;
    return submit(&op);
}

int name_call(enum call call, const struct naming *naming)
{
    bool wanted = shim_active() && this_run.counting && !this_process.confined;
    struct paths *paths = wanted ? paths_take() : NULL;
    if (!paths)
        return naming->make(naming);
    int saved = errno;
    long result = submit_named(call, naming, paths);
    paths_give(paths);
    errno = saved;
    return (int)to_libc(result);
}
