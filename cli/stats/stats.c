#include "cli/stats/stats.h"

#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: syncshim stats [OPTION...] [DUMP|PID [DUMP|PID]]\n"
    "Shows a JSON dump, or the run that a process belongs to, or two side by side.\n"
    "With neither, lists the runs. An orphaned run, whose last process was killed,\n"
    "is also finished: its dump is written and its memory freed.\n\n"
    "  -j, --json          print the dump's JSON instead of the table\n"
    "  -p, --prometheus    print the figures in Prometheus's text format\n"
    "  -f, --files N|all   how many files are shown (default 10)\n"
    "  -o, --output DUMP   write an orphaned run's dump here instead\n";

struct request {
    bool json, prometheus;
    size_t file_limit;
    const char *dump;
};

/* False if an orphaned run could not be finished; its report is good all the same. */
static bool take_report(struct report *report, const char *source, const char *dump)
{
    struct run *run = NULL;
    if (is_number(source) && access(source, F_OK) != 0)
        run = run_of_argument(source);
    bool live = run && run_live_members(run) > 0;
    if (dump && (!run || live))
        fail("-o is for an orphaned run; use 'syncshim stats --json %s > FILE'", source);
    if (!run) {
        report_load(report, source);
        return true;
    }
    report_of_run(report, run, live);
    bool finished = live || finish_orphan(run, dump);
    run_detach(run);
    return finished;
}

static struct request read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},        {"prometheus", no_argument, NULL, 'p'},
        {"files", required_argument, NULL, 'f'}, {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},        {0}};
    struct request request = {.file_limit = USUAL_FILE_LIMIT};
    for (int letter; (letter = next_option(argc, argv, options, false, help)) != -1;) {
        if (letter == 'j')
            request.json = true;
        else if (letter == 'p')
            request.prometheus = true;
        else if (letter == 'o')
            request.dump = optarg;
        else if (strcmp(optarg, "all") == 0)
            request.file_limit = SIZE_MAX;
        else
            request.file_limit = count_argument("--files", optarg);
    }
    return request;
}

int stats_command(int argc, char **argv)
{
    struct request request = read_options(argc, argv);
    int count = argc - optind;
    if (count > 2)
        fail("stats shows one dump or two, not %d", count);
    if (count != 1 && (request.json || request.dump))
        fail("%s needs exactly one dump or process id", request.json ? "--json" : "-o");
    if (request.prometheus && (count != 1 || request.json))
        fail("--prometheus needs exactly one dump or process id, and no --json");
    if (count == 0) {
        if (!print_runs())
            print("No live or orphaned run keeps statistics that this user can read.");
        return 0;
    }

    struct report reports[2] = {0};
    bool finished = true;
    for (int i = 0; i < count; i++)
        finished &= take_report(&reports[i], argv[optind + i], request.dump);
    if (count == 2)
        print_side_by_side(reports, argv + optind);
    else if (request.prometheus)
        print_prometheus(reports, request.file_limit);
    else if (request.json)
        report_write_json(&standard_output, reports);
    else
        report_write_table(&standard_output, reports, request.file_limit);
    for (int i = 0; i < count; i++)
        pool_release(&reports[i].pool);
    return finished ? 0 : STATUS_OWN_ERROR;
}
