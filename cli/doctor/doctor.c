#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/launch.h"
#include "cli/seccomp/seccomp.h"
#include "shim/base/program.h"

static const char help[] =
    "Usage: syncshim doctor [OPTION...] [--] COMMAND [ARGUMENT...]\n"
    "Says whether the library can see COMMAND's I/O and, if not, why. It examines the\n"
    "program, then RUNS the command under 'pass', with its output sent to stderr,\n"
    "and compares the syncs and writes that the library saw with those that strace saw.\n\n"
    "  -s, --seconds N   send COMMAND SIGTERM after N seconds (default 10)\n"
    "  -n, --no-run      only examine the program\n"
    "  -w, --without-strace\n"
    "                    run it unmeasured, if it cannot work while it is traced\n\n"
    "The status is 1 if it found I/O that goes unseen, and 0 otherwise.\n";

struct advice {
    const char *subject, *text;
};

/* Programs that start the real one where our environment does not reach. */
static const struct advice launchers[] = {
    {"sudo", "clears the environment: put 'syncshim run' after it"},
    {"doas", "clears the environment: put 'syncshim run' after it"},
    {"pg_ctlcluster", "clears the environment: put the settings in the cluster's file "
                      "/etc/postgresql/VERSION/NAME/environment"},
    {"systemctl", "has systemd start the server: put the settings in the unit's Environment="},
    {"service", "clears the environment: put the settings in the service's own configuration"},
    {"docker", "starts the program in a container: mount the library and set the variables there"},
    {"podman", "starts the program in a container: mount the library and set the variables there"},
    {"ssh", "starts the program on another machine: run syncshim there"},
};

static const char refuse_async[] =
    "Use 'syncshim run --refuse-async', or turn asynchronous I/O off: innodb_use_native_aio=0 in "
    "MariaDB and MySQL, io_method=sync in PostgreSQL 18, ioengine=psync in fio.";

/* By the codes in a dump's "diagnostics". */
static const struct advice remedies[] = {
    {"io_uring", refuse_async},
    {"kernel_aio", refuse_async},
    {"posix_aio", "Have the program use plain calls: in fio, set ioengine=psync."},
    {"stdio", "The library sees writes through stdio only with glibc 2.34 to 2.43."},
    {"writable_map", "Have the program write with system calls: in LMDB, leave out MDB_WRITEMAP."},
    {"environment", "Put 'syncshim run' after the launcher that clears the environment."},
    {"opaque_program",
     "For a static or Go program, use 'syncshim run --via seccomp'. Otherwise use "
     "a build without setuid bits or capabilities."},
    {"library_unreadable", "Put a copy of the library at the same path where the program runs."},
    {"stacked_preload", "Take the other library out of LD_PRELOAD or /etc/ld.so.preload."},
};

static const char *advice_on(const struct advice *table, size_t count, const char *subject)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].subject, subject) == 0)
            return table[i].text;
    return NULL;
}

static bool examine_program(const char *name)
{
    const char *library = library_path();
    char path[PATH_MAX];
    if (!program_find(name, getenv("PATH"), path))
        exit(status_of_exec_failure(name,
                                    strchr(name, '/') && !access(name, F_OK) ? EACCES : ENOENT));
    PRINT_FINDING("Library", "%s", library);
    if (!anyone_can_preload(library))
        PRINT_FINDING("", "Not every user can preload that path. Install the library, or let root "
                          "use 'syncshim run'.");
    PRINT_FINDING("Program", "%s", path);
    const char *launcher = advice_on(launchers, LENGTH_OF(launchers), basename(path));
    const char *obstacle = program_obstacle(path);
    const char *rival = preload_rival();
    if (obstacle)
        PRINT_FINDING("Problem", "%s %s.", basename(path), obstacle);
    if (obstacle && seccomp_reaches(obstacle))
        PRINT_FINDING("Remedy", "'syncshim run --via seccomp' reaches its syncs.");
    if (launcher)
        PRINT_FINDING("Problem", "%s %s.", basename(path), launcher);
    if (rival)
        PRINT_FINDING("Problem",
                      "%s is in LD_PRELOAD, and takes syncs before the library sees them.", rival);
    return !launcher && !obstacle && !rival;
}

static void print_warnings(const struct report *report)
{
    for (const struct diagnostic *each = report->diagnostics; each; each = each->next)
        PRINT_FINDING("Warning", "%s", each->message);
    for (const struct diagnostic *each = report->diagnostics; each; each = each->next) {
        const char *remedy = advice_on(remedies, LENGTH_OF(remedies), each->code);
        if (remedy)
            PRINT_FINDING("Remedy", "%s", remedy);
    }
}

