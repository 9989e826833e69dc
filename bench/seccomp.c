/* Usage: seccomp CALLS [THREADS]. Times fdatasync, while that many other threads fsync "slow". */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "bench.h"

enum { BATCHES = 50 };

static void *sync_slowly(void *unused)
{
    int fd = open("slow", O_WRONLY | O_CREAT, 0600);
    while (fsync(fd) == 0)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    MUST(argc > 1);
    long calls = strtol(argv[1], NULL, 10) / BATCHES;
    for (long left = argc > 2 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--)
        MUST(pthread_create(&(pthread_t){0}, NULL, sync_slowly, NULL) == 0);
    int fd = open("quick", O_WRONLY | O_CREAT, 0600);
    double times[BATCHES], slowest = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double began = now_ns(), last = began;
        for (long i = 0; i < calls; i++) {
            MUST(fdatasync(fd) == 0);
            double now = now_ns();
            slowest = now - last > slowest ? now - last : slowest;
            last = now;
        }
        times[batch] = (last - began) / (double)calls;
    }
    report("us", median(times, BATCHES) / 1e3);
    report("slowest_ms", slowest / 1e6);
    return 0;
}
