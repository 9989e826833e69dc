/* Rules and their chains, and the checks that no part of them is out of reach. */
#include <string.h>

#include "selector.h"

/* No byte of the text gives rise to more than one of each, with its copies and padding. */
enum {
    MEMORY_PER_BYTE = sizeof(struct rule) + sizeof(struct step) + sizeof(struct selector) +
                      sizeof(struct term) + sizeof(struct glob) + 32,
};

static bool check_last_step(struct parser *parser, const struct rule *rule)
{
    const struct policy *policy = rule->steps[rule->step_count - 1].policy;
    for (unsigned i = 0; i + 1 < rule->step_count; i++) {
        const struct policy *earlier = rule->steps[i].policy;
        if (earlier->traits & POLICY_LAST) {
            parser_fail(parser,
                        "step '%s' can never be reached: '%s' replaces the sync and must "
                        "come last in its chain",
                        policy->name, earlier->name);
            if (policy->traits & POLICY_LAST)
                return false;
            return parser_fail(parser, "; did you mean '%s+%s'?", policy->name, earlier->name);
        }
        if (earlier == policy && (policy->traits & POLICY_OWNS_FILES))
            return parser_fail(parser, "%s is twice in one chain", policy->name);
    }
    return true;
}

static bool parse_chain(struct parser *parser, struct span chain, struct rule *rule)
{
    rule->steps = parser_take(parser, span_count_pieces(chain, '+') * sizeof *rule->steps);
    while (chain.start) {
        struct span text = span_take(&chain, '+');
        if (!text.length)
            return parser_fail(parser, "a policy's name is missing in %q", span_of(rule->text));
        if (!step_parse(parser, text, &rule->steps[rule->step_count++]) ||
            !check_last_step(parser, rule))
            return false;
    }
    return true;
}

static bool parse_rule(struct parser *parser, struct span text, struct rule *rule)
{
    rule->text = parser_copy(parser, text);
    if (!parse_chain(parser, span_take(&text, '@'), rule))
        return false;
    if (!text.start)
        return true;
    text = span_trim(text);
    if (!text.length)
        return parser_fail(parser, "a selector is missing after the '@' of %q",
                           span_of(rule->text));
    rule->selector = selector_parse(parser, text);
    if (!rule->selector)
        return false;
    for (unsigned i = 0; i < rule->step_count; i++) {
        struct step *step = &rule->steps[i];
        step->class_wal_named = rule->selector->names_wal;
        if (rule->selector->has_role && (step->policy->traits & POLICY_OWNS_FILES))
            return parser_fail(parser, "%s refuses role=: its state belongs to the file",
                               step->policy->name);
    }
    return true;
}

static unsigned classes_of(const struct rule *rule)
{
    /* The extra bit is for sync() and syncfs(), which reach only a rule without a selector. */
    return rule->selector ? rule->selector->classes : ALL_CLASSES | 1U << CLASS_COUNT;
}

static bool check_reachable(struct parser *parser, const struct ruleset *set,
                            const struct rule *rule)
{
    unsigned classes = classes_of(rule);
    for (const struct rule *earlier = set->rules; earlier < rule; earlier++) {
        if (selector_covers(earlier->selector, rule->selector))
            classes &= ~classes_of(earlier);
        if (!classes)
            return parser_fail(parser,
                               "rule %q can never be reached: the first match wins, and "
                               "nothing is left for it after %q; put the narrower rule "
                               "first, or chain steps with '+'",
                               span_of(rule->text), span_of(earlier->text));
    }
    return true;
}

static bool add_rule(struct parser *parser, struct span text, struct ruleset *set)
{
    struct rule *rule = &set->rules[set->count];
    if (!text.length)
        return parser_fail(parser, "rule %u is empty", set->count + 1);
    if (!parse_rule(parser, text, rule) || !check_reachable(parser, set, rule))
        return false;
    if (rule->selector && rule->selector->has_role) {
        if (set->role_rule_count == MAX_ROLE_RULES)
            return parser_fail(parser, "more than %u rules have role=", (unsigned)MAX_ROLE_RULES);
        set->role_rules[set->role_rule_count++] = (uint16_t)set->count;
    }
    set->count++;
    if (rule->selector) {
        set->selects_files |= rule->selector->selects_files;
        set->whole_system = set->count;
    }
    return true;
}

bool rules_parse(const char *text, const struct policy *const *policies, struct ruleset *set,
                 char error[RULES_ERROR_SIZE])
{
    struct parser parser = {.policies = policies, .error = text_in(error, RULES_ERROR_SIZE)};
    *set = (struct ruleset){.policies = policies};
    if (text && strnlen(text, MAX_RULES_TEXT + 1) > MAX_RULES_TEXT)
        return parser_fail(&parser, "the rules are too long: the most is %u KiB",
                           (unsigned)MAX_RULES_TEXT / 1024);
    struct span rest = span_of(text && span_trim(span_of(text)).length ? text : "pass");

    set->memory_size = (rest.length + 2) * MEMORY_PER_BYTE;
    set->memory = parser.unused = pages_take(set->memory_size);
    if (!set->memory)
        return parser_fail(&parser, "no memory for the rules");
    set->text = parser_copy(&parser, rest);
    set->rules = parser_take(&parser, (span_count_pieces(rest, ';') + 1) * sizeof *set->rules);
    do {
        if (!add_rule(&parser, span_take(&rest, ';'), set)) {
            rules_free(set);
            return false;
        }
    } while (span_trim(rest).length);
    set->rules[set->count].text = "";
    return true;
}

bool rules_weaken(const struct ruleset *set)
{
    for (const struct rule *rule = set->rules; rule < set->rules + set->count; rule++)
        for (unsigned s = 0; s < rule->step_count; s++)
            if (rule->steps[s].policy->traits & POLICY_WEAKENS)
                return true;
    return false;
}

void rules_free(struct ruleset *set)
{
    if (set->memory)
        pages_give(set->memory, set->memory_size);
    *set = (struct ruleset){0};
}
