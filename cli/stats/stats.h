/* Reports from dumps and from the runs on this machine. Failures end the tool. */
#pragma once

#include "cli/tool.h"
#include "shim/run/run.h"

/* ---- load.c ---- */

/* Reads a JSON dump into a zeroed report; "-" is standard input. */
void report_load(struct report *report, const char *path);

/* ---- side_by_side.c ---- */

void print_side_by_side(const struct report reports[2], char *const names[2]);

/* ---- prometheus.c ---- */

void print_prometheus(const struct report *report, size_t file_limit);

/* ---- runs.c ---- */

/* The run of which the process is, or was, a member; or NULL. */
struct run *run_of_process(pid_t pid);

/* The same for a user's argument, which must be a process id. The second also needs a run. */
struct run *run_with_process(const char *pid);
struct run *run_of_argument(const char *pid);

/* Fills a zeroed report. */
void report_of_run(struct report *report, struct run *run, bool live);

/* Prints the runs that this user can reach, and returns how many there are. */
unsigned print_runs(void);

/* False once somebody has finished the run. */
bool run_exists(const struct run *run);

/* Finishes a run whose last process was killed. `dump`, unless NULL, replaces its dump's path. */
bool finish_orphan(struct run *run, const char *dump);
