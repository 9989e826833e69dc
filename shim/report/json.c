/* The dump as JSON. docs/man/syncshim-stats.5.scd describes it. */
#include "shim/base/text.h"
#include "shim/report/output.h"

/* JSON has no way to hold a byte that is not UTF-8, so such a byte becomes the text \xNN. */
static void put_string(struct output *out, const char *string)
{
    put(out, "\"");
    for (size_t length; *string; string += length) {
        uint32_t code;
        length = utf8_decode(string, &code);
        if (code == NOT_A_CHARACTER) {
            put(out, "\\\\x");
            put_hex(out, (unsigned char)*string);
        } else if (!character_is_shown(code)) {
            put(out, "\\u");
            put_hex(out, (unsigned char)(code >> 8));
            put_hex(out, (unsigned char)code);
        } else {
            put(out, code == '"' || code == '\\' ? "\\" : "");
            put_bytes(out, string, length);
        }
    }
    put(out, "\"");
}

/* `lead` is the punctuation and spacing that come before the member. */
static void put_key(struct output *out, const char *lead, const char *key)
{
    put(out, lead);
    put_string(out, key);
    put(out, ": ");
}

static void number_member(struct output *out, const char *lead, const char *key, uint64_t number)
{
    put_key(out, lead, key);
    put_number(out, number);
}

static void string_member(struct output *out, const char *lead, const char *key, const char *text)
{
    put_key(out, lead, key);
    put_string(out, text);
}

static void flag_member(struct output *out, const char *lead, const char *key, bool flag)
{
    put_key(out, lead, key);
    put(out, flag ? "true" : "false");
}

static void list_member(struct output *out, const char *lead, const char *key,
                        const struct entry *entry)
{
    put_key(out, lead, key);
    put(out, "[");
    for (; entry; entry = entry->next) {
        put_string(out, entry->name);
        put(out, entry->next ? ", " : "");
    }
    put(out, "]");
}

static void object_member(struct output *out, const char *before, const char *key,
                          const struct entry *entry)
{
    put_key(out, before, key);
    put(out, "{");
    for (const char *lead = ""; entry; entry = entry->next, lead = ", ") {
        if (entry->text)
            string_member(out, lead, entry->name, entry->text);
        else
            number_member(out, lead, entry->name, entry->number);
    }
    put(out, "}");
}

static void put_figures(struct output *out, const struct figures *figures)
{
    number_member(out, "{", "count", figures->count);
    number_member(out, ", ", "errors", figures->errors);
    number_member(out, ", ", "bytes", figures->bytes);
    number_member(out, ", ", "total_ns", figures->total_ns);
    for (unsigned i = 0; figures->has_percentiles && i < PERCENTILE_COUNT; i++)
        number_member(out, ", ", percentile_keys[i], figures->percentile_ns[i]);
    number_member(out, ", ", "max_ns", figures->max_ns);
    for (size_t i = 0; i < figures->bin_count; i++) {
        put(out, i ? "],[" : ", \"histogram\": [[");
        put_number(out, figures->bins[i].floor_ns);
        put(out, ",");
        put_number(out, figures->bins[i].count);
    }
    put(out, figures->bin_count ? "]]}" : "}");
}

/* The members "calls" and "issued", each on a new line, with one line to each call. */
static void put_usage(struct output *out, const struct usage *usage, size_t indent)
{
    for (unsigned view = 0; view < VIEW_COUNT; view++) {
        put(out, ",\n");
        put_spaces(out, indent);
        put_key(out, "", view_keys[view]);
        put(out, "{");
        const char *lead = "\n";
        for (unsigned call = 0; call < CALL_COUNT; call++) {
            if (!usage->of[view][call])
                continue;
            put(out, lead);
            put_spaces(out, indent + 2);
            put_key(out, "", call_name(call));
            put_figures(out, usage->of[view][call]);
            lead = ",\n";
        }
        put(out, "}");
    }
}

static void put_groups(struct output *out, const char *key, const struct subtotal *group)
{
    put_key(out, ",\n  ", key);
    put(out, "{");
    for (const char *lead = "\n    "; group; group = group->next, lead = ",\n    ") {
        put_key(out, lead, group->name);
        flag_member(out, "{", "spill", group->spill);
        put_usage(out, &group->usage, 6);
        put(out, "}");
    }
    put(out, "}");
}

static void put_files(struct output *out, const struct subtotal *file)
{
    put(out, ",\n  \"files\": [");
    for (; file; file = file->next) {
        string_member(out, "\n    {", "path", file->name);
        string_member(out, ", ", "class", file->class);
        flag_member(out, ", ", "spill", file->spill);
        put_usage(out, &file->usage, 6);
        put(out, file->next ? "}," : "}");
    }
    put(out, "]");
}

