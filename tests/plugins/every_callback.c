/* Uses all that interface 1 offers, and counts what it saw. Its writes get one byte shorter. */
#include <syncshim/policy.h>

enum { OPENED, READ, WRITTEN, SYNCS, IMPLIED, MAPPED, RESIZED, SLEPT, SHARED, OF_FILE };

static const char *start(const struct step *step, bool first)
{
    *(_Atomic uint64_t *)syncshim.shared(step) += first;
    return syncshim.option(step, 0) == 2048 ? NULL : "the option is wrong";
}

static int open_flags(const struct step *step, int flags)
{
    (void)step;
    return flags | O_NONBLOCK;
}

static void opened(const struct step *step, const struct file *file)
{
    struct file_info info = syncshim.file_info(file);
    syncshim.count(step, OPENED, info.kind == FILE_REGULAR && (info.kernel_flags & O_NONBLOCK));
}

static ssize_t on_read(const struct step *step, struct op *op)
{
    syncshim.count(step, READ, op->call == CALL_PREAD && op->offset == 1 ? op->length : 0);
    return syncshim.next(step, op);
}

static ssize_t on_write(const struct step *step, struct op *op)
{
    struct op less = *op;
    less.iov = &(struct iovec){op->iov[0].iov_base, --less.length};
    syncshim.rewritten(op);
    syncshim.count(step, WRITTEN, less.length);
    *(_Atomic uint64_t *)syncshim.file_state(step, op->file) += 1;
    return syncshim.next(step, &less);
}

static ssize_t on_sync(const struct step *step, struct op *op)
{
    syncshim.count(step, op->implied ? IMPLIED : SYNCS, 1);
    if (!syncshim.chosen(step, op->call))
        return syncshim.next(step, op);
    uint64_t time = syncshim.now() + 1000;
    syncshim.sleep_until(time);
    syncshim.count(step, SLEPT, syncshim.now() >= time);
    syncshim.count(step, SHARED, *(_Atomic uint64_t *)syncshim.shared(step));
    syncshim.count(step, OF_FILE, *(_Atomic uint64_t *)syncshim.file_state(step, op->file));
    syncshim.passed(step, 0);
    return syncshim.next(step, op);
}

static ssize_t on_range(const struct step *step, struct op *op)
{
    syncshim.count(step, op->call == CALL_MMAP ? MAPPED : RESIZED, op->length);
    return syncshim.next(step, op);
}

/* Whatever follows the structure is not the library's to read. */
static const struct {
    struct policy policy;
    intptr_t beyond[4];
} padded = {
    .policy.name = "every_callback",
    .policy.summary = "Counts.",
    .policy.risk = "Writes are short.",
    .policy.options =
        (const struct policy_option[]){{"size", OPTION_SIZE, "1K", .help = "2K."}, {0}},
    .policy.calls = CALLS_READ | CALLS_WRITE | CALLS_RESIZE | 1 << CALL_MMAP | 1 << CALL_FSYNC,
    .policy.watched_calls = 1 << CALL_FDATASYNC,
    .policy.counters =
        (const char *const[]){"opened", "read", "written", "syncs", "implied", "mapped", "resized",
                              "slept", "shared", "of_file", NULL},
    .policy.reasons = (const char *const[]){"content", NULL},
    .policy.shared_size = sizeof(uint64_t),
    .policy.inode_size = sizeof(uint64_t),
    .policy.start = start,
    .policy.open_flags = open_flags,
    .policy.opened = opened,
    .policy.read = on_read,
    .policy.write = on_write,
    .policy.sync = on_sync,
    .policy.map = on_range,
    .policy.resize = on_range,
    .beyond = {1, 1, 1, 1},
};

SYNCSHIM_PLUGIN(padded.policy);
