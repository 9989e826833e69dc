/* The modelled disk as an nbdkit plugin. The tool has checked the figures that it passes. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define NBDKIT_API_VERSION 2
#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL
#include <nbdkit-plugin.h>

#include "fault.h"
#include "image.h"
#include "pacing.h"
#include "recorder.h"

static struct disk_figures figures;
static struct control *control;
static uint64_t control_fd;
static uint64_t image_fd, log_fd, output_fd; /* all or none */

static int configure(const char *key, const char *value)
{
    static const struct {
        const char *key;
        uint64_t *value;
    } keys[] = {
        {"control", &control_fd},  {"size", &figures.size},
        {"iops", &figures.iops},   {"latency", &figures.latency},
        {"rate", &figures.rate},   {"flush", &figures.flush},
        {"stall", &figures.stall}, {"stall_every", &figures.stall_every},
        {"arms", &figures.arms},   {"seek", &figures.seek},
        {"rpm", &figures.rpm},     {"overtake", &figures.overtake},
        {"cache", &figures.cache}, {"queue", &figures.queue},
        {"image", &image_fd},      {"log", &log_fd},
        {"output", &output_fd},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (strcmp(key, keys[i].key) == 0)
            return nbdkit_parse_uint64_t(key, value, keys[i].value);
    nbdkit_error("unknown key %s", key);
    return -1;
}

static int start(void)
{
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, (int)control_fd, 0);
    if (image_fd)
        image_use_file((int)image_fd);
    recorder_start(control, (int)log_fd, (int)output_fd);
    int error = control == MAP_FAILED || (!image_fd && !image_create(figures.size))
                    ? errno
                    : pacing_start(&figures, control);
    if (error)
        nbdkit_error("cannot set up the disk: %s", strerror(error));
    return error ? -1 : 0;
}

#define UNUSED __attribute__((unused))

static void *connect_client(UNUSED int readonly)
{
    return NBDKIT_HANDLE_NOT_NEEDED;
}

static int64_t get_size(UNUSED void *handle)
{
    return (int64_t)figures.size;
}

static int can_multi_conn(UNUSED void *handle)
{
    return 1;
}

static int refuse(void)
{
    nbdkit_set_error(EIO);
    return -1;
}

/* Once the image has missed a write, the kernel must not trust what it holds. */
static int answer(void)
{
    if (!image_error())
        return 0;
    control->file_error = (uint64_t)image_error();
    return refuse();
}

static int serve_read(UNUSED void *handle, void *data, uint32_t length, uint64_t offset,
                      UNUSED uint32_t flags)
{
    pacing_serve(REQUEST_READ, offset, length, image_read, data);
    return answer();
}

static int serve_write(UNUSED void *handle, const void *data, uint32_t length, uint64_t offset,
                       UNUSED uint32_t flags)
{
    if (fault_strikes(control, offset, length)) {
        recorder_add(RECORD_FAILED, offset, length, NULL);
        return refuse();
    }
    pacing_serve(REQUEST_WRITE, offset, length, image_write, (void *)data);
    recorder_add(RECORD_WRITE, offset, length, data);
    return answer();
}

static int serve_flush(UNUSED void *handle, UNUSED uint32_t flags)
{
    uint64_t covered = control->log_end;
    pacing_serve(REQUEST_FLUSH, 0, 0, NULL, NULL);
    recorder_add(RECORD_FLUSH, covered, 0, NULL);
    return 0;
}

static int serve_discard(UNUSED void *handle, uint32_t length, uint64_t offset,
                         UNUSED uint32_t flags)
{
    pacing_serve(REQUEST_DISCARD, offset, length, image_zero, NULL);
    recorder_add(RECORD_ZERO, offset, length, NULL);
    return answer();
}

static struct nbdkit_plugin plugin = {
    .name = "syncshim",
    .version = SYNCSHIM_VERSION,
    .description = "The modelled disk of syncshim-disk(1).",
    .config = configure,
    .after_fork = start,
    .cleanup = pacing_stop,
    .open = connect_client,
    .get_size = get_size,
    .can_multi_conn = can_multi_conn,
    .pread = serve_read,
    .pwrite = serve_write,
    .flush = serve_flush,
    .trim = serve_discard,
    .zero = serve_discard,
};

NBDKIT_REGISTER_PLUGIN(plugin)
