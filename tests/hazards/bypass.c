/* I/O that goes round the library. Exits with 77 if the kernel does not offer the route. */
#include "scenario.h"

#include <libaio.h>
#include <liburing.h>

static char page[PAGE] = "round";

static int written_file(void)
{
    int fd = create_file("file");
    overwrite(fd);
    return fd;
}

/* A write that the library still held would land on top of this one. */
static void expect_page(int fd)
{
    char found[PAGE];
    CHECK(fsync(fd) == 0);
    CHECK(pread(fd, found, PAGE, 0) == PAGE && memcmp(found, page, PAGE) == 0);
}

static void by_io_uring(void)
{
    int fd = written_file();
    struct io_uring ring;
    struct io_uring_cqe *completion = NULL;
    if (io_uring_queue_init(4, &ring, 0) != 0)
        exit(77);
    io_uring_prep_write(io_uring_get_sqe(&ring), fd, page, PAGE, 0);
    CHECK(io_uring_submit(&ring) == 1 && io_uring_wait_cqe(&ring, &completion) == 0);
    CHECK(completion->res == PAGE);
    io_uring_queue_exit(&ring);
    expect_page(fd);
}

static void by_kernel_aio(void)
{
    int fd = written_file();
    io_context_t context = NULL;
    struct iocb request;
    struct io_event event;
    if (io_setup(4, &context) != 0)
        exit(77);
    io_prep_pwrite(&request, fd, page, PAGE, 0);
    CHECK(io_submit(context, 1, (struct iocb *[]){&request}) == 1);
    CHECK(io_getevents(context, 1, 1, &event, NULL) == 1 && event.res == PAGE);
    io_destroy(context);
    expect_page(fd);
}

static void by_stdio(void)
{
    int fd = written_file();
    FILE *file = fopen("file", "r+");
    CHECK(file);
    for (int i = 0; i < 1024; i++)
        CHECK(fwrite(page, PAGE, 1, file) == 1);
    CHECK(fflush(file) == 0 && fsync(fileno(file)) == 0 && fclose(file) == 0);
    expect_page(fd);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"io_uring", by_io_uring},
        {"aio", by_kernel_aio},
        {"stdio", by_stdio},
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
