/* Running a command under the library, for `run` and `doctor`. */
#pragma once

#include "cli/doctor/witness.h"
#include "cli/stats/stats.h"

/* ---- preload.c ---- */

struct preload {
    const char *library;
    const char *copy_directory; /* NULL unless `library` is a temporary copy */
};

/* True if LD_PRELOAD can hold the path. */
bool loader_takes(const char *path);

/* True if every user can read the file, and the loader can take its name. */
bool anyone_can_preload(const char *path);

/* Adds the library to LD_PRELOAD, or a copy of it where the original would not load. */
struct preload preload_begin(const char *command);
void preload_end(const struct preload *preload);

/* The name of a library in LD_PRELOAD that would take syncs before we see them, or NULL. */
const char *preload_rival(void);

/* ---- launch.c ---- */

struct launch {
    char **command;
    uint64_t time_limit_ms;     /* the command then gets SIGTERM; 0 is no limit */
    struct witness *witness;    /* NULL, or it is begun before the command runs */
    bool seccomp, watch_writes; /* the supervisor takes the library's place */

    struct preload preload;
    pid_t pid;
    int status; /* as a shell gives it */
    bool timed_out, interrupted;
    /* The tool is a member of it, so it outlasts the command. NULL: the library never started. */
    struct run *run;
};

/* Says why a command cannot be run, and returns the status that a shell would give. */
int status_of_exec_failure(const char *name, int error);

/* Runs the command to its end, with the settings that are in the environment. */
void launch(struct launch *launch);

/* True if processes other than the tool remain in the run, once they have had a moment to end. */
bool launch_outlived(const struct launch *launch);

/* Leaves the run, and returns what run_finish() does. */
int launch_finish(const struct launch *launch, const char *dump, const char *trace);

/* Leaves the run to its daemons, with a watcher if they could not clear up by themselves. */
void launch_hand_over(const struct launch *launch, const char *dump, const char *trace);
