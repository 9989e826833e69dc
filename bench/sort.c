/*
 * The loops behind sort.py. Each works on "file" in the current directory, which must be written.
 *
 *   sort passes PASSES buffered|direct   scrambled 8 KiB overwrites of the whole file, then a sync
 *   sort passes PASSES ordered           the same bytes in ascending 4 MiB O_DIRECT writes
 *   sort reads                           8 KiB reads of a file with nothing held
 *   sort growth MIB                      scrambled overwrites with no sync, timed MIB at a time
 */
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#include "bench.h"

enum { BLOCK = 8192, MIB = 1 << 20, MAX_PASSES = 100, READS = 500, READ_BATCHES = 200 };

static _Alignas(4096) char block[BLOCK];

struct target {
    int fd;
    size_t blocks;
    size_t *order;
};

static struct target open_target(int flags)
{
    struct target target = {.fd = open("file", O_RDWR | flags)};
    MUST(target.fd >= 0);
    target.blocks = (size_t)lseek(target.fd, 0, SEEK_END) / BLOCK;
    MUST(target.blocks > 0);
    target.order = calloc(target.blocks, sizeof *target.order);
    MUST(target.order);
    for (size_t i = 0; i < target.blocks; i++) {
        size_t other = (size_t)random() % (i + 1);
        target.order[i] = target.order[other];
        target.order[other] = i;
    }
    return target;
}

static void overwrite(const struct target *target, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        block[0]++;
        off_t offset = (off_t)target->order[i % target->blocks] * BLOCK;
        MUST(pwrite(target->fd, block, BLOCK, offset) == BLOCK);
    }
}

/* The best that any sorting could do, since it has nothing to hold or copy. */
static void overwrite_in_order(const struct target *target, size_t count)
{
    static _Alignas(4096) char run[4 * MIB];
    if (!run[0])
        memset(run, 1, sizeof run);
    for (size_t at = 0, size; at < count * BLOCK; at += size) {
        size = count * BLOCK - at < sizeof run ? count * BLOCK - at : sizeof run;
        MUST(pwrite(target->fd, run, size, (off_t)at) == (ssize_t)size);
    }
}

static void passes(const struct target *target, size_t count, bool ordered)
{
    MUST(count > 0 && count <= MAX_PASSES);
    double times[MAX_PASSES];
    for (size_t pass = 0; pass < count; pass++) {
        double start = now_ns();
        (ordered ? overwrite_in_order : overwrite)(target, target->blocks);
        MUST(fsync(target->fd) == 0);
        times[pass] = (now_ns() - start) / 1e6;
    }
    report("first", times[0]);
    if (count > 1)
        report("later", median(times + 1, count - 1));
}

static void reads(const struct target *target)
{
    /* The file has had pages held, and has none now. */
    overwrite(target, 1);
    MUST(fsync(target->fd) == 0);
    double times[READ_BATCHES];
    for (size_t batch = 0; batch < READ_BATCHES; batch++) {
        double start = now_ns();
        for (off_t i = 0; i < READS; i++)
            MUST(pread(target->fd, block, BLOCK, i % 64 * BLOCK) == BLOCK);
        times[batch] = (now_ns() - start) / READS;
    }
    report("ns", median(times, READ_BATCHES));
}

/* The first stretch faults the buffer in. Each later one finds it full, and so flushes it once. */
static void growth(struct target target, size_t mib)
{
    size_t stretch = mib * (MIB / BLOCK);
    MUST(stretch > 0 && target.blocks / stretch > 2);
    size_t stretches = target.blocks / stretch;
    target.blocks = stretch;
    for (size_t i = 0; i < stretches; i++, target.order += stretch) {
        double start = now_ns();
        overwrite(&target, stretch);
        if (i == 1 || i == stretches - 1)
            report(i == 1 ? "early" : "late", (now_ns() - start) / (double)stretch);
    }
}

int main(int argc, char **argv)
{
    MUST(argc >= 2);
    size_t number = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    const char *way = argc > 3 ? argv[3] : "buffered";
    struct target target = open_target(strcmp(way, "buffered") == 0 ? 0 : O_DIRECT);
    if (strcmp(argv[1], "passes") == 0)
        passes(&target, number, strcmp(way, "ordered") == 0);
    else if (strcmp(argv[1], "growth") == 0)
        growth(target, number);
    else
        reads(&target);
    free(target.order);
    return 0;
}