static void put_rules(struct output *out, const struct rule_report *rule, bool uncoded)
{
    put(out, ",\n  \"rules\": [");
    for (; rule; rule = rule->next) {
        string_member(out, "\n    {", "rule", rule->text);
        number_member(out, ", ", "files", rule->files);
        number_member(out, ", ", "rewritten", rule->rewritten);
        object_member(out, ", ", "passed", rule->passed);
        put(out, ", \"steps\": [");
        for (const struct step_report *step = rule->steps; step; step = step->next) {
            string_member(out, "\n      {", "policy", step->policy);
            object_member(out, ", ", "figures", step->figures);
            object_member(out, ", ", "labels", step->labels);
            put(out, step->next ? "}," : "}");
        }
        put(out, "]");
        if (!uncoded) {
            flag_member(out, ", ", "only_counts", rule->only_counts);
            flag_member(out, ", ", "acts_at_open", rule->acts_at_open);
        }
        put(out, rule->next ? "}," : "}");
    }
    put(out, "]");
}

static void put_warnings(struct output *out, const struct diagnostic *each)
{
    put(out, ",\n  \"warnings\": [");
    for (; each; each = each->next) {
        put_string(out, each->message);
        put(out, each->next ? ", " : "");
    }
    put(out, "]");
}

static void put_diagnostics(struct output *out, const struct diagnostic *each)
{
    put(out, ",\n  \"diagnostics\": [");
    for (; each; each = each->next) {
        string_member(out, "\n    {", "code", each->code);
        string_member(out, ", ", "message", each->message);
        string_member(out, ", ", "subject", each->subject);
        number_member(out, ", ", "count", each->count);
        if (each->rule == NO_RULE)
            put(out, ", \"rule\": null");
        else
            number_member(out, ", ", "rule", (uint64_t)each->rule);
        put(out, each->next ? "}," : "}");
    }
    put(out, "]");
}

static void time_member(struct output *out, const char *lead, uint64_t us)
{
    char fraction[8];
    struct text text = text_in(fraction, sizeof fraction);
    text_add_number(&text, us % 1000000 + 1000000); /* the extra 1 keeps the zeros */
    fraction[0] = '.';
    number_member(out, lead, "time", us / 1000000);
    put(out, fraction);
}

static void put_slowest(struct output *out, const struct slow_report *each)
{
    put(out, ",\n  \"slowest\": [");
    for (; each; each = each->next) {
        time_member(out, "\n    {", each->time_us);
        number_member(out, ", ", "pid", each->pid);
        string_member(out, ", ", "role", each->role);
        string_member(out, ", ", "call", each->call);
        string_member(out, ", ", "path", each->path);
        number_member(out, ", ", "duration_ns", each->duration_ns);
        put(out, each->next ? "}," : "}");
    }
    put(out, "]");
}

static void put_history(struct output *out, const struct report *report)
{
    number_member(out, ",\n  ", "policy_changes", report->changes);
    put(out, ",\n  \"policy_history\": [");
    for (const struct period *each = report->history; each; each = each->next) {
        time_member(out, "\n    {", each->time_us);
        number_member(out, ", ", "elapsed_ns", each->elapsed_ns);
        string_member(out, ", ", "policy", each->policy);
        put(out, each->next ? "}," : "}");
    }
    put(out, "]");
}

static void put_system(struct output *out, const struct report *report)
{
    string_member(out, ",\n  \"system\": {", "kernel", report->kernel);
    put(out, ", \"filesystems\": [");
    for (const struct filesystem *each = report->filesystems; each; each = each->next) {
        string_member(out, "\n    {", "mount", each->mount);
        string_member(out, ", ", "type", each->type);
        string_member(out, ", ", "options", each->options);
        string_member(out, ", ", "scheduler", each->scheduler);
        put(out, each->next ? "}," : "}");
    }
    put(out, "]}");
}

void report_write_json(struct output *out, const struct report *report)
{
    const char *line = ",\n  ";
    string_member(out, "{\n  ", "format", REPORT_FORMAT);
    number_member(out, line, "version", REPORT_VERSION);
    list_member(out, line, "command", report->command);
    string_member(out, line, "policy", report->policy);
    flag_member(out, line, "durable", report->durability == DURABLE_YES);
    flag_member(out, line, "live", report->live);
    number_member(out, line, "pid", report->pid);
    number_member(out, line, "elapsed_ns", report->elapsed_ns);
    number_member(out, line, "processes", report->processes);
    put_system(out, report);
    put_rules(out, report->rules, report->uncoded);
    list_member(out, line, "unseen", report->unseen);
    put_warnings(out, report->diagnostics);
    put_usage(out, &report->usage, 2);
    put_groups(out, "classes", report->classes);
    put_groups(out, "roles", report->roles);
    put_files(out, report->files);
    if (!report->uncoded) {
        string_member(out, line, "durability", durability_names[report->durability]);
        put_diagnostics(out, report->diagnostics);
    }
    if (report->has_slowest)
        put_slowest(out, report->slowest);
    if (report->history)
        put_history(out, report);
    if (report->untimed)
        object_member(out, line, "untimed", report->untimed);
    put(out, "\n}\n");
}
