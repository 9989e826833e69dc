#include "describe.h"

#include <sys/stat.h>

#include "chain.h"
#include "inodes.h"
#include "open_flags.h"
#include "shim/base/file_systems.h"
#include "shim/base/paths.h"
#include "shim/base/pointers.h"
#include "shim/base/proc.h"
#include "shim/base/text.h"
#include "shim/run/counters.h"
#include "symlink_dirs.h"

/* ---- What it is ---- */

/* Their files look regular, but hold no data of the program's, and most fail fsync with EINVAL. */
static bool is_pseudo_file_system(uint32_t magic)
{
    static const uint32_t magics[] = {
        0x00009fa0, /* proc */
        0x62656572, /* sysfs */
        0x0027e0eb, /* cgroup */
        0x63677270, /* cgroup2 */
        0x64626720, /* debugfs */
        0x74726163, /* tracefs */
        0x73636673, /* securityfs */
        0xf97cff8c, /* selinuxfs */
        0x62656570, /* configfs */
        0xcafe4a11, /* bpf */
        0x00001cd1, /* devpts */
        0x19800202, /* mqueue */
        0x6e736673, /* nsfs */
        0x50494446, /* pidfs */
        0x09041934, /* anonymous inodes */
        0x5345434d, /* memfd_secret */
        0xde5e81e4, /* efivarfs */
        0x42494e4d, /* binfmt_misc */
        0x73717368, /* squashfs */
        0xe0f5e1e2, /* erofs */
        0x00009660, /* iso9660 */
    };
    for (size_t i = 0; i < LENGTH_OF(magics); i++)
        if (magics[i] == magic)
            return true;
    return false;
}

static bool holds_real_files(int fd, uint64_t device)
{
    return !is_pseudo_file_system(file_system_type(fd, device));
}

static bool identify(int fd, const struct stat *status, struct file *file)
{
    file->device = status->st_dev;
    file->number = status->st_ino;
    if (S_ISBLK(status->st_mode)) {
        file->kind = FILE_BLOCK_DEVICE;
        return true;
    }
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
        return false;
    file->kind = S_ISDIR(status->st_mode) ? FILE_DIRECTORY : FILE_REGULAR;
    return fd < 0 || holds_real_files(fd, status->st_dev);
}

/* In a sandbox, the name and the flags are all that there is to go by. */
static bool guess_identity(const struct origin *origin, struct file *file)
{
    bool directory = (origin->flags & O_TMPFILE) == O_DIRECTORY || !strcmp(origin->path, ".");
    file->kind = directory ? FILE_DIRECTORY : FILE_REGULAR;
    return path_is_under(origin->path, "/dev/shm") ||
           !(path_is_under(origin->path, "/dev") || path_is_under(origin->path, "/proc") ||
             path_is_under(origin->path, "/sys"));
}

/* ---- Which rule governs it ---- */

