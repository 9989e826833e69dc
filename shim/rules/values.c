/* The values of options: sizes, times, counts, flags, choices, probabilities and error names. */
#include "syntax.h"

struct unit {
    const char *name;
    int64_t factor;
};

#define SIZE_UNIT(letter, shift)                                                                   \
    {letter, 1LL << (shift)}, {letter "B", 1LL << (shift)},                                        \
    {                                                                                              \
        letter "iB", 1LL << (shift)                                                                \
    }

/* In rising order; of units with one factor, messages use the first. */
static const struct unit size_units[] = {
    {"", 1},
    {"B", 1},
    SIZE_UNIT("K", 10),
    SIZE_UNIT("M", 20),
    SIZE_UNIT("G", 30),
    SIZE_UNIT("T", 40),
    {0},
};
static const struct unit time_units[] = {
    {"ns", 1},
    {"us", 1000},
    {"\xc2\xb5s", 1000},
    {"ms", 1000000},
    {"s", 1000000000},
    {"min", 60000000000LL},
    {0},
};
static const struct unit count_units[] = {{"", 1}, {0}};
static const struct unit probability_units[] = {
    {"%", PROBABILITY_ONE / 100}, {"", PROBABILITY_ONE}, {0}};

static const struct quantity {
    const struct unit *units;
    const char *expected;
} quantities[] = {
    [OPTION_SIZE] = {size_units, "a size such as 256K, 32M or 1.5G"},
    [OPTION_TIME] = {time_units, "a time with its unit, such as 500us, 2ms or 1.5s"},
    [OPTION_COUNT] = {count_units, "a whole number"},
    [OPTION_PROBABILITY] = {probability_units, "a probability such as 0.01 or 1%"},
};

/* False and true take turns. */
static const char *const flag_names[] = {"0", "1", "no", "yes", "off", "on", "false", "true", NULL};

/* What the manuals of write(2) and fsync(2) list, and what file systems return besides. */
static const struct unit error_names[] = {
#define E(name)                                                                                    \
    {                                                                                              \
#name, name                                                                                \
    }
    E(EIO),       E(ENOSPC), E(EDQUOT),  E(EROFS),     E(EINTR),   E(EAGAIN),  E(EBADF),
    E(EINVAL),    E(EFBIG),  E(EPERM),   E(EACCES),    E(ENOMEM),  E(ENODEV),  E(ENXIO),
    E(ESTALE),    E(ENOSYS), E(ENOTSUP), E(ETIMEDOUT), E(EBUSY),   E(ENOENT),  E(EOPNOTSUPP),
    E(EREMOTEIO), E(EPIPE),  E(EFAULT),  E(EUCLEAN),   E(EBADMSG), E(ENODATA), E(EMFILE),
    E(ENFILE),    E(EEXIST), E(EXDEV),   {0},
#undef E
};

static const char *unit_at(const void *units, unsigned index)
{
    return ((const struct unit *)units)[index].name;
}

enum reading { READ_FINE, READ_MALFORMED, READ_TOO_LARGE, READ_TOO_FINE };

/* In whole numbers throughout: strtod depends on the locale, and 0.1 is no double. */
static enum reading read_quantity(struct span text, const struct unit *units, int64_t *value)
{
    const unsigned __int128 plenty = (unsigned __int128)1 << 80;
    unsigned __int128 digits = 0, scale = 1;
    bool in_fraction = false, any_digit = false;
    for (; text.length; text = span_after(text, 1)) {
        char letter = text.start[0];
        if (letter == '.' && !in_fraction && units != count_units) {
            in_fraction = true;
            continue;
        }
        if (letter < '0' || letter > '9')
            break;
        any_digit = true;
        digits = digits * 10 + (unsigned)(letter - '0');
        scale *= in_fraction ? 10 : 1;
        if (digits > plenty || scale > plenty)
            return in_fraction ? READ_MALFORMED : READ_TOO_LARGE;
    }
    int unit = vocabulary_find((struct vocabulary){unit_at, units}, span_trim(text));
    bool plain_zero = digits == 0 && text.length == 0;
    if (!any_digit || (unit < 0 && !plain_zero))
        return READ_MALFORMED;
    unsigned __int128 result = plain_zero ? 0 : digits * (uint64_t)units[unit].factor / scale;
    if (result > INT64_MAX)
        return READ_TOO_LARGE;
    *value = (int64_t)result;
    return digits && !result ? READ_TOO_FINE : READ_FINE;
}

