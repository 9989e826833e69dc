/* The run that this process belongs to. A front end fills it in once, at start-up. */
#pragma once

#include "run.h"
#include "shim/base/process.h"

struct this_run {
    struct run *segment; /* NULL if the run needs none */
    bool counting, tracing;
    bool live;          /* the rules below are only those that the run began with: see live.h */
    bool refuses_async; /* io_uring and kernel AIO answer ENOSYS */
    uint64_t trace_slower_than_ns;
    struct ruleset rules;
    const char *dump_path, *trace_path; /* empty if not wanted */
};

INTERNAL struct this_run this_run;

/* Records something that the dump must warn of, if there is to be a dump. */
void note(enum incident incident, const char *detail);
