#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/launch.h"
#include "cli/seccomp/seccomp.h"
#include "shim/base/clock.h"
#include "shim/base/program.h"
#include "shim/base/text.h"
#include "shim/report/dump.h"
#include "shim/report/finish.h"
#include "shim/run/members.h"
#include "shim/run/trace.h"

static const char help[] =
    "Usage: syncshim run [-p RULES] [-o DUMP] [-t TRACE] [-q] [--] COMMAND [ARGUMENT...]\n"
    "Runs COMMAND under the library, forwards signals to it and returns its status.\n\n"
    "  -p, --policy RULES   the rules (default $SYNCSHIM_POLICY, or pass);\n"
    "                       'syncshim policies' lists the policies\n"
    "  -o, --output DUMP    write the statistics here, as JSON if the name ends in\n"
    "                       .json, instead of printing a table on stderr\n"
    "  -t, --trace TRACE    write a CSV file with a row for each call\n"
    "      --slower-than T  trace only the calls that take longer, such as 5ms\n"
    "  -q, --quiet          print no table\n"
    "      --live           let 'syncshim set' change the rules while COMMAND runs\n"
    "      --via WAY        catch calls by preload (the default), or by seccomp,\n"
    "                       which reaches the syncs of Go and static programs\n"
    "      --watch-writes   with seccomp: record writes and calls on names too\n"
    "      --exec           with seccomp: become COMMAND, instead of waiting for it\n"
    "      --refuse-async   make io_uring and kernel AIO fail, so that a database\n"
    "                       falls back to plain calls, which every policy governs\n"
    "      --plugin FILE    load a policy from this plug-in; may be repeated\n"
    "      --class C=GLOB   give these files the class C (wal, data, temp or other);\n"
    "                       may be repeated\n\n"
    "Its own errors give status 125; a COMMAND that cannot run, 126; none found, 127.\n\n"
    "For example:\n"
    "  syncshim run -p 'noop@class=wal' -o run.json -- postgres -D data\n";

/* The paths are absolute, but may hold %p. */
struct settings {
    const char *policy, *dump, *trace;
    bool seccomp, watch_writes, exec;
    bool table; /* the table goes to stderr, besides any dump that the environment asks for */
};

static const char *from_environment(const char *given, const char *variable)
{
    const char *value = given ? given : getenv(variable);
    return value ? value : "";
}

static bool is_seccomp(const char *via)
{
    if (strcmp(via, "preload") != 0 && strcmp(via, "seccomp") != 0)
        fail("--via is preload or seccomp, not '%s'", via);
    return strcmp(via, "seccomp") == 0;
}

static void export_slower_than(const char *time, const char *trace)
{
    char message[RULES_ERROR_SIZE];
    uint64_t ns;
    if (!time_parse("--slower-than", time, &ns, message))
        fail("%s", message);
    if (!*trace)
        fail("--slower-than chooses the rows of a trace, so it needs -t TRACE");
    setenv("SYNCSHIM_TRACE_SLOWER_THAN", time, 1);
}

