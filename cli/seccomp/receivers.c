/*
 * One thread receives at a time, since the kernel wakes every receiver for each call. It answers
 * the call itself, which spares a switch of threads. Meanwhile its post is vacant, and an alarm
 * wakes a spare thread to take it if another call arrives. So no call waits behind a slow one.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "cli/seccomp/supervisor.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS /* Linux 6.6 */
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum { STACK_SIZE = 512 << 10, DRAIN_MS = 1000 };

static int listener, alarm_fd;
static pthread_mutex_t post = PTHREAD_MUTEX_INITIALIZER; /* keeps the alarm in step with `vacant` */
static bool vacant = true;
static _Atomic unsigned spares, answering;

static void set_alarm(int operation, bool armed)
{
    struct epoll_event event = {.events = EPOLLONESHOT | (armed ? EPOLLIN : 0)};
    epoll_ctl(alarm_fd, operation, listener, &event);
}

/* False if it was so already. */
static bool set_vacant(bool wanted)
{
    pthread_mutex_lock(&post);
    bool changes = vacant != wanted;
    if (changes)
        set_alarm(EPOLL_CTL_MOD, wanted);
    vacant = wanted;
    pthread_mutex_unlock(&post);
    return changes;
}

static long answer(const struct seccomp_notif *request)
{
    struct task spare;
    struct task *task = task_take(listener, request, &spare);
    enum call sync = call_of_number(request->data.nr, CALLS_WITH(TO_SYNC));
    long result = LET_THROUGH;
    if (!task || !filter_is_native(&request->data)) {
        /* A caller that was killed makes no call. */
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->id) == 0)
            answer_blindly(filter_is_native(&request->data) ? sync : CALL_COUNT,
                           task ? task->program : "(unknown)");
    } else if (sync < CALL_COUNT) {
        result = answer_sync(task, sync, request->data.args);
    } else {
        watch_call(task, &request->data);
    }
    if (task)
        task_give(task);
    return result;
}

/* False once no process has the filter. */
static bool receive(struct seccomp_notif *request)
{
    for (;;) {
        *request = (struct seccomp_notif){0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, request) == 0)
            return true;
        struct pollfd hung_up = {.fd = listener}; /* else a signal has taken the call back */
        if (poll(&hung_up, 1, 0) > 0 && (hung_up.revents & POLLHUP))
            return false;
    }
}

/* Returns true when another thread has taken the post, and false at the run's end. */
static bool serve(void)
{
    for (bool at_post = true; at_post;) {
        struct seccomp_notif request;
        if (!receive(&request))
            return false;
        answering++;
        long result = 0;
        if (!answer_at_once(&request)) {
            set_vacant(true);
            result = answer(&request);
            /* Before the reply, or the same caller's next call would set off the alarm. */
            at_post = set_vacant(false);
        }
        answering--;
        struct seccomp_notif_resp reply = {.id = request.id};
        if (result == LET_THROUGH)
            reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else
            reply.error = (int)result;
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return true;
}

static bool add_spare(void);

static void *stand_by(void *unused)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(alarm_fd, &event, 1, -1) < 1 || !set_vacant(false))
            continue;
        if (--spares == 0 && !add_spare())
            note(INCIDENT_SECCOMP_THREADS, "");
        if (!serve())
            return unused;
        spares++;
    }
}

static bool add_spare(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    spares++;
    bool added = pthread_create(&thread, &attributes, stand_by, NULL) == 0;
    spares -= !added;
    pthread_attr_destroy(&attributes);
    return added;
}

bool receivers_prepare(void)
{
    alarm_fd = epoll_create1(EPOLL_CLOEXEC);
    return alarm_fd >= 0 && add_spare();
}

void receivers_start(int fd)
{
    pthread_mutex_lock(&post);
    listener = fd;
    /* The caller sleeps while we work, so its processor can be handed straight to us and back. */
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    set_alarm(EPOLL_CTL_ADD, true);
    pthread_mutex_unlock(&post);
}

void receivers_drain(void)
{
    for (unsigned waited = 0; answering && waited < DRAIN_MS; waited++)
        poll(NULL, 0, 1);
}