/* Most opens are of a file that was opened before, and the built-in names are many. */
static enum file_class class_of_known_path(const char *path, uint64_t hash)
{
    enum { CLASS_BITS = 3 };
    _Static_assert(CLASS_COUNT <= 1 << CLASS_BITS, "an entry is a hash, then a class");
    static _Atomic uint64_t known[1024];
    _Atomic uint64_t *slot = &known[hash % LENGTH_OF(known)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    if ((entry ^ hash) >> CLASS_BITS) {
        entry = hash >> CLASS_BITS << CLASS_BITS | class_of_file(path, path, CLASS_OTHER);
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return entry % (1 << CLASS_BITS);
}

static enum file_class classify(const struct file *file, const char *opened, const char *resolved,
                                bool holds_database)
{
    if (file->kind == FILE_DIRECTORY)
        return CLASS_DIR;
    if ((file->flags & O_TMPFILE) == O_TMPFILE)
        return CLASS_TEMP;
    if (opened == resolved && !holds_database)
        return class_of_known_path(resolved, file->path_hash);
    return class_of_file(opened, resolved, holds_database ? CLASS_DATA : CLASS_OTHER);
}

static void match(struct file *file, const char *opened, const char *resolved, bool holds_database)
{
    if (opened != resolved && strcmp(opened, resolved) == 0)
        opened = resolved;
    file->path_hash = text_hash(resolved);
    enum file_class class =
        shim.needs_paths ? classify(file, opened, resolved, holds_database) : CLASS_OTHER;
    file->class = (uint8_t) class;
    file->rule =
        (uint16_t)rules_match_file(&this_run.rules, opened, resolved, class, &file->role_rules);
    if (!this_run.counting || (file->fd < 0 && !this_run.live))
        return;
    file->row = (uint16_t)file_row_for(resolved, file);
    if (file->fd >= 0 && !file->role_rules) /* else it depends on who makes each call */
        count_governed(file);
}

/* With whichever of the two paths could be found. */
static void match_either(struct file *file, const char *opened, const char *resolved)
{
    if (!resolved)
        resolved = opened ? opened : "/(unknown)";
    match(file, opened ? opened : resolved, resolved, false);
}

bool describe_location(int fd, char path[PATH_MAX])
{
    static const char mark[] = " (deleted)";
    int error = descriptor_path(fd, path);
    if (error == -ENAMETOOLONG)
        note(INCIDENT_LONG_PATH, this_process.program);
    if (error)
        return false;
    size_t length = strlen(path), kept = length - (sizeof mark - 1);
    struct stat status = {0};
    if (length >= sizeof mark && strcmp(path + kept, mark) == 0 &&
        sys(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        path[kept] = '\0';
    return true;
}

/* Asking /proc costs more than an open. A rule or a policy that depends on the path always asks. */
static bool path_is_only_for_statistics(void)
{
    return this_run.counting && !this_run.rules.selects_files && !this_run.live && !shim.owns_files;
}

/* `fd` leads to the file, which is not always `file->fd`. */
static void match_descriptor(int fd, const struct origin *origin, struct file *file)
{
    struct paths *paths = shim.needs_paths ? paths_take() : NULL;
    const char *opened = NULL, *resolved = NULL;
    if (paths && origin && origin->path &&
        path_absolute(origin->directory, origin->path, paths->opened))
        opened = paths->opened;
    bool remembers = opened && path_is_only_for_statistics();
    if (remembers && path_is_direct(opened, file))
        resolved = opened;
    else if (paths && describe_location(fd, paths->resolved))
        resolved = paths->resolved;
    else if (paths && !this_process.confined && !own_pid_namespace())
        note(INCIDENT_NO_PROC, this_process.program);
    bool asked = opened && resolved && resolved != opened;
    if (asked)
        file->symlink_dir = symlink_dir_note(opened, resolved);
    match_either(file, opened, resolved);
    if (remembers && asked && strcmp(opened, resolved) == 0)
        path_set_direct(file, true);
    paths_give(paths);
}

/* ---- Descriptors ---- */

void async_io_seen(enum incident incident)
{
    note(incident, this_process.program);
    notify_all(NOTICE_ASYNC_IO);
}

static void check_for_ring(int fd, const struct stat *status)
{
    bool anonymous = !(status->st_mode & S_IFMT) ||
                     (S_ISREG(status->st_mode) && !holds_real_files(fd, status->st_dev));
    struct paths *paths = anonymous ? paths_take() : NULL;
    bool found = paths && descriptor_path(fd, paths->resolved) == 0 &&
                 strcmp(paths->resolved, "anon_inode:[io_uring]") == 0;
    paths_give(paths);
    if (found && !shim.uses_liburing)
        async_io_seen(INCIDENT_IO_URING);
}

void look_for_io_uring(int fd)
{
    struct stat status = {0};
    if (sys(SYS_fstat, fd, &status) == 0)
        check_for_ring(fd, &status);
}

enum description describe_descriptor(int fd, const struct origin *origin, struct file *file)
{
    *file = (struct file){.fd = fd, .name_epoch = *shim.name_epoch};
    struct stat status = {0};
    bool confined = this_process.confined;
    if (confined ? !origin || !origin->path : sys(SYS_fstat, fd, &status) < 0)
        return DESCRIBED_NOTHING;
    if (!(confined ? guess_identity(origin, file) : identify(fd, &status, file))) {
        if (!origin && (this_run.counting || shim.owns_files))
            check_for_ring(fd, &status);
        return DESCRIBED_OTHER;
    }

    if (origin) {
        file->flags = origin->flags;
        file->kernel_flags = origin->kernel_flags;
    } else {
        open_flags_read(file);
    }
    if (file->flags & O_PATH)
        return DESCRIBED_OTHER;
    if (!confined)
        file->inode = inode_of(file);
    match_descriptor(fd, origin, file);
    return DESCRIBED_FILE;
}

void describe_again(struct file *file, bool holds_database)
{
    file->name_epoch = *shim.name_epoch;
    if (this_process.confined)
        return;
    open_flags_read(file);
    struct paths *paths = shim.needs_paths ? paths_take() : NULL;
    /* A file that has not moved keeps its rule, which may rest on the path as it was opened. */
    if (paths && describe_location(file->fd, paths->resolved) &&
        (text_hash(paths->resolved) != file->path_hash ||
         (holds_database && file->class == CLASS_OTHER)))
        match(file, symlink_dir_retrace(file->symlink_dir, paths), paths->resolved, holds_database);
    paths_give(paths);
}

/* ---- Paths ---- */

static bool match_future_file(int directory, const char *path, struct file *file)
{
    struct paths *paths = paths_take();
    if (!paths)
        return false;
    const char *name = path_base_name(path);
    struct text text = text_in(paths->opened, PATH_MAX);
    text_add_bytes(&text, path, (size_t)(name - path));
    text_add(&text, ".");

    int parent = open_for_looking(directory, paths->opened, 0);
    if (parent >= 0) {
        match_either(file, path_absolute(directory, path, paths->opened) ? paths->opened : NULL,
                     path_absolute(parent, name, paths->resolved) ? paths->resolved : NULL);
        sys(SYS_close, parent);
    }
    paths_give(paths);
    return parent >= 0;
}

static struct file file_to_be_opened(int flags)
{
    return (struct file){.fd = -1, .flags = flags, .kernel_flags = flags, .kind = FILE_REGULAR};
}

/* A process with no free descriptor can still truncate, rename or unlink, and has only the path. */
static long status_of(int fd, const struct origin *origin, struct stat *status)
{
    return fd >= 0 ? sys(SYS_fstat, fd, status)
                   : sys(SYS_newfstatat, origin->directory, origin->path, status,
                         origin->flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
}

bool describe_looked_up(int fd, const struct origin *origin, struct file *file, unsigned *links)
{
    int flags = origin->flags;
    *file = file_to_be_opened(flags);
    *links = 0;
    struct stat status = {0};
    bool found = status_of(fd, origin, &status) == 0 && identify(fd, &status, file);
    if (found && (flags & O_TMPFILE) == O_TMPFILE) {
        file->kind = FILE_REGULAR;
    } else if (found) {
        *links = (unsigned)status.st_nlink;
        file->inode = inode_of(file);
    }
    if (found)
        match_descriptor(fd, origin, file);
    return found;
}

bool describe_path(int directory, const char *path, int flags, struct file *file, unsigned *links)
{
    struct origin origin = {directory, path, flags, flags};
    *file = file_to_be_opened(flags);
    *links = 0;
    if (this_process.confined)
        return string_readable(path) && describe_descriptor(-1, &origin, file) == DESCRIBED_FILE;
    int fd = open_for_looking(directory, path, flags);
    if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
        return describe_looked_up(-1, &origin, file, links);
    if (fd < 0)
        return fd == -ENOENT && (flags & O_CREAT) && match_future_file(directory, path, file);
    bool found = describe_looked_up(fd, &origin, file, links);
    sys(SYS_close, fd);
    return found;
}

struct file describe_whole_system(int fd)
{
    return (struct file){
        .fd = fd, .class = CLASS_OTHER, .rule = (uint16_t)this_run.rules.whole_system};
}

bool file_describe(int fd, struct file *file)
{
    return describe_descriptor(fd, NULL, file) == DESCRIBED_FILE;
}
