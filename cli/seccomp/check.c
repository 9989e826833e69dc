/* What the supervisor cannot do is refused before the command starts. */
#include <stdlib.h>
#include <string.h>

#include "cli/seccomp/seccomp.h"
#include "cli/tool.h"

/* delay watches writes for one option alone. */
static const char *idle_without(const struct step *step)
{
    return strcmp(step->policy->name, "delay") == 0 ? "rate" : NULL;
}

static bool has_option_set(const struct step *step, const char *name)
{
    for (unsigned i = 0; step->policy->options[i].name; i++)
        if (strcmp(step->policy->options[i].name, name) == 0)
            return step->option[i];
    return false;
}

static const char *obstacle_to(const struct step *step)
{
    const struct policy *policy = step->policy;
    call_set others = step->calls & ~CALLS_WITH(TO_SYNC);
    const char *option = idle_without(step);
    if (policy->owner)
        return "works on the program's writes and in its memory";
    if (policy->open_flags || policy->opened)
        return "acts when the program opens a file";
    if (others & step->chosen)
        return string_of("acts on the program's calls of %s",
                         call_name((enum call)__builtin_ctz(others & step->chosen)));
    if (others && !option)
        return string_of("watches the program's calls of %s",
                         call_name((enum call)__builtin_ctz(others)));
    if (others && has_option_set(step, option))
        return string_of("needs the program's writes for its option %s", option);
    return NULL;
}

void seccomp_check(const struct ruleset *rules)
{
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        for (const struct step *step = rule->steps; step < rule->steps + rule->step_count; step++) {
            const char *obstacle = obstacle_to(step);
            if (obstacle)
                fail("--via seccomp governs only syncs, and %s %s; it needs --via preload",
                     step->policy->name, obstacle);
        }
    }
    const char *preloads = getenv("LD_PRELOAD");
    if (preloads && strstr(preloads, "libsyncshim"))
        fail("the library is in LD_PRELOAD, and with --via seccomp each sync would be governed "
             "twice; use one of the two");
}

bool seccomp_reaches(const char *obstacle)
{
    return strstr(obstacle, "static") || strstr(obstacle, "in Go");
}
