/* The warning that the rules name classes, and that the program's syncs are mostly elsewhere. */
#include <string.h>

#include "shim/report/snapshot.h"
#include "shim/rules/selector.h"

/* Fewer than this are what any program makes as it starts and stops. */
enum { FEWEST_SYNCS = 10 };

static bool acts_on_syncs(const struct rule *rule, bool *weakens)
{
    call_set calls = 0;
    for (unsigned i = 0; i < rule->step_count; i++) {
        calls |= rule->steps[i].calls;
        *weakens |= (rule->steps[i].policy->traits & POLICY_WEAKENS) != 0;
    }
    return (calls & CALLS_SYNC) != 0;
}

static struct figures syncs_of_class(const struct report *report, enum file_class class)
{
    for (const struct subtotal *row = report->classes; row; row = row->next)
        if (strcmp(row->name, class_name(class)) == 0)
            return usage_sum(&row->usage, VIEW_ASKED, CALLS_SYNC);
    return (struct figures){0};
}

static void warn(struct report *report, unsigned rule, const char *rule_text,
                 enum file_class slowest, uint64_t syncs)
{
    size_t size = strlen(rule_text) + 256;
    char *sentence = pool_take(&report->pool, size);
    if (!sentence)
        return;
    struct text text = text_in(sentence, size);
    text_add(&text, "The rule '");
    text_add(&text, rule_text);
    text_add(&text, "' leaves most of the sync time ungoverned, above all in files of class ");
    text_add(&text, class_name(slowest));
    text_add(&text, slowest == CLASS_OTHER ? ". Give them a class with --class or " CLASSES_VARIABLE
                                             "."
                                           : ", which no rule selects.");
    diagnostic_add(report, (struct diagnostic){.code = "syncs_ungoverned",
                                               .message = sentence,
                                               .subject = class_name(slowest),
                                               .count = syncs,
                                               .rule = rule});
}

void snapshot_warn_of_classes(struct report *report, const struct ruleset *rules)
{
    unsigned selected = 0, first = rules->count;
    bool weakens = false;
    for (unsigned i = rules->count; i-- > 0;) {
        const struct rule *rule = &rules->rules[i];
        selected |= rule->selector ? rule->selector->classes : ALL_CLASSES;
        if (acts_on_syncs(rule, &weakens))
            first = i;
    }
    if (first == rules->count)
        return;

    struct figures governed = {0}, left = {0};
    enum file_class slowest = CLASS_OTHER;
    uint64_t slowest_ns = 0;
    for (enum file_class class = 0; class < CLASS_COUNT; class ++) {
        struct figures syncs = syncs_of_class(report, class);
        /* A policy such as sort is meant to leave the log alone. */
        bool meant = (selected & 1U << class) || (class == CLASS_WAL && !weakens);
        struct figures *sum = meant ? &governed : &left;
        sum->count += syncs.count;
        sum->total_ns += syncs.total_ns;
        if (!meant && syncs.total_ns > slowest_ns) {
            slowest = class;
            slowest_ns = syncs.total_ns;
        }
    }
    /*
     * A dropped sync takes no time, so by time alone a rule that works would always be blamed.
     * Files of no class need fewer: a commit may sync one log that we know and one that we do not.
     */
    uint64_t weight = slowest == CLASS_OTHER ? 3 : 1;
    if (left.count >= FEWEST_SYNCS && left.count * weight > governed.count &&
        left.total_ns > governed.total_ns)
        warn(report, first, rules->rules[first].text, slowest, left.count);
}
