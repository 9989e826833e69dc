#include "shim/report/output.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "shim/base/sys.h"
#include "shim/base/text.h"

int output_flush(struct output *out)
{
    for (size_t done = 0; done < out->length && !out->error;) {
        long result = sys(SYS_write, out->fd, out->buffer + done, out->length - done);
        if (result > 0)
            done += (size_t)result;
        else if (result == -EAGAIN)
            sys(SYS_ppoll, (&(struct pollfd){.fd = out->fd, .events = POLLOUT}), 1, NULL, NULL);
        else if (result != -EINTR)
            out->error = result ? (int)result : -EIO;
    }
    out->length = 0;
    return out->error;
}

void put_bytes(struct output *out, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (out->length == sizeof out->buffer)
            output_flush(out);
        out->buffer[out->length++] = bytes[i];
    }
}

void put(struct output *out, const char *string)
{
    put_bytes(out, string, strlen(string));
}

void put_number(struct output *out, uint64_t number)
{
    put(out, format_count(number).text);
}

void put_spaces(struct output *out, size_t count)
{
    while (count--)
        put(out, " ");
}

size_t utf8_decode(const char *string, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    *code = bytes[0] < 0x80 ? bytes[0] : NOT_A_CHARACTER;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 1;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value >= NOT_A_CHARACTER || (value & ~0x7ffU) == 0xd800)
        return 1;
    *code = value;
    return length;
}

bool character_is_shown(uint32_t code)
{
    bool control = code < ' ' || (code >= 0x7f && code < 0xa0);
    bool reorders_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !reorders_lines && code != NOT_A_CHARACTER;
}

/* Returns the characters that the text takes. Without `out` it only counts them. */
static size_t escape(struct output *out, const char *string)
{
    size_t characters = 0;
    while (*string) {
        uint32_t code;
        size_t length = utf8_decode(string, &code);
        bool shown = character_is_shown(code);
        if (out && shown) {
            put_bytes(out, string, length);
        } else if (out) {
            put(out, "\\x");
            put_hex(out, (unsigned char)*string);
        }
        string += shown ? length : 1;
        characters += shown ? 1 : 4;
    }
    return characters;
}

void put_visible(struct output *out, const char *string)
{
    escape(out, string);
}

void put_row(struct output *out, const int widths[], const char *const cells[])
{
    for (size_t i = 0; cells[i]; i++) {
        size_t width = (size_t)(widths[i] < 0 ? -widths[i] : widths[i]);
        size_t used = escape(NULL, cells[i]), padding = used < width ? width - used : 0;
        put_spaces(out, (i > 0) + (widths[i] > 0 ? padding : 0));
        put_visible(out, cells[i]);
        put_spaces(out, widths[i] < 0 ? padding : 0);
    }
    put(out, "\n");
}

void put_hex(struct output *out, unsigned char byte)
{
    static const char digits[] = "0123456789abcdef";
    put_bytes(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
}

struct unit {
    uint64_t size;
    const char *name;
};

/* The first unit is indivisible, and the last has size 0. */
static struct quantity format_quantity(uint64_t value, const struct unit *units)
{
    const struct unit *unit = units;
    while (unit[1].size && value >= unit[1].size)
        unit++;
    uint64_t whole = value / unit->size;
    unsigned decimals = unit == units || whole >= 100 ? 0 : whole >= 10 ? 1 : 2;
    uint64_t scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    uint64_t scaled = whole * scale + (value % unit->size * scale + unit->size / 2) / unit->size;
    struct quantity result;
    struct text text = text_in(result.text, sizeof result.text);
    text_add_number(&text, scaled / scale);
    if (decimals) {
        text_add(&text, decimals == 2 && scaled % scale < 10 ? ".0" : ".");
        text_add_number(&text, scaled % scale);
    }
    text_add(&text, unit->name);
    return result;
}

struct quantity format_count(uint64_t count)
{
    return format_quantity(count, (const struct unit[]){{1, ""}, {0, NULL}});
}

struct quantity format_measured(uint64_t ns)
{
    static const struct unit units[] = {
        {1, " ns"}, {1000, " us"}, {1000000, " ms"}, {1000000000, " s"}, {0, NULL}};
    return format_quantity(ns, units);
}

struct quantity format_duration(uint64_t ns)
{
    return ns ? format_measured(ns) : (struct quantity){"-"};
}

struct quantity format_size(uint64_t bytes)
{
    static const struct unit units[] = {{1, " B"},         {1 << 10, " KiB"},    {1 << 20, " MiB"},
                                        {1 << 30, " GiB"}, {1ULL << 40, " TiB"}, {0, NULL}};
    return bytes ? format_quantity(bytes, units) : (struct quantity){"-"};
}

struct quantity format_time_of_day(uint64_t us)
{
    static const struct {
        uint8_t place, base;
    } digits[] = {{11, 10}, {10, 10}, {9, 10}, {7, 10}, {6, 6}, {4, 10}, {3, 6}, {1, 10}, {0, 10}};
    struct quantity time = {"00:00:00.000"};
    uint64_t rest = us / 1000 % (UINT64_C(24) * 3600 * 1000);
    for (size_t i = 0; i < LENGTH_OF(digits); rest /= digits[i++].base)
        time.text[digits[i].place] = (char)('0' + rest % digits[i].base);
    return us ? time : (struct quantity){"-"};
}
