/* What the hazard programs share. Each checks its own results, and passes on bare libc. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

enum {
    PAGE = 4096,
    FILE_SIZE = 16 * PAGE,
};

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the scenario that argv[1] names. Without arguments, lists their names. */
int scenario_main(int argc, char **argv, const struct scenario *scenarios, size_t count);

_Noreturn void check_failed(const char *file, int line, const char *condition);

/* One write of FILE_SIZE bytes: pmem and sort take only overwrites, so files need a body. */
int fill(int fd);

/* Opens a new file for reading and writing, and fills it. */
int create_file(const char *path);

/* One pwrite over the first page. Safe in a signal handler. */
void overwrite(int fd);

/* overwrite(), then one fsync. */
void commit(int fd);

void expect_success(pid_t child);

#endif
