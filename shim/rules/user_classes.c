/* The user's own classes: "wal=GLOB,GLOB;data=GLOB". */
#include <string.h>

#include "glob.h"
#include "syntax.h"

struct assignment {
    struct glob glob;
    enum file_class class;
};

static struct assignment *assignments;
static unsigned assignment_count;

/* A directory is always of class dir, and nothing else is. */
static const enum file_class assignable[] = {CLASS_WAL, CLASS_DATA, CLASS_TEMP, CLASS_OTHER};

static const char *assignable_at(const void *unused, unsigned index)
{
    (void)unused;
    return index < LENGTH_OF(assignable) ? class_name(assignable[index]) : NULL;
}

static bool add_glob(struct parser *parser, struct span word, enum file_class class)
{
    if (!word.length)
        return parser_fail(parser, "a glob is missing for the class %s", class_name(class));
    struct span rest = word, key = span_take(&rest, '=');
    if (rest.start && vocabulary_find((struct vocabulary){assignable_at, NULL}, key) >= 0)
        return parser_fail(parser, "%q is no glob: part classes with ';', or escape the '='", word);
    struct assignment *added = &assignments[assignment_count++];
    added->class = class;
    const char *fault = glob_compile(parser_copy(parser, word), &added->glob);
    return !fault || parser_fail(parser, "the glob %q %s", word, fault);
}

static bool add_entry(struct parser *parser, struct span entry)
{
    struct vocabulary names = {assignable_at, NULL};
    struct span globs = entry, name = span_take(&globs, '=');
    if (!globs.start)
        return parser_fail(parser, "%q is not CLASS=GLOB, as in 'wal=*.redo'", entry);
    int index = vocabulary_find(names, name);
    if (index < 0) {
        parser_fail(parser, "%q is no class of files", name);
        return parser_suggest(parser, names, name);
    }
    while (globs.start)
        if (!add_glob(parser, span_take(&globs, ','), assignable[index]))
            return false;
    return true;
}

bool user_classes_define(const char *text, char error[RULES_ERROR_SIZE])
{
    assignment_count = 0;
    if (!text || !text[0])
        return true;
    struct parser parser = {.error = text_in(error, RULES_ERROR_SIZE)};
    parser_fail(&parser, "--class or " CLASSES_VARIABLE ": ");
    if (strnlen(text, MAX_RULES_TEXT + 1) > MAX_RULES_TEXT)
        return parser_fail(&parser, "the most is %u KiB", (unsigned)MAX_RULES_TEXT / 1024);

    /* No byte gives rise to more than one assignment, and its copy with the padding. */
    struct span rest = span_of(text);
    parser.unused = pages_take((rest.length + 1) * (sizeof *assignments + 32));
    if (!parser.unused)
        return parser_fail(&parser, "no memory");
    assignments = parser_take(&parser, rest.length * sizeof *assignments);
    while (rest.start) {
        struct span entry = span_take(&rest, ';');
        if (entry.length && !add_entry(&parser, entry)) {
            assignment_count = 0;
            return false;
        }
    }
    return true;
}

enum file_class class_of_file(const char *opened, const char *resolved, enum file_class unnamed)
{
    bool two_names = opened != resolved;
    for (unsigned i = 0; i < assignment_count; i++) {
        const struct glob *glob = &assignments[i].glob;
        if (glob_matches(glob, resolved) || (two_names && glob_matches(glob, opened)))
            return assignments[i].class;
    }
    enum file_class class = class_of_path(resolved);
    if (class == CLASS_OTHER && two_names)
        class = class_of_path(opened);
    return class == CLASS_OTHER ? unnamed : class;
}
