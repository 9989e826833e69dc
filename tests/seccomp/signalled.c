/* Threads that sync under a stream of signals, as Go's do. Each makes CALLS calls of fdatasync. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4, CALLS = 50 };

static _Atomic int running = THREADS, signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

static void *work(void *fd)
{
    for (int i = 0; i < CALLS; i++)
        if (fdatasync(*(int *)fd) != 0)
            exit(1);
    for (running--;;)
        pause();
}

int main(void)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART},
              NULL);
    int fd = open("data", O_WRONLY | O_CREAT, 0600);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &fd);
    for (unsigned turn = 0; running; turn++) {
        pthread_kill(threads[turn % THREADS], SIGURG);
        usleep(200);
    }
    printf("%d\n", signals);
    return 0;
}
