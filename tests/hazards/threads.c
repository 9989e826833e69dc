/* Threads, signals and forks at awkward moments. A scenario prints its pwrites if it knows them. */
#include "scenario.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

static int fd;
static atomic_long writes;
static atomic_long handled;
static atomic_bool done;

static pthread_t start(void *(*body)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, attributes, body, NULL) == 0);
    return thread;
}

static void *finish(pthread_t thread)
{
    void *result = NULL;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static void counted_overwrite(int target)
{
    overwrite(target);
    writes++;
}

static void *sync_for_ever(void *unused)
{
    while (fsync(fd) == 0)
        continue;
    return unused;
}

static void *write_for_ever(void *unused)
{
    while (pwrite(fd, "x", 1, 0) == 1)
        continue;
    return unused;
}

static void *commit_for_ever(void *unused)
{
    while (pwrite(fd, "x", 1, 0) == 1 && fdatasync(fd) == 0)
        continue;
    return unused;
}

static void cancellation(void)
{
    void *(*const loops[])(void *) = {sync_for_ever, write_for_ever, commit_for_ever};
    fd = create_file("file");
    for (unsigned round = 0; round < 30; round++) {
        pthread_t thread = start(loops[round % COUNT(loops)], NULL);
        usleep(round * 50);
        CHECK(pthread_cancel(thread) == 0 && finish(thread) == PTHREAD_CANCELED);
        commit(fd); /* Hangs if the thread left a lock held. */
    }
}

static void *churn(void *unused)
{
    while (!done) {
        int own = open("file", O_RDWR);
        counted_overwrite(own);
        counted_overwrite(fd);
        CHECK(close(own) == 0);
    }
    return unused;
}

static void fork_while_writing(void)
{
    fd = create_file("file");
    pthread_t threads[] = {start(churn, NULL), start(churn, NULL)};
    for (int round = 0; round < 40; round++) {
        pid_t child = fork();
        if (child == 0) {
            commit(open("file", O_RDWR));
            _exit(0);
        }
        expect_success(child);
        writes++;
    }
    done = true;
    finish(threads[0]);
    finish(threads[1]);
    printf("%ld\n", writes);
}

static void on_alarm(int number)
{
    (void)number;
    int saved = errno;
    counted_overwrite(fd);
    int own = open("file", O_RDWR);
    counted_overwrite(own);
    close(own);
    handled++;
    errno = saved;
}

static void signal_storm(void)
{
    fd = create_file("file");
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    for (unsigned round = 0; handled < 2000; round++) {
        /* One shot at a time, so that a slow handler cannot starve this loop. */
        long before = handled;
        struct itimerval soon = {.it_value.tv_usec = 5 + round % 40};
        CHECK(setitimer(ITIMER_REAL, &soon, NULL) == 0);
        while (handled == before) {
            int own = open("file", O_RDWR);
            counted_overwrite(own);
            counted_overwrite(fd);
            CHECK(round % 64 || fdatasync(fd) == 0);
            CHECK(close(own) == 0);
        }
    }
    printf("%ld\n", writes);
}

static void *use_files(void *unused)
{
    /* Much of the stack is the program's own. */
    volatile char ballast[12 * 1024];
    for (size_t i = 0; i < sizeof ballast; i++)
        ballast[i] = 0;
    int own = create_file("file");
    commit(own);
    commit(own);
    CHECK(rename("file", "renamed") == 0);
    commit(dup(own));
    CHECK(close(own) == 0);
    return unused;
}

static void small_stack(void)
{
    pthread_attr_t attributes;
    size_t least = (size_t)PTHREAD_STACK_MIN;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, least > 32768 ? least : 32768) == 0);
    finish(start(use_files, &attributes));
    puts("3");
}

/* While one thread closes a number, another is handed it for a different file. */
static void *open_own_file(void *unused)
{
    static atomic_int threads;
    char name[] = {(char)('a' + threads++), 0};
    close(create_file(name));
    for (int round = 0; round < 5000; round++) {
        char found = 0;
        int own = open(name, O_RDWR);
        CHECK(pwrite(own, name, 1, 0) == 1 && pread(own, &found, 1, 0) == 1 && found == name[0]);
        CHECK(close(own) == 0);
    }
    return unused;
}

static void number_race(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start(open_own_file, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        finish(threads[i]);
    puts("20000");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"cancellation", cancellation}, {"fork_while_writing", fork_while_writing},
        {"signal_storm", signal_storm}, {"small_stack", small_stack},
        {"number_race", number_race},
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
