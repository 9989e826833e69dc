/* What a report needs to know of a plug-in, kept in the segment so that no reader loads its code.
 */
#pragma once

#include "run.h"

/* For a new run. */
void run_record_plugins(struct run *run, const struct ruleset *rules);

/* The name of a plug-in that is not what it was when the run began, or NULL. */
const char *run_changed_plugin(const struct run *run, const struct ruleset *rules);

/*
 * Parses the run's rules and binds them to its segment, for a report. A stand-in without code takes
 * the place of each plug-in, and lasts until the next call. On failure `error` holds one line.
 */
bool run_read_rules(struct run *run, struct ruleset *rules, char error[RULES_ERROR_SIZE]);

/* The same, but the plug-ins among `loaded` take their stand-ins' places. Each must have one. */
bool run_read_rules_with(struct run *run, const struct policy *const *loaded, struct ruleset *rules,
                         char error[RULES_ERROR_SIZE]);
