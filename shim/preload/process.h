/* What happens to a process under the library: its start, its children, a sandbox, and its end. */
#pragma once

#include "shim/engine/state.h"

/* Starts up if that has not happened yet, as when another library's constructor calls us. */
bool shim_start(void);

static inline bool shim_ready(void)
{
    enum phase phase = atomic_load_explicit(&shim.phase, memory_order_acquire);
    return phase == PHASE_ACTIVE || (unlikely(phase == PHASE_COLD) && shim_start());
}

/* lockf(-1, COPY_PROBE, 0) fails in libc, and gives COPY_PROBE in a copy of this library. */
enum { COPY_PROBE = 0x53594e43 };

/*
 * Tells the policies of what came before start-up, such as files on the standard streams.
 * `unforeseen` says that no parent has warned of this program.
 */
void announce_early_events(bool unforeseen);

/* ---- Forks (fork_handlers.c) ---- */

extern THREAD_LOCAL bool inside_daemon;

/* Before a clone with these flags, which may part our memory from our descriptors. */
void clone_prepare(uint64_t flags);

void fork_prepare(void);
void fork_in_child(void);

/* With the result of a fork that ran no handlers: does their work, in either process. */
void fork_done(pid_t result);

/* ---- Starting programs (launch.c) ---- */

struct launch {
    const char *path; /* may be NULL if the program is given by a descriptor */
    bool search;      /* along PATH */
    char *const *arguments, *const *environment;
    pid_t *child; /* NULL for exec */
    const void *details;
    int (*start)(const struct launch *launch, char *const *environment);
};

int launch_program(const struct launch *launch);

/* Before system() or popen(), which start the shell inside libc. True if it will join the run. */
bool launch_shell(void);

/* Enters the child that this thread started last, for popen(), which does not give its id. */
void launch_expect_newest_child(void);

/* Notes how this library was loaded, to tell later whether a new program will load it too. */
void launch_remember_library(void);

/* ---- Other libraries (interposers.c) ---- */

/* Notes each loaded object, other than libc, that intercepts opens, writes or syncs. */
void note_other_interposers(void);

/* ---- The end (leave.c) ---- */

void leave_process(void);

/* Before the system call that ends one thread, and with the last one the process. */
void leave_thread(void);

/* Leaves the run, and writes the dump if this was its last process. */
void leave_run(struct run *run, const char *dump_path, const char *trace_path);

/* ---- Sandboxes (sandbox.c) ---- */

/* Installs a seccomp filter, or with NULL strict mode, by the system call with these arguments. */
struct filter;
long install_filter(const struct filter *filter, long number, const long arguments[5]);
