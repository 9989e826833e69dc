/* The way in: a call of the program is counted, traced and sent down its rule's chain. */
#pragma once

#include "chain.h"
#include "kernel.h"

/* These return a result or -errno, and leave errno alone. */
ssize_t submit(struct op *op);

/* For a call that the kernel will refuse, or that no step can change: it is only counted. */
ssize_t submit_unchanged(struct op *op);

/* A read or write, with the sync that O_SYNC and its like imply. `op->length` need not be set. */
ssize_t submit_transfer(struct op *op);

/* Counts and traces a call that was made outside the chain, such as open or close. */
void account(const struct op *op, ssize_t result, uint64_t ns);

/* False if the kernel would refuse this sync_file_range. */
static inline bool sync_range_is_valid(const struct op *op)
{
    const int known_flags =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    return !(op->flags & ~known_flags) && op->offset >= 0 &&
           op->length <= (uint64_t)(INT64_MAX - op->offset);
}

static inline bool read_passes_gate(const struct rule *rule, const struct file *file)
{
    return rule->read_gate && file->inode &&
           !*(_Atomic uint32_t *)((char *)file->inode + rule->read_gate->inode_offset);
}

/*
 * No step wants this read or write, and no flag makes more of it. The wrapper then calls libc
 * itself: after a system call the CPU mispredicts each return, so every frame between us costs.
 */
static inline bool transfer_is_plain(enum call call, const struct file *file)
{
    const struct rule *rule = rule_of(file);
    bool wanted = (rule->calls & CALL_BIT(call)) &&
                  !((CALL_BIT(call) & CALLS_READ) && read_passes_gate(rule, file));
    return !wanted && !this_run.live && !(file->flags & O_DSYNC) &&
           !((file->flags ^ file->kernel_flags) & O_ACCMODE);
}
