/* Writes through glibc's streams, which reach the kernel by no function that can be wrapped. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Has this process's streams write through the engine, and sets `shim.sees_streams`, if it can. */
void streams_intercept(void);

/* Whether dprintf() writes through a stream, and so is seen with them. */
bool streams_include_dprintf(void);

/* Writes what a stream has buffered for a file, before its descriptor is forgotten. 0 or -errno. */
int stream_flush_before_close(FILE *stream);

/* The same for all streams. exit() does that only after its last handler, too late for the dump. */
void streams_flush_before_exit(void);
