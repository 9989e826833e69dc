/* The CSV trace. Rows gather in the segment: a killed process loses none and holds no file. */
#pragma once

#include "run.h"

/* Such a path must be refused. */
bool trace_path_is_stream(const char *path);

/* Returns 0 if the trace can be written, or -errno. An earlier trace stays until there is a row. */
int trace_check_path(const char *path);

/* What a call by name acts on. `target` is the new name of a rename or link, and else empty. */
struct traced_names {
    const char *path, *target;
};

void trace_begin(struct run *run);
void trace_call(const struct op *op, const struct rule *rule, ssize_t result, uint64_t ns);
void trace_flush(struct run *run, const char *path);
