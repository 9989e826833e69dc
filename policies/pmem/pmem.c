/* The pmem policy: its table, and what it does about everything that is no write, sync or mmap. */
#include <unistd.h>

#include "changes.h"
#include "libpmem.h"
#include "medium.h"
#include "policies/support/attributes.h"
#include "policies/support/reporter.h"
#include "shim/base/process.h"
#include "windows.h"

static const char *start(const struct step *step, bool first)
{
    (void)first;
    struct pmem_run *run = step->shared;
    libpmem_read_switches();
    if (libpmem.emulates)
        run->emulated = true;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    windows_read_size_limit();
    hazard_slots_start();
    pmem_shortcuts_start();
    return NULL;
}

static int open_for_mapping(const struct step *step, int flags)
{
    if (step->unselected || (flags & O_ACCMODE) != O_WRONLY || flags & O_APPEND)
        return flags;
    return (flags & ~O_ACCMODE) | O_RDWR;
}

static ssize_t resize(const struct step *step, struct op *op)
{
    struct pmem_file *state = file_state(step, op->file);
    if (!state)
        return step_next(step, op);
    if (op->call == CALL_FALLOCATE && !(op->flags & ~FALLOC_FL_KEEP_SIZE))
        return change_in_kernel(step, op, state); /* it takes no page away */

    ssize_t result = resize_in_kernel(step, op, state);
    if (result >= 0 && op->call == CALL_FTRUNCATE)
        windows_truncated_here(state, op->length);
    windows_tidy(step->shared);
    return result;
}

/* A store moves the modification time only when it faults, and on tmpfs not even then. */
static void settle_mtime(const struct file *file, struct pmem_file *state)
{
    if (window_cache.closed || !state->mtime_due || !atomic_exchange(&state->mtime_due, false))
        return;
    if (file->fd >= 0 && !touch_file(file->fd))
        state->mtime_due = true;
}

/*
 * A mapping keeps its file open: its locks held, its space taken, its file system busy, and
 * execve() and leases refused. So only a log, whose segments come round again, stays mapped after
 * close. One with an unknown name shows itself by being overwritten, synced and closed again.
 */
static bool stays_mapped(const struct step *step, const struct file *file, struct pmem_file *state)
{
    int64_t keep = step->option[PMEM_KEEP];
    return keep == KEEP_ALL || (keep == KEEP_WAL && (file->class == CLASS_WAL || state->recycled));
}

static atomic_bool kept_closed_files;

static void closing(const struct step *step, const struct file *file, struct pmem_file *state)
{
    if (!state->generation || window_cache.closed)
        return;
    bool copied = state->mtime_due;
    if (copied && state->data_synced && atomic_exchange(&state->closed_synced, true))
        state->recycled = true;
    settle_mtime(file, state);
    struct stat status = {0};
    if (!stays_mapped(step, file, state) || state->locked ||
        sys(SYS_fstat, file->fd, &status) < 0 || status.st_nlink == 0 ||
        status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))
        windows_sweep(step->shared, state);
    else
        kept_closed_files = true;
}

static void leaving(const struct step *step)
{
    if (in_vfork_child())
        return;
    struct file file;
    for (int fd = 0; file_next_open(fd, &file); fd = file.fd + 1) {
        struct pmem_file *state = file_state(step, &file);
        if (state)
            settle_mtime(&file, state);
    }
    hazard_slot_release();
}

static void forget(struct pmem_file *state)
{
    state->data_synced = state->all_synced = 0;
    state->closed_synced = state->recycled = false;
    state->direct_unit = 0;
    state->medium = MEDIUM_UNKNOWN;
    state->exposed = state->bypassed = state->stored_to = state->plainly_mapped = false;
    state->locked = state->mtime_due = state->overwriting = false;
}

static void notice_of_file(const struct step *step, enum notice notice, const struct file *file,
                           struct pmem_file *state)
{
    struct pmem_run *run = step->shared;
    bool writable = (file->flags & O_ACCMODE) != O_RDONLY;
    switch (notice) {
    case NOTICE_OPENED:
        if (writable && !step->unselected)
            windows_read_size_limit();
        break;
    case NOTICE_REUSED:
        windows_retire(run, state);
        forget(state);
        break;
    case NOTICE_CLOSING:
        closing(step, file, state);
        break;
    case NOTICE_EXPOSED:
        if (writable)
            state->exposed = true;
        break;
    case NOTICE_BYPASSED:
        state->exposed = state->bypassed = true;
        windows_retire(run, state);
        if (state->medium != MEDIUM_UNKNOWN)
            hazard_slots_await(run, file, window_cache.closed);
        break;
    case NOTICE_INSPECTING:
        settle_mtime(file, state);
        note_change(state);
        /* It may become immutable or a program, or share its blocks with another file. */
        windows_retire(run, state);
        break;
    case NOTICE_RENAMING:
        note_change(state);
        break;
    case NOTICE_MOVED:
        if (!stays_mapped(step, file, state))
            windows_retire(run, state);
        break;
    case NOTICE_LOCKING:
        if (!atomic_exchange(&state->locked, true))
            windows_retire(run, state);
        break;
    case NOTICE_UNLINKED:
        windows_retire(run, state);
        break;
    default:
        break;
    }
}

