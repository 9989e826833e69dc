/* The second front end: a seccomp filter hands the program's syncs to a process of the tool. */
#pragma once

#include "shim/rules/rules.h"

/* Fails unless this front end can carry out all that the rules and the environment ask for. */
void seccomp_check(const struct ruleset *rules);

/* True if this answer of program_obstacle() is no obstacle here. */
bool seccomp_reaches(const char *obstacle);

/*
 * Begins a run with the settings in the environment, starts its supervisor, and becomes the command
 * under the filter; or fails as exec does. `launcher` is -1, or a socket for seccomp_await().
 */
void seccomp_exec(char **command, bool watch_writes, int launcher);

/* Once the command has ended: returns when the supervisor has left, or has daemons to serve. */
void seccomp_await(int supervisor);
