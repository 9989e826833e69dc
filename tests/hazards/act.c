/*
 * Acts out its arguments, so that a test can spell a small program on one line:
 *
 *     act create wal commit 3 fork commit 2 kill join rename wal old commit 1
 *
 * A child of "fork" acts up to the next "join", where its parent carries on once it has ended.
 */
#include "scenario.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int fd = -1;
static char *arguments;
static size_t arguments_size;

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void do_create(char **words)
{
    fd = create_file(words[0]);
}

static void do_open(char **words)
{
    fd = open(words[0], O_RDWR);
    if (fd < 0)
        fd = open(words[0], O_RDONLY);
    CHECK(fd >= 0);
}

static void do_use(char **words)
{
    fd = number(words[0]);
}

static void do_write(char **words)
{
    for (int left = number(words[0]); left > 0; left--)
        overwrite(fd);
}

static void do_commit(char **words)
{
    for (int left = number(words[0]); left > 0; left--)
        commit(fd);
}

static void do_fsync(char **words)
{
    for (int left = number(words[0]); left > 0; left--)
        CHECK(fsync(fd) == 0);
}

static void do_rename(char **words)
{
    CHECK(rename(words[0], words[1]) == 0);
}

static void do_unlink(char **words)
{
    CHECK(close(fd) == 0 && unlink(words[0]) == 0);
}

static void do_chdir(char **words)
{
    CHECK(chdir(words[0]) == 0);
}

static void do_setenv(char **words)
{
    CHECK(setenv(words[0], words[1], 1) == 0);
}

static void do_setuid(char **words)
{
    unsigned id = (unsigned)number(words[0]);
    CHECK(setgroups(0, NULL) == 0 && setgid(id) == 0 && setuid(id) == 0);
}

static void do_name(char **words)
{
    CHECK(prctl(PR_SET_NAME, words[0]) == 0);
}

/* As PostgreSQL and Redis do it: over the arguments, wiping the environment's strings too. */
static void do_title(char **words)
{
    for (char **entry = environ; *entry; entry++) {
        char *original = *entry;
        *entry = strdup(original);
        memset(original, 0, strlen(original));
    }
    strncpy(arguments, words[0], arguments_size - 1);
}

static void do_say(char **words)
{
    CHECK(puts(words[0]) >= 0 && fflush(stdout) == 0);
}

static void do_await(char **words)
{
    while (access(words[0], F_OK) != 0)
        usleep(5000);
}

static void do_daemon(char **words)
{
    (void)words;
    for (int generation = 0; generation < 2; generation++) {
        if (fork() != 0)
            exit(0);
        setsid();
    }
}

static void do_exec(char **words)
{
    CHECK(execvp(words[0], words) == 0);
}

static void do_kill(char **words)
{
    (void)words;
    raise(SIGKILL);
}

static void do_exit(char **words)
{
    _exit(number(words[0]));
}

static const struct verb {
    const char *name;
    int operands;
    void (*act)(char **words);
} verbs[] = {
    {"create", 1, do_create}, {"open", 1, do_open},     {"use", 1, do_use},
    {"write", 1, do_write},   {"commit", 1, do_commit}, {"fsync", 1, do_fsync},
    {"rename", 2, do_rename}, {"unlink", 1, do_unlink}, {"chdir", 1, do_chdir},
    {"setenv", 2, do_setenv}, {"setuid", 1, do_setuid}, {"name", 1, do_name},
    {"title", 1, do_title},   {"say", 1, do_say},       {"await", 1, do_await},
    {"daemon", 0, do_daemon}, {"exec", 0, do_exec},     {"kill", 0, do_kill},
    {"_exit", 1, do_exit},
};

/* Returns the words that are left for this process. */
static char **fork_and_join(char **words)
{
    char **join = words;
    while (*join && strcmp(*join, "join") != 0)
        join++;
    CHECK(*join);
    pid_t child = fork();
    if (child == 0) {
        *join = NULL;
        return words;
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return join + 1;
}

static char **act(char **words)
{
    if (strcmp(words[0], "fork") == 0)
        return fork_and_join(words + 1);
    const struct verb *verb = verbs;
    while (strcmp(verb->name, words[0]) != 0)
        CHECK(++verb < verbs + COUNT(verbs));
    verb->act(words + 1);
    return words + 1 + verb->operands;
}

int main(int argc, char **argv)
{
    CHECK(errno == 0);
    /* The words move out of the way of "title". */
    arguments = argv[0];
    for (int i = 0; i < argc; i++) {
        arguments_size += strlen(argv[i]) + 1;
        if (i > 0)
            argv[i] = strdup(argv[i]);
    }
    for (char **words = argv + 1; *words;)
        words = act(words);
    return 0;
}
