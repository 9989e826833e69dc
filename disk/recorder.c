#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "image.h"
#include "pacing.h"

static struct control *control;
static int log_fd, output_fd;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void recorder_start(struct control *shared, int log, int output)
{
    control = shared;
    log_fd = log;
    output_fd = output;
}

/* In this order, bytes that the tool reads meanwhile are missed, and never counted twice. */
static uint64_t printed(void)
{
    uint64_t heard = control->heard;
    int waiting = 0;
    ioctl(output_fd, FIONREAD, &waiting);
    return heard + (uint64_t)waiting;
}

void recorder_add(enum record_kind kind, uint64_t offset, uint64_t length, const void *data)
{
    uint64_t mode = control->log_mode;
    if (mode == LOG_OFF || control->file_error)
        return;
    pthread_mutex_lock(&lock);
    uint64_t stored = data && mode == LOG_DATA ? length : 0, at = control->log_end;
    struct record record = {kind, pacing_now(), printed(), offset, length, stored};
    if (write_whole(log_fd, &record, at, sizeof record) &&
        write_whole(log_fd, data, at + sizeof record, stored))
        control->log_end = at + sizeof record + stored;
    else
        control->file_error = (uint64_t)errno;
    pthread_mutex_unlock(&lock);
}
