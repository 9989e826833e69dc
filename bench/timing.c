/* timing sync COUNT: the mean time of an fsync. timing write PROCESSES MIB: the rate of writing. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum { BLOCK = 8192, BLOCKS_PER_MIB = 128 };

static void time_syncs(int fd, long count)
{
    double started = now_ns();
    clock_t used = clock();
    for (long i = 0; i < count; i++)
        MUST(fsync(fd) == 0);
    report("us", (now_ns() - started) / 1e3 / (double)count);
    report("cpu_us", (double)(clock() - used) * 1e6 / CLOCKS_PER_SEC / (double)count);
}

static void time_writes(int fd, long processes, long mib)
{
    static const char block[BLOCK];
    double started = now_ns();
    for (long i = 0; i < processes; i++) {
        pid_t child = fork();
        MUST(child >= 0);
        if (child)
            continue;
        for (long left = mib * BLOCKS_PER_MIB / processes; left; left--)
            MUST(pwrite(fd, block, BLOCK, i * BLOCK) == BLOCK);
        _exit(0);
    }
    for (int status; wait(&status) > 0;)
        MUST(status == 0);
    report("MiB/s", (double)mib * 1e9 / (now_ns() - started));
}

int main(int argc, char **argv)
{
    MUST(argc >= 3);
    int fd = open("file", O_RDWR | O_CREAT, 0600);
    MUST(fd >= 0);
    if (strcmp(argv[1], "sync") == 0)
        time_syncs(fd, strtol(argv[2], NULL, 10));
    else if (argc == 4)
        time_writes(fd, strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    return 0;
}
