/*
 * A report in Prometheus's text format. The number of series is bounded by the tables of calls,
 * classes and roles, and by the limit on files. No label holds a process id.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/stats/stats.h"

static struct output *const out = &standard_output;

enum { MOST_GROUPS = MAX_ROLES + 1, MOST_SUMS = 64 };

/* ---- The format ---- */

static void family(const char *name, const char *type, const char *help)
{
    print("# HELP syncshim_%s %s", name, help);
    print("# TYPE syncshim_%s %s", name, type);
}

/*
 * A label's value must be UTF-8, so any other byte becomes the text \xNN, as in the dump's JSON.
 * Returns name="value".
 */
static const char *label(const char *name, const char *value)
{
    char *escaped = string_of("%*s", (int)strlen(value) * 5, ""), *end = escaped;
    for (size_t length; *value; value += length) {
        uint32_t code;
        length = utf8_decode(value, &code);
        if (code == '\n' || code == '"' || code == '\\') {
            *end++ = '\\';
            *end++ = (char)(code == '\n' ? 'n' : code);
        } else if (code == NOT_A_CHARACTER || !character_is_shown(code)) {
            for (size_t i = 0; i < length; i++)
                end = stpcpy(end, string_of("\\\\x%02x", (unsigned char)value[i]));
        } else {
            end = mempcpy(end, value, length);
        }
    }
    *end = '\0';
    return string_of("%s=\"%s\"", name, escaped);
}

static const char *both(const char *labels, const char *more)
{
    return string_of("%s%s%s", labels, *labels ? "," : "", more);
}

static void sample(const char *name, const char *labels, const char *value)
{
    put(out, *labels ? string_of("syncshim_%s{%s} %s\n", name, labels, value)
                     : string_of("syncshim_%s %s\n", name, value));
}

static const char *whole(uint64_t number)
{
    return string_of("%ju", (uintmax_t)number);
}

static const char *seconds(uint64_t ns)
{
    return string_of("%ju.%09ju", (uintmax_t)(ns / NS_PER_SECOND), (uintmax_t)(ns % NS_PER_SECOND));
}

static void single(const char *name, const char *type, const char *help, const char *value)
{
    family(name, type, help);
    sample(name, "", value);
}

/* ---- Calls ---- */

/* A part of the run's calls. */
struct part {
    const char *labels;
    const struct usage *usage;
};

enum measure { COUNT, ERRORS, BYTES, TIME, MEASURE_COUNT };

static const struct {
    const char *name, *help;
} measures[MEASURE_COUNT] = {
    [COUNT] = {"calls_total", "Calls that the program asked for, and that were issued"},
    [ERRORS] = {"errors_total", "Calls that failed"},
    [BYTES] = {"bytes_total", "Bytes that calls moved or mapped"},
    [TIME] = {"busy_seconds_total", "Time spent in calls"},
};

static const char *value_of(const struct figures *figures, enum measure measure)
{
    return measure == TIME ? seconds(figures->total_ns)
                           : whole(measure == COUNT    ? figures->count
                                   : measure == ERRORS ? figures->errors
                                                       : figures->bytes);
}

static const char *call_labels(const struct part *part, unsigned view, unsigned call)
{
    return both(part->labels, string_of("call=\"%s\",side=\"%s\"", call_name(call),
                                        view == VIEW_ASKED ? "asked" : "issued"));
}

/* Most calls move no bytes, and errors that are always 0 are of use only where alerts watch them.
 */
static bool has_series(const struct figures *figures, enum measure measure, bool zero_errors)
{
    return figures && (measure != BYTES || figures->bytes) &&
           (measure != ERRORS || figures->errors || zero_errors);
}

static void print_counters(const char *prefix, const char *of, const struct part *parts,
                           size_t count)
{
    bool zero_errors = !*prefix || strcmp(prefix, "class_") == 0;
    for (unsigned measure = 0; count && measure < MEASURE_COUNT; measure++) {
        const char *name = string_of("%s%s", prefix, measures[measure].name);
        family(name, "counter", string_of("%s, %s.", measures[measure].help, of));
        for (const struct part *part = parts; part < parts + count; part++)
            for (unsigned view = 0; view < VIEW_COUNT; view++)
                for (unsigned call = 0; call < CALL_COUNT; call++)
                    if (has_series(part->usage->of[view][call], measure, zero_errors))
                        sample(name, call_labels(part, view, call),
                               value_of(part->usage->of[view][call], measure));
    }
}

/* A bin of the dump counts under the first bound that its middle does not pass. */
static void print_histogram(const char *labels, const struct figures *figures)
{
    static const char *const bounds[] = {"1e-05",  "0.0001", "0.00025", "0.0005", "0.001",
                                         "0.0025", "0.005",  "0.01",    "0.025",  "0.05",
                                         "0.1",    "0.25",   "1",       "10"};
    for (size_t i = 0; i < LENGTH_OF(bounds); i++) {
        double bound_ns = strtod(bounds[i], NULL) * NS_PER_SECOND;
        uint64_t calls = 0;
        for (const struct bin *bin = figures->bins; bin < figures->bins + figures->bin_count; bin++)
            calls += (double)bins_percentile(bin, 1, 500) <= bound_ns ? bin->count : 0;
        sample("call_duration_seconds_bucket", both(labels, label("le", bounds[i])), whole(calls));
    }
    sample("call_duration_seconds_bucket", both(labels, "le=\"+Inf\""), whole(figures->count));
    sample("call_duration_seconds_sum", labels, seconds(figures->total_ns));
    sample("call_duration_seconds_count", labels, whole(figures->count));
}

