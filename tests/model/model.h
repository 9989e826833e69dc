/*
 * Several processes work on the same files at once, and keep a model of them in shared memory.
 *
 * A file is cut into regions with a lock each, so that calls on one file overlap in time and share
 * pages, yet each byte has one right value. A change is announced before it is made: if its process
 * is killed, the next holder of the lock accepts either outcome, and nothing else.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    FILES = 3,
    REGIONS = 6,
    BLOCK = 4096,
    MAX_REGION = 12 * BLOCK,
    MAX_SIZE = REGIONS * MAX_REGION,
    NAME_SIZE = 32,
    SHARED_FD = 100, /* on file 0, which is never replaced; all inherit it and share its position */
};

#define MUST(condition) ((condition) ? (void)0 : die("%s:%d: %s", __FILE__, __LINE__, #condition))

struct range {
    off_t offset;
    size_t length;
};

struct region {
    pthread_mutex_t lock;
    _Atomic bool changing;
    struct range change; /* its bytes are in `announced` */
};

struct model_file {
    struct region regions[REGIONS];

    /* These need all the regions' locks to change, and any one to read. */
    _Atomic bool reshaping; /* region 0 then has the change of bytes, if there is one */
    _Atomic bool replacing;
    off_t size, announced_size;
    unsigned name;       /* which of its two names it has */
    unsigned generation; /* how often it was replaced by a new file */

    unsigned char bytes[MAX_SIZE]; /* zero beyond the size */
    unsigned char announced[MAX_SIZE];
};

struct model {
    bool direct;
    off_t region_size;
    _Atomic long steps_left;
    struct model_file files[FILES];
};

extern struct model *model;

__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);

/* ---- files.c ---- */

void random_seed(uint64_t seed);
uint64_t random_below(uint64_t limit);

const char *file_name(unsigned file, unsigned name, char buffer[NAME_SIZE]);
int file_open(unsigned file, int flags);
void file_create(unsigned file);

/* Both settle what a killed process left open. */
void lock_region(unsigned file, unsigned region);
void lock_file(unsigned file);
void unlock_region(unsigned file, unsigned region);
void unlock_file(unsigned file);

void expect_bytes(const char *what, unsigned file, struct range range, const unsigned char *found);

/* ---- steps.c ---- */

/* Takes random steps until the model has none left. */
void work(void);
