/* Finding out what a descriptor or a path is, and which rule governs it. Nothing is remembered. */
#pragma once

#include "state.h"

enum description {
    DESCRIBED_FILE,
    DESCRIBED_OTHER,   /* a socket, pipe, terminal, O_PATH descriptor, or a file in /proc */
    DESCRIBED_NOTHING, /* not open, or we may not ask */
};

/* How the program opened a descriptor. */
struct origin {
    int directory;
    const char *path; /* NULL if it was opened without one */
    int flags, kernel_flags;
};

/* `origin` is NULL for a descriptor that we did not see being opened. */
enum description describe_descriptor(int fd, const struct origin *origin, struct file *file);

/* After a rename or F_SETFL. With `holds_database`, a name of no class is taken for data. */
void describe_again(struct file *file, bool holds_database);

/*
 * The file that opening `path` with `flags` would give, with fd -1. `links` is 0, and there is no
 * inode, if the file has yet to be made.
 */
bool describe_path(int directory, const char *path, int flags, struct file *file, unsigned *links);

/* The same, given an O_PATH descriptor for it. */
bool describe_looked_up(int fd, const struct origin *origin, struct file *file, unsigned *links);

/* Where the file is, or last was. */
bool describe_location(int fd, char path[PATH_MAX]);

/* Stands for every file at once, in sync() and syncfs(). */
struct file describe_whole_system(int fd);

/* Looks for I/O that goes round us, in a descriptor that is no file. */
void look_for_io_uring(int fd);

/* The program is setting up io_uring or kernel AIO. */
void async_io_seen(enum incident incident);
