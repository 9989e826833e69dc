/*
 * Writes a log as PostgreSQL does: 8 KiB and a sync at a time, through 16 MiB segments that it
 * renames in order to reuse them. "calls" uses pwrite and fdatasync. "hand" is the libpmem code
 * that a patch would have, and keeps every segment mapped.
 */
#include "bench.h"

#include <fcntl.h>
#include <libpmem.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BLOCK = 8192,
    SEGMENT = 16 << 20,
    MAX_SEGMENTS = 1024,
    MAX_TURNS = 16384,
};

static _Alignas(4096) char block[BLOCK] = "record";
static char *mappings[MAX_SEGMENTS];
static double times[MAX_TURNS];

/* Nothing here waits on tmpfs, so this is the elapsed time less what other programs took. */
static double cpu_ns(void)
{
    struct timespec used;
    MUST(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) == 0);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

static void name_of(char *name, size_t size, long turn)
{
    snprintf(name, size, "%ld.seg", turn);
}

static void create_segment(long number)
{
    static char zeros[1 << 20];
    char name[32];
    name_of(name, sizeof name, number);
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (size_t done = 0; done < SEGMENT; done += sizeof zeros)
        MUST(write(fd, zeros, sizeof zeros) == sizeof zeros);
    MUST(fsync(fd) == 0 && close(fd) == 0);
}

static void fill_by_calls(int fd)
{
    for (off_t at = 0; at < SEGMENT; at += BLOCK)
        MUST(pwrite(fd, block, BLOCK, at) == BLOCK && fdatasync(fd) == 0);
}

static void fill_by_hand(int fd, char **mapping)
{
    if (!*mapping)
        *mapping = mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    MUST(*mapping != MAP_FAILED);
    for (char *at = *mapping, *end = at + SEGMENT; at < end; at += BLOCK) {
        pmem_memcpy_nodrain(at, block, BLOCK);
        pmem_drain();
    }
}

static double status_kib(const char *field)
{
    return proc_kib("/proc/self/status", field);
}

int main(int argc, char **argv)
{
    MUST(argc == 4 && "usage: pmem calls|hand SEGMENTS PASSES");
    bool by_hand = strcmp(argv[1], "hand") == 0;
    long segments = strtol(argv[2], NULL, 10);
    long turns = segments * strtol(argv[3], NULL, 10);
    MUST(segments > 0 && segments <= MAX_SEGMENTS && turns > segments && turns <= MAX_TURNS);
    for (long i = 0; i < segments; i++)
        create_segment(i);

    char name[32];
    char next_name[32];
    for (long turn = 0; turn < turns; turn++) {
        double start = cpu_ns();
        name_of(name, sizeof name, turn);
        name_of(next_name, sizeof next_name, turn + segments);
        int fd = open(name, O_RDWR);
        MUST(fd >= 0);
        if (by_hand)
            fill_by_hand(fd, &mappings[turn % segments]);
        else
            fill_by_calls(fd);
        MUST(close(fd) == 0 && rename(name, next_name) == 0);
        times[turn] = (cpu_ns() - start) * BLOCK / SEGMENT;
    }
    report("first", median(times, (size_t)segments));
    report("later", median(times + segments, (size_t)(turns - segments)));
    report("resident", status_kib("VmHWM:"));
    report("private", status_kib("RssAnon:") + status_kib("VmPTE:"));
    for (long i = 0; i < segments; i++) {
        name_of(name, sizeof name, turns + i);
        MUST(unlink(name) == 0);
    }
    return 0;
}
