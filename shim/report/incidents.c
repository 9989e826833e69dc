#include "shim/report/incidents.h"

#define ONLY_COUNTED                                                                               \
    ": its reads, writes and syncs there are counted, but not timed or traced, and only noop "     \
    "governs them. With --refuse-async it may fall back to plain calls."

const struct incident_text incidents[INCIDENT_COUNT] = {
    [INCIDENT_IO_URING] = {.code = "io_uring",
                           "io_uring",
                           "The program ",
                           " set up io_uring without a shared liburing: the I/O and syncs that go "
                           "through it are neither counted nor governed.",
                           .hides_syncs = true},
    [INCIDENT_LIBURING] = {.code = "io_uring",
                           "io_uring",
                           "The program ",
                           " set up io_uring" ONLY_COUNTED},
    [INCIDENT_UNSEEN_REQUESTS] = {.code = "io_uring",
                                  "io_uring",
                                  "The program ",
                                  " gave io_uring requests that the library cannot follow, such as "
                                  "those for registered files: they are neither counted nor "
                                  "governed.",
                                  .hides_syncs = true},
    [INCIDENT_KERNEL_AIO] = {.code = "kernel_aio",
                             "aio",
                             "The program ",
                             " set up kernel AIO" ONLY_COUNTED},
    [INCIDENT_LOST_SYNC] =
        {.code = "kernel_aio",
         NULL,
         "The file ",
         " got an asynchronous write without the O_SYNC or O_DSYNC that a policy had taken off, "
         "since a sandbox kept the library from putting it back.",
         .hides_syncs = true},
    [INCIDENT_POSIX_AIO] = {.code = "posix_aio",
                            "aio",
                            "The program ",
                            " used POSIX AIO: those reads and writes are neither counted nor "
                            "governed."},
    [INCIDENT_KERNEL_COPY] = {.code = "kernel_copy",
                              "kernel_copy",
                              "The program ",
                              " wrote a file with sendfile, splice or copy_file_range: those bytes "
                              "are neither counted nor governed."},
    [INCIDENT_WRITABLE_MAP] = {.code = "writable_map",
                               "mmap",
                               "The file ",
                               " has a shared writable mapping (mmap): stores to it are neither "
                               "counted nor governed, though its syncs are."},
    [INCIDENT_ENVIRONMENT] = {.code = "environment",
                              "environment",
                              "The program ",
                              " was started with an environment that lacks the library: its I/O is "
                              "neither counted nor governed.",
                              .hides_syncs = true},
    [INCIDENT_OPAQUE_PROGRAM] =
        {.code = "opaque_program",
         "opaque_program",
         "The program ",
         " is static, written in Go, privileged or built for another system: its "
         "I/O is neither counted nor governed. 'syncshim run --via seccomp' reaches the syncs of "
         "static and Go programs.",
         .hides_syncs = true},
    [INCIDENT_NESTED_RUN] = {.code = "nested_run",
                             "nested_run",
                             "The program ",
                             " had other settings and started a run of its own: its I/O is not in "
                             "this dump.",
                             .hides_syncs = true},
    [INCIDENT_INHERITED_SYNC] =
        {.code = "inherited_sync",
         NULL,
         "The file ",
         " was inherited open with O_SYNC or O_DSYNC, or opened so before the rules "
         "changed. That cannot be weakened: its writes stay synchronous."},
    [INCIDENT_SECOND_USER] = {.code = "second_user",
                              "second_user",
                              "Processes changed to more than one user: programs that the earlier "
                              "user started afterwards are not counted.",
                              NULL,
                              .hides_syncs = true},
    [INCIDENT_NO_PROC] = {.code = "no_proc",
                          NULL,
                          "Without /proc, inherited descriptors and renamed files have no "
                          "known path, so a rule may have missed them.",
                          NULL},
    [INCIDENT_SANDBOX] = {.code = "sandbox",
                          NULL,
                          "The program ",
                          " installed a seccomp filter that forbids the library's housekeeping: "
                          "paths and counts may be incomplete."},
    [INCIDENT_DIRECT_BINDING] = {.code = "direct_binding",
                                 "direct_binding",
                                 "A program bound code straight to libc, by ",
                                 ": the calls of that code are neither counted nor governed.",
                                 .hides_syncs = true},
    [INCIDENT_LIBRARY_UNREADABLE] = {.code = "library_unreadable",
                                     "environment",
                                     "The program ",
                                     " was started where the library is missing or unreadable, as "
                                     "in a chroot: its I/O is neither counted nor governed.",
                                     .hides_syncs = true},
    [INCIDENT_NEVER_JOINED] =
        {.code = "never_joined",
         "never_joined",
         "The program ",
         " was started but never joined the run: it could not load the library or reach the run, "
         "or it ended first. Its I/O is not in this dump.",
         .hides_syncs = true},
    [INCIDENT_STACKED_PRELOAD] =
        {.code = "stacked_preload",
         "stacked_preload",
         "",
         " intercepts opens, writes or syncs too, as a preloaded library does: what is counted may "
         "not be what the program asked for or the kernel got.",
         .hides_syncs = true},
    [INCIDENT_LONG_PATH] = {.code = "long_path",
                            NULL,
                            "The program ",
                            " used a file whose path is longer than 4095 bytes: a rule with a path "
                            "or a class may have missed it."},
    [INCIDENT_LINKED_LIBURING] = {.code = "io_uring",
                                  "io_uring",
                                  "The program ",
                                  " has liburing linked in or looks its functions up, so it can "
                                  "set up io_uring unnoticed: any I/O and syncs that go "
                                  "through it are neither counted nor governed.",
                                  .hides_syncs = true},
    [INCIDENT_SPLIT_DESCRIPTORS] =
        {.code = "split_descriptors",
         NULL,
         "The program ",
         " unshared its descriptors from a thread, or shared them with another process: each later "
         "call was slower, and rules matched only resolved paths."},
    [INCIDENT_STALE_RULES] = {.code = "stale_rules",
                              NULL,
                              "The program ",
                              " could not follow a change of the rules, in a sandbox or for lack "
                              "of memory: it made calls under earlier ones."},
    [INCIDENT_TRACE_LOST] = {.code = "trace_lost",
                             NULL,
                             "The trace ",
                             " could not be written in full: it lacks rows."},
    [INCIDENT_SPLIT_RUN] = {.code = "split_run",
                            "split_run",
                            "The program ",
                            " was started where the run's shared memory cannot be reached, as in "
                            "another IPC namespace: its I/O is not in this dump.",
                            .hides_syncs = true},
    [INCIDENT_LOST_RUN] = {.code = "split_run",
                           "split_run",
                           "The program ",
                           " began this run because its parent's had ended or was in another IPC "
                           "namespace: that run's I/O is not in this dump.",
                           .hides_syncs = true},
    [INCIDENT_SECCOMP] = {.code = "seccomp",
                          "seccomp",
                          "With --via seccomp only syncs are seen: opens, reads, writes, mappings "
                          "and calls on names are neither counted nor governed.",
                          NULL},
    [INCIDENT_SECCOMP_PRESUMED] =
        {.code = "seccomp_presumed",
         "seccomp",
         "With --via seccomp, writes and calls on names are recorded before they are made: each is "
         "presumed to succeed in full, and is not timed. Reads, mappings, closes, copies within "
         "the kernel and opens that change nothing are not seen.",
         NULL},
    [INCIDENT_SECCOMP_HIDDEN] =
        {.code = "seccomp_hidden",
         "seccomp_hidden",
         "The supervisor may not look into the program ",
         ", which is not dumpable, is another user's or is 32-bit: its calls went to the kernel "
         "ungoverned, with unknown files, times and results.",
         .hides_syncs = true},
    [INCIDENT_SECCOMP_REOPENED] =
        {.code = "seccomp_untimed",
         "seccomp_untimed",
         "The supervisor may not take the descriptors of the program ",
         ", as under Yama or in a container without CAP_SYS_PTRACE: the rules applied, but the "
         "figures lack the time and the errors of the syncs that reached the kernel."},
    [INCIDENT_SECCOMP_MSYNC] = {.code = "seccomp_untimed",
                                "seccomp_untimed",
                                "The program ",
                                " made its msync calls itself, after the rules had applied: the "
                                "figures lack their time and their errors."},
    [INCIDENT_SECCOMP_SYNC_WRITES] =
        {.code = "seccomp_sync_writes",
         "seccomp_sync_writes",
         "The program ",
         " asked for O_SYNC, O_DSYNC or the like: with --via seccomp such writes stay synchronous, "
         "and no rule governs or times the syncs within them."},
    [INCIDENT_SECCOMP_ASYNC] = {.code = "seccomp_async",
                                "seccomp_async",
                                "The program ",
                                " set up io_uring or kernel AIO: with --via seccomp the syncs that "
                                "go through it are neither counted nor governed.",
                                .hides_syncs = true},
    [INCIDENT_SECCOMP_THREADS] = {.code = "seccomp_threads",
                                  NULL,
                                  "The supervisor could start no more threads, so some syncs may "
                                  "have waited for others.",
                                  NULL},
    [INCIDENT_SECCOMP_KILLED] = {.code = "seccomp_killed",
                                 "seccomp_killed",
                                 "The supervisor was killed: every later sync failed with ENOSYS, "
                                 "and is not counted.",
                                 NULL,
                                 .hides_syncs = true},
};
