#include "pacing.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <time.h>

/* The tool cannot wake a sleeper, so each looks this often whether the model is still on. */
enum { LONGEST_SLEEP = 100000000, NS_PER_SECOND = 1000000000 };
enum { LONG_WAIT = 2000000 };

struct waiter {
    struct request request;
    pthread_cond_t wake;
    uint64_t started_at, arrival, end;
    unsigned found; /* other requests under way at its arrival */
};

static struct disk_figures figures;
static struct control *control;
static pthread_t arm_thread;

/* The lock guards all that follows it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arm_work;
static struct model model;
static uint64_t started_at, arms_due, busy_until;
static unsigned under_way;
static bool stopping;

uint64_t pacing_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void make_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* Each switch, on or off, drops the requests that the model holds. */
static void follow_switch(void)
{
    uint64_t wanted = control->started_at;
    if (wanted != started_at)
        model_start(&model, &figures);
    started_at = wanted;
}

static void sleep_until(pthread_cond_t *condition, uint64_t deadline)
{
    uint64_t latest = pacing_now() + LONGEST_SLEEP;
    deadline = MIN(deadline, latest);
    struct timespec until = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)};
    pthread_cond_timedwait(condition, &lock, &until);
    follow_switch();
}

static uint64_t advance(uint64_t time)
{
    uint64_t due = started_at ? model_advance(&model, time - started_at) : NEVER;
    return due == NEVER ? NEVER : started_at + due;
}

/* An arm chooses its next request only once it is free, since a nearer one may yet arrive. */
static void *move_arms(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!stopping) {
        arms_due = advance(pacing_now());
        sleep_until(&arm_work, arms_due);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

int pacing_start(const struct disk_figures *wanted, struct control *shared)
{
    figures = *wanted;
    control = shared;
    prctl(PR_SET_TIMERSLACK, 1); /* the threads that nbdkit starts inherit it */
    make_condition(&arm_work);
    return figures.arms ? pthread_create(&arm_thread, NULL, move_arms, NULL) : 0;
}

void pacing_stop(void)
{
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&arm_work);
    pthread_mutex_unlock(&lock);
    if (figures.arms)
        pthread_join(arm_thread, NULL);
}

static void wake_waiter(struct request *request)
{
    struct waiter *waiter = (struct waiter *)request;
    waiter->end = waiter->started_at + request->end;
    pthread_cond_signal(&waiter->wake);
}

static void arrive(struct waiter *waiter)
{
    follow_switch();
    waiter->started_at = started_at;
    waiter->arrival = pacing_now();
    if (under_way++ == 0)
        busy_until = MAX(busy_until, waiter->arrival);
    if (!started_at) {
        waiter->end = waiter->arrival + control->probe;
        return;
    }
    waiter->end = NEVER;
    waiter->found = under_way - 1;
    model_submit(&model, &waiter->request, waiter->arrival - started_at);
    if (advance(waiter->arrival) < arms_due)
        pthread_cond_signal(&arm_work);
}

static uint64_t bytes_moved(const struct request *request)
{
    return request->kind == REQUEST_DISCARD ? 0 : request->length;
}

/* A disk with limits can fall behind, even while none of its requests is due to wait. */
static bool has_limits(void)
{
    return figures.iops || figures.rate;
}

/* Whether it waited long for others, or found the disk so full that more may wait in the kernel. */
static bool stood_in_queue(const struct waiter *waiter)
{
    bool waited = waiter->end - waiter->arrival > figures.latency + LONG_WAIT;
    return (waiter->found && waited) || waiter->found >= figures.queue * 3 / 4;
}

/* The reply leaves early by the transport's time, so that the kernel has it at the model's. */
static void wait_and_count(struct waiter *waiter)
{
    const struct request *request = &waiter->request;
    uint64_t transport =
        control->transport + (control->transport_per_mib * bytes_moved(request) >> 20);
    uint64_t lead = transport + control->wake_up;
    while (started_at == waiter->started_at && pacing_now() + lead < waiter->end)
        sleep_until(&waiter->wake, waiter->end - lead);

    uint64_t ended = pacing_now() + transport;
    if (started_at == waiter->started_at && (started_at || control->probe)) {
        control->modelled += MAX(waiter->end - waiter->arrival, has_limits());
        control->queued += stood_in_queue(waiter) ? waiter->end - waiter->arrival : 0;
        control->late += ended - MIN(ended, waiter->end);
    }
    control->busy += ended - MIN(ended, busy_until);
    busy_until = MAX(busy_until, ended);
    under_way--;
    control->requests[request->kind]++;
    if (request->kind == REQUEST_READ)
        control->bytes_read += request->length;
    else
        control->bytes_written += bytes_moved(request);
}

void pacing_serve(enum request_kind kind, uint64_t offset, uint64_t length,
                  void (*work)(void *data, uint64_t offset, uint64_t length), void *data)
{
    struct waiter waiter = {
        .request = {.kind = kind, .offset = offset, .length = length, .decided = wake_waiter},
    };
    make_condition(&waiter.wake);
    pthread_mutex_lock(&lock);
    arrive(&waiter);
    pthread_mutex_unlock(&lock);
    if (work)
        work(data, offset, length);
    pthread_mutex_lock(&lock);
    wait_and_count(&waiter);
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&waiter.wake);
}
