/* Issuing held pages. `fd` is the call's descriptor on the file, or -1. Results are 0 or -errno. */
#pragma once

#include "store.h"

/* ---- With signals blocked ---- */

/* Takes the file's lock, and finishes what a holder that died left half done. */
void file_lock(struct sorted_file *file, int fd);
void file_unlock(struct sorted_file *file);

/* With the file's lock: writes every page that is held now. Those that fail stay held. */
int flush_locked(struct sorted_file *file, int fd, enum sort_counter cause);

/* Flushes the file that has most pages held. `fd` is open on `own`. */
void flush_for_room(struct sorted_file *own, int fd);

/* ---- With or without ---- */

int flush_file(struct sorted_file *file, int fd, enum sort_counter cause);

/* Files without a name that this process cannot reach are no error: no sync could save them. */
int flush_all(enum sort_counter cause);

/*
 * A write that raced a rename is held under a path that leads nowhere, so no other process could
 * flush it if its writer were killed. `fd` is the file's or the directory's new place.
 */
void flush_moved_file(struct sorted_file *file, int fd);
void flush_moved_directory(int fd);
