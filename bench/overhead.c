/* The loops that overhead.py times. Each prints what one turn costs. */
#include "bench.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BLOCK = 8192,
    BLOCKS = 64,
    BATCHES = 31,
    REOPENED = 100,
    MAX_WRITERS = 64,
};

static int fd;
static long files;
static long syncs;
static int open_flags = O_RDWR | O_CREAT;

/* Inlined, so that no indirect call is added to a turn of a few nanoseconds. */
static inline __attribute__((always_inline)) double cost_ns(void (*turn)(long), long turns)
{
    double batches[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_ns();
        for (long i = 0; i < turns; i++)
            turn(i);
        batches[batch] = (now_ns() - start) / (double)turns;
    }
    return median(batches, BATCHES);
}

static void sync_once(long turn)
{
    (void)turn;
    MUST(fsync(fd) == 0);
    syncs++;
}

static void write_block(long turn)
{
    static _Alignas(4096) char block[BLOCK] = "block";
    MUST(pwrite(fd, block, BLOCK, turn % BLOCKS * BLOCK) == BLOCK);
}

static void reap(pid_t child)
{
    int status = 0;
    MUST(waitpid(child, &status, 0) > 0 && status == 0);
}

static void spawn_true(long turn)
{
    (void)turn;
    pid_t child = 0;
    char path[] = "/bin/true";
    MUST(posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) == 0);
    reap(child);
}

static int open_numbered(long number)
{
    char name[32];
    snprintf(name, sizeof name, "f%ld", number);
    int opened = open(name, open_flags, 0644);
    MUST(opened >= 0);
    return opened;
}

static void visit(long number)
{
    fd = open_numbered(number);
    sync_once(0);
    MUST(close(fd) == 0);
}

/* The newest files, which a table that is searched in order would find last. */
static void reopen(long turn)
{
    visit(files - 1 - turn % REOPENED);
}

/* Has the processes sync each file once, and times calls while they are all still alive. */
static void in_a_crowd(long processes)
{
    int ready[2];
    int release[2];
    char byte = 0;
    MUST(pipe(ready) == 0 && pipe(release) == 0);
    for (long child = 0; child < processes; child++) {
        pid_t pid = fork();
        MUST(pid >= 0);
        if (pid == 0) {
            close(release[1]);
            for (long number = child; number < files; number += processes)
                visit(number);
            MUST(write(ready[1], &byte, 1) == 1 && close(ready[1]) == 0);
            _exit(read(release[0], &byte, 1) != 0);
        }
    }
    close(ready[1]);
    for (long child = 0; child < processes; child++)
        MUST(read(ready[0], &byte, 1) == 1);

    report("reopen", cost_ns(reopen, REOPENED));
    fd = open_numbered(files - 1);
    report("pwrite", cost_ns(write_block, 256));
    report("fsync", cost_ns(sync_once, 2000));
    report("syncs", (double)(syncs + files));
    close(release[1]);
    for (long child = 0; child < processes; child++)
        reap(-1);
}

struct team {
    pthread_barrier_t barrier;
    struct {
        double began, ended;
    } times[MAX_WRITERS];
};

static void write_in_team(struct team *team, long writer, void (*turn)(long), long turns)
{
    fd = open_numbered(writer);
    for (long i = 0; i < BLOCKS; i++)
        turn(i);
    pthread_barrier_wait(&team->barrier);
    team->times[writer].began = now_ns();
    for (long i = 0; i < turns; i++)
        turn(i);
    team->times[writer].ended = now_ns();
    pthread_barrier_wait(&team->barrier); /* so that no exit is timed */
}

/* The elapsed time for each call, times the processors in use. Each writer has its own file. */
static double cost_in_team(void (*turn)(long), long turns, long writers)
{
    struct team *team =
        mmap(NULL, sizeof *team, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t shared;
    MUST(team != MAP_FAILED && writers > 0 && writers <= MAX_WRITERS);
    MUST(pthread_barrierattr_init(&shared) == 0 &&
         pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) == 0 &&
         pthread_barrier_init(&team->barrier, &shared, (unsigned)writers) == 0);
    for (long writer = 0; writer < writers; writer++) {
        pid_t pid = fork();
        MUST(pid >= 0);
        if (pid == 0) {
            write_in_team(team, writer, turn, turns / writers);
            _exit(0);
        }
    }
    for (long writer = 0; writer < writers; writer++)
        reap(-1);
    double began = team->times[0].began, ended = 0;
    for (long writer = 0; writer < writers; writer++) {
        began = MIN(began, team->times[writer].began);
        ended = MAX(ended, team->times[writer].ended);
    }
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    return (ended - began) * (double)MIN(writers, processors) / (double)turns;
}

int main(int argc, char **argv)
{
    MUST(argc >= 2);
    fd = open("file", O_RDWR | O_CREAT, 0644);
    MUST(fd >= 0);
    if (strcmp(argv[1], "fsync") == 0) {
        report("ns", cost_ns(sync_once, 2000));
    } else if (strcmp(argv[1], "pwrite") == 0) {
        report("ns", cost_ns(write_block, 512));
        report("KiB", proc_kib("/proc/self/smaps_rollup", "Anonymous:"));
    } else if (strcmp(argv[1], "reopen") == 0) {
        files = REOPENED;
        report("creating", cost_ns(reopen, REOPENED));
        open_flags = O_RDWR;
        report("plain", cost_ns(reopen, REOPENED));
    } else if (strcmp(argv[1], "writers") == 0) {
        MUST(argc == 4);
        bool writes = strcmp(argv[2], "pwrite") == 0;
        report("ns", cost_in_team(writes ? write_block : sync_once, writes ? 1 << 15 : 1 << 20,
                                  strtol(argv[3], NULL, 10)));
    } else if (strcmp(argv[1], "start") == 0) {
        for (int i = 2; i < argc; i++)
            putenv(argv[i]);
        report("ms", cost_ns(spawn_true, 1) / 1e6);
    } else {
        MUST(strcmp(argv[1], "crowd") == 0 && argc == 4);
        files = strtol(argv[2], NULL, 10);
        in_a_crowd(strtol(argv[3], NULL, 10));
    }
    return 0;
}
