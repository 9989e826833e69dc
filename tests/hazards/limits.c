/* Writes that the kernel refuses or cuts short, on a file that has been overwritten before. */
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

static int warm_file(void)
{
    int fd = create_file("file");
    commit(fd);
    commit(fd);
    return fd;
}

static void file_size_limit(void)
{
    static const char two_pages[2 * PAGE];
    struct rlimit before;
    int fd = warm_file();
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &before) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE, before.rlim_max}) == 0);
    CHECK(pwrite(fd, two_pages, sizeof two_pages, 0) == PAGE);
    CHECK(pwrite(fd, two_pages, PAGE, PAGE) == -1 && errno == EFBIG);
    CHECK(fsync(fd) == 0 && setrlimit(RLIMIT_FSIZE, &before) == 0);
}

static void unreadable_buffer(void)
{
    int fd = warm_file();
    char *buffer = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pwrite(fd, buffer, PAGE, 0) == -1 && errno == EFAULT);
    overwrite(fd);
    CHECK(pread(fd, buffer, PAGE, 0) == -1 && errno == EFAULT);
    commit(fd);
}

static void sealed(void)
{
    int fd = fill(memfd_create("file", MFD_ALLOW_SEALING));
    commit(fd);
    overwrite(fd);
    CHECK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) == 0);
    CHECK(pwrite(fd, "x", 1, 0) == -1 && errno == EPERM);
    CHECK(fsync(fd) == 0);
}

static void modification_time(void)
{
    struct stat status;
    int fd = warm_file();
    CHECK(futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}}) == 0);
    commit(fd);
    CHECK(close(fd) == 0 && stat("file", &status) == 0 && status.st_mtime > 1000);

    /* As cp -p and tar do it: the time that was set last must stand. */
    fd = warm_file();
    overwrite(fd);
    CHECK(futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}}) == 0);
    CHECK(close(fd) == 0 && stat("file", &status) == 0 && status.st_mtime == 1000);
}

static void execute_what_was_written(void)
{
    static const char script[] = "#!/bin/true\n";
    int fd = warm_file();
    CHECK(pwrite(fd, script, sizeof script, 0) == sizeof script);
    CHECK(fchmod(fd, 0755) == 0 && close(fd) == 0);
    pid_t child = fork();
    if (child == 0)
        CHECK(execl("./file", "file", (char *)NULL) == 0);
    expect_success(child);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"file_size_limit", file_size_limit},
        {"unreadable_buffer", unreadable_buffer},
        {"sealed", sealed},
        {"modification_time", modification_time},
        {"execute", execute_what_was_written},
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