static bool fail_with_limit(struct parser *parser, const char *complaint, int64_t limit,
                            const struct unit *units)
{
    const struct unit *best = units;
    for (; units->name; units++)
        if (limit && limit % units->factor == 0 && units->factor > best->factor)
            best = units;
    parser_fail(parser, "%s", complaint);
    text_add_signed(&parser->error, limit / best->factor);
    return parser_fail(parser, "%s", limit ? best->name : "");
}

static bool parse_quantity(struct parser *parser, const struct policy_option *option,
                           struct span text, int64_t *value)
{
    const struct quantity *quantity = &quantities[option->type];
    int64_t max = option->type == OPTION_PROBABILITY ? PROBABILITY_ONE : INT64_MAX;
    if (option->max)
        max = option->max;
    enum reading reading = read_quantity(text, quantity->units, value);
    if (reading == READ_MALFORMED)
        return parser_fail(parser, "expected %s", quantity->expected);
    if (reading == READ_TOO_LARGE && max == INT64_MAX)
        return parser_fail(parser, "it is too large");
    if (reading == READ_TOO_LARGE || *value > max)
        return fail_with_limit(parser, "the most is ", max, quantity->units);
    if (*value < option->min)
        return fail_with_limit(parser, "the least is ", option->min, quantity->units);
    return reading == READ_FINE || parser_fail(parser, "it is so small that it would count as 0");
}

static bool parse_error_name(struct parser *parser, struct span text, int64_t *value)
{
    struct vocabulary names = {unit_at, error_names};
    int index = vocabulary_find(names, text);
    if (index >= 0) {
        *value = error_names[index].factor;
        return true;
    }
    if (read_quantity(text, count_units, value) == READ_FINE && *value > 0 && *value < 4096)
        return true;
    parser_fail(parser, "expected an error's name or number");
    return parser_suggest(parser, names, text);
}

static bool parse_typed(struct parser *parser, const struct policy_option *option, struct span text,
                        int64_t *value)
{
    switch (option->type) {
    case OPTION_FLAG:
        *value = vocabulary_find(vocabulary_of(flag_names), text) % 2;
        return *value >= 0 || parser_fail(parser, "expected 0 or 1");
    case OPTION_CHOICE:
        *value = vocabulary_find(vocabulary_of(option->choices), text);
        if (*value >= 0)
            return true;
        parser_fail(parser, "no such choice");
        return parser_suggest(parser, vocabulary_of(option->choices), text);
    case OPTION_ERRNO:
        return parse_error_name(parser, text, value);
    default:
        return parse_quantity(parser, option, text, value);
    }
}

bool time_parse(const char *name, const char *text, uint64_t *ns, char error[RULES_ERROR_SIZE])
{
    struct parser parser = {.error = text_in(error, RULES_ERROR_SIZE)};
    parser_fail(&parser, "bad value %q for %s: ", span_of(text), name);
    int64_t value = 0;
    bool parsed = parse_typed(&parser, &(struct policy_option){.type = OPTION_TIME},
                              span_trim(span_of(text)), &value);
    *ns = (uint64_t)value;
    return parsed;
}

bool value_parse(struct parser *parser, const struct policy *policy,
                 const struct policy_option *option, struct span text, int64_t *value)
{
    /* Every complaint starts alike, so the start is written first and taken back on success. */
    struct text before = parser->error;
    parser_fail(parser, "bad value %q for %s:%s: ", text, policy->name, option->name);
    if (!parse_typed(parser, option, text, value))
        return false;
    parser->error = before;
    before.data[before.length] = '\0';
    return true;
}
