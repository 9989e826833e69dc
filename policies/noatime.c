#include "policy.h"

/* The kernel refuses the flag to all but the file's owner; the library then opens without it. */
static int add_noatime(const struct step *step, int flags)
{
    (void)step;
    return flags | O_NOATIME;
}

const struct policy noatime_policy = {
    .name = "noatime",
    .summary = "Opens files with O_NOATIME, where that is allowed.",
    .risk = "Access times stand still, which misleads tools that clean up by them.",
    .open_flags = add_noatime,
};
