#include "inodes.h"

#include "state.h"

enum { MAX_PROBES = 128 };

/* FS_IOC_GETVERSION. musl-gcc has no <linux/fs.h>. */
#define GET_GENERATION 0x80087601U

struct inode {
    _Atomic uint64_t key;
    _Atomic uint64_t generation; /* 0 if unknown */
};

_Static_assert(sizeof(struct inode) == INODE_HEADER_SIZE, "the steps' state follows the header");

static char *entries;
static size_t entry_size;

void inodes_use(void *table, size_t stride)
{
    entries = table;
    entry_size = stride;
}

bool inodes_tracked(void)
{
    return entries != NULL;
}

/* One to one, so two files of one device never share a key. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 29) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

static uint64_t key_of(const struct file *file)
{
    return scramble(scramble(file->device) ^ file->number);
}

static struct inode *entry_for(uint64_t key)
{
    for (uint64_t probe = 0; key && probe < MAX_PROBES; probe++) {
        struct inode *inode = (struct inode *)(entries + (key + probe) % MAX_INODES * entry_size);
        uint64_t found = atomic_load(&inode->key);
        if (found == key || (!found && atomic_compare_exchange_strong(&inode->key, &found, key)) ||
            found == key)
            return inode;
    }
    run_note_full(this_run.segment, TABLE_INODES);
    return NULL;
}

struct inode *inode_of(const struct file *file)
{
    return entries && file->kind != FILE_DIRECTORY ? entry_for(key_of(file)) : NULL;
}

/* ---- Generations ---- */

/* The lowest two bits say where a generation came from, so none is 0. */
enum { FROM_IOCTL = 1, FROM_HANDLE, FROM_OVERLAY, SOURCE_BITS = 2, SOURCE_MASK = 3 };

/* From <linux/fcntl.h> and <linux/exportfs.h>. */
enum { HANDLE_TO_COMPARE = 0x200 /* AT_HANDLE_FID */, TYPE_GENERIC = 0x81, TYPE_OVERLAY = 0xf8 };

/* A file handle must never name a later file, which is what NFS relies on. */
static uint64_t generation_from_handle(int fd)
{
    struct {
        uint32_t size;
        int type;
        uint32_t words[MAX_HANDLE_SZ / sizeof(uint32_t)];
    } handle = {.size = MAX_HANDLE_SZ};
    int mount;
    long error =
        sys(SYS_name_to_handle_at, fd, "", &handle, &mount, AT_EMPTY_PATH | HANDLE_TO_COMPARE);
    if (error == -EINVAL) /* before Linux 6.5 */
        error = sys(SYS_name_to_handle_at, fd, "", &handle, &mount, AT_EMPTY_PATH);
    /* For a file system without handles, the kernel makes one of the inode number and a 0. */
    if (error || (handle.type == TYPE_GENERIC && !handle.words[2]))
        return 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < LENGTH_OF(handle.words) && i * sizeof(uint32_t) < handle.size; i++)
        hash = scramble(hash + handle.words[i] + 1);
    return hash << SOURCE_BITS | (handle.type == TYPE_OVERLAY ? FROM_OVERLAY : FROM_HANDLE);
}

uint64_t file_generation(int fd)
{
    uint64_t generation = 0;
    long error = sys(SYS_ioctl, fd, GET_GENERATION, &generation);
    if (error >= 0)
        return generation << SOURCE_BITS | FROM_IOCTL;
    /* Any other error is this caller's alone, and all callers must ask in the same way. */
    return error == -ENOTTY ? generation_from_handle(fd) : 0;
}

/*
 * Copying a file up changes its inode number if it has hard links, or if overlayfs cannot record
 * its origin. A reader from before then has another entry than the writer. The handle stays, so an
 * entry under the handle keeps the one key that the file has had, or MANY_KEYS.
 */
enum { MANY_KEYS = 1 };

bool file_was_renumbered(const struct file *file, uint64_t generation)
{
    if ((generation & SOURCE_MASK) != FROM_OVERLAY)
        return false;
    struct inode *alias = entry_for(generation);
    uint64_t key = key_of(file), found = 0;
    if (!alias)
        return true;
    if (atomic_compare_exchange_strong(&alias->generation, &found, key) || found == key)
        return false;
    alias->generation = MANY_KEYS;
    return true;
}

bool inode_was_reused(const struct file *file)
{
    uint64_t generation = file->inode && file->kind == FILE_REGULAR ? file_generation(file->fd) : 0;
    if (shim.owns_files && (file->kernel_flags & O_ACCMODE) == O_RDONLY)
        file_was_renumbered(file, generation);
    uint64_t before = generation ? atomic_exchange(&file->inode->generation, generation) : 0;
    bool reused = before && before != generation;
    /* The rules that left this state may not be in force now, and so would not hear of it. */
    size_t offset = this_run.rules.live_inode_offset;
    if (reused && this_run.live)
        memset((char *)file->inode + offset, 0, entry_size - offset);
    return reused;
}
