/* The tool's lines of output. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/tool.h"

struct output standard_output = {.fd = STDOUT_FILENO};
static struct output standard_error = {.fd = STDERR_FILENO};
static struct pool strings;

static noreturn void out_of_memory(void)
{
    fputs("syncshim: out of memory\n", stderr);
    exit(STATUS_OWN_ERROR);
}

__attribute__((format(printf, 1, 0))) static char *formatted(const char *format, va_list arguments)
{
    char *string;
    if (vasprintf(&string, format, arguments) < 0)
        out_of_memory();
    return string;
}

static void put_line(struct output *out, char *line)
{
    put_visible(out, line);
    put(out, "\n");
    free(line);
}

static void put_note(char *line)
{
    output_flush(&standard_output);
    put(&standard_error, "syncshim: ");
    put_line(&standard_error, line);
    output_flush(&standard_error);
}

void print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_line(&standard_output, formatted(format, arguments));
    va_end(arguments);
}

void tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_note(formatted(format, arguments));
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_note(formatted(format, arguments));
    va_end(arguments);
    exit(STATUS_OWN_ERROR);
}

char *string_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = formatted(format, arguments);
    va_end(arguments);
    char *copy = (char *)pool_copy(&strings, string, strlen(string));
    free(string);
    if (strings.exhausted)
        out_of_memory();
    return copy;
}

const char *command_line(const struct entry *words)
{
    enum { LONGEST = 100 };
    const char *line = "";
    for (; words && strlen(line) <= LONGEST; words = words->next)
        line = string_of("%s%s%s", line, *line ? " " : "", words->name);
    return strlen(line) > LONGEST ? string_of("%.*s...", LONGEST, line) : line;
}
