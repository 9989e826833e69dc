#include <string.h>

#include "cli/tool.h"
#include "shim/rules/syntax.h"

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_command, "Run a command under the library."},
    {"set", set_command, "Change the rules of a run that was started with --live."},
    {"compare", python_command, "Run a workload under several policies and compare them."},
    {"crashtest", python_command, "Measure what a policy loses at a power cut."},
    {"audit", python_command, "Find missing syncs in a program, from one run."},
    {"disk", disk_command, "Run a command on a modelled disk, such as a cloud volume."},
    {"stats", stats_command, "Show a dump, two side by side, or a run that is under way."},
    {"top", top_command, "Watch a run's calls, rates and latencies."},
    {"timeline", timeline_command, "Draw a trace's latency over time, or convert it for Perfetto."},
    {"doctor", doctor_command, "Say whether the library can see a program's I/O."},
    {"policies", policies_command, "List the policies, their options and their risks."},
    {"path", path_command, "Print the library's path, for LD_PRELOAD."},
};

static void put_help(void)
{
    put(&standard_output, "Usage: syncshim COMMAND [ARGUMENT...]\n"
                          "Changes and measures how an unmodified program reaches the disk.\n\n");
    for (size_t i = 0; i < LENGTH_OF(commands); i++)
        PRINT_ROW(((int[]){1, -10, 0}), "", commands[i].name, commands[i].summary);
    put(&standard_output, "\nFor example:\n"
                          "  syncshim run -p 'noop@class=wal' -- postgres -D data\n"
                          "  syncshim compare --workload pgbench -p pass -p noop\n\n"
                          "'syncshim COMMAND --help' lists a command's options, and\n"
                          "'syncshim --version' prints the version. See also syncshim(1).\n");
}

static const char *command_name(const void *unused, unsigned index)
{
    (void)unused;
    return index < LENGTH_OF(commands) ? commands[index].name : NULL;
}

static int dispatch(int argc, char **argv)
{
    const char *word = argv[0];
    if (strcmp(word, "help") == 0 && argc > 1)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        put_help();
        return 0;
    }
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        print("syncshim %s", SYNCSHIM_VERSION);
        return 0;
    }
    for (size_t i = 0; i < LENGTH_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].main(argc, argv);

    char message[RULES_ERROR_SIZE];
    struct parser parser = {.error = text_in(message, sizeof message)};
    parser_fail(&parser, "unknown command %q", span_of(word));
    parser_suggest(&parser, (struct vocabulary){command_name, NULL}, span_of(word));
    fail("%s", message);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        put_help();
        fail("no command was given");
    }
    int status = dispatch(argc - 1, argv + 1);
    int error = output_flush(&standard_output);
    if (error)
        fail("cannot write the output: %s", strerror(-error));
    return status;
}
