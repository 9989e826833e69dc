#include "cli/run/launch.h"
#include "cli/seccomp/seccomp.h"
#include "shim/base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/report/finish.h"
#include "shim/run/members.h"

enum {
    STRAGGLER_WAIT_MS = 250,
    STRAGGLER_POLL_MS = 5,
    WATCHER_POLL_MS = 50,
    KILL_AFTER_MS = 10000
};

static bool is_in_path(const char *name)
{
    const char *search = getenv("PATH");
    char *rest = string_of("%s", search ? search : "/bin:/usr/bin");
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (access(string_of("%s/%s", *directory ? directory : ".", name), F_OK) == 0)
            return true;
    return false;
}

int status_of_exec_failure(const char *name, int error)
{
    /* execvp() gives EACCES also for a directory in PATH that it could not search. */
    if (error == EACCES && !strchr(name, '/') && !is_in_path(name))
        error = ENOENT;
    bool searched = error == ENOENT && !strchr(name, '/');
    tell("cannot run %s: %s", name, searched ? "command not found" : strerror(error));
    return error == ENOENT || error == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* All but those that stop a job, which the terminal sends to both of us, and our own faults. */
static sigset_t signals_to_take(void)
{
    static const int left[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV,
                               SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP, SIGSYS};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < LENGTH_OF(left); i++)
        sigdelset(&signals, left[i]);
    return signals;
}

/*
 * Forks, and with a witness holds the child back until that has attached. Yama lets only ancestors
 * attach unless the child names another process, whose descendants then may too.
 */
static pid_t fork_watched(struct witness *witness)
{
    int ready[2], go[2];
    if (!witness)
        return fork();
    pid_t pid = pipe2(ready, O_CLOEXEC) == 0 && pipe2(go, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return pid;
    if (pid == 0)
        prctl(PR_SET_PTRACER, getppid());
    close(ready[1]);
    struct pollfd closed = {.fd = ready[0]};
    poll(&closed, 1, -1);
    if (pid > 0)
        witness_begin(witness, pid);
    close(go[1]);
    closed.fd = go[0];
    poll(&closed, 1, -1);
    close(ready[0]);
    close(go[0]);
    return pid;
}

/* Returns the child, or ends the tool. It starts with the signal settings that the tool got. */
static pid_t start(const struct launch *launch, const sigset_t *old_mask, int to_launcher)
{
    int failure[2];
    void (*old_handler)(int) = signal(SIGCHLD, SIG_DFL);
    pid_t pid = pipe2(failure, O_CLOEXEC) == 0 ? fork_watched(launch->witness) : -1;
    if (pid < 0) {
        int error = errno;
        preload_end(&launch->preload);
        fail("cannot start a process: %s", strerror(error));
    }
    int error;
    if (pid == 0) {
        signal(SIGCHLD, old_handler);
        sigprocmask(SIG_SETMASK, old_mask, NULL);
        if (launch->seccomp)
            seccomp_exec(launch->command, launch->watch_writes, to_launcher);
        else
            execvp(launch->command[0], launch->command);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? STATUS_OWN_ERROR : 0);
    }
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) == sizeof error) {
        waitpid(pid, NULL, 0);
        preload_end(&launch->preload);
        exit(status_of_exec_failure(launch->command[0], error));
    }
    close(failure[0]);
    return pid;
}

