#include "registry.h"

/* A line here makes `NAME_policy` known to the rules and the tool. */
// clang-format off
#define EACH_POLICY(X) \
    X(pass) \
    X(noop) \
    X(sync_file_range) \
    X(fadvise) \
    X(fdatasync) \
    X(chunked) \
    X(writebehind) \
    X(pace) \
    X(noatime) \
    X(buffered) \
    X(prealloc) \
    X(delay) \
    X(fail) \
    X(pmem) \
    X(sort) \
    /* end of the list */
// clang-format on

#define DECLARE(name) extern const struct policy name##_policy;
#define ADDRESS(name) &name##_policy,

EACH_POLICY(DECLARE)

const struct policy *const policies[] = {EACH_POLICY(ADDRESS) NULL};
