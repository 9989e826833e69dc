/* Reading options and their values. */
#include <stdlib.h>
#include <string.h>

#include "cli/tool.h"

int next_option(int argc, char **argv, const struct option *options, bool stop_at_operand,
                const char *help)
{
    const char *letters = stop_at_operand ? "+:" : ":";
    for (const struct option *option = options; option->name; option++)
        if (option->val < OPTION_PLUGIN)
            letters = string_of("%s%c%s", letters, option->val, option->has_arg ? ":" : "");
    int letter = getopt_long(argc, argv, letters, options, NULL);
    if (letter == 'h') {
        put(&standard_output, help);
        exit(output_flush(&standard_output) ? STATUS_OWN_ERROR : 0);
    }
    if (letter == ':')
        fail("%s needs a value; see 'syncshim %s --help'", argv[optind - 1], argv[0]);
    if (letter == '?') {
        bool is_long = !optopt || strncmp(argv[optind - 1], "--", 2) == 0;
        fail("%s has no option %s; see 'syncshim %s --help'", argv[0],
             is_long ? argv[optind - 1] : string_of("-%c", optopt), argv[0]);
    }
    return letter;
}

void expect_no_arguments(int argc, char **argv, const char *help)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    next_option(argc, argv, options, false, help);
    if (optind < argc)
        fail("%s takes no arguments, but got '%s'", argv[0], argv[optind]);
}

bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

uint64_t count_argument(const char *option, const char *argument)
{
    if (!is_number(argument))
        fail("%s needs a whole number, not '%s'", option, argument);
    return strtoull(argument, NULL, 10);
}

uint64_t milliseconds_argument(const char *option, const char *argument)
{
    char *end;
    double seconds = strtod(argument, &end);
    if ((*end && strcmp(end, "s") != 0) || !(seconds >= 0.01 && seconds <= 86400))
        fail("%s needs a number of seconds from 0.01 to 86400, not '%s'", option, argument);
    return (uint64_t)(seconds * 1000);
}
