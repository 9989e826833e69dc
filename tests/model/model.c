/*
 * Usage: model SEED STEPS PROCESSES [kill] [direct]
 *
 * Works in the current directory, and leaves beside each file NAME.expected, for someone outside
 * the run to compare. The seed fixes each process's choices, but not how they interleave.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"

enum { MODEL_FD = 101, MAX_PROCESSES = 16, MEAN_STEPS_PER_KILL = 60 };

static void map_model(void)
{
    model = mmap(NULL, sizeof *model, PROT_READ | PROT_WRITE, MAP_SHARED, MODEL_FD, 0);
    MUST(model != MAP_FAILED);
}

static void create_model(long steps, bool direct)
{
    int fd = memfd_create("model", 0);
    MUST(fd >= 0 && ftruncate(fd, sizeof *model) == 0 && dup2(fd, MODEL_FD) >= 0 && close(fd) == 0);
    map_model();
    model->steps_left = steps;
    model->direct = direct;
    model->region_size = direct ? MAX_REGION : MAX_REGION - 1000;

    pthread_mutexattr_t kind;
    MUST(pthread_mutexattr_init(&kind) == 0);
    MUST(pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) == 0);
    MUST(pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST) == 0);
    for (unsigned file = 0; file < FILES; file++) {
        for (unsigned i = 0; i < REGIONS; i++)
            MUST(pthread_mutex_init(&model->files[file].regions[i].lock, &kind) == 0);
        file_create(file);
    }
    fd = file_open(0, O_RDWR);
    MUST(dup2(fd, SHARED_FD) >= 0 && close(fd) == 0);
}

/* Some workers are new programs, which find the library's shared state at another address. */
static pid_t start_worker(const char *program)
{
    uint64_t seed = random_below(UINT32_MAX);
    bool execs = random_below(3) == 0;
    pid_t pid = fork();
    MUST(pid >= 0);
    if (pid > 0)
        return pid;
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    if (execs) {
        char text[NAME_SIZE];
        snprintf(text, sizeof text, "%llu", (unsigned long long)seed);
        execl(program, program, text, NULL);
        die("cannot run %s", program);
    }
    random_seed(seed);
    work();
    _exit(0);
}

static void reap(pid_t worker, bool killed)
{
    int status = 0;
    MUST(!killed || kill(worker, SIGKILL) == 0);
    MUST(waitpid(worker, &status, 0) == worker);
    if (status != 0 && !(killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
        die("worker %d ended with wait status %#x", (int)worker, (unsigned)status);
}

/* By the work done and not by the clock, so that a busy machine sees as many kills. */
static long kill_at_random(const char *program, pid_t *workers, long count)
{
    long kills = 0;
    while (model->steps_left > 4L * MEAN_STEPS_PER_KILL) {
        long due = model->steps_left - (long)random_below(2 * MEAN_STEPS_PER_KILL);
        for (int naps = 0; naps == 0 || (naps < 1000 && model->steps_left > due); naps++)
            usleep((useconds_t)random_below(300));
        pid_t *victim = &workers[random_below((uint64_t)count)];
        reap(*victim, true);
        *victim = start_worker(program);
        kills++;
    }
    return kills;
}

static void write_expected(unsigned file)
{
    const struct model_file *state = &model->files[file];
    char name[NAME_SIZE];
    char path[2 * NAME_SIZE];
    lock_file(file);
    snprintf(path, sizeof path, "%s.expected", file_name(file, state->name, name));
    /* It stays open, so that nothing but the end of this process makes a policy act. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    MUST(fd >= 0 && write(fd, state->bytes, (size_t)state->size) == state->size);
    unlock_file(file);
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

int main(int argc, char **argv)
{
    MUST(argc == 2 || argc >= 4);
    random_seed(strtoull(argv[1], NULL, 10));
    if (argc == 2) {
        map_model();
        work();
        return 0;
    }

    long count = strtol(argv[3], NULL, 10);
    bool killing = has_word(argv + 4, "kill");
    MUST(count > 0 && count <= MAX_PROCESSES);
    create_model(strtol(argv[2], NULL, 10), has_word(argv + 4, "direct"));

    pid_t workers[MAX_PROCESSES];
    for (long i = 0; i < count; i++)
        workers[i] = start_worker(argv[0]);
    long kills = killing ? kill_at_random(argv[0], workers, count) : 0;
    for (long i = 0; i < count; i++)
        reap(workers[i], killing);
    for (unsigned file = 0; file < FILES; file++)
        write_expected(file);
    printf("%ld\n", kills);
    return 0;
}
