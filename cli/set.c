/* `syncshim set`: changes the rules of a live run. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/seccomp/seccomp.h"
#include "cli/stats/stats.h"
#include "shim/report/snapshot.h"
#include "shim/run/live.h"
#include "shim/run/members.h"
#include "shim/run/plugin_records.h"

static const char help[] =
    "Usage: syncshim set [--plugin FILE] PID RULES\n"
    "Replaces the rules of the run that a process belongs to. The run must have been\n"
    "started with --live. Each of its calls that begins afterwards follows RULES.\n\n"
    "      --plugin FILE   a plug-in that the run was started with and RULES use;\n"
    "                      may be repeated\n\n"
    "If the rules cannot be changed, the status is 125 and they stay as they were.\n\n"
    "For example:\n"
    "  syncshim set 4711 'delay:time=20ms@class=wal'\n";

static bool is_in_other_namespace(const char *process, const char *kind)
{
    struct stat its, own;
    return stat(string_of("%s/ns/%s", process, kind), &its) == 0 &&
           stat(string_of("/proc/self/ns/%s", kind), &own) == 0 && its.st_ino != own.st_ino;
}

static _Noreturn void explain_absence(const char *pid)
{
    pid_t number = (pid_t)strtol(pid, NULL, 10);
    const char *process = string_of("/proc/%d", number);
    if (getpgid(number) < 0)
        fail("there is no process %s; 'syncshim stats' lists the runs", pid);
    if (is_in_other_namespace(process, "ipc") || is_in_other_namespace(process, "pid"))
        fail("process %s is in a container: run 'syncshim set' inside it, with the id that the "
             "process has there",
             pid);
    fail("process %s is in no live run that this user may change: a run needs --live or "
         "SYNCSHIM_LIVE=1, and obeys only its own user and root",
         pid);
}

static struct run *live_run_of(const char *pid)
{
    struct run *run = run_with_process(pid);
    if (!run)
        explain_absence(pid);
    if (!members_can_be_judged(run))
        fail("only a run in another container has a process %s: run 'syncshim set' inside it", pid);
    if (!run->is_live)
        fail("the run of process %s was started without --live or SYNCSHIM_LIVE=1", pid);
    if (!run_live_members(run))
        fail("the run of process %s has ended", pid);
    return run;
}

static void refuse_stand_ins(const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        for (const struct step *step = rule->steps; step < rule->steps + rule->step_count; step++)
            if (step->policy->traits & POLICY_STAND_IN)
                fail("the policy '%s' comes from a plug-in: name its file with --plugin, so that "
                     "its options can be checked",
                     step->policy->name);
}

static void warn_of_open_files(struct run *run, const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        for (const struct step *step = rule->steps; step < rule->steps + rule->step_count; step++)
            if (step->policy->open_flags && !step->policy->owner)
                tell("warning: %s acts when a file is opened, so files that are open stay as they "
                     "are",
                     step->policy->name);
    for (unsigned i = 0; rules_weaken(rules) && i < file_rows_used(run); i++) {
        const char *path = arena_at(run, run->files[i].path);
        if (path && run->files[i].syncs_within_writes) {
            tell("warning: files that are open with O_SYNC or O_DSYNC, as %.*s has been, keep "
                 "their synchronous writes until they are opened again",
                 PATH_MAX, path);
            return;
        }
    }
}

int set_command(int argc, char **argv)
{
    static const struct option options[] = {
        {"plugin", required_argument, NULL, OPTION_PLUGIN}, {"help", no_argument, NULL, 'h'}, {0}};
    while (next_option(argc, argv, options, false, help) != -1)
        plugin_add(optarg);
    if (argc - optind != 2)
        fail("set takes a process id and the rules, as one word; see 'syncshim set --help'");
    const char *text = argv[optind + 1];
    if (!text[strspn(text, " \t\r\n")])
        fail("the rules are empty; 'pass' leaves every call as it is");

    struct run *run = live_run_of(argv[optind]);
    struct ruleset first, rules;
    char error[RULES_ERROR_SIZE];
    if (!run_read_rules_with(run, load_policies(), &first, error) ||
        !rules_parse(text, first.policies, &rules, error))
        fail("%s", error);
    refuse_stand_ins(&rules);
    if (run->via_seccomp)
        seccomp_check(&rules);
    if (!first.live || !live_set(run, &first, &rules, error))
        fail("%s", first.live ? error : "the run is not live");
    if (rules_weaken(&rules))
        tell("warning: these rules are not durable: from now on, a power cut can lose synced data");
    warn_of_open_files(run, &rules);
    rules_free(&rules);
    rules_free(&first);
    return 0;
}
