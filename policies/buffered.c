#include "policy.h"

static int drop_direct(const struct step *step, int flags)
{
    (void)step;
    return flags & ~O_DIRECT;
}

const struct policy buffered_policy = {
    .name = "buffered",
    .summary = "Opens files without O_DIRECT.",
    .risk = "Data is cached twice. A program that trusts O_DIRECT in place of a sync loses more.",
    .open_flags = drop_direct,
};