static struct settings read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"policy", required_argument, NULL, 'p'},
        {"output", required_argument, NULL, 'o'},
        {"trace", required_argument, NULL, 't'},
        {"quiet", no_argument, NULL, 'q'},
        {"plugin", required_argument, NULL, OPTION_PLUGIN},
        {"class", required_argument, NULL, OPTION_CLASS},
        {"via", required_argument, NULL, OPTION_VIA},
        {"watch-writes", no_argument, NULL, OPTION_WATCH_WRITES},
        {"exec", no_argument, NULL, OPTION_EXEC},
        {"live", no_argument, NULL, OPTION_LIVE},
        {"slower-than", required_argument, NULL, OPTION_SLOWER_THAN},
        {"refuse-async", no_argument, NULL, OPTION_REFUSE_ASYNC},
        {"p", required_argument, NULL, 'p'}, /* which would be ambiguous */
        {"help", no_argument, NULL, 'h'},
        {0}};
    struct settings given = {0};
    bool quiet = false;
    const char *slower_than = NULL;
    for (int letter; (letter = next_option(argc, argv, options, true, help)) != -1;) {
        quiet |= letter == 'q';
        given.watch_writes |= letter == OPTION_WATCH_WRITES;
        given.exec |= letter == OPTION_EXEC;
        if (letter == OPTION_VIA)
            given.seccomp = is_seccomp(optarg);
        if (letter == OPTION_PLUGIN)
            plugin_add(optarg);
        if (letter == OPTION_CLASS)
            class_add(optarg);
        if (letter == OPTION_LIVE)
            setenv("SYNCSHIM_LIVE", "1", 1);
        if (letter == OPTION_REFUSE_ASYNC)
            setenv("SYNCSHIM_ASYNC_IO", "refuse", 1);
        if (letter == OPTION_SLOWER_THAN)
            slower_than = optarg;
        if (letter == 'q' || letter >= OPTION_PLUGIN)
            continue;
        const char **slot = letter == 'p'   ? &given.policy
                            : letter == 'o' ? &given.dump
                                            : &given.trace;
        if (*slot)
            fail("-%c is given twice%s", letter,
                 letter == 'p' ? ": part rules with ';', or try 'syncshim compare'" : "");
        if (!*optarg && letter != 'p')
            fail("-%c needs a path", letter);
        *slot = optarg;
    }
    if (optind == argc)
        fail("run needs a command; see 'syncshim run --help'");
    if (!given.seccomp && (given.exec || given.watch_writes))
        fail("%s needs --via seccomp", given.exec ? "--exec" : "--watch-writes");
    if (slower_than)
        export_slower_than(slower_than, from_environment(given.trace, "SYNCSHIM_TRACE"));
    const char *dump = from_environment(given.dump, "SYNCSHIM_STATS");
    if (quiet && !given.dump && (!*dump || strcmp(dump, "stderr") == 0))
        dump = "/dev/null"; /* the run still counts, for `stats` and `top` */
    return (struct settings){.policy = from_environment(given.policy, "SYNCSHIM_POLICY"),
                             .seccomp = given.seccomp,
                             .watch_writes = given.watch_writes,
                             .exec = given.exec,
                             .dump = *dump ? dump : "stderr",
                             .trace = from_environment(given.trace, "SYNCSHIM_TRACE"),
                             .table =
                                 !quiet && !given.dump && *dump && strcmp(dump, "stderr") != 0};
}

/*
 * The path that the library makes of a setting. We work it out again instead of reading it from the
 * segment, which a server that changed user could have rewritten.
 */
static const char *final_path(const char *setting, pid_t first)
{
    if (!*setting || strcmp(setting, "stderr") == 0)
        return setting;
    char directory[PATH_MAX];
    const char *path = "";
    if (*setting != '/' && getcwd(directory, sizeof directory))
        path = string_of("%s/", directory);
    for (const char *mark; (mark = strstr(setting, "%p")); setting = mark + 2)
        path = string_of("%s%.*s%d", path, (int)(mark - setting), setting, first);
    return string_of("%s%s", path, setting);
}

static void check_and_export(const struct settings *settings, struct ruleset *rules)
{
    char message[RULES_ERROR_SIZE];
    if (!rules_parse(settings->policy, load_policies(), rules, message))
        fail("%s", message);
    if (settings->seccomp)
        seccomp_check(rules);
    if (settings->exec && strcmp(settings->dump, "stderr") == 0)
        fail("with --exec nothing is left to print the table; give -o DUMP or -q");
    classes_export();
    int error = dump_check_path(final_path(settings->dump, getpid()));
    if (error)
        fail("cannot write the dump %s: %s", settings->dump, strerror(-error));
    error = *settings->trace ? dump_check_path(final_path(settings->trace, getpid())) : 0;
    if (*settings->trace && trace_path_is_stream(final_path(settings->trace, getpid())))
        fail("the trace %s is a stream or a device; name a regular file", settings->trace);
    if (error)
        fail("cannot write the trace %s: %s", settings->trace, strerror(-error));
    setenv("SYNCSHIM_POLICY", rules->text, 1);
    setenv("SYNCSHIM_STATS", settings->dump, 1);
    if (*settings->trace)
        setenv("SYNCSHIM_TRACE", settings->trace, 1);
}

static void print_table(struct run *run, bool live)
{
    static struct output out = {.fd = STDERR_FILENO};
    struct report report = {0};
    report_of_run(&report, run, live);
    report_write_table(&out, &report, USUAL_FILE_LIMIT);
    output_flush(&out);
    pool_release(&report.pool);
}

