#include "scenario.h"

#include <sys/wait.h>

static const char body[FILE_SIZE] = "body";
static const char page[PAGE] = "page";

int scenario_main(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (argc < 2) {
            puts(scenarios[i].name);
        } else if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    CHECK(argc < 2);
    return 0;
}

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s (errno: %s)\n", file, line, condition, strerror(errno));
    _exit(1);
}

int fill(int fd)
{
    CHECK(write(fd, body, sizeof body) == sizeof body);
    return fd;
}

int create_file(const char *path)
{
    return fill(open(path, O_RDWR | O_CREAT | O_TRUNC, 0644));
}

void overwrite(int fd)
{
    CHECK(pwrite(fd, page, sizeof page, 0) == sizeof page);
}

void commit(int fd)
{
    overwrite(fd);
    CHECK(fsync(fd) == 0);
}

void expect_success(pid_t child)
{
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}
