#include "syntax.h"

#include <stdarg.h>
#include <string.h>

enum { LONGEST_QUOTE = 60, LONGEST_WORD = 32 };

struct span span_of(const char *string)
{
    return (struct span){string, strlen(string)};
}

struct span span_after(struct span span, size_t count)
{
    return (struct span){span.start + count, span.length - count};
}

static bool is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

struct span span_trim(struct span span)
{
    while (span.length && is_space(span.start[0]))
        span = span_after(span, 1);
    size_t kept = 0;
    for (size_t i = 0; i < span.length; i++) {
        if (span.start[i] == '\\' && i + 1 < span.length)
            kept = ++i + 1;
        else if (!is_space(span.start[i]))
            kept = i + 1;
    }
    return (struct span){span.start, kept};
}

struct span span_take(struct span *rest, char separator)
{
    struct span piece = *rest;
    *rest = (struct span){0};
    for (size_t i = 0; i < piece.length; i++) {
        if (piece.start[i] == '\\') {
            i++;
        } else if (piece.start[i] == separator) {
            *rest = span_after(piece, i + 1);
            piece.length = i;
        }
    }
    return span_trim(piece);
}

unsigned span_count_pieces(struct span span, char separator)
{
    unsigned count = 0;
    for (; span.start; count++)
        span_take(&span, separator);
    return count;
}

char name_fold(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return (char)(letter - 'A' + 'a');
    return (char)(letter == '-' ? '_' : letter);
}

bool span_is(struct span span, const char *name)
{
    for (size_t i = 0; i < span.length; i++)
        if (name_fold(span.start[i]) != name_fold(name[i]))
            return false;
    return name[span.length] == '\0';
}

void *parser_take(struct parser *parser, size_t size)
{
    void *taken = parser->unused;
    parser->unused += (size + 7) & ~(size_t)7;
    return taken;
}

char *parser_copy(struct parser *parser, struct span span)
{
    return memcpy(parser_take(parser, span.length + 1), span.start, span.length);
}

static void add_quoted(struct text *text, struct span span)
{
    /* The limit is on what is shown, so that the advice after it always fits. */
    size_t limit = text->length + LONGEST_QUOTE;
    size_t i = 0;
    text_add(text, "'");
    for (; i < span.length; i++) {
        bool inside_character = (span.start[i] & 0xc0) == 0x80;
        if (text->length > limit + (inside_character ? 3 : 0))
            break;
        text_add_printable(text, span.start + i, 1);
    }
    text_add(text, i < span.length ? "...'" : "'");
}

bool parser_fail(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%')
            text_add_bytes(&parser->error, format, 1);
        else if (*++format == 's')
            text_add(&parser->error, va_arg(arguments, const char *));
        else if (*format == 'q')
            add_quoted(&parser->error, va_arg(arguments, struct span));
        else
            text_add_number(&parser->error, va_arg(arguments, unsigned));
    }
    va_end(arguments);
    return false;
}

static const char *name_at(const void *names, unsigned index)
{
    return ((const char *const *)names)[index];
}

struct vocabulary vocabulary_of(const char *const *names)
{
    return (struct vocabulary){name_at, names};
}

int vocabulary_find(struct vocabulary vocabulary, struct span word)
{
    const char *name;
    for (unsigned i = 0; (name = vocabulary.at(vocabulary.source, i)); i++)
        if (span_is(word, name))
            return (int)i;
    return -1;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(struct span a, struct span b)
{
    if (a.length > LONGEST_WORD || b.length > LONGEST_WORD)
        return a.length + b.length;
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            size_t best = i + j;
            if (i && j) {
                char x = name_fold(a.start[i - 1]), y = name_fold(b.start[j - 1]);
                best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = least(best, cost[i - 1][j - 1] + (x == y ? 0U : 1U));
                if (i > 1 && j > 1 && x == name_fold(b.start[j - 2]) &&
                    y == name_fold(a.start[i - 2]))
                    best = least(best, cost[i - 2][j - 2] + 1U);
            }
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.length][b.length];
}

static const char *nearest(struct vocabulary vocabulary, struct span word)
{
    const char *best = NULL, *name;
    size_t best_distance = SIZE_MAX;
    for (unsigned i = 0; (name = vocabulary.at(vocabulary.source, i)); i++) {
        struct span valid = span_of(name);
        size_t distance = edit_distance(word, valid);
        size_t common = least(word.length, valid.length);
        bool same_start = common >= 3 && edit_distance((struct span){word.start, common},
                                                       (struct span){name, common}) == 0;
        bool near = distance <= (common + 2) / 3 && distance < common;
        if ((near || same_start) && distance < best_distance) {
            best = name;
            best_distance = distance;
        }
    }
    return best;
}

bool parser_suggest(struct parser *parser, struct vocabulary vocabulary, struct span word)
{
    const char *name = nearest(vocabulary, word);
    if (name)
        return parser_fail(parser, "; did you mean '%s'?", name);
    for (unsigned i = 0; (name = vocabulary.at(vocabulary.source, i)); i++)
        parser_fail(parser, i ? ", %s" : "; choose from %s", name);
    return false;
}
