/* What a dump says of each incident that a run has noted. */
#pragma once

#include "shim/run/run.h"

/* A sentence is `before`, the incident's detail and `after`; or `before` alone. */
struct incident_text {
    const char *code;
    const char *unseen; /* the cause's short name, if I/O bypassed the library */
    const char *before, *after;
    bool hides_syncs; /* so nobody can say whether they were made */
};

extern const struct incident_text incidents[INCIDENT_COUNT];
