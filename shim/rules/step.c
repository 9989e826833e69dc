/* One step: a policy's name, then the options of its table and `calls=`. */
#include "syntax.h"

static const char *policy_at(const void *list, unsigned index)
{
    const struct policy *const *policies = list;
    return policies[index] ? policies[index]->name : NULL;
}

static call_set choosable_calls(const struct policy *policy)
{
    return policy->traits & POLICY_OWNS_FILES ? 0 : policy->calls | policy->optional_calls;
}

static unsigned count_options(const struct policy *policy)
{
    unsigned count = 0;
    while (policy->options && policy->options[count].name)
        count++;
    return count;
}

/* The keys of the option table, and then `calls`. */
static const char *key_at(const void *source, unsigned index)
{
    const struct policy *policy = source;
    unsigned count = count_options(policy);
    if (index < count)
        return policy->options[index].name;
    return index == count && choosable_calls(policy) ? "calls" : NULL;
}

static const char *call_at(const void *calls, unsigned index)
{
    for (enum call call = 0; call < CALL_COUNT; call++)
        if ((*(const call_set *)calls & CALL_BIT(call)) && index-- == 0)
            return call_name(call);
    return NULL;
}

/* Few users know which spelling their database writes with, so the plain name stands for all. */
static call_set calls_named(struct span name)
{
    if (span_is(name, "write"))
        return CALLS_WRITE;
    if (span_is(name, "read"))
        return CALLS_READ;
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (span_is(name, call_name(call)))
            return CALL_BIT(call);
    return 0;
}

static bool parse_calls(struct parser *parser, struct span list, struct step *step)
{
    call_set allowed = choosable_calls(step->policy);
    step->calls = 0;
    while (list.start) {
        struct span name = span_take(&list, '|');
        call_set calls = calls_named(name);
        if (!(calls & allowed)) {
            parser_fail(parser,
                        calls ? "call %q is none that %s rewrites" : "unknown call %q for %s", name,
                        step->policy->name);
            return parser_suggest(parser, (struct vocabulary){call_at, &allowed},
                                  calls ? span_of("") : name);
        }
        step->calls |= calls & allowed;
    }
    return true;
}

static bool refuse_key(struct parser *parser, const struct policy *policy, struct span key)
{
    if (span_is(key, "calls") && (policy->traits & POLICY_OWNS_FILES))
        return parser_fail(parser, "%s refuses calls=: its state belongs to the file",
                           policy->name);
    if (!key_at(policy, 0))
        return parser_fail(parser, "unknown option %q: %s has no options", key, policy->name);
    parser_fail(parser, "unknown option %q for %s", key, policy->name);
    if (span_is(key, "class") || span_is(key, "role") || span_is(key, "path"))
        return parser_fail(parser, "; a selector comes after '@'");
    if (calls_named(key) & choosable_calls(policy))
        return parser_fail(parser, "; calls are listed as in calls=fsync|fdatasync");
    return parser_suggest(parser, (struct vocabulary){key_at, policy}, key);
}

/* `given` has a bit for each key so far. */
static bool parse_setting(struct parser *parser, struct span setting, struct step *step,
                          unsigned *given)
{
    const struct policy *policy = step->policy;
    if (!setting.length)
        return parser_fail(parser, "an option of %s is missing after ':' or ','", policy->name);
    struct span key = span_take(&setting, '=');
    struct span value = span_trim(setting);
    int index = vocabulary_find((struct vocabulary){key_at, policy}, key);
    if (index < 0)
        return refuse_key(parser, policy, key);
    if (!value.length)
        return parser_fail(parser, "option %q of %s needs '=' and a value", key, policy->name);
    if (*given & 1U << index)
        return parser_fail(parser, "option %q of %s is given twice", key, policy->name);
    *given |= 1U << index;
    if ((unsigned)index == count_options(policy))
        return parse_calls(parser, value, step);
    return value_parse(parser, policy, &policy->options[index], value, &step->option[index]);
}

static bool fill_presets(struct parser *parser, struct step *step, unsigned given)
{
    const struct policy *policy = step->policy;
    for (unsigned i = 0, count = count_options(policy); i < count; i++) {
        const struct policy_option *option = &policy->options[i];
        if (given & 1U << i)
            continue;
        if (!option->preset)
            return parser_fail(parser, "%s needs its option %s, as in %s:%s=VALUE. %s",
                               policy->name, option->name, policy->name, option->name,
                               option->help ? option->help : "");
        if (!value_parse(parser, policy, option, span_of(option->preset), &step->option[i]))
            return false;
    }
    return true;
}

/* A known name and then something else is more often a wrong separator than a wrong name. */
static bool refuse_name(struct parser *parser, struct vocabulary names, struct span name)
{
    parser_fail(parser, "unknown policy %q", name);
    for (size_t i = 1; i < name.length; i++) {
        char letter = name_fold(name.start[i]);
        bool in_name =
            (letter >= 'a' && letter <= 'z') || letter == '_' || (letter >= '0' && letter <= '9');
        if (!in_name && vocabulary_find(names, (struct span){name.start, i}) >= 0)
            return parser_fail(parser,
                               "; after %q comes ':' and options, '+' and a step, '@' and "
                               "a selector, or ';' and a rule",
                               (struct span){name.start, i});
    }
    return parser_suggest(parser, names, name);
}

const struct policy *policy_parse(struct parser *parser, struct span name)
{
    struct vocabulary names = {policy_at, parser->policies};
    int index = vocabulary_find(names, name);
    if (index >= 0)
        return parser->policies[index];
    refuse_name(parser, names, name);
    return NULL;
}

bool step_parse(struct parser *parser, struct span text, struct step *step)
{
    step->policy = policy_parse(parser, span_take(&text, ':'));
    if (!step->policy)
        return false;
    if (step->policy->owner)
        step->owner = *step->policy->owner;
    step->calls = step->policy->calls;
    unsigned given = 0;
    while (text.start && !(step->policy->traits & POLICY_STAND_IN))
        if (!parse_setting(parser, span_take(&text, ','), step, &given))
            return false;
    step->chosen = step->calls;
    step->calls |= step->policy->watched_calls;
    if (!fill_presets(parser, step, given))
        return false;
    bool extended = step->policy->traits & POLICY_EXTENDED;
    const char *refusal = extended ? step->policy->extension->adapt(step, given) : NULL;
    return !refusal || parser_fail(parser, "%s", refusal);
}
