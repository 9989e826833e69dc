/*
 * The supervisor's life. The process that becomes the command begins the run, as it does under the
 * library. The supervisor is a member that stays until no process has the filter: without it, each
 * of their syncs would fail with ENOSYS.
 */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/launch.h"
#include "cli/seccomp/seccomp.h"
#include "cli/seccomp/supervisor.h"
#include "shim/base/text.h"
#include "shim/engine/inodes.h"
#include "shim/report/finish.h"
#include "shim/run/members.h"
#include "shim/run/plugin_records.h"
#include "shim/run/settings.h"
#include "shim/run/trace.h"

enum { STRAGGLER_WAIT_MS = 250, EXIT_POLL_MS = 2 };

static void discard_run(void)
{
    shmctl(this_run.segment->id, IPC_RMID, NULL);
}

static void begin_run(char **command)
{
    static char dump[PATH_MAX] = "stderr", trace[PATH_MAX];
    struct settings settings = settings_read();
    char message[RULES_ERROR_SIZE];
    if (!rules_parse(settings.policy, load_policies(), &this_run.rules, message))
        fail("%s", message);
    if (strcmp(settings.stats, "stderr") != 0)
        settings_fix_path("SYNCSHIM_STATS", settings.stats, dump);
    settings_fix_path("SYNCSHIM_TRACE", settings.trace, trace);
    if (*trace && strcmp(dump, trace) == 0)
        fail("the dump and the trace are the same file, %s", dump);

    this_run.live = this_run.rules.changeable = settings.live;
    this_run.trace_slower_than_ns = settings.trace_slower_than_ns;
    struct clock_sample before = clock_sample();
    int error = run_create(&this_run.rules, true, &this_run.segment);
    if (error)
        fail("cannot create the run's System V shared memory: %s", strerror(-error));
    struct run *run = this_run.segment;
    run_record_plugins(run, &this_run.rules);
    run->via_seccomp = true;
    run->counting = this_run.counting = shim.needs_paths = true;
    this_run.dump_path = memcpy(run->dump_path, dump, sizeof dump);
    this_run.trace_path = memcpy(run->trace_path, trace, sizeof trace);
    this_run.tracing = *trace;
    if (*trace)
        trace_begin(run);
    struct text text = text_in(run->command, sizeof run->command);
    for (char **word = command; *word; word++)
        text_add_bytes(&text, *word, strlen(*word) + 1);
    run->command_size = (uint32_t)text.length;
    clock_ns_per_tick = run->ns_per_tick = clock_calibrate(before);
    shim.name_epoch = &run->name_epoch;
    size_t stride;
    void *inodes = run_inodes(run, &this_run.rules, &stride);
    inodes_use(inodes, stride);
}

static const char *start_policies(void)
{
    struct ruleset *rules = &this_run.rules;
    if (!chain_link(rules))
        return "out of memory";
    const char *refusal = NULL;
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        for (unsigned i = 0; i < rule->step_count && !refusal; i++)
            if (rule->steps[i].policy->start)
                refusal = rule->steps[i].policy->start(&rule->steps[i], true);
    return refusal;
}

/* ---- The listener's way from the command to the supervisor ---- */

/* Sends `fd`, or with -1 receives one. Returns it, or -1. */
static int pass_descriptor(int channel, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if ((fd < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, MSG_NOSIGNAL)) != 1)
        return -1;
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}

/* ---- The supervisor ---- */

enum { CHANNEL = 3, LAUNCHER };

/* It holds nothing that anybody could be waiting on, and only SIGKILL ends it early. */
static void detach(int channel, int launcher)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "syncshim-super");
    int null = open("/dev/null", O_RDWR);
    const int kept[] = {null, null, null, channel, launcher < 0 ? null : launcher};
    int copies[LENGTH_OF(kept)];
    for (size_t i = 0; i < LENGTH_OF(kept); i++)
        copies[i] = fcntl(kept[i], F_DUPFD, (int)LENGTH_OF(kept));
    for (size_t i = 0; i < LENGTH_OF(kept); i++)
        dup2(copies[i], (int)i);
    closefrom(LENGTH_OF(kept));
    sys(SYS_chdir, "/");
}

/* A process gives up the filter early in its exit. Until the rest is done, no dump is written. */
static bool others_remain(pid_t launcher)
{
    unsigned members = run_live_members(this_run.segment);
    return members > 1U + (launcher && run_has_process(this_run.segment, launcher));
}

/* The launcher, if not 0, asks once whether processes remain. Our end is the answer that none do.
 */
