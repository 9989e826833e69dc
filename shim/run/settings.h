/* The environment: the user's settings, and the variable that leads descendants to the run. */
#pragma once

#include "run.h"

/* Unlike getenv, which bash replaces with its own. NULL if unset. */
const char *environment_get(char *const *environment, const char *name);

struct settings {
    const char *policy, *stats, *trace, *plugins; /* never NULL; they point into the environment */
    uint64_t hash;
    bool live, refuses_async;
    uint64_t trace_slower_than_ns;
};

/*
 * Makes the plug-ins' paths absolute in the environment, for children that change directory, and
 * defines the user's classes.
 */
struct settings settings_read(void);

#define PLUGINS_VARIABLE "SYNCSHIM_PLUGINS"

/* Expands %p and makes the path absolute, or ends the program. */
void settings_fix_path(const char *variable, const char *value, char path[PATH_MAX]);

/* How to reach a run. Its paths travel here, since its segment may be another user's to write. */
struct run_reference {
    int id;
    uint64_t cookie, settings_hash;
    uint64_t ipc_namespace; /* of a run that owns files, or UNKNOWN_NAMESPACE; else 0 */
    char dump_path[PATH_MAX], trace_path[PATH_MAX];
};

enum { UNKNOWN_NAMESPACE = 1 };

#define RUN_VARIABLE "SYNCSHIM_RUN"

bool reference_read(struct run_reference *reference);

/* Puts the reference in this process's environment; NULL takes one out. */
void reference_publish(const struct run_reference *reference);

/* "SYNCSHIM_RUN=...", or NULL. */
char *reference_entry(void);
