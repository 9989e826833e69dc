#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * NULL, or why the library cannot see the I/O of this executable, as words that follow its name:
 * "is statically linked". A script is judged by its interpreter. A file that cannot be read passes.
 */
const char *program_obstacle(const char *path);

struct program {
    bool is_go; /* linked dynamically, such a program loads the library and still goes round it */
    uint64_t fingerprint; /* the same for each copy of this executable; 0 if it has no build id */
};

struct program program_self(void);

/* 1 if this program has a function whose name starts so, 0 if not or if it is stripped, or -errno.
 */
int program_self_defines(const char *prefix);

/* The option with which AddressSanitizer lets a preloaded library come before it. */
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

/* Finds `name` as execvp would. `search_path` may be NULL. */
bool program_find(const char *name, const char *search_path, char found[PATH_MAX]);
