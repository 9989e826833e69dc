#include "checkpoint.h"

#include "flush.h"

/* The -shm file, as https://sqlite.org/walformat.html describes it. */
enum {
    INDEX_VERSION = 3007000,
    WRITE_LOCK = 120,
    CHECKPOINT_LOCK = 121,
    COPY_LOCK = 123 /* WAL_READ_LOCK(0) */
};

struct index_header {
    uint32_t version;
    char before_frames[12];
    uint32_t frames; /* mxFrame */
    char before_goal[108];
    uint32_t goal; /* nBackfillAttempted: the last frame that the checkpoint will copy */
};

static THREAD_LOCAL struct {
    int index;         /* the descriptor of the -shm file */
    bool bars_writers; /* as all kinds but PASSIVE do */
    bool copying, falls_short;
} checkpoint;

static bool read_header(struct index_header *header)
{
    return sys(SYS_pread64, checkpoint.index, header, sizeof *header, 0) == sizeof *header &&
           header->version == INDEX_VERSION;
}

void checkpoint_follow(const struct file *file, const struct flock *lock)
{
    if (lock->l_whence != SEEK_SET || lock->l_len != 1 || file->kind != FILE_REGULAR)
        return;
    bool taken = lock->l_type == F_WRLCK;
    if (lock->l_start == CHECKPOINT_LOCK && taken) {
        checkpoint.index = file->fd;
        checkpoint.bars_writers = false;
    } else if (lock->l_start == WRITE_LOCK) {
        /* A PASSIVE one too takes it for a moment, when it finds the header torn. */
        checkpoint.bars_writers = taken && file->fd == checkpoint.index;
        if (taken) /* its commit would cut another's checkpoint short */
            flush_all(FLUSH_CHECKPOINT);
    } else if (lock->l_start == COPY_LOCK && file->fd == checkpoint.index) {
        struct index_header header = {0};
        checkpoint.copying = taken && read_header(&header);
        checkpoint.falls_short = false;
    }
}

bool checkpoint_is_copying(void)
{
    return checkpoint.copying;
}

bool checkpoint_falls_short(void)
{
    return checkpoint.falls_short;
}

/* F_GETLK would overlook the other connections of this process. */
static bool writer_at_work(void)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = WRITE_LOCK, .l_len = 1};
    return !checkpoint.bars_writers &&
           (sys(SYS_fcntl, checkpoint.index, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK);
}

bool checkpoint_allows_holding(void)
{
    if (!checkpoint.copying)
        return true;
    /* In this order, since a writer counts its frames before it unlocks. */
    struct index_header header = {0};
    checkpoint.falls_short =
        writer_at_work() || !read_header(&header) || header.goal != header.frames;
    return !checkpoint.falls_short;
}
