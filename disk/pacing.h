/* Holds each request, on its own thread, until the model says that it ends. */
#pragma once

#include "control.h"
#include "model.h"

/* Returns 0 or an error number. */
int pacing_start(const struct disk_figures *figures, struct control *control);
void pacing_stop(void);

/* Nanoseconds by CLOCK_MONOTONIC. */
uint64_t pacing_now(void);

/* Calls `work`, which moves the data, within the request's time. */
void pacing_serve(enum request_kind kind, uint64_t offset, uint64_t length,
                  void (*work)(void *data, uint64_t offset, uint64_t length), void *data);
