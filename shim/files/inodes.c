#include "inodes.h"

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

struct inode *inode_of(const struct file *file)
{
    if (!entries || file->kind == FILE_DIRECTORY)
        return NULL;
    uint64_t key = scramble(scramble(file->device) ^ file->number);
    for (uint64_t probe = 0; key && probe < MAX_PROBES; probe++) {
        struct inode *inode = (struct inode *)(entries + (key + probe) % MAX_INODES * entry_size);
        uint64_t found = atomic_load(&inode->key);
        if (found == key || (!found && atomic_compare_exchange_strong(&inode->key, &found, key)) ||
            found == key)
            return inode;
    }
    return NULL;
}

uint64_t file_generation(int fd)
{
    uint64_t generation = 0;
    return sys(SYS_ioctl, fd, GET_GENERATION, &generation) < 0 ? 0 : generation + 1;
}

bool inode_was_reused(const struct file *file)
{
    /* File systems without generations, such as tmpfs, do not hand a number out again soon. */
    uint64_t generation = file->inode && file->kind == FILE_REGULAR ? file_generation(file->fd) : 0;
    uint64_t before = generation ? atomic_exchange(&file->inode->generation, generation) : 0;
    return before && before != generation;
}
