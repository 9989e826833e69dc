#include "replacement.h"

#include <syncshim/owner.h>

#include "reporter.h"
#include "shim/base/file_systems.h"
#include "shim/base/process.h"
#include "shim/base/text.h"

#define CALLS_WRITEBACK (CALL_BIT(CALL_SYNC_FILE_RANGE) | CALL_BIT(CALL_FADVISE))

enum { REFUSED, DIRECT_IO, FIRST_FILE_SYSTEM };

/* Writeback calls act on the page cache of the inode that was opened, whoever holds the data. */
static const struct {
    uint32_t magic;
    call_set idle;
    const char *where;
    bool nothing_to_write; /* the call reaches the file, so it can still take a sync's place */
} obstacles[] = {
    [DIRECT_IO] = {0, CALLS_WRITEBACK, "files opened with O_DIRECT, which have no dirty pages",
                   true},
    /* It hands fadvise and fallocate down to the real file. */
    {0x794c7630, CALL_BIT(CALL_SYNC_FILE_RANGE),
     "overlayfs, where sync_file_range does not reach the real file (in a container, use a "
     "volume)",
     false},
    {0x01021994, CALLS_WRITEBACK, "tmpfs, which has no disk to write back to", true},
    {0x858458f6, CALLS_WRITEBACK, "ramfs, which has no disk to write back to", true},
    {0x958458f6, CALLS_WRITEBACK, "hugetlbfs, which has no disk to write back to", true},
    {0x65735546, CALLS_WRITEBACK, "FUSE, where writeback reaches the server at most, and no disk",
     false},
    {0x01021997, CALLS_WRITEBACK, "9p, where writeback reaches the server at most, and no disk",
     false},
    {0x0000f15f, CALLS_WRITEBACK, "eCryptfs, where writeback does not reach the lower file's disk",
     false},
    {0x2fc12fc1, CALLS_WRITEBACK | CALL_BIT(CALL_FALLOCATE),
     "ZFS, which has a cache of its own and reserves no space", false},
};

/* The file system's index among the obstacles, or 0. */
static unsigned file_system_of(const struct file *file)
{
    uint32_t type = file_system_type(file->fd, file->device);
    for (unsigned i = FIRST_FILE_SYSTEM; i < LENGTH_OF(obstacles); i++)
        if (obstacles[i].magic == type)
            return i;
    return 0;
}

/* What keeps the call from having any effect on the file, or 0. */
static unsigned obstacle_to(enum call call, const struct file *file)
{
    /* A device's pages are not those of the file system that holds its node. */
    unsigned system = file->kind == FILE_BLOCK_DEVICE ? 0 : file_system_of(file);
    if (obstacles[system].idle & CALL_BIT(call))
        return system;
    return file->kernel_flags & O_DIRECT && obstacles[DIRECT_IO].idle & CALL_BIT(call) ? DIRECT_IO
                                                                                       : 0;
}

static void remember(_Atomic uint32_t *set, unsigned obstacle)
{
    if (!(*set & 1U << obstacle))
        *set |= 1U << obstacle;
}

static bool stand_aside(const struct step *step, unsigned obstacle, unsigned reason)
{
    remember(&((struct obstacles *)step->shared)->met, obstacle);
    step_passed(step, reason);
    return true;
}

bool replacement_refused(const struct step *step, ssize_t result, unsigned reason)
{
    return is_refusal(result) && stand_aside(step, REFUSED, reason);
}

bool replacement_is_idle(const struct step *step, enum call call, const struct file *file,
                         unsigned reason)
{
    unsigned obstacle = obstacle_to(call, file);
    return obstacle && stand_aside(step, obstacle, reason);
}

static const char *sentence_of(struct text text, const struct step *step, const char *deed,
                               const char *where)
{
    const char *const parts[] = {"The policy ", step->policy->name, deed, where, "."};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        text_add(&text, parts[i]);
    return text.data;
}

void replacement_report(const struct step *step, struct reporter *reporter)
{
    const struct obstacles *shared = step->shared;
    char buffer[256];
    struct text text = text_in(buffer, sizeof buffer);
    if (shared->met & 1U << REFUSED)
        reporter->warning(
            reporter, "policy_unsupported",
            sentence_of(text, step, " left the program's calls as they were ",
                        "where the kernel, the file system or a sandbox refused its own"));
    for (unsigned i = DIRECT_IO; i < LENGTH_OF(obstacles); i++) {
        const char *deed = shared->met & 1U << i
                               ? " left the program's calls as they were on "
                               : " replaced syncs with a call that has nothing to do on ";
        if ((shared->met | shared->replaced_anyway) & 1U << i)
            reporter->warning(reporter, "policy_no_effect",
                              sentence_of(text, step, deed, obstacles[i].where));
    }
}

const char *const replace_sync_reasons[] = {
    [SYNC_NO_DESCRIPTOR] = "no_descriptor",
    [SYNC_UNSUPPORTED] = "unsupported",
    [SYNC_NO_EFFECT] = "no_effect",
    NULL,
};

ssize_t replace_sync(const struct step *step, struct op *op, enum call call, int flags)
{
    /* sync(), syncfs() and msync() of a closed file leave no one file to write back. */
    if (op->file->kind == FILE_NONE || op->file->fd < 0) {
        step_passed(step, SYNC_NO_DESCRIPTOR);
        return step_next(step, op);
    }
    unsigned obstacle = obstacle_to(call, op->file);
    if (obstacle && !obstacles[obstacle].nothing_to_write) {
        stand_aside(step, obstacle, SYNC_NO_EFFECT);
        return step_next(step, op);
    }
    struct op writeback = op_new(call, op->file); /* length 0: the whole file */
    writeback.flags = flags;
    writeback.uncancellable = op->uncancellable;
    ssize_t result = step_next(step, &writeback);
    if (replacement_refused(step, result, SYNC_UNSUPPORTED))
        return step_next(step, op);
    if (obstacle)
        remember(&((struct obstacles *)step->shared)->replaced_anyway, obstacle);
    op_rewritten(op);
    return result;
}
