/* The runs on this machine, live or orphaned. */
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/stats/stats.h"
#include "shim/report/finish.h"
#include "shim/report/snapshot.h"
#include "shim/run/members.h"
#include "shim/run/plugin_records.h"

bool run_exists(const struct run *run)
{
    struct shmid_ds status;
    return shmctl(run->id, IPC_STAT, &status) == 0 && !(status.shm_perm.mode & SHM_DEST);
}

/*
 * In another PID namespace the same number is another process. And a process that started a run
 * of its own may still be listed in its parent's.
 */
static bool is_likelier(const struct run *run, const struct run *other)
{
    bool here = members_can_be_judged(run);
    return here != members_can_be_judged(other) ? here : run->started_ns > other->started_ns;
}

struct run *run_of_process(pid_t pid)
{
    struct run *best = NULL;
    int cursor = 0;
    for (struct run *run; (run = run_next(&cursor));) {
        if (run_exists(run) && run_has_process(run, pid) && (!best || is_likelier(run, best))) {
            struct run *other = best;
            best = run;
            run = other;
        }
        if (run)
            run_detach(run);
    }
    return best;
}

struct run *run_with_process(const char *pid)
{
    uint64_t number = is_number(pid) ? strtoull(pid, NULL, 10) : 0;
    if (!number || number > INT_MAX)
        fail("'%s' is not a process id", pid);
    return run_of_process((pid_t)number);
}

struct run *run_of_argument(const char *pid)
{
    struct run *run = run_with_process(pid);
    if (!run)
        fail("process %s is in no run that keeps statistics and that this user can read; "
             "'syncshim stats' lists the runs",
             pid);
    return run;
}

static bool try_report(struct report *report, struct run *run, bool live)
{
    struct ruleset rules;
    char error[RULES_ERROR_SIZE];
    if (!run_read_rules(run, &rules, error)) {
        tell("cannot read the rules of run %d: %s", run->first_pid, error);
        return false;
    }
    if (!snapshot_take(report, run, &rules, live))
        fail("out of memory");
    rules_free(&rules);
    return true;
}

void report_of_run(struct report *report, struct run *run, bool live)
{
    if (!try_report(report, run, live))
        exit(STATUS_OWN_ERROR);
}

static const int widths[] = {8, -9, 5, 9, -9, -20, 0};

static void print_run(struct run *run)
{
    unsigned members = run_live_members(run);
    struct report report = {0};
    if (try_report(&report, run, members > 0)) {
        const struct passwd *user = getpwuid(run_owner(run));
        PRINT_ROW(widths, string_of("%d", run->first_pid), members ? "live" : "orphaned",
                  format_count(members).text, format_measured(report.elapsed_ns).text,
                  user ? user->pw_name : string_of("%u", run_owner(run)), report.policy,
                  command_line(report.command));
    }
    pool_release(&report.pool);
}

unsigned print_runs(void)
{
    unsigned count = 0;
    int cursor = 0;
    for (struct run *run; (run = run_next(&cursor)); run_detach(run)) {
        if (!run_exists(run))
            continue;
        if (!count++)
            PRINT_ROW(widths, "PID", "STATE", "PROCS", "ELAPSED", "USER", "POLICY", "COMMAND");
        print_run(run);
    }
    return count;
}

/* Whoever could write the paths in the segment must gain nothing by it. */
static void become(uid_t owner)
{
    if (owner == (uid_t)-1) /* which setresuid() would take for "no change" */
        fail("cannot tell who owns the run");
    const struct passwd *user = getpwuid(owner);
    const gid_t no_group = 65534;
    gid_t group = user ? user->pw_gid : no_group;
    if ((user ? initgroups(user->pw_name, group) : setgroups(0, NULL)) ||
        setresgid(group, group, group) || setresuid(owner, owner, owner))
        fail("cannot act as user %u, who owns the run: %s", owner, strerror(errno));
}

static bool finish_as_owner(struct run *run)
{
    output_flush(&standard_output);
    pid_t child = fork();
    if (child < 0)
        fail("cannot fork: %s", strerror(errno));
    if (child == 0) {
        /* Copied first, so that a later owner cannot change them. */
        const char *dump = string_of("%.*s", PATH_MAX - 1, run->dump_path);
        const char *trace = string_of("%.*s", PATH_MAX - 1, run->trace_path);
        uid_t owner = run_owner(run);
        if (owner != geteuid())
            become(owner);
        if (strcmp(dump, "stderr") == 0)
            dump = "";
        int result = run_finish(run, dump, trace, STDERR_FILENO);
        if (result < 0)
            fail("cannot write %s as user %u: %s; 'syncshim stats -o DUMP %d' writes it elsewhere",
                 dump, owner, strerror(-result), run->first_pid);
        exit(0);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0;
}

bool finish_orphan(struct run *run, const char *dump)
{
    if (!dump)
        return finish_as_owner(run);
    const char *trace = string_of("%.*s", PATH_MAX - 1, run->trace_path);
    if (*trace && run_owner(run) != geteuid()) {
        run_note(run, INCIDENT_TRACE_LOST, trace);
        trace = "";
    }
    run->touched_files = true; /* it was asked for by name */
    int result = run_finish(run, dump, trace, STDERR_FILENO);
    if (result < 0)
        tell("cannot write %s: %s", dump, strerror(-result));
    return result >= 0;
}
