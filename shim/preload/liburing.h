/* Finding liburing's functions, for our wrappers and for the program. */
#pragma once

#include <stdbool.h>

/* The real function, or NULL. */
void *liburing_find(const char *name);

bool liburing_is_wrapped(const char *name);

/*
 * The program is looking for such a function, and we found this by the same lookup, or NULL. False
 * if the program must not get it, because it is our wrapper and liburing is not there.
 */
bool liburing_looked_up(const char *name, const void *found, bool by_scope);
