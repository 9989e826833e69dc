/* Globs over absolute paths. Matching keeps a few pointers and nothing else. */
#pragma once

#include <stdbool.h>

struct glob {
    const char *pattern;
    bool subtree; /* a match of a directory covers what is below it */
};

/* Tidies `pattern` in place and keeps it. Returns NULL, or what is wrong with it. */
const char *glob_compile(char *pattern, struct glob *glob);

bool glob_matches(const struct glob *glob, const char *path);
