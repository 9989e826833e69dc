/* Counting and tracing the calls that make, move and remove names, and showing them to policies. */
#include "file_calls.h"
#include "shim/base/paths.h"
#include "shim/base/pointers.h"
#include "shim/base/proc.h"
#include "shim/base/text.h"
#include "shim/run/counters.h"
#include "shim/run/trace.h"

static struct stat status_at(int directory, const char *path, int flags)
{
    struct stat status = {0};
    bool regular =
        sys(SYS_newfstatat, directory, path, &status, flags) == 0 && S_ISREG(status.st_mode);
    return regular ? status : (struct stat){0};
}

off_t size_at(int directory, const char *path, int flags)
{
    return status_at(directory, path, flags).st_size;
}

static void give_row(struct file *file, const char *path)
{
    file->path_hash = text_hash(path);
    if (this_run.counting)
        file->row = (uint16_t)file_row_for_name(path, file);
}

void count_refused_open(const struct opening *opening, struct file *file, long error, uint64_t ns)
{
    struct paths *paths = paths_take();
    if (paths && opening->path && path_absolute(opening->directory, opening->path, paths->opened))
        give_row(file, paths->opened);
    paths_give(paths);
    struct op op = op_new(CALL_OPEN, file);
    count_call(&op, SIDE_ASKED, error, ns);
    HOLD_RULES(op.file);
    count_match(rule_of(op.file), op.file);
    count_rewritten(rule_of(op.file));
    if (this_run.tracing)
        trace_call(&op, rule_of(op.file), error, ns);
}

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
    if (found)
        give_row(file, path);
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

/* A rule that selects the new name governs a rename that the old name's rule does not want. */
static bool target_governs(const struct naming *naming, const struct file *source,
                           struct file *target)
{
    unsigned links;
    return any_rule_wants(CALL_RENAME) && !rule_wants(source, CALL_RENAME) &&
           describe_path(naming->to_directory, naming->to, O_CREAT | O_NOFOLLOW, target, &links) &&
           rule_wants(target, CALL_RENAME);
}

/* The size of the file that loses its last name. */
static off_t bytes_freed(enum call call, const struct naming *naming, const struct file *file)
{
    bool renames = call == CALL_RENAME;
    struct stat status = status_at(renames ? naming->to_directory : naming->directory,
                                   renames ? naming->to : naming->path, AT_SYMLINK_NOFOLLOW);
    bool stays = renames && ((naming->flags & RENAME_EXCHANGES) || status.st_ino == file->number);
    return status.st_nlink == 1 && !stays ? status.st_size : 0;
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
    struct file target;
    const struct file *governing =
        call == CALL_RENAME && target_governs(naming, &file, &target) ? &target : &file;
    HOLD_RULES(governing);
    file.rule = governing->rule;
    file.role_rules = governing->role_rules;
    if (rule_of(&file)->calls & CALL_BIT(call)) {
        op.offset = bytes_freed(call, naming, &file);
        if (this_run.counting)
            count_match(rule_of(&file), &file);
    }
    if (call != CALL_UNLINK && this_run.tracing) {
        op.length = (size_t)size_at(naming->directory, naming->path, 0);
        names.target = locate_target(naming, paths->resolved) ? paths->resolved : "";
    }
    return submit(&op);
}

int name_call(enum call call, const struct naming *naming)
{
    bool wanted =
        shim_active() && (this_run.counting || any_rule_wants(call)) && !this_process.confined;
    struct paths *paths = wanted ? paths_take() : NULL;
    if (!paths)
        return naming->make(naming);
    int saved = errno;
    long result = submit_named(call, naming, paths);
    paths_give(paths);
    errno = saved;
    return (int)to_libc(result);
}