static bool needs_forwarding(const siginfo_t *info, pid_t child)
{
    /*
     * The terminal signals the whole job, which the command is in unless it has left. But a hang-up
     * goes only to the session's leader, and an alarm only to the process that inherited it.
     */
    if (info->si_code == SI_KERNEL)
        return getpgid(child) != getpgrp() || info->si_signo == SIGALRM ||
               (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_signo != SIGCHLD && info->si_pid != child && info->si_pid != getpid();
}

static void wait_for_command(struct launch *launch, const sigset_t *signals)
{
    uint64_t due_ms = clock_ns(CLOCK_MONOTONIC) / 1000000 + launch->time_limit_ms;
    int status;
    while (waitpid(launch->pid, &status, WNOHANG) != launch->pid) {
        uint64_t now_ms = clock_ns(CLOCK_MONOTONIC) / 1000000;
        if (launch->time_limit_ms && now_ms >= due_ms) {
            kill(launch->pid, launch->timed_out ? SIGKILL : SIGTERM);
            launch->timed_out = true;
            due_ms = now_ms + KILL_AFTER_MS;
        }
        uint64_t left_ms = due_ms - now_ms;
        struct timespec left = {(time_t)(left_ms / 1000), (long)(left_ms % 1000 * 1000000)};
        siginfo_t info;
        if (sigtimedwait(signals, &info, launch->time_limit_ms ? &left : NULL) < 0)
            continue;
        launch->interrupted |= info.si_signo == SIGINT && info.si_code == SI_KERNEL;
        if (needs_forwarding(&info, launch->pid))
            kill(launch->pid, info.si_signo);
    }
    launch->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    launch->interrupted &= WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
}

/*
 * The oldest run that took the tool in. A command that changes the settings and execs starts more,
 * which the tool must not keep waiting.
 */
static struct run *own_run(pid_t first)
{
    struct run *own = NULL;
    int cursor = 0;
    for (struct run *run; (run = run_next(&cursor));) {
        if (run->first_pid == first && run_has_process(run, getpid())) {
            if (!own || run->started_ns < own->started_ns) {
                struct run *later = own;
                own = run;
                run = later;
            }
            if (!run)
                continue;
            member_leave(run, getpid());
            finish_orphan(run, NULL);
        }
        run_detach(run);
    }
    return own;
}

void launch(struct launch *launch)
{
    /* They stay blocked to the end, so that no signal comes between the command and its dump. */
    sigset_t signals = signals_to_take();
    sigset_t old_mask;
    sigprocmask(SIG_BLOCK, &signals, &old_mask);
    int supervisor[2] = {-1, -1};
    if (!launch->seccomp)
        launch->preload = preload_begin(launch->command[0]);
    else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, supervisor) != 0)
        fail("cannot make a socket: %s", strerror(errno));
    setenv("SYNCSHIM_LAUNCHER", string_of("%d", getpid()), 1);
    launch->pid = start(launch, &old_mask, supervisor[1]);
    wait_for_command(launch, &signals);
    if (launch->seccomp) {
        close(supervisor[1]);
        seccomp_await(supervisor[0]);
    }
    launch->run = own_run(launch->pid);
}

bool launch_outlived(const struct launch *launch)
{
    for (unsigned waited = 0; run_live_members(launch->run) > 1; waited += STRAGGLER_POLL_MS) {
        if (waited >= STRAGGLER_WAIT_MS)
            return true;
        poll(NULL, 0, STRAGGLER_POLL_MS);
    }
    return false;
}

int launch_finish(const struct launch *launch, const char *dump, const char *trace)
{
    member_leave(launch->run, getpid());
    int result = run_finish(launch->run, dump, trace, STDERR_FILENO);
    preload_end(&launch->preload);
    return result;
}

/* It holds nothing that anybody could be waiting on: no terminal, pipe or directory. */
static noreturn void watch(const struct launch *launch, const char *dump, const char *trace)
{
    setsid();
    closefrom(0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int status = chdir("/");
    while (run_exists(launch->run) && run_live_members(launch->run))
        poll(NULL, 0, WATCHER_POLL_MS);
    if (run_exists(launch->run))
        run_finish(launch->run, strcmp(dump, "stderr") == 0 ? "" : dump, trace, -1);
    preload_end(&launch->preload);
    _exit(status);
}

void launch_hand_over(const struct launch *launch, const char *dump, const char *trace)
{
    member_leave(launch->run, getpid());
    /* The last daemon may have ended just before we left, and so not have been the last. */
    if (run_finish(launch->run, dump, trace, STDERR_FILENO) == 1)
        preload_end(&launch->preload);
    else if ((launch->run->given_to_uid || launch->preload.copy_directory) && fork() == 0)
        watch(launch, dump, trace);
}
