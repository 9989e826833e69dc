/* Requests to "file" through liburing and libaio. Exits with 77 if the route is refused. */
#include "scenario.h"

#include <libaio.h>
#include <liburing.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

enum { ROUNDS = 40 }; /* each has 3 pages in 2 writes, a read, an fsync and 2 fdatasyncs */

static char page[PAGE] = "data", found[PAGE];
static struct iovec two_pages[] = {{page, PAGE}, {page, PAGE}};

static int new_file(void)
{
    return open("file", O_RDWR | O_CREAT | O_TRUNC, 0644);
}

/* ---- liburing ---- */

static struct io_uring ring;

static void set_up_ring(unsigned flags)
{
    if (io_uring_queue_init(8, &ring, flags) != 0)
        exit(77);
}

static int next_result(void)
{
    struct io_uring_cqe *completion = NULL;
    CHECK(io_uring_wait_cqe(&ring, &completion) == 0);
    int result = completion->res;
    io_uring_cqe_seen(&ring, completion);
    return result;
}

/* Returns how many syncs the entries held when the kernel read them. */
static int commit_by_ring(int fd, int round)
{
    const int expected[] = {PAGE, 2 * PAGE, 0, 0, PAGE};
    struct io_uring_sqe *entries[COUNT(expected)];
    for (size_t i = 0; i < COUNT(entries); i++)
        entries[i] = io_uring_get_sqe(&ring);
    io_uring_prep_write(entries[0], fd, page, PAGE, 0);
    io_uring_prep_writev2(entries[1], fd, two_pages, 2, PAGE, RWF_DSYNC);
    io_uring_prep_fsync(entries[2], fd, 0);
    io_uring_prep_fsync(entries[3], fd, IORING_FSYNC_DATASYNC);
    io_uring_prep_read(entries[4], fd, found, PAGE, 0);
    for (size_t i = 0; i + 1 < COUNT(entries); i++)
        entries[i]->flags |= IOSQE_IO_LINK;

    struct io_uring_cqe *first;
    struct __kernel_timespec minute = {.tv_sec = 60};
    CHECK((round % 4 == 0   ? io_uring_submit(&ring)
           : round % 4 == 1 ? io_uring_submit_and_wait(&ring, 1)
           : round % 4 == 2
               ? io_uring_submit_and_get_events(&ring)
               : io_uring_submit_and_wait_timeout(&ring, &first, 1, &minute, NULL)) >= 0);
    for (size_t i = 0; i < COUNT(expected); i++)
        CHECK(next_result() == expected[i]);
    CHECK(strcmp(found, page) == 0);
    return (entries[1]->rw_flags == RWF_DSYNC) + (entries[2]->opcode == IORING_OP_FSYNC) +
           (entries[3]->opcode == IORING_OP_FSYNC);
}

static void commit_by_ring_with(unsigned flags)
{
    set_up_ring(flags);
    int fd = new_file(), syncs = 0;
    for (int round = 0; round < ROUNDS; round++)
        syncs += commit_by_ring(fd, round);
    printf("%d\n", syncs);
}

static void by_ring(void)
{
    commit_by_ring_with(0);
}

static void by_ring_of_long_entries(void)
{
    commit_by_ring_with(IORING_SETUP_SQE128);
}

static void by_registered_file(void)
{
    set_up_ring(0);
    CHECK(io_uring_register_files(&ring, (int[]){new_file()}, 1) == 0);
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_fsync(entry, 0, 0);
    entry->flags |= IOSQE_FIXED_FILE;
    CHECK(io_uring_submit(&ring) == 1 && next_result() == 0);
}

static void by_entering(void)
{
    set_up_ring(0);
    io_uring_prep_fsync(io_uring_get_sqe(&ring), new_file(), 0);
    *ring.sq.ktail = ring.sq.sqe_head = ring.sq.sqe_tail;
    CHECK(io_uring_enter((unsigned)ring.ring_fd, 1, 0, 0, NULL) == 1 && next_result() == 0);
}

/* ---- libaio ---- */

static io_context_t context;
static struct iocb blocks[ROUNDS][5];

static void set_up_context(void)
{
    if (io_setup(ROUNDS * COUNT(blocks[0]), &context) != 0)
        exit(77);
}

/* Each block must be as the program left it by the time that another thread gets its event. */
static void *collect(void *unused)
{
    for (size_t i = 0; i < ROUNDS * COUNT(blocks[0]); i++) {
        struct io_event event;
        CHECK(io_getevents(context, 1, 1, &event, NULL) == 1);
        const struct iocb *block = event.obj, *original = event.data;
        CHECK(block->aio_lio_opcode == original->aio_lio_opcode);
        CHECK(block->aio_rw_flags == original->aio_rw_flags);
        CHECK(event.res == block->u.c.nbytes * (block->u.c.nbytes == 2 ? PAGE : 1));
    }
    return unused;
}

