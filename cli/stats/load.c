/* Reads a JSON dump. A member may be absent or unknown, but one of the wrong type is an error. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/stats/stats.h"

/* Each is several times what the largest run gives. */
enum {
    MAX_DUMP_MIB = 256,
    MAX_PARSED_MIB = 1024,
    LONGEST_LIST = 1 << 16,
    LARGEST_OBJECT = 1 << 10
};

struct loader {
    const char *path;
    struct pool *pool;
};

static json_t *expect(const struct loader *loader, json_t *value, const char *key, json_type type)
{
    static const char *const names[] = {[JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "a list",
                                        [JSON_STRING] = "a string",
                                        [JSON_TRUE] = "true or false"};
    if (value && (json_is_false(value) ? JSON_TRUE : json_typeof(value)) != type)
        fail("%s is not a valid dump: expected %s at \"%s\"", loader->path, names[type], key);
    if (json_array_size(value) > LONGEST_LIST || json_object_size(value) > LARGEST_OBJECT)
        fail("%s is not a valid dump: \"%s\" has more than %d members", loader->path, key,
             type == JSON_ARRAY ? LONGEST_LIST : LARGEST_OBJECT);
    return value;
}

static json_t *member(const struct loader *loader, json_t *object, const char *key, json_type type)
{
    return expect(loader, json_object_get(object, key), key, type);
}

/* Tools that keep numbers as doubles write 81000000 back as 8.1e7. */
static uint64_t number_of(const struct loader *loader, json_t *value, const char *key)
{
    if (!value)
        return 0;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return (uint64_t)json_integer_value(value);
    double real = json_is_real(value) ? json_real_value(value) : -1;
    if (real < 0 || real >= 0x1p64 || (double)(uint64_t)real != real)
        fail("%s is not a valid dump: expected a whole number at \"%s\"", loader->path, key);
    return (uint64_t)real;
}

static uint64_t number(const struct loader *loader, json_t *object, const char *key)
{
    return number_of(loader, json_object_get(object, key), key);
}

static const char *copy(const struct loader *loader, const char *string)
{
    return string ? pool_copy(loader->pool, string, strlen(string)) : "";
}

static const char *string(const struct loader *loader, json_t *object, const char *key)
{
    return copy(loader, json_string_value(member(loader, object, key, JSON_STRING)));
}

static bool flag(const struct loader *loader, json_t *object, const char *key)
{
    json_t *value = member(loader, object, key, JSON_TRUE);
    return json_is_true(value);
}

static void *take(const struct loader *loader, size_t size)
{
    void *memory = pool_take(loader->pool, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

/* Element `index` of the list at `key`, or NULL past its end. */
static json_t *element(const struct loader *loader, json_t *object, const char *key, size_t index,
                       json_type type)
{
    return expect(loader, json_array_get(member(loader, object, key, JSON_ARRAY), index), key,
                  type);
}

static void load_strings(const struct loader *loader, json_t *object, const char *key,
                         struct entry **end)
{
    json_t *value;
    for (size_t i = 0; (value = element(loader, object, key, i, JSON_STRING)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->name = copy(loader, json_string_value(value));
        end = &(*end)->next;
    }
}

static void load_named(const struct loader *loader, json_t *object, const char *key,
                       struct entry **end)
{
    json_t *entries = member(loader, object, key, JSON_OBJECT);
    const char *name;
    json_t *value;
    json_object_foreach(entries, name, value)
    {
        *end = take(loader, sizeof **end);
        (*end)->name = copy(loader, name);
        if (json_is_string(value))
            (*end)->text = copy(loader, json_string_value(value));
        else
            (*end)->number = number_of(loader, value, name);
        end = &(*end)->next;
    }
}

static const struct figures *load_figures(const struct loader *loader, json_t *object)
{
    struct figures *figures = take(loader, sizeof *figures);
    figures->count = number(loader, object, "count");
    figures->errors = number(loader, object, "errors");
    figures->bytes = number(loader, object, "bytes");
    figures->total_ns = number(loader, object, "total_ns");
    figures->max_ns = number(loader, object, "max_ns");
    figures->has_percentiles = true;
    for (unsigned i = 0; i < PERCENTILE_COUNT; i++) {
        figures->percentile_ns[i] = number(loader, object, percentile_keys[i]);
        figures->has_percentiles &= json_object_get(object, percentile_keys[i]) != NULL;
    }
    figures->bin_count = json_array_size(member(loader, object, "histogram", JSON_ARRAY));
    figures->bins = take(loader, figures->bin_count * sizeof *figures->bins);
    for (size_t i = 0; i < figures->bin_count; i++) {
        json_t *pair = element(loader, object, "histogram", i, JSON_ARRAY);
        figures->bins[i].floor_ns = number_of(loader, json_array_get(pair, 0), "histogram");
        figures->bins[i].count = number_of(loader, json_array_get(pair, 1), "histogram");
    }
    return figures;
}

static void load_usage(const struct loader *loader, json_t *object, struct usage *usage)
{
    for (unsigned view = 0; view < VIEW_COUNT; view++) {
        json_t *calls = member(loader, object, view_keys[view], JSON_OBJECT);
        for (unsigned call = 0; call < CALL_COUNT; call++) {
            json_t *figures = member(loader, calls, call_name(call), JSON_OBJECT);
            usage->of[view][call] = figures ? load_figures(loader, figures) : NULL;
        }
    }
}

static struct subtotal *load_group(const struct loader *loader, json_t *object, const char *name)
{
    struct subtotal *group = take(loader, sizeof *group);
    group->name = name;
    group->spill = flag(loader, object, "spill");
    load_usage(loader, object, &group->usage);
    return group;
}

static void load_groups(const struct loader *loader, json_t *root, const char *key,
                        struct subtotal **end)
{
    json_t *groups = member(loader, root, key, JSON_OBJECT);
    const char *name;
    json_t *value;
    json_object_foreach(groups, name, value)
    {
        *end = load_group(loader, expect(loader, value, name, JSON_OBJECT), copy(loader, name));
        end = &(*end)->next;
    }
}

static void load_files(const struct loader *loader, json_t *root, struct subtotal **end)
{
    json_t *file;
    for (size_t i = 0; (file = element(loader, root, "files", i, JSON_OBJECT)); i++) {
        *end = load_group(loader, file, string(loader, file, "path"));
        (*end)->class = string(loader, file, "class");
        end = &(*end)->next;
    }
}

static void load_steps(const struct loader *loader, json_t *rule, struct step_report **end)
{
    json_t *step;
    for (size_t i = 0; (step = element(loader, rule, "steps", i, JSON_OBJECT)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->policy = string(loader, step, "policy");
        load_named(loader, step, "figures", &(*end)->figures);
        load_named(loader, step, "labels", &(*end)->labels);
        end = &(*end)->next;
    }
}

static void load_rules(const struct loader *loader, json_t *root, struct rule_report **end)
{
    json_t *rule;
    for (size_t i = 0; (rule = element(loader, root, "rules", i, JSON_OBJECT)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->text = string(loader, rule, "rule");
        (*end)->files = number(loader, rule, "files");
        (*end)->rewritten = number(loader, rule, "rewritten");
        (*end)->only_counts = flag(loader, rule, "only_counts");
        (*end)->acts_at_open = flag(loader, rule, "acts_at_open");
        load_named(loader, rule, "passed", &(*end)->passed);
        load_steps(loader, rule, &(*end)->steps);
        end = &(*end)->next;
    }
}

/* Every dump has the sentences. One without "diagnostics" has no codes for them. */
static void load_diagnostics(const struct loader *loader, json_t *root, struct diagnostic **end)
{
    json_t *sentence;
    for (size_t i = 0; (sentence = element(loader, root, "warnings", i, JSON_STRING)); i++) {
        json_t *details = element(loader, root, "diagnostics", i, JSON_OBJECT);
        json_t *rule = json_object_get(details, "rule");
        *end = take(loader, sizeof **end);
        (*end)->code = string(loader, details, "code");
        (*end)->message = copy(loader, json_string_value(sentence));
        (*end)->subject = string(loader, details, "subject");
        (*end)->count = number(loader, details, "count");
        (*end)->rule = json_is_number(rule) ? (int64_t)number_of(loader, rule, "rule") : NO_RULE;
        end = &(*end)->next;
    }
}

static uint64_t time_of(const struct loader *loader, json_t *object)
{
    json_t *value = json_object_get(object, "time");
    double seconds = json_number_value(value);
    if (value && (!json_is_number(value) || seconds < 0 || seconds > 1e12))
        fail("%s is not a valid dump: expected seconds since 1970 at \"time\"", loader->path);
    uint64_t whole = (uint64_t)seconds;
    return whole * 1000000 + (uint64_t)((seconds - (double)whole) * 2e6 + 1) / 2;
}

static void load_slowest(const struct loader *loader, json_t *root, struct slow_report **end)
{
    json_t *each;
    for (size_t i = 0; (each = element(loader, root, "slowest", i, JSON_OBJECT)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->time_us = time_of(loader, each);
        (*end)->pid = number(loader, each, "pid");
        (*end)->role = string(loader, each, "role");
        (*end)->call = string(loader, each, "call");
        (*end)->path = string(loader, each, "path");
        (*end)->duration_ns = number(loader, each, "duration_ns");
        end = &(*end)->next;
    }
}

static void load_history(const struct loader *loader, json_t *root, struct period **end)
{
    json_t *each;
    for (size_t i = 0; (each = element(loader, root, "policy_history", i, JSON_OBJECT)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->time_us = time_of(loader, each);
        (*end)->elapsed_ns = number(loader, each, "elapsed_ns");
        (*end)->policy = string(loader, each, "policy");
        end = &(*end)->next;
    }
}

static enum durability load_durability(const struct loader *loader, json_t *root)
{
    if (flag(loader, root, "durable"))
        return DURABLE_YES;
    const char *name = string(loader, root, "durability");
    return strcmp(name, durability_names[DURABLE_UNKNOWN]) == 0 ? DURABLE_UNKNOWN : DURABLE_NO;
}

static void load_system(const struct loader *loader, json_t *system, struct report *report)
{
    report->kernel = string(loader, system, "kernel");
    struct filesystem **end = &report->filesystems;
    json_t *each;
    for (size_t i = 0; (each = element(loader, system, "filesystems", i, JSON_OBJECT)); i++) {
        *end = take(loader, sizeof **end);
        (*end)->mount = string(loader, each, "mount");
        (*end)->type = string(loader, each, "type");
        (*end)->options = string(loader, each, "options");
        (*end)->scheduler = string(loader, each, "scheduler");
        end = &(*end)->next;
    }
}

/* Takes off a byte-order mark, and says what a file that cannot be JSON looks like. */
static void check_start(FILE *file, const char *path)
{
    int first = getc(file);
    if (first == 0xef && getc(file) == 0xbb && getc(file) == 0xbf)
        first = getc(file);
    if (ferror(file))
        fail("cannot read %s: %s", path, strerror(errno));
    if (first == EOF)
        fail("%s is empty: a dump is written when the run's last process ends", path);
    if (first == 0)
        fail("%s is not a dump: it begins with a zero byte, as binary data or UTF-16 does", path);
    if (first == 0xff || first == 0xfe)
        fail("%s is not UTF-8: if it is UTF-16, convert it with iconv", path);
    if (first == 'C')
        fail("%s is not JSON: a dump is a table unless its name ends in .json", path);
    ungetc(first, file);
}

/* jansson gives its allocator no context. */
static struct {
    const char *path;
    size_t read, allocated;
} parsing;

static void check_size(uint64_t size)
{
    if (size > (uint64_t)MAX_DUMP_MIB << 20)
        fail("%s is too large for a dump: the limit is %d MiB", parsing.path, MAX_DUMP_MIB);
}

static size_t read_within_limit(void *buffer, size_t size, void *file)
{
    size_t got = fread(buffer, 1, size, file);
    check_size(parsing.read += got);
    return got;
}

static void *allocate_within_limit(size_t size)
{
    parsing.allocated += size;
    if (parsing.allocated > (size_t)MAX_PARSED_MIB << 20)
        fail("%s is too large for a dump: reading it would take over %d MiB of memory",
             parsing.path, MAX_PARSED_MIB);
    return malloc(size);
}

static json_t *read_json(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        fail("cannot read %s: %s", path, strerror(errno));
    check_start(file, path);
    parsing.path = path;
    parsing.read = parsing.allocated = 0;
    struct stat status;
    if (fstat(fileno(file), &status) == 0)
        check_size((uint64_t)status.st_size);
    json_set_alloc_funcs(allocate_within_limit, free);
    json_error_t error;
    json_t *root = json_load_callback(read_within_limit, file, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        fail("%s is not valid JSON: line %d: %s", path, error.line, error.text);
    if (file != stdin)
        fclose(file);
    return root;
}

static void check_format(const struct loader *loader, json_t *root)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    if (!format || strcmp(format, REPORT_FORMAT) != 0)
        fail("%s is not a dump: its \"format\" is not \"%s\"", loader->path, REPORT_FORMAT);
    static const char *const required[] = {"version", "policy", "durable", "calls"};
    uint64_t version = number(loader, root, "version");
    if (json_object_get(root, "version") && version != REPORT_VERSION)
        fail("%s has format version %ju, and syncshim %s reads only version %d", loader->path,
             (uintmax_t)version, SYNCSHIM_VERSION, REPORT_VERSION);
    for (size_t i = 0; i < LENGTH_OF(required); i++)
        if (!json_object_get(root, required[i]))
            fail("%s is not a valid dump: it has no \"%s\"", loader->path, required[i]);
}

void report_load(struct report *report, const char *path)
{
    const struct loader *loader = &(struct loader){path, &report->pool};
    json_t *root = read_json(path);
    check_format(loader, root);
    load_strings(loader, root, "command", &report->command);
    report->policy = string(loader, root, "policy");
    report->durability = load_durability(loader, root);
    report->live = flag(loader, root, "live");
    report->pid = number(loader, root, "pid");
    report->elapsed_ns = number(loader, root, "elapsed_ns");
    report->processes = number(loader, root, "processes");
    load_system(loader, member(loader, root, "system", JSON_OBJECT), report);
    load_usage(loader, root, &report->usage);
    load_groups(loader, root, "classes", &report->classes);
    load_groups(loader, root, "roles", &report->roles);
    load_files(loader, root, &report->files);
    load_rules(loader, root, &report->rules);
    load_strings(loader, root, "unseen", &report->unseen);
    report->uncoded = !json_object_get(root, "diagnostics");
    load_diagnostics(loader, root, &report->diagnostics);
    report->has_slowest = json_object_get(root, "slowest");
    load_slowest(loader, root, &report->slowest);
    report->changes = number(loader, root, "policy_changes");
    load_history(loader, root, &report->history);
    load_named(loader, root, "untimed", &report->untimed);
    json_decref(root);
    if (report->pool.exhausted)
        fail("out of memory");
}
