#include "plugin_records.h"

#include <string.h>

#include "policies/registry.h"
#include "shim/base/text.h"

static unsigned count_built_in(void)
{
    unsigned count = 0;
    while (policies[count])
        count++;
    return count;
}

/* ---- Writing ---- */

static void copy_names(char to[][PLUGIN_NAME_SIZE], const char *const *names)
{
    for (unsigned i = 0; names && names[i]; i++)
        memcpy(to[i], names[i], strlen(names[i]));
}

static void describe(struct plugin_record *record, const struct policy *policy)
{
    *record = (struct plugin_record){.shared_size = policy->shared_size,
                                     .inode_size = policy->inode_size,
                                     .traits = policy->traits,
                                     .calls = policy->calls | policy->optional_calls,
                                     .changes_flags = policy->open_flags != NULL};
    memcpy(record->name, policy->name, strlen(policy->name));
    copy_names(record->counters, policy->counters);
    copy_names(record->reasons, policy->reasons);
}

void run_record_plugins(struct run *run, const struct ruleset *rules)
{
    const struct policy *const *plugins = rules->policies + count_built_in();
    for (unsigned i = 0; plugins[i]; i++)
        describe(&run->plugins[i], plugins[i]);
}

const char *run_changed_plugin(const struct run *run, const struct ruleset *rules)
{
    static struct plugin_record record;
    const struct policy *const *plugins = rules->policies + count_built_in();
    for (unsigned i = 0; plugins[i]; i++) {
        describe(&record, plugins[i]);
        if (memcmp(&record, &run->plugins[i], sizeof record) != 0)
            return plugins[i]->name;
    }
    return NULL;
}

/* ---- Reading. Another user may have written the segment, and may still be writing. ---- */

struct stand_in {
    struct plugin_record record;
    const char *counters[MAX_COUNTERS + 1], *reasons[MAX_REASONS + 1];
    struct policy policy;
};

static const char *const *list_names(const char **list, char names[][PLUGIN_NAME_SIZE],
                                     unsigned most)
{
    for (unsigned i = 0; i < most; i++) {
        names[i][PLUGIN_NAME_SIZE - 1] = '\0';
        list[i] = names[i][0] ? names[i] : NULL;
    }
    return list;
}

/* Never called: a report only asks whether there is such a callback. */
static int same_flags(const struct step *step, int flags)
{
    (void)step;
    return flags;
}

static const struct policy *stand_in_for(const struct plugin_record *given, struct stand_in *made)
{
    struct plugin_record *record = &made->record;
    *record = *given;
    record->name[PLUGIN_NAME_SIZE - 1] = '\0';
    made->policy = (struct policy){
        .name = record->name,
        .traits = (record->traits & (POLICY_WEAKENS | POLICY_LAST)) | POLICY_STAND_IN,
        .calls = record->calls,
        .counters = list_names(made->counters, record->counters, MAX_COUNTERS),
        .reasons = list_names(made->reasons, record->reasons, MAX_REASONS),
        .shared_size = record->shared_size <= MAX_PLUGIN_SHARED_SIZE ? record->shared_size : 0,
        .inode_size = record->inode_size <= MAX_PLUGIN_INODE_SIZE ? record->inode_size : 0,
        .open_flags = record->changes_flags ? same_flags : NULL,
    };
    return &made->policy;
}

/* `plugins` has a stand-in for each of the run's records. */
static bool substitute(const struct run *run, const struct policy **plugins,
                       const struct policy *loaded, char error[RULES_ERROR_SIZE])
{
    static struct plugin_record record;
    describe(&record, loaded);
    unsigned i = 0;
    while (plugins[i] && strcmp(plugins[i]->name, loaded->name) != 0)
        i++;
    if (plugins[i] && memcmp(&record, &run->plugins[i], sizeof record) == 0) {
        plugins[i] = loaded;
        return true;
    }
    struct text message = text_in(error, RULES_ERROR_SIZE);
    text_add(&message, "the plug-in of the policy '");
    text_add(&message, loaded->name);
    text_add(&message, plugins[i] ? "' is not the one that the run was started with"
                                  : "' was not loaded when the run began, and cannot be added");
    return false;
}

bool run_read_rules(struct run *run, struct ruleset *rules, char error[RULES_ERROR_SIZE])
{
    return run_read_rules_with(run, policies, rules, error);
}

bool run_read_rules_with(struct run *run, const struct policy *const *loaded, struct ruleset *rules,
                         char error[RULES_ERROR_SIZE])
{
    static struct stand_in stand_ins[MAX_PLUGINS];
    static const struct policy *list[MAX_POLICIES + 1];
    static char text[MAX_RULES_TEXT + 1];
    unsigned count = count_built_in();
    for (unsigned i = 0; i < count; i++)
        list[i] = policies[i];
    for (unsigned i = 0; i < MAX_PLUGINS && run->plugins[i].name[0]; i++)
        list[count++] = stand_in_for(&run->plugins[i], &stand_ins[i]);
    list[count] = NULL;
    for (loaded += count_built_in(); *loaded; loaded++)
        if (!substitute(run, list + count_built_in(), *loaded, error))
            return false;

    size_t length = strnlen(run->policy, MAX_RULES_TEXT);
    memcpy(text, run->policy, length);
    text[length] = '\0';
    if (!rules_parse(text, list, rules, error))
        return false;
    rules->changeable = run->is_live;
    run_bind(run, rules);
    if (arena_size)
        return true;
    rules_free(rules);
    struct text message = text_in(error, RULES_ERROR_SIZE);
    text_add(&message, "they do not fit its shared memory");
    return false;
}
