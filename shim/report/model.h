/* A run's statistics as plain data, whether they come from its segment or from a dump. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <syncshim/calls.h>

#define REPORT_FORMAT "syncshim-stats"
enum { REPORT_VERSION = 1 };

/* ---- Memory ---- */

/* Zeroed memory that is given back all at once. Start with a zeroed pool. */
struct pool {
    struct pool_chunk *chunks;
    char *free;
    size_t room;
    bool exhausted; /* some request returned NULL, so what was built from it has gaps */
};

void *pool_take(struct pool *pool, size_t size);
void pool_release(struct pool *pool);

/* Copies at most `limit` bytes. Returns "" when the pool is exhausted. */
const char *pool_copy(struct pool *pool, const char *string, size_t limit);

/* ---- The model. Lists are linked through `next`, and no string is NULL unless it says so. ---- */

enum { P50, P90, P99, P999, PERCENTILE_COUNT };
extern const char *const percentile_keys[PERCENTILE_COUNT];

struct bin {
    uint64_t floor_ns, count;
};

struct figures {
    uint64_t count, errors, bytes, total_ns, max_ns;
    bool has_percentiles;
    uint64_t percentile_ns[PERCENTILE_COUNT];
    struct bin *bins; /* ascending */
    size_t bin_count;
};

enum view { VIEW_ASKED, VIEW_ISSUED, VIEW_COUNT };
extern const char *const view_keys[VIEW_COUNT];

struct usage {
    const struct figures *of[VIEW_COUNT][CALL_COUNT]; /* NULL for a call never made */
};

/* A class, a role or a file. */
struct subtotal {
    struct subtotal *next;
    const char *name;
    const char *class; /* files only, else NULL */
    bool spill;        /* it sums up those that found no row of their own */
    struct usage usage;
    /* Of a file in a run's segment. A dump does not keep these. */
    bool streamed;                /* it was open for writing through stdio */
    uint64_t syncs_within_writes; /* those of its issued syncs that O_SYNC or the like made */
    uint64_t untimed_bytes, untimed_syncs; /* those that were issued to io_uring or kernel AIO */
};

/* A string alone, a named number or a named text. */
struct entry {
    struct entry *next;
    const char *name;
    const char *text; /* NULL unless it is a named text */
    uint64_t number;
};

struct step_report {
    struct step_report *next;
    const char *policy;
    struct entry *figures, *labels;
};

struct rule_report {
    struct rule_report *next;
    const char *text;
    uint64_t files, rewritten;
    bool only_counts;  /* it is not meant to change anything */
    bool acts_at_open; /* a step does all its work when a file is opened */
    struct entry *passed;
    struct step_report *steps;
};

struct filesystem {
    struct filesystem *next;
    const char *mount, *type, *options, *scheduler; /* empty when unknown */
};

/* A time of day is in microseconds since 1970, which a double in JSON can hold; 0 if unknown. */
struct slow_report {
    struct slow_report *next;
    uint64_t time_us, pid, duration_ns;
    const char *role, *call, *path;
};

/* The rules of a live run from some moment on. */
struct period {
    struct period *next;
    uint64_t elapsed_ns, time_us;
    const char *policy;
};

enum { NO_RULE = -1 };

/* A warning. docs/man/syncshim-stats.5.scd lists the codes. */
struct diagnostic {
    struct diagnostic *next;
    const char *code, *message;
    const char *subject; /* the first program, file or rule that it is about; may be empty */
    uint64_t count;      /* of such cases */
    int64_t rule;        /* an index into the rules, or NO_RULE */
};

enum durability { DURABLE_NO, DURABLE_UNKNOWN, DURABLE_YES, DURABILITY_COUNT };
extern const char *const durability_names[DURABILITY_COUNT];

struct report {
    struct pool pool;
    struct entry *command;
    const char *policy, *kernel;
    enum durability durability;
    bool live;
    bool uncoded; /* read from a dump without "diagnostics" and the members that came with it */
    uint64_t pid, elapsed_ns, processes;
    struct filesystem *filesystems;
    struct usage usage;
    struct subtotal *classes, *roles, *files;
    struct rule_report *rules;
    struct entry *unseen;
    struct entry *untimed; /* how much of the usage is requests to io_uring and kernel AIO */
    struct diagnostic *diagnostics;
    bool has_slowest;
    struct slow_report *slowest;
    uint64_t changes;       /* of the rules; `history` may lack the older ones */
    struct period *history; /* NULL unless the run accepts changes */
};

/* Adds an entry at the end, and copies the texts. `text` may be NULL. */
void entry_append(struct pool *pool, struct entry **list, const char *name, const char *text,
                  uint64_t number);
struct entry *entry_find(struct entry *list, const char *name);

/* Adds a copy at the end, unless the report has that message already. */
void diagnostic_add(struct report *report, struct diagnostic diagnostic);

/* The middle of the histogram's bin that holds this many thousandths of the calls. */
uint64_t bins_percentile(const struct bin *bins, size_t bin_count, unsigned thousandths);
void figures_set_percentiles(struct figures *figures);

/* The sum over some calls, without bins. */
struct figures usage_sum(const struct usage *usage, enum view view, call_set calls);
