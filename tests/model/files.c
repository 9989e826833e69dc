#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "model.h"

struct model *model;
static uint64_t random_state;

void die(const char *format, ...)
{
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (process %d, errno: %s)\n", (int)getpid(), strerror(error));
    _exit(1);
}

void random_seed(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_below(uint64_t limit)
{
    random_state = random_state * UINT64_C(6364136223846793005) + 1;
    return (random_state >> 24) % limit;
}

/* Two endings, so that a rename can move a file into and out of a rule. */
const char *file_name(unsigned file, unsigned name, char buffer[NAME_SIZE])
{
    snprintf(buffer, NAME_SIZE, "file%u.%s", file, name ? "moved" : "dat");
    return buffer;
}

int file_open(unsigned file, int flags)
{
    char name[NAME_SIZE];
    flags |= O_CLOEXEC | (model->direct ? O_DIRECT : 0);
    int fd = open(file_name(file, model->files[file].name, name), flags, 0644);
    MUST(fd >= 0);
    return fd;
}

void file_create(unsigned file)
{
    struct model_file *state = &model->files[file];
    char name[NAME_SIZE];
    MUST(unlink(file_name(file, state->name, name)) == 0 || errno == ENOENT);
    state->generation++;
    state->size = REGIONS * model->region_size;
    memset(state->bytes, 0, sizeof state->bytes);
    memset(state->bytes, (int)state->generation, (size_t)state->size);

    static _Alignas(BLOCK) unsigned char body[MAX_SIZE];
    memcpy(body, state->bytes, sizeof body);
    int fd = file_open(file, O_WRONLY | O_CREAT | O_EXCL);
    MUST(write(fd, body, (size_t)state->size) == state->size && close(fd) == 0);
}

void expect_bytes(const char *what, unsigned file, struct range range, const unsigned char *found)
{
    const unsigned char *wanted = model->files[file].bytes + range.offset;
    if (memcmp(found, wanted, range.length) == 0)
        return;
    size_t at = 0;
    while (found[at] == wanted[at])
        at++;
    die("%s: file %u has %#x, not %#x, at byte %zu of the %zu from %lld", what, file, found[at],
        wanted[at], at, range.length, (long long)range.offset);
}

/* ---- After a kill ---- */

/* Each byte that was being written may be old or new. What it is now, it must stay. */
static void settle_bytes(unsigned file, struct region *region)
{
    static _Alignas(BLOCK) unsigned char found[MAX_SIZE];
    struct model_file *state = &model->files[file];
    /* Not closed: that would make a policy write out what it holds, and hide what is in it. */
    static int fds[FILES];
    static unsigned generations[FILES];
    if (generations[file] != state->generation) {
        MUST(!fds[file] || close(fds[file]) == 0);
        fds[file] = file_open(file, O_RDONLY);
        generations[file] = state->generation;
    }
    ssize_t count = pread(fds[file], found, region->change.length, region->change.offset);
    MUST(count >= 0);
    for (off_t i = 0, at = region->change.offset; i < count; i++, at++) {
        if (found[i] != state->bytes[at] && found[i] != state->announced[at])
            die("after a kill, byte %lld of file %u is neither old nor new", (long long)at, file);
        state->bytes[at] = found[i];
    }
    region->changing = false;
}

static void settle_shape(unsigned file)
{
    struct model_file *state = &model->files[file];
    char name[NAME_SIZE];
    struct stat status;
    if (state->replacing) {
        file_create(file);
        state->replacing = false;
        state->announced_size = state->size;
    }
    if (access(file_name(file, state->name, name), F_OK) != 0)
        state->name = !state->name;
    MUST(stat(file_name(file, state->name, name), &status) == 0);

    /* A write that makes the file longer can stop half way. */
    bool partly = state->regions[0].changing && status.st_size > state->size &&
                  status.st_size < state->announced_size;
    MUST(status.st_size == state->size || status.st_size == state->announced_size || partly);
    memset(state->bytes + status.st_size, 0, (size_t)(MAX_SIZE - status.st_size));
    state->size = status.st_size;
}

/* With a time limit, since a waiter that is killed can take another's wake-up with it. */
static void take(struct region *region)
{
    int error = ETIMEDOUT;
    while (error == ETIMEDOUT) {
        struct timespec until;
        MUST(clock_gettime(CLOCK_REALTIME, &until) == 0);
        until.tv_sec++;
        error = pthread_mutex_timedlock(&region->lock, &until);
    }
    MUST(error == 0 || (error == EOWNERDEAD && pthread_mutex_consistent(&region->lock) == 0));
}

void lock_file(unsigned file)
{
    struct model_file *state = &model->files[file];
    for (unsigned i = 0; i < REGIONS; i++)
        take(&state->regions[i]);
    if (state->reshaping)
        settle_shape(file);
    for (unsigned i = 0; i < REGIONS; i++)
        if (state->regions[i].changing)
            settle_bytes(file, &state->regions[i]);
    state->reshaping = false;
}

void lock_region(unsigned file, unsigned region)
{
    struct model_file *state = &model->files[file];
    for (take(&state->regions[region]); state->reshaping; take(&state->regions[region])) {
        unlock_region(file, region);
        lock_file(file);
        unlock_file(file);
    }
    if (state->regions[region].changing)
        settle_bytes(file, &state->regions[region]);
}

void unlock_region(unsigned file, unsigned region)
{
    MUST(pthread_mutex_unlock(&model->files[file].regions[region].lock) == 0);
}

void unlock_file(unsigned file)
{
    for (unsigned i = 0; i < REGIONS; i++)
        unlock_region(file, i);
}