static void by_aio(void)
{
    static struct iocb originals[COUNT(blocks[0])];
    struct iocb *list[ROUNDS * COUNT(originals)];
    int fd = new_file();
    io_prep_pwrite(&originals[0], fd, page, PAGE, 0);
    io_prep_pwritev2(&originals[1], fd, two_pages, 2, PAGE, RWF_DSYNC);
    io_prep_fsync(&originals[2], fd);
    io_prep_fdsync(&originals[3], fd);
    io_prep_pread(&originals[4], fd, found, PAGE, 0);
    for (size_t i = 0; i < COUNT(list); i++) {
        list[i] = &blocks[i / COUNT(originals)][i % COUNT(originals)];
        *list[i] = originals[i % COUNT(originals)];
        list[i]->data = &originals[i % COUNT(originals)];
    }
    set_up_context();
    pthread_t collector;
    CHECK(pthread_create(&collector, NULL, collect, NULL) == 0);
    CHECK(io_submit(context, COUNT(list), list) == COUNT(list));
    CHECK(pthread_join(collector, NULL) == 0);
}

/* The first sync must stay real, since nothing shows yet how its event will be read. */
static void with_event_fd(void)
{
    int fd = new_file(), signal = eventfd(0, 0);
    set_up_context();
    for (int i = 0; i < 3; i++) {
        struct iocb block;
        struct io_event event;
        io_prep_fsync(&block, fd);
        io_set_eventfd(&block, signal);
        CHECK(io_submit(context, 1, (struct iocb *[]){&block}) == 1);
        CHECK(io_getevents(context, 1, 1, &event, NULL) == 1 && event.res == 0);
    }
}

/* ---- Both ---- */

/* Writes to an O_DSYNC file by each route, and prints the flags with which the ring's went. */
static void to_synchronous_file(void)
{
    int fd = open("file", O_WRONLY | O_CREAT | O_DSYNC, 0644);
    set_up_ring(0);
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_write(entry, fd, page, PAGE, 0);
    CHECK(io_uring_submit(&ring) == 1 && next_result() == PAGE);
    printf("%d\n", entry->rw_flags);

    set_up_context();
    struct iocb block;
    struct io_event event;
    io_prep_pwrite(&block, fd, page, PAGE, 0);
    CHECK(io_submit(context, 1, (struct iocb *[]){&block}) == 1);
    CHECK(io_getevents(context, 1, 1, &event, NULL) == 1 && event.res == PAGE);
    CHECK(block.aio_rw_flags == 0);
}

/* The number of a file that the ring closed goes to a pipe, which cannot be synced. */
static void closing_by_ring(void)
{
    set_up_ring(0);
    int fd = new_file(), ends[2];
    io_uring_prep_close(io_uring_get_sqe(&ring), fd);
    CHECK(io_uring_submit(&ring) == 1 && next_result() == 0);
    CHECK(pipe(ends) == 0 && ends[0] == fd && fsync(fd) == -1);
}

/* Prints what the kernel makes of requests that it should refuse. */
static void with_mistakes(void)
{
    void *volatile nowhere = (void *)8;
    int fd = new_file(), directory = open(".", O_RDONLY);
    set_up_ring(0);
    for (int i = 0; i < 3; i++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
        io_uring_prep_fsync(entry, i == 0 ? 999 : fd, i == 1 ? 64 : 0);
        if (i == 2)
            io_uring_prep_writev(entry, fd, nowhere, 2, 0);
        io_uring_submit(&ring);
        printf("%d\n", next_result());
    }
    int doomed = dup(fd);
    struct io_uring_sqe *closing = io_uring_get_sqe(&ring);
    io_uring_prep_close(closing, doomed);
    closing->flags |= IOSQE_IO_LINK;
    io_uring_prep_fsync(io_uring_get_sqe(&ring), doomed, 0);
    CHECK(io_uring_submit(&ring) == 2 && next_result() == 0);
    printf("%d\n", next_result());

    set_up_context();
    struct iocb *fixed = mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    io_prep_fsync(fixed, fd);
    CHECK(mprotect(fixed, PAGE, PROT_READ) == 0);
    printf("%d\n", io_submit(context, 1, &fixed));
    struct iocb good, bad, of_directory;
    io_prep_fsync(&good, fd);
    io_prep_fsync(&of_directory, directory);
    io_prep_fsync(&bad, fd);
    bad.u.c.nbytes = 1;
    printf("%d\n", io_submit(context, 3, (struct iocb *[]){&good, &of_directory, &bad}));
    printf("%d\n", io_submit(context, 1, (struct iocb *[]){&bad}));
    printf("%d\n", io_submit(context, 1, (struct iocb *[]){nowhere}));
    printf("%d\n", io_submit(context, 1, nowhere));
    printf("%d\n", io_submit(context, -1, NULL));
}

static void print_setting_up(void)
{
    printf("%d %d\n", io_uring_queue_init(8, &ring, 0), io_setup(8, &context));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ring", by_ring},
        {"long_entries", by_ring_of_long_entries},
        {"registered", by_registered_file},
        {"entering", by_entering},
        {"aio", by_aio},
        {"event_fd", with_event_fd},
        {"synchronous", to_synchronous_file},
        {"closing", closing_by_ring},
        {"mistakes", with_mistakes},
        {"setup", print_setting_up},
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
