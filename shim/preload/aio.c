/*
 * POSIX AIO, which libc's own threads carry out. aio_fsync is governed; the rest goes round us, and
 * the dump says so.
 */
#include <signal.h>
#include <stdlib.h>

#include "shim/base/pointers.h"
#include "wrapper.h"

enum { AS_LISTED = -1 }; /* in place of LIO_READ or LIO_WRITE */

/*
 * Queues an empty write and waits for it. libc serves one descriptor's requests in order, so all
 * earlier ones are then done. It also delivers `event` just as it would have for the program.
 */
static int run_empty_request(int fd, const struct sigevent *event)
{
    struct aiocb empty = {.aio_fildes = fd, .aio_buf = "", .aio_sigevent = *event};
    const struct aiocb *list[] = {&empty};
#ifdef __GLIBC__
    if (REAL(aio_read)(&empty) != 0) /* quieter, but musl lets a read overtake writes */
#else
    if (REAL(aio_write)(&empty) != 0)
#endif
        return -1;
    while (REAL(aio_error)(&empty) == EINPROGRESS)
        REAL(aio_suspend)(list, 1, NULL);
    return 0;
}

static void complete(struct aiocb *request, ssize_t result)
{
#ifdef __GLIBC__
    request->__return_value = result < 0 ? -1 : 0;
    request->__error_code = (int)-result;
#else
    request->__ret = result < 0 ? -1 : 0;
    request->__err = (int)-result;
#endif
}

/* False for a read that must fail, on a descriptor that only the program takes for write-only. */
static bool announce(const struct aiocb *request, int operation)
{
    struct file file;
    if (!readable(request, sizeof *request) || !governed(request->aio_fildes, &file))
        return true;
    notify(NOTICE_EXPOSED, &file);
    note(INCIDENT_POSIX_AIO, this_process.program);
    return !file_hides_read_access(&file) ||
           (operation == AS_LISTED ? request->aio_lio_opcode : operation) != LIO_READ;
}

static int refuse_read(struct aiocb *request)
{
    complete(request, -EBADF);
    return request->aio_sigevent.sigev_notify == SIGEV_NONE
               ? 0
               : run_empty_request(request->aio_fildes, &request->aio_sigevent);
}

WRAPPER(int, aio_read, (struct aiocb * request))
{
    return announce(request, LIO_READ) ? REAL(aio_read)(request) : refuse_read(request);
}
SPELLING(aio_read64, aio_read);

WRAPPER(int, aio_write, (struct aiocb * request))
{
    announce(request, LIO_WRITE);
    return REAL(aio_write)(request);
}
SPELLING(aio_write64, aio_write);

WRAPPER(int, lio_listio, (int mode, struct aiocb *const *list, int count, struct sigevent *event))
{
    struct aiocb **rest = NULL; /* the list without the reads that were refused */
    for (int i = 0; i < count && readable(&list[i], sizeof(void *)); i++) {
        if (announce(list[i], AS_LISTED))
            continue;
        size_t size = (size_t)count * sizeof(void *);
        if (!rest && readable(list, size) && (rest = malloc(size)))
            memcpy(rest, list, size);
        if (rest) {
            refuse_read(list[i]);
            rest[i] = NULL;
        }
    }
    int result = REAL(lio_listio)(mode, rest ? rest : list, count, event);
    if (rest && result == 0 && mode == LIO_WAIT)
        result = (int)to_libc(-EIO);
    free(rest);
    return result;
}
SPELLING(lio_listio64, lio_listio);

/* The sync is done by the time that this returns, which an asynchronous one is allowed to be. */
static int sync_in_place(struct op *op, struct aiocb *request)
{
    int saved = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int result = run_empty_request(op->file->fd, &(struct sigevent){.sigev_notify = SIGEV_NONE});
    if (result == 0) {
        complete(request, submit(op));
        if (request->aio_sigevent.sigev_notify != SIGEV_NONE)
            result = run_empty_request(op->file->fd, &request->aio_sigevent);
    }
    pthread_setcancelstate(cancel_state, NULL);
    if (result == 0)
        errno = saved;
    return result;
}

static ssize_t queue_sync(const struct op *op)
{
    int kind = op->call == CALL_FSYNC ? O_SYNC : O_DSYNC;
    return from_libc(REAL(aio_fsync)(kind, (struct aiocb *)op->request->arguments));
}

WRAPPER(int, aio_fsync, (int kind, struct aiocb *request))
{
    struct file file;
    if ((kind != O_SYNC && kind != O_DSYNC) || !request || !governed(request->aio_fildes, &file))
        return REAL(aio_fsync)(kind, request);
    struct op op = op_new(kind == O_SYNC ? CALL_FSYNC : CALL_FDATASYNC, &file);
    if (rule_wants(&file, op.call))
        return sync_in_place(&op, request);
    op.request = &(struct request){.perform = queue_sync, .arguments = request};
    return (int)to_libc(submit_unchanged(&op));
}
SPELLING(aio_fsync64, aio_fsync);