static bool judge(const struct report *report, const struct witness *witness)
{
    struct figures reads = usage_sum(&report->usage, VIEW_ASKED, CALLS_READ);
    struct figures writes = usage_sum(&report->usage, VIEW_ASKED, CALLS_WRITE);
    struct figures syncs = usage_sum(&report->usage, VIEW_ASKED, CALLS_SYNC);
    PRINT_FINDING("Seen", "reads: %ju, writes: %ju, syncs: %ju, processes: %ju",
                  (uintmax_t)reads.count, (uintmax_t)writes.count, (uintmax_t)syncs.count,
                  (uintmax_t)report->processes);
    bool agrees = witness->failure || totals_print(&witness->totals, report);
    if (witness->failure)
        PRINT_FINDING("Measured", "nothing: %s.", witness->failure);
    print_warnings(report);
    if (report->unseen || !agrees)
        PRINT_FINDING(
            "Verdict",
            "No: some of this command's I/O bypasses the library or its policies, or never "
            "reaches the kernel.");
    else if (witness->failure)
        PRINT_FINDING("Verdict",
                      "Unknown: the library noticed nothing amiss, but doctor could not measure "
                      "what the kernel got.");
    else if (writes.count || syncs.count)
        PRINT_FINDING("Verdict", "Yes: the library sees this command's I/O.");
    else
        PRINT_FINDING("Verdict",
                      "Yes, so far: the library loads, but saw no write or sync. Try a command "
                      "that makes some.");
    return !report->unseen && agrees;
}

/* A daemon goes on counting, so what strace saw must lie between two reports. */
static void end_measuring(const struct launch *command, struct report *report, bool live)
{
    struct report before = {0};
    report_of_run(&before, command->run, live);
    witness_end(command->witness);
    report_of_run(report, command->run, live);
    totals_add_reports(&command->witness->totals, &before, report);
    pool_release(&before.pool);
}

static bool try_command(struct launch *command)
{
    setenv("SYNCSHIM_POLICY", "pass", 1);
    setenv("SYNCSHIM_STATS", "/dev/null", 1);
    unsetenv("SYNCSHIM_TRACE");
    unsetenv("SYNCSHIM_PLUGINS");
    setenv("LSAN_OPTIONS", "detect_leaks=0", 0); /* LeakSanitizer fails in a traced process */
    output_flush(&standard_output);
    standard_output.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    launch(command);
    if (command->timed_out)
        PRINT_FINDING("Ran", "until the time limit");
    else
        PRINT_FINDING("Ran", "to its end, with status %d", command->status);
    if (!command->run) {
        witness_end(command->witness);
        preload_end(&command->preload);
        PRINT_FINDING("Verdict",
                      "No: the command never loaded the library. It may be built for another "
                      "architecture or C library.");
        return false;
    }

    bool outlived = launch_outlived(command);
    struct report report = {0};
    end_measuring(command, &report, outlived);
    if (outlived) {
        PRINT_FINDING("", "It left processes running: 'syncshim stats %d' shows what they do.",
                      command->pid);
        launch_hand_over(command, "", "");
    } else {
        launch_finish(command, "", "");
    }
    bool seen = judge(&report, command->witness);
    pool_release(&report.pool);
    return seen;
}

int doctor_command(int argc, char **argv)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, 's'},
                                            {"no-run", no_argument, NULL, 'n'},
                                            {"without-strace", no_argument, NULL, 'w'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct witness witness = {0};
    struct launch command = {.time_limit_ms = 10000, .witness = &witness};
    bool run = true;
    for (int letter; (letter = next_option(argc, argv, options, true, help)) != -1;) {
        if (letter == 's')
            command.time_limit_ms = milliseconds_argument("--seconds", optarg);
        else if (letter == 'w')
            witness.failure = "--without-strace was given";
        else
            run = false;
    }
    if (optind == argc)
        fail("doctor needs a command; see 'syncshim doctor --help'");
    command.command = argv + optind;

    if (!examine_program(argv[optind])) {
        PRINT_FINDING("Verdict", "No: the library cannot see this command's I/O. It was not run.");
        return 1;
    }
    if (run)
        return try_command(&command) ? 0 : 1;
    PRINT_FINDING("Verdict",
                  "Yes, so far: nothing keeps the library out of this program. It was not run.");
    return 0;
}
