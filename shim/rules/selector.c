#include "selector.h"

#include <string.h>

static const char *const key_names[] = {
    [KEY_PATH] = "path", [KEY_ROLE] = "role", [KEY_CLASS] = "class", NULL};

static const char *class_at(const void *unused, unsigned index)
{
    (void)unused;
    return index < CLASS_COUNT ? class_name((enum file_class)index) : NULL;
}

/* Moves past a leading `key=`. An '=' that follows a slash or a star is part of a path. */
static bool take_key(struct span *text, struct span *key)
{
    struct span rest = *text;
    *key = span_take(&rest, '=');
    if (!rest.start)
        return false;
    for (size_t i = 0; i < key->length; i++)
        if (strchr("/*,", key->start[i]))
            return false;
    *text = rest;
    return true;
}

static char fold_role_letter(char letter)
{
    return (char)(letter == ' ' || letter == '/' ? '_' : name_fold(letter));
}

static void fold_role_pattern(char *pattern)
{
    for (bool in_set = false; *pattern; pattern++) {
        in_set = *pattern == '[' || (in_set && *pattern != ']');
        if (!in_set || *pattern != '-')
            *pattern = fold_role_letter(*pattern);
    }
}

static bool parse_word(struct parser *parser, struct span word, struct term *term,
                       unsigned *classes)
{
    struct span rest = word, key;
    if (!word.length)
        return parser_fail(parser, "a %s is missing in the selector", key_names[term->key]);
    if (term->word_count + *classes > 0 && take_key(&rest, &key))
        return parser_fail(parser, "%q follows a ',': join terms with '&', or escape the '='",
                           word);
    if (word.start[0] == '!')
        return parser_fail(parser, "misplaced '!' in %q: it goes before the whole term", word);
    if (term->key == KEY_CLASS) {
        struct vocabulary names = {class_at, NULL};
        int class = vocabulary_find(names, word);
        if (class < 0) {
            parser_fail(parser, "unknown class %q", word);
            return parser_suggest(parser, names, word);
        }
        *classes |= 1U << class;
        return true;
    }
    char *pattern = parser_copy(parser, word);
    if (term->key == KEY_ROLE)
        fold_role_pattern(pattern);
    const char *fault = glob_compile(pattern, &term->words[term->word_count++]);
    return !fault || parser_fail(parser, "the %s %q %s", key_names[term->key], word, fault);
}

static bool parse_term(struct parser *parser, struct span text, struct selector *selector)
{
    struct term term = {.key = KEY_PATH, .negated = text.length && text.start[0] == '!'};
    struct span key;
    text = span_after(text, term.negated);
    if (take_key(&text, &key)) {
        int index = vocabulary_find(vocabulary_of(key_names), key);
        if (index < 0) {
            parser_fail(parser, "unknown selector key %q", key);
            if (key.length && key.start[key.length - 1] == '!')
                return parser_fail(parser, "; '!' goes before the key, as in !class=wal");
            return parser_suggest(parser, vocabulary_of(key_names), key);
        }
        term.key = (enum term_key)index;
    }
    unsigned classes = 0;
    term.words = parser_take(parser, span_count_pieces(text, ',') * sizeof *term.words);
    while (text.start)
        if (!parse_word(parser, span_take(&text, ','), &term, &classes))
            return false;

    if (term.key == KEY_CLASS)
        selector->classes &= term.negated ? ~classes : classes;
    else
        selector->terms[selector->term_count++] = term;
    selector->has_role |= term.key == KEY_ROLE;
    selector->selects_files |= term.key != KEY_ROLE;
    selector->names_wal |= !term.negated && (term.key == KEY_PATH || (classes & 1U << CLASS_WAL));
    return true;
}

const struct selector *selector_parse(struct parser *parser, struct span text)
{
    struct selector *selector = parser_take(parser, sizeof *selector);
    selector->classes = ALL_CLASSES;
    selector->terms = parser_take(parser, span_count_pieces(text, '&') * sizeof *selector->terms);
    for (struct span rest = text; rest.start;)
        if (!parse_term(parser, span_take(&rest, '&'), selector))
            return NULL;
    if (selector->classes)
        return selector;
    parser_fail(parser, "the selector %q can never match: a file has exactly one class", text);
    return NULL;
}

static bool words_include(const struct term *all, const struct term *some)
{
    for (unsigned i = 0; i < some->word_count; i++) {
        const struct glob *word = &some->words[i];
        bool found = false;
        for (unsigned j = 0; j < all->word_count && !found; j++)
            found = all->words[j].subtree == word->subtree &&
                    strcmp(all->words[j].pattern, word->pattern) == 0;
        if (!found)
            return false;
    }
    return true;
}

static bool term_implies(const struct term *given, const struct term *wanted)
{
    if (given->key != wanted->key || given->negated != wanted->negated)
        return false;
    return given->negated ? words_include(given, wanted) : words_include(wanted, given);
}

bool selector_covers(const struct selector *wider, const struct selector *narrower)
{
    for (unsigned i = 0; wider && i < wider->term_count; i++) {
        bool implied = false;
        for (unsigned j = 0; narrower && j < narrower->term_count && !implied; j++)
            implied = term_implies(&narrower->terms[j], &wider->terms[i]);
        if (!implied)
            return false;
    }
    return true;
}

/* Whether the terms with this key hold. A word may match either spelling of the subject. */
static bool terms_hold(const struct selector *selector, enum term_key key, const char *subject,
                       const char *alias)
{
    for (unsigned i = 0; i < selector->term_count; i++) {
        const struct term *term = &selector->terms[i];
        if (term->key != key)
            continue;
        bool found = false;
        for (unsigned j = 0; j < term->word_count && !found; j++)
            found = glob_matches(&term->words[j], subject) ||
                    (alias != subject && glob_matches(&term->words[j], alias));
        if (found == term->negated)
            return false;
    }
    return true;
}

unsigned rules_match_file(const struct ruleset *set, const char *opened, const char *resolved,
                          enum file_class class, uint64_t *role_rules)
{
    unsigned role_rule = 0;
    *role_rules = 0;
    for (unsigned i = 0; i < set->count; i++) {
        const struct selector *selector = set->rules[i].selector;
        if (!selector)
            return i;
        bool holds =
            (selector->classes & 1U << class) && terms_hold(selector, KEY_PATH, opened, resolved);
        if (selector->has_role)
            *role_rules |= (uint64_t)holds << role_rule++;
        else if (holds)
            return i;
    }
    return set->count;
}

uint64_t rules_match_role(const struct ruleset *set, const char *role)
{
    char folded[ROLE_SIZE] = {0};
    for (size_t i = 0; i < ROLE_SIZE - 1 && role[i]; i++)
        folded[i] = fold_role_letter(role[i]);
    uint64_t holding = 0;
    for (unsigned i = 0; i < set->role_rule_count; i++)
        if (terms_hold(set->rules[set->role_rules[i]].selector, KEY_ROLE, folded, folded))
            holding |= (uint64_t)1 << i;
    return holding;
}
