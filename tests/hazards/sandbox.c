/*
 * Usage: sandbox [SYSTEM-CALL...]
 * Writes and syncs under a seccomp filter that allows only the calls that it makes itself and
 * those that are named. Any other kills it with SIGSYS.
 */
#include "scenario.h"

#include <seccomp.h>

static void allow(scmp_filter_ctx filter, const char *name)
{
    CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0) == 0);
}

int main(int argc, char **argv)
{
    /* clock_gettime is a system call only on machines whose clock the vDSO cannot read. */
    static const char *const own[] = {"read",      "write", "pread64",    "pwrite64",     "fsync",
                                      "fdatasync", "close", "exit_group", "clock_gettime"};
    int fd = create_file("file");
    commit(fd);

    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < COUNT(own); i++)
        allow(filter, own[i]);
    for (int i = 1; i < argc; i++)
        allow(filter, argv[i]);
    CHECK(seccomp_load(filter) == 0);

    for (int round = 0; round < 100; round++) {
        char byte = 0;
        commit(fd);
        CHECK(write(fd, "x", 1) == 1 && fdatasync(fd) == 0 && pread(fd, &byte, 1, 0) == 1);
    }
    CHECK(close(fd) == 0);
    CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
    return 0;
}