static void wait_for_last_process(int listener, pid_t launcher)
{
    struct pollfd events[] = {{.fd = listener}, {launcher ? LAUNCHER : -1, .events = POLLIN}};
    while (events[0].fd >= 0 || others_remain(launcher)) {
        if (poll(events, LENGTH_OF(events), events[0].fd >= 0 ? -1 : EXIT_POLL_MS) < 1)
            continue;
        if (events[0].revents & POLLHUP) {
            events[0].fd = -1;
        } else if (events[1].revents) {
            close(LAUNCHER);
            events[1].fd = -1;
        }
    }
}

static noreturn void supervise(int channel, int launcher, pid_t launcher_pid)
{
    struct run *run = this_run.segment;
    detach(channel, launcher);
    pid_t self = this_process.pid = getpid();
    this_process.title = (char[sizeof this_thread.title]){0};
    strcpy(this_process.program, "under seccomp");
    real_resolve();
    tasks_prepare();
    clock_find_fallback();
    member_expect(run, self);
    run->supervisor = member_word(self);
    shim.phase = PHASE_ACTIVE;
    bool ready = receivers_prepare() && send(CHANNEL, &self, sizeof self, 0) == sizeof self;
    int listener = ready ? pass_descriptor(CHANNEL, -1) : -1;
    if (listener < 0)
        _exit(STATUS_OWN_ERROR);
    receivers_start(listener);
    wait_for_last_process(listener, launcher_pid);
    receivers_drain();
    run->supervisor = 0;
    member_leave(run, self);
    if (run_exists(run)) /* else the command could not be started */
        run_finish(run, strcmp(this_run.dump_path, "stderr") != 0 ? this_run.dump_path : "",
                   this_run.trace_path, -1);
    _exit(0);
}

/* It is a grandchild, so that the command finds no child that it did not start. */
static pid_t start_supervisor(int *channel, int launcher)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    sigset_t pending, child_ended;
    sigpending(&pending);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    pid_t launcher_pid = launcher < 0 ? 0 : getppid();
    pid_t child = fork(), supervisor = -1;
    if (child == 0 && fork() == 0)
        supervise(ends[1], launcher, launcher_pid);
    if (child == 0)
        _exit(0);
    close(ends[1]);
    *channel = ends[0];
    if (child > 0)
        waitpid(child, NULL, 0);
    if (!sigismember(&pending, SIGCHLD)) /* if it is blocked, ours would stay for the command */
        sigtimedwait(&child_ended, NULL, &(struct timespec){0});
    return read(*channel, &supervisor, sizeof supervisor) == sizeof supervisor ? supervisor : -1;
}

/* A library that the command preloads into its own children begins a run with other settings. */
static void clear_settings(void)
{
    static const char *const names[] = {
        "SYNCSHIM_POLICY", "SYNCSHIM_STATS",   "SYNCSHIM_TRACE",    "SYNCSHIM_TRACE_SLOWER_THAN",
        "SYNCSHIM_LIVE",   "SYNCSHIM_CLASSES", "SYNCSHIM_LAUNCHER", PLUGINS_VARIABLE};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        unsetenv(names[i]);
}

static void check_namespace(bool launched)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 1 || strtol(self, NULL, 10) != getpid())
        fail("--via seccomp finds the program's threads in /proc, which is not mounted or is that "
             "of another PID namespace");
    if (!launched && getpid() == 1)
        fail("with --exec as process 1, the command's end would kill the supervisor before it "
             "writes the dump; leave out --exec");
}

void seccomp_exec(char **command, bool watch_writes, int launcher)
{
    check_namespace(launcher >= 0);
    begin_run(command);
    watching_writes = watch_writes;
    note(watch_writes ? INCIDENT_SECCOMP_PRESUMED : INCIDENT_SECCOMP, "");
    if (preload_rival())
        note(INCIDENT_STACKED_PRELOAD, preload_rival());
    if (launcher >= 0)
        member_expect(this_run.segment, getppid());
    int channel = -1;
    const char *refusal = start_policies();
    pid_t supervisor = refusal ? -1 : start_supervisor(&channel, launcher);
    if (supervisor < 0) {
        discard_run();
        fail("%s", refusal ? refusal : "cannot start the supervisor: no process or thread is left");
    }
    clear_settings();
    prctl(PR_SET_PTRACER, supervisor); /* Yama lets only ancestors take descriptors otherwise */
    int listener = filter_install(watch_writes);
    if (listener < 0) {
        discard_run();
        filter_refused(-listener);
    }
    pass_descriptor(channel, listener);
    close(listener);
    execvp(command[0], command);
    int error = errno;
    discard_run();
    errno = error;
}

void seccomp_await(int supervisor)
{
    struct pollfd ended = {supervisor, .events = POLLIN};
    if (poll(&ended, 1, STRAGGLER_WAIT_MS) < 1 && shutdown(supervisor, SHUT_WR) == 0)
        poll(&ended, 1, -1);
    close(supervisor);
}
