/* What the commands of the syncshim tool share. */
#pragma once

#include <getopt.h>
#include <stdnoreturn.h>

#include "shim/base/sys.h"
#include "shim/report/output.h"

struct policy;

enum { STATUS_OWN_ERROR = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* ---- Commands. argv[0] is the command's name. ---- */

int run_command(int argc, char **argv);
int set_command(int argc, char **argv);
int path_command(int argc, char **argv);
int policies_command(int argc, char **argv);
int stats_command(int argc, char **argv);
int top_command(int argc, char **argv);
int timeline_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int disk_command(int argc, char **argv);
int python_command(int argc, char **argv);

/* ---- messages.c ---- */

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* main() flushes it, and fails if it could not be written. */
extern struct output standard_output;

/* Each writes one line, whatever its arguments hold: on stdout, on stderr, and then exiting. */
PRINTF_LIKE void print(const char *format, ...);
PRINTF_LIKE void tell(const char *format, ...);
PRINTF_LIKE noreturn void fail(const char *format, ...);

#define PRINT_ROW(widths, ...) PUT_ROW(&standard_output, widths, __VA_ARGS__)

/* A string that lasts as long as the tool does. */
PRINTF_LIKE char *string_of(const char *format, ...);

/* The words of a command, with spaces between them. */
const char *command_line(const struct entry *words);

/* ---- options.c ---- */

/*
 * getopt_long() that deals with --help and with mistakes. Each option's `val` is its letter. With
 * `stop_at_operand`, the first word that is no option ends the options.
 */
int next_option(int argc, char **argv, const struct option *options, bool stop_at_operand,
                const char *help);

/* For a command that takes no arguments but --help. */
void expect_no_arguments(int argc, char **argv, const char *help);

bool is_number(const char *word);

/* Fails unless the argument of `option` is a whole number, or a time in seconds. */
uint64_t count_argument(const char *option, const char *argument);
uint64_t milliseconds_argument(const char *option, const char *argument);

/* The options that have no letter. */
enum {
    OPTION_PLUGIN = 256,
    OPTION_CLASS,
    OPTION_VIA,
    OPTION_EXEC,
    OPTION_WATCH_WRITES,
    OPTION_LIVE,
    OPTION_SLOWER_THAN,
    OPTION_REFUSE_ASYNC,
};

/* ---- classes.c ---- */

/* Notes the argument of --class. */
void class_add(const char *entry);

/* Puts those before the entries of SYNCSHIM_CLASSES, and defines them all in this process. */
void classes_export(void);

/* ---- plugins.c ---- */

/* Adds the argument of --plugin to SYNCSHIM_PLUGINS. */
void plugin_add(const char *path);

/* The built-in policies, and those of SYNCSHIM_PLUGINS. This runs the plug-ins' code. */
const struct policy *const *load_policies(void);

/* ---- locations.c: absolute paths ---- */

const char *tool_path(void);
const char *library_path(void);
const char *python_directory(void);
const char *workload_directory(void);
const char *module_directory(void); /* of the modelled disk; it need not exist */