static void notice_of_process(const struct step *step, enum notice notice)
{
    struct pmem_run *run = step->shared;
    if (notice == NOTICE_ASYNC_IO || notice == NOTICE_CONFINING)
        run->unseen_writes = true;
    if (notice == NOTICE_BYPASSED) {
        run->unseen_writes = run->bypassed = true;
        run->retirements++;
    }
    if (notice == NOTICE_CONFINING)
        windows_close(run);
    else if (notice == NOTICE_LIMITED)
        windows_heed_limits(run);
    else if (notice == NOTICE_CROWDED ||
             (notice == NOTICE_SPAWNING && atomic_exchange(&kept_closed_files, false)))
        windows_drop(run); /* the new program may run a closed file, or unmount its file system */
    else if (notice == NOTICE_FORKING)
        hazard_slot_forking();
    else if (notice == NOTICE_FORKED)
        windows_forked(run);
    else if (notice == NOTICE_LEAVING)
        leaving(step);
}

static int notice(const struct step *step, enum notice notice, const struct file *file)
{
    struct pmem_file *state = file && file->kind == FILE_REGULAR ? file_state(step, file) : NULL;
    if (state)
        notice_of_file(step, notice, file, state);
    else if (!file)
        notice_of_process(step, notice);
    windows_tidy(step->shared);
    return 0;
}

static void report(const struct step *step, struct reporter *reporter)
{
    const struct pmem_run *run = step->shared;
    const char *mode = run->saw_dax ? "dax" : "unused";
    if (run->emulated) {
        mode = "emulated";
        reporter->not_durable(reporter);
        reporter->warning(reporter, "pmem_emulated",
                          "pmem is emulated (PMEM_IS_PMEM_FORCE or PMEM_NO_FLUSH): syncs "
                          "were dropped, and the data is not durable.");
    } else if (run->saw_other) {
        mode = "mapped";
        reporter->warning(reporter, "pmem_without_dax",
                          "pmem ran on files without DAX: their syncs stayed real, which "
                          "is usually slower than no policy. See syncshim-pmem(7).");
    }
    reporter->label(reporter, "mode", mode);
    if (run->stood_aside)
        reporter->warning(reporter, "pmem_bypassed",
                          "pmem left files to the kernel, because code that goes round the library "
                          "could have truncated them.");
    if (run->unseen_writes && !run->bypassed)
        reporter->warning(reporter, "pmem_syncs_kept",
                          "pmem kept all syncs real once a process had set up io_uring, "
                          "kernel AIO or a sandbox.");
    if (run->short_of_memory)
        reporter->warning(reporter, "pmem_memory_limit",
                          "pmem mapped less than its cache allows, or nothing, because of ulimit "
                          "-v, vm.max_map_count or mlockall().");
    if (run->waited)
        reporter->warning(reporter, "pmem_waited",
                          "pmem made a truncation wait for a process that was stopped or very slow "
                          "while it wrote to the same file.");
    if (change_is_stuck(run))
        reporter->warning(reporter, "pmem_gave_up",
                          "pmem left a file to the kernel, because a write or truncation of it "
                          "was not seen to end: its process may have been stopped or killed.");
    if (step->option[PMEM_DRAIN] == DRAIN_AT_SYNC)
        reporter->warning(reporter, "pmem_drain_at_sync",
                          "With drain=sync, a write is durable and visible to others "
                          "only once the thread that made it has synced.");
}

static const char *const reasons[] = {
    [PASSED_APPEND] = "append",
    [PASSED_NO_SPACE] = "no_space",
    [PASSED_SPARSE] = "sparse",
    [PASSED_DIRECT] = "direct_io",
    [PASSED_UNMAPPABLE] = "unmappable",
    [PASSED_UNUSUAL] = "unusual_call",
    [PASSED_BUSY] = "busy",
    [PASSED_SANDBOX] = "sandbox",
    [PASSED_NO_DAX] = "no_dax",
    [PASSED_FIRST_SYNC] = "first_sync",
    [PASSED_KERNEL_CHANGE] = "kernel_change",
    [PASSED_EXPOSED] = "exposed",
    [PASSED_NOT_MAPPED] = "not_mapped",
    [PASSED_LARGE_RANGE] = "large_range",
    [PASSED_MEMORY_LIMIT] = "memory_limit",
    [PASSED_SYNCHRONOUS] = "synchronous",
    [NOT_PASSED] = NULL,
};

static const struct owner owner = {
    .load = libpmem_load,
    .pwrite_at_once = pmem_pwrite_at_once,
    .sync_at_once = pmem_sync_at_once,
    .notice = notice,
};

const struct policy pmem_policy = {
    .name = "pmem",
    .summary = "Overwrites become pmem_memcpy_nodrain, and pmem_drain replaces the sync.",
    .risk = "Slower without DAX; not durable when emulated; no writer may be outside the run.",
    .traits = POLICY_LAST | POLICY_OWNS_FILES,
    .options =
        (const struct policy_option[]){
            [PMEM_DRAIN] = {"drain", OPTION_CHOICE, "write",
                            .help = "Drain after each write, or only at the sync.",
                            .choices = (const char *const[]){"write", "sync", NULL}},
            [PMEM_CACHE] = {"cache", OPTION_SIZE, "1G",
                            .help = "How much each process keeps mapped.", .min = WINDOW_SIZE},
            [PMEM_KEEP] = {"keep", OPTION_CHOICE, "wal",
                           .help = "Which files stay mapped once they are closed.",
                           .choices = (const char *const[]){"wal", "none", "all", NULL}},
            {0},
        },
    .calls = CALLS_ALL,
    .reasons = reasons,
    .counters =
        (const char *const[]){
            [MAPPINGS_MADE] = "mappings_made", [MAPPINGS_EVICTED] = "mappings_evicted", NULL},
    .shared_size = sizeof(struct pmem_run),
    .inode_size = sizeof(struct pmem_file),
    .start = start,
    .open_flags = open_for_mapping,
    .write = pmem_on_write,
    .sync = pmem_on_sync,
    .map = pmem_on_map,
    .resize = resize,
    .report = report,
    .owner = &owner,
};
