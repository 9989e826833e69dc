/* Counting into the run's segment, with no lock and no system call. Only while this_run.counting.
 */
#pragma once

#include "run.h"

void count_call(const struct op *op, enum side side, ssize_t result, uint64_t ns);

/* The same for a request whose end we do not see. It stays out of the histograms. */
void count_untimed(const struct op *op, enum side side, size_t bytes);

/* Adds the times of so many calls of a series, each of which took `ns`. */
void count_times(const struct file *file, enum call call, uint64_t ns, uint64_t calls);

/* Zeroed memory in the arena, or 0 if the files have used up their share. */
uint32_t allocate_for_file(size_t size);

/* A file that was only ever described by its path has no row, and counts in its class's spill. */
static inline uint32_t file_row_index(const struct file *file)
{
    return file->row < CLASS_COUNT ? file->class : file->row;
}

/* Finds or adds the row of a file, and returns its index. */
uint32_t file_row_for(const char *path, const struct file *file);

/* The same for a file that was only named. It leaves most of the table to those that are opened. */
uint32_t file_row_for_name(const char *path, const struct file *file);

/*
 * Whether `path` has led to this very inode through no symbolic link, with no rename in the run
 * since. An unlink must take that back, because the inode's number can come again.
 */
bool path_is_direct(const char *path, const struct file *file);
void path_set_direct(const struct file *file, bool direct);

/* The path in the file's row; empty if it has no row of its own. */
const char *file_row_path(const struct file *file);

void count_match(const struct rule *rule, const struct file *file);
void count_rewritten(const struct rule *rule);
void count_stdio_writes(const struct file *file);