static bool written_since(const char *path, const struct timespec *time)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           (status.st_mtim.tv_sec > time->tv_sec ||
            (status.st_mtim.tv_sec == time->tv_sec && status.st_mtim.tv_nsec > time->tv_nsec));
}

/* So that a script cannot take an earlier run's dump for this one's. */
static void publish_unseen_run(const struct launch *launch, struct ruleset *rules, const char *dump,
                               uint64_t started_ns, enum incident cause)
{
    struct run *run;
    if (run_create(rules, true, &run) != 0)
        return;
    struct text command = text_in(run->command, sizeof run->command);
    for (char **word = launch->command; *word; word++)
        text_add_bytes(&command, *word, strlen(*word) + 1);
    run->command_size = (uint32_t)command.length;
    run->first_pid = launch->pid;
    run->started_ns = started_ns;
    member_leave(run, getpid());
    run->counting = true;
    run_note(run, cause, launch->command[0]);
    if (run_finish(run, dump, "", STDERR_FILENO) < 0)
        run_finish(run, "", "", STDERR_FILENO);
}

/* Returns the tool's status. */
static int conclude(const struct launch *launch, const struct settings *settings)
{
    const char *dump = final_path(settings->dump, launch->pid);
    const char *trace = final_path(settings->trace, launch->pid);
    bool to_stderr = strcmp(dump, "stderr") == 0;
    bool to_file = !to_stderr && strcmp(dump, "/dev/null") != 0;
    if (launch_outlived(launch)) {
        if (to_stderr || settings->table)
            print_table(launch->run, true);
        tell("the run goes on in the background: 'syncshim stats %d' shows it%s", launch->pid,
             to_file ? string_of(", and %s is written when it ends", dump) : "");
        if (to_file)
            dump_discard_earlier(launch->run, dump);
        launch_hand_over(launch, dump, trace);
        return launch->status;
    }
    if (to_file && dump_is_kept(launch->run, dump))
        tell("the run touched no file, so %s is left as it was", dump);
    int result = launch_finish(launch, dump, trace);
    if (settings->table)
        print_table(launch->run, false);
    if (result >= 0)
        return launch->status;
    tell("cannot write the dump %s: %s; 'syncshim stats -o DUMP %d' writes it elsewhere", dump,
         strerror(-result), launch->pid);
    return launch->status ? launch->status : STATUS_OWN_ERROR;
}

/* A shell stops its script at Ctrl-C only if the command died of it. */
static void die_of_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

int run_command(int argc, char **argv)
{
    struct settings settings = read_options(argc, argv);
    struct ruleset rules;
    check_and_export(&settings, &rules);
    struct launch command = {.command = argv + optind,
                             .seccomp = settings.seccomp,
                             .watch_writes = settings.watch_writes};
    const char *name = argv[optind];
    char path[PATH_MAX];
    bool examined = !settings.seccomp && program_find(name, getenv("PATH"), path);
    const char *obstacle = examined ? program_obstacle(path) : NULL;
    if (obstacle)
        tell("warning: %s %s: its own I/O is neither counted nor governed%s", name, obstacle,
             seccomp_reaches(obstacle) ? "; --via seccomp reaches its syncs" : "");
    if (preload_rival())
        tell("warning: %s is preloaded too, and takes syncs before the library sees them",
             preload_rival());

    if (settings.exec) {
        seccomp_exec(command.command, settings.watch_writes, -1);
        return status_of_exec_failure(name, errno);
    }

    struct timespec started;
    clock_gettime(CLOCK_REALTIME, &started);
    uint64_t started_ns = clock_ns(CLOCK_MONOTONIC);
    launch(&command);
    if (command.run) {
        command.status = conclude(&command, &settings);
    } else {
        preload_end(&command.preload);
        /* With 125, the library has refused a setting and said why. */
        if (command.status != STATUS_OWN_ERROR && !run_of_process(getpid())) {
            tell("warning: %s never loaded the library, so no rule applied to it; "
                 "'syncshim doctor' says more",
                 name);
            const char *dump = final_path(settings.dump, command.pid);
            if (*dump == '/' && !written_since(dump, &started))
                publish_unseen_run(&command, &rules, dump, started_ns,
                                   obstacle ? INCIDENT_OPAQUE_PROGRAM : INCIDENT_NEVER_JOINED);
        }
    }
    if (command.interrupted)
        die_of_interrupt();
    return command.status;
}
