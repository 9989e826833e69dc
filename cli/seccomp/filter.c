/* Which calls stop for the supervisor. All others cost only the kernel's look at their number. */
#include <linux/filter.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/seccomp/supervisor.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

enum { ALWAYS = -1, LEVEL_WITH_NOTIFICATIONS = 5 };

/* A call stops if this argument has one of these bits. */
struct trap {
    const char *name;
    int argument;
    unsigned bits;
};

/* The other ways to make data durable, of which the dump must warn. */
static const struct trap side_routes[] = {
    {"open", 1, O_DSYNC},
    {"openat", 2, O_DSYNC},
    {"openat2", ALWAYS, 0},
    {"pwritev2", 5, RWF_DSYNC | RWF_SYNC},
};

/* For --watch-writes, with the writes and changes of size in the table of calls. */
static const struct trap changes[] = {
    {"open", 1, O_CREAT | O_TRUNC}, {"openat", 2, O_CREAT | O_TRUNC},
    {"creat", ALWAYS, 0},           {"pwritev2", ALWAYS, 0},
    {"rename", ALWAYS, 0},          {"renameat", ALWAYS, 0},
    {"renameat2", ALWAYS, 0},       {"link", ALWAYS, 0},
    {"linkat", ALWAYS, 0},          {"unlink", ALWAYS, 0},
    {"unlinkat", ALWAYS, 0},        {"rmdir", ALWAYS, 0},
    {"mkdir", ALWAYS, 0},           {"mkdirat", ALWAYS, 0},
};

static void check(int result)
{
    if (result < 0)
        fail("libseccomp cannot build the filter: %s", strerror(-result));
}

static void add_traps(scmp_filter_ctx filter, const struct trap *traps, size_t count)
{
    for (const struct trap *trap = traps; trap < traps + count; trap++) {
        int number = seccomp_syscall_resolve_name(trap->name);
        if (trap->argument == ALWAYS)
            check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0));
        for (unsigned bit = 1; bit; bit <<= 1)
            if (trap->bits & bit)
                check(seccomp_rule_add(
                    filter, SCMP_ACT_NOTIFY, number, 1,
                    SCMP_CMP((unsigned)trap->argument, SCMP_CMP_MASKED_EQ, bit, bit)));
    }
}

/* libseccomp before 2.6 cannot pass the flags that we need, so it only writes the program. */
static struct sock_fprog compile(bool watch_writes)
{
    static struct sock_filter code[BPF_MAXINSNS];
    /* It would ask the kernel what it offers, and hide the reason for a refusal. */
    check(seccomp_api_set(LEVEL_WITH_NOTIFICATIONS));
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    check(filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW) : -ENOMEM);
    check(seccomp_arch_add(filter, seccomp_arch_native() == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86
                                                                             : SCMP_ARCH_ARM));
    call_set calls = CALLS_WITH(TO_SYNC) | (watch_writes ? CALLS_WRITE | CALLS_RESIZE : 0);
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (calls & CALL_BIT(call))
            check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, (int)call_system_number(call), 0));
    const char *async = getenv("SYNCSHIM_ASYNC_IO");
    uint32_t action = async && !strcmp(async, "refuse") ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_NOTIFY;
    check(seccomp_rule_add(filter, action, SYS_io_uring_setup, 0));
    check(seccomp_rule_add(filter, action, SYS_io_setup, 0));
    add_traps(filter, side_routes, LENGTH_OF(side_routes));
    add_traps(filter, changes, watch_writes ? LENGTH_OF(changes) : 0);

    int ends[2];
    check(pipe(ends) == 0 ? seccomp_export_bpf(filter, ends[1]) : -errno);
    close(ends[1]);
    ssize_t size = read(ends[0], code, sizeof code);
    check(size > 0 ? 0 : -EIO);
    close(ends[0]);
    seccomp_release(filter);
    return (struct sock_fprog){(unsigned short)((size_t)size / sizeof *code), code};
}

static const char *why_refused(int error)
{
    switch (error) {
    case EBUSY:
        return "this process is under a supervisor already, as in another such run or some "
               "containers, and Linux allows only one";
    case EINVAL:
        return "it needs Linux 5.19 or later, built with CONFIG_SECCOMP_FILTER";
    default:
        return "the kernel lacks seccomp, or a container or sandbox forbids it";
    }
}

int filter_install(bool watch_writes)
{
    /*
     * Without the second flag a signal would restart a call that we are answering, and it would be
     * made twice. Without the third, older kernels slow the program down against Spectre.
     */
    const unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER |
                                SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                                SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    struct sock_fprog program = compile(watch_writes);
    long listener = sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    /* That disarms setuid programs, so it is left unset where we have the privilege. */
    if (listener == -EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener = sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return (int)listener;
}

noreturn void filter_refused(int error)
{
    fail("the kernel refuses the filter of --via seccomp (%s): %s", strerror(error),
         why_refused(error));
}

bool filter_is_native(const struct seccomp_data *call)
{
    return call->arch == seccomp_arch_native();
}

enum call call_of_number(int number, call_set among)
{
    for (; among; among &= among - 1)
        if (call_system_number((enum call)__builtin_ctz(among)) == number)
            return (enum call)__builtin_ctz(among);
    return CALL_COUNT;
}
