#include "medium.h"

#include <sys/statfs.h>

#include "libpmem.h"

enum {
    MAGIC_TMPFS = 0x01021994,
    MAGIC_EXT4 = 0xef53,
    MAGIC_XFS = 0x58465342,
    MAGIC_OVERLAY = 0x794c7630,
    ALLOCATE_KEEP_SIZE = 0x01,
    ALLOCATE_UNSHARE = 0x40,
};

enum {
    /* Page tables are filled this far ahead: one call instead of a fault for each page. */
    POPULATE_UNIT = 256 << 10,
    /* The most space that we take on a disk which the program's own writes might have left free. */
    MAX_HOLES_FILLED = 64 << 20,
};

size_t page_size;

static enum medium probe(const struct pmem_run *run, int fd, struct pmem_file *state)
{
    /* Not pmem_map_file(): closing its own descriptor would drop the process's record locks. */
    long address = sys(SYS_mmap, NULL, page_size, PROT_READ, MAP_FLAGS_SYNCHRONOUS, fd, 0);
    if (!sys_failed(address))
        sys(SYS_munmap, address, page_size);
    else if (address != -EOPNOTSUPP && address != -EINVAL && address != -ENODEV)
        return MEDIUM_UNKNOWN;

    struct statfs system = {0};
    sys(SYS_fstatfs, fd, &system);
    state->reflinks = system.f_type != MAGIC_TMPFS && system.f_type != MAGIC_EXT4;
    if (system.f_type == MAGIC_TMPFS)
        return MEDIUM_TMPFS;
    if (!sys_failed(address) && !libpmem.denies_dax)
        return MEDIUM_DAX;
    if (system.f_type == MAGIC_EXT4 || system.f_type == MAGIC_XFS)
        return MEDIUM_DISK;
    /* What lies under an overlay is unknown, but trials in containers need it. */
    return system.f_type == MAGIC_OVERLAY && run->emulated ? MEDIUM_DISK : MEDIUM_UNSAFE;
}

enum medium medium_of(struct pmem_run *run, const struct file *file, struct pmem_file *state)
{
    enum medium medium = state->medium;
    if (medium != MEDIUM_UNKNOWN)
        return medium;
    medium = probe(run, file->fd, state);
    if (medium == MEDIUM_UNKNOWN)
        return medium;
    *(medium == MEDIUM_DAX ? &run->saw_dax : &run->saw_other) = true;
    state->medium = (uint8_t)medium;
    return medium;
}

static long allocate(int fd, const struct span *span)
{
    /* On XFS a block that a reflink shares is as bad as a hole. Others refuse the flag. */
    uint64_t length = span->end - span->start;
    long result =
        sys(SYS_fallocate, fd, ALLOCATE_KEEP_SIZE | ALLOCATE_UNSHARE, span->start, length);
    if (result == -EOPNOTSUPP)
        result = sys(SYS_fallocate, fd, ALLOCATE_KEEP_SIZE, span->start, length);
    return result;
}

static uint64_t unit_for(enum medium medium, bool sparse)
{
    /* A store dirties a whole folio of the page cache, and needs blocks for all of it. */
    if (medium == MEDIUM_DISK)
        return HUGE_PAGE;
    if (sparse)
        return page_size;
    return medium == MEDIUM_TMPFS ? POPULATE_UNIT : HUGE_PAGE;
}

enum pmem_reason medium_prepare(const struct file *file, struct pmem_file *state,
                                const struct stat *status, uintptr_t origin, struct span *span)
{
    enum medium medium = state->medium;
    int64_t holes = status->st_size - status->st_blocks * 512;
    if (medium == MEDIUM_DISK && holes > MAX_HOLES_FILLED)
        return PASSED_SPARSE;

    uint64_t unit = unit_for(medium, holes > 0);
    span->start &= ~(unit - 1);
    span->end = (span->end + unit - 1) & ~(unit - 1);
    if (span->end > (uint64_t)status->st_size)
        span->end = (uint64_t)status->st_size;

    /* Blocks past the end can hide holes from the sum above, so allocate in any case. */
    long result = -1;
    if (medium == MEDIUM_TMPFS) /* which allocates even for a load */
        result =
            sys(SYS_madvise, origin + span->start, span->end - span->start, ADVICE_POPULATE_READ);
    if (result < 0)
        result = allocate(file->fd, span);
    if (holes > 0)
        note_change(state);
    if (result == -EOPNOTSUPP)
        return PASSED_UNMAPPABLE;
    return result < 0 ? PASSED_NO_SPACE : NOT_PASSED;
}