static void print_histograms(const struct part *classes, size_t count)
{
    family("call_duration_seconds", "histogram", "How long the program's calls took, by class.");
    for (const struct part *part = classes; part < classes + count; part++) {
        for (unsigned call = 0; call < CALL_COUNT; call++) {
            const struct figures *figures = part->usage->of[VIEW_ASKED][call];
            if (figures && figures->bin_count)
                print_histogram(both(part->labels, label("call", call_name(call))), figures);
        }
    }
}

static uint64_t time_in(const struct part *part)
{
    return usage_sum(part->usage, VIEW_ASKED, CALLS_READ | CALLS_WRITE | CALLS_SYNC).total_ns;
}

static int most_time_first(const void *left, const void *right)
{
    uint64_t a = time_in(left), b = time_in(right);
    return a != b
               ? (a < b) - (a > b)
               : strcmp(((const struct part *)left)->labels, ((const struct part *)right)->labels);
}

/* The `limit` busiest groups. Of two whose names are written alike, one is left out. */
static size_t choose_parts(struct part **parts, const struct subtotal *groups, const char *key,
                           size_t limit)
{
    size_t count = 0, kept = 0;
    for (const struct subtotal *group = groups; group; group = group->next)
        count++;
    struct part *all = *parts = calloc(count + 1, sizeof *all);
    if (!all)
        fail("out of memory");
    for (size_t i = 0; groups; groups = groups->next, i++) {
        const char *name = label(key, groups->name);
        all[i] = (struct part){groups->class ? both(name, label("class", groups->class)) : name,
                               &groups->usage};
    }
    qsort(all, count, sizeof *all, most_time_first);
    for (size_t i = 0; i < count && kept < limit; i++) {
        bool ambiguous = strstr(all[i].labels, "\\\\x"), repeated = false;
        for (size_t j = 0; ambiguous && j < kept; j++)
            repeated |= strcmp(all[j].labels, all[i].labels) == 0;
        if (!repeated)
            all[kept++] = all[i];
    }
    return kept;
}

static void print_groups(const struct subtotal *groups, const char *key, const char *prefix,
                         const char *of, size_t limit)
{
    struct part *parts;
    size_t count = choose_parts(&parts, groups, key, limit);
    print_counters(prefix, of, parts, count);
    if (count && strcmp(key, "class") == 0)
        print_histograms(parts, count);
    free(parts);
}

/* ---- The run ---- */

/* A series may come only once, so what has the same labels is added up. */
struct sums {
    size_t count;
    const char *labels[MOST_SUMS];
    uint64_t values[MOST_SUMS];
};

static void add_to(struct sums *sums, const char *labels, uint64_t value)
{
    size_t i = 0;
    while (i < sums->count && strcmp(sums->labels[i], labels) != 0)
        i++;
    if (i == MOST_SUMS)
        return;
    sums->count += i == sums->count;
    sums->labels[i] = labels;
    sums->values[i] += value;
}

static void print_sums(const char *name, const struct sums *sums)
{
    for (size_t i = 0; i < sums->count; i++)
        sample(name, sums->labels[i], whole(sums->values[i]));
}

static void print_rules(const struct rule_report *rule)
{
    family("rule_rewritten_total", "counter", "Calls that a rule changed.");
    struct sums sums = {0};
    for (; rule; rule = rule->next)
        add_to(&sums, label("rule", rule->text), rule->rewritten);
    print_sums("rule_rewritten_total", &sums);
}

static void print_warnings(const struct diagnostic *each)
{
    family("warnings", "gauge", "The dump's warnings, by their code.");
    struct sums sums = {0};
    for (; each; each = each->next)
        add_to(&sums, label("code", each->code), 1);
    print_sums("warnings", &sums);
}

void print_prometheus(const struct report *report, size_t file_limit)
{
    family("run_info", "gauge", "The run's rules, and whether its syncs have been durable.");
    sample("run_info",
           both(label("policy", report->policy),
                label("durability", durability_names[report->durability])),
           "1");
    single("durable", "gauge", "1 if every sync so far is known to be durable.",
           whole(report->durability == DURABLE_YES));
    single("elapsed_seconds", "gauge", "How long the run has lasted.", seconds(report->elapsed_ns));
    single("processes_total", "counter", "Processes that have joined the run.",
           whole(report->processes));
    single("policy_changes_total", "counter", "Changes of the rules.", whole(report->changes));
    if (report->slowest)
        single("slowest_call_seconds", "gauge", "How long the slowest call took.",
               seconds(report->slowest->duration_ns));
    print_rules(report->rules);
    print_warnings(report->diagnostics);
    print_counters("", "in the whole run", &(struct part){"", &report->usage}, 1);
    print_groups(report->classes, "class", "class_", "by class of file", MOST_GROUPS);
    print_groups(report->roles, "role", "role_", "by role", MOST_GROUPS);
    print_groups(report->files, "path", "file_", "for the busiest files", file_limit);
}
