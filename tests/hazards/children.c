/*
 * Ways to start and end processes. In each scenario the first process commits once to "file", and
 * one child, which may outlive it, commits twice.
 */
#include "scenario.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char *child_command[] = {NULL, (char[]){"child"}, NULL};
static char shell_command[] = "\"$SELF\" child";

static void child(void)
{
    int fd = open("file", O_RDWR);
    commit(fd);
    commit(fd);
}

static void begin(void)
{
    commit(create_file("file"));
}

static void by_system(void)
{
    begin();
    CHECK(system(shell_command) == 0); /* NOLINT(cert-env33-c) */
}

static void by_popen_and_leave(void)
{
    begin();
    CHECK(popen(shell_command, "w")); /* NOLINT(cert-env33-c) */
}

static void by_spawn_and_leave(void)
{
    begin();
    pid_t pid = 0;
    CHECK(posix_spawn(&pid, child_command[0], NULL, NULL, child_command, environ) == 0);
}

static void by_vfork_and_leave(void)
{
    begin();
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        execv(child_command[0], child_command);
        _exit(127);
    }
}

static void by_daemon(void)
{
    begin();
    CHECK(daemon(1, 1) == 0);
    child();
}

static void outlive_the_child(void)
{
    CHECK(wait(NULL) > 0);
}

/* The parent ends inside libc, unseen, so it cannot be the one to finish the run. */
static void by_daemon_of_a_slow_parent(void)
{
    begin();
    CHECK(pthread_atfork(NULL, outlive_the_child, NULL) == 0 && daemon(1, 1) == 0);
    child();
}

static void by_bare_fork_and_leave(void)
{
    begin();
    if (_Fork() == 0)
        child();
}

static void by_syscall_and_leave(void)
{
    begin();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        child();
}

static int cloned(void *unused)
{
    (void)unused;
    child();
    return 0;
}

static void by_clone(void)
{
    static _Alignas(16) char stack[256 * 1024];
    begin();
    expect_success(clone(cloned, stack + sizeof stack, SIGCHLD, NULL));
}

static void fork_in_handler(int number)
{
    (void)number;
    if (fork() == 0) {
        child();
        _exit(0);
    }
}

static void from_a_handler(void)
{
    begin();
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler}, NULL) == 0);
    raise(SIGUSR1);
}

static void in_a_child(void (*body)(void))
{
    pid_t pid = fork();
    if (pid == 0) {
        body();
        exit(0);
    }
    expect_success(pid);
}

static void after_a_failed_exec(void)
{
    begin();
    CHECK(execl("./missing", "missing", (char *)NULL) == -1 && errno == ENOENT);
    in_a_child(child);
}

static void exec_by_descriptor(void)
{
    CHECK(fexecve(open(child_command[0], O_RDONLY | O_CLOEXEC), child_command, environ) == 0);
}

static void by_fexecve(void)
{
    begin();
    in_a_child(exec_by_descriptor);
}

static void *outlive(void *first_thread)
{
    CHECK(pthread_join(*(pthread_t *)first_thread, NULL) == 0);
    in_a_child(child);
    return NULL;
}

/* The process then looks like a zombie in /proc, though it is alive. */
static void after_the_first_thread(void)
{
    static pthread_t first;
    pthread_t second;
    begin();
    first = pthread_self();
    CHECK(pthread_create(&second, NULL, outlive, &first) == 0);
    pthread_exit(NULL);
}

static void child_at_exit(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        child();
        _exit(0);
    }
    expect_success(pid);
}

static void from_an_exit_handler(void)
{
    begin();
    CHECK(atexit(child_at_exit) == 0);
}

static void then_quick_exit(void)
{
    begin();
    in_a_child(child);
    quick_exit(0);
}

/* A child that has ended but was not reaped must not keep the run open. */
static void beside_a_zombie(void)
{
    siginfo_t info;
    begin();
    pid_t pid = fork();
    if (pid == 0) {
        child();
        raise(SIGKILL);
    }
    CHECK(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"child", child},
        {"system", by_system},
        {"popen", by_popen_and_leave},
        {"posix_spawn", by_spawn_and_leave},
        {"vfork", by_vfork_and_leave},
        {"daemon", by_daemon},
        {"daemon_slow", by_daemon_of_a_slow_parent},
        {"_Fork", by_bare_fork_and_leave},
        {"syscall", by_syscall_and_leave},
        {"clone", by_clone},
        {"handler", from_a_handler},
        {"failed_exec", after_a_failed_exec},
        {"fexecve", by_fexecve},
        {"pthread_exit", after_the_first_thread},
        {"atexit", from_an_exit_handler},
        {"quick_exit", then_quick_exit},
        {"zombie", beside_a_zombie},
    };
    child_command[0] = argv[0];
    CHECK(setenv("SELF", argv[0], 1) == 0);
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
