/* Start-up: reads the settings, then joins the run that this process belongs to or begins one. */
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policies/registry.h"
#include "process.h"
#include "shim/base/clock.h"
#include "shim/base/messages.h"
#include "shim/base/paths.h"
#include "shim/base/proc.h"
#include "shim/base/real.h"
#include "shim/base/text.h"
#include "shim/engine/chain.h"
#include "shim/engine/inodes.h"
#include "shim/report/dump.h"
#include "shim/run/arrivals.h"
#include "shim/run/members.h"
#include "shim/run/plugin_records.h"
#include "shim/run/settings.h"
#include "shim/run/trace.h"
#include "stream_writes.h"

int __cxa_atexit(void (*function)(void *), void *argument, void *library);

static struct run_reference reference;
static bool constructed;     /* our constructor has begun */
static char **arguments;     /* main's; NULL if we start before our constructor, and on musl */
static bool led_earlier_run; /* before an exec with other settings; the launcher belongs to that */
static bool unforeseen = true; /* no parent has warned of this program already */

/* The step after `step` through all the rules, which starts with NULL and ends with it. */
static const struct step *step_after(const struct step *step, unsigned *rule_index)
{
    for (; *rule_index < this_run.rules.count; ++*rule_index, step = NULL) {
        const struct rule *rule = &this_run.rules.rules[*rule_index];
        step = step ? step + 1 : rule->steps;
        if (step < rule->steps + rule->step_count)
            return step;
    }
    return NULL;
}

/* What the rules ask of the library. */
struct needs {
    bool interposing, shared_state, writes;
};

static struct needs read_rules(const struct settings *settings)
{
    char error[RULES_ERROR_SIZE];
    const struct policy *const *known = plugins_load(settings->plugins, policies, error);
    if (!known || !rules_parse(settings->policy, known, &this_run.rules, error))
        refuse(error);
    this_run.live = this_run.rules.changeable = shim.changes_flags = settings->live;
    this_run.refuses_async = settings->refuses_async;
    this_run.trace_slower_than_ns = settings->trace_slower_than_ns;
    struct needs needs = {.interposing = settings->refuses_async};
    unsigned rule = 0;
    for (const struct step *step = NULL; (step = step_after(step, &rule));) {
        const struct policy *policy = step->policy;
        needs.interposing |= step->calls || policy->open_flags || policy->opened || policy->owner;
        needs.writes |= (step->calls & CALLS_WRITE) != 0;
        needs.shared_state |=
            policy->shared_size || step->owner.shared_size_for || policy->inode_size;
        shim.owns_files |= (policy->traits & POLICY_OWNS_FILES) != 0;
        shim.changes_flags |= policy->open_flags || (policy->traits & POLICY_WEAKENS);
    }
    return needs;
}

/* ---- An inherited run ---- */

static const char split_warning[] =
    "a run under sort or pmem cannot be split: two runs would not see each other's writes";

enum inheritance { RUN_NONE, RUN_JOINED, RUN_OUT_OF_REACH };

static bool lost_parents_run;

static uint64_t own_ipc_namespace(void)
{
    struct stat status = {0};
    long error = sys(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/ipc", &status, 0);
    return error ? UNKNOWN_NAMESPACE : status.st_ino;
}

/* The reference's segment is not here. Only in its own namespace does that prove the run's end. */
static enum inheritance miss_run(bool same_settings)
{
    uint64_t home = reference.ipc_namespace;
    if (home && (home == UNKNOWN_NAMESPACE || home != own_ipc_namespace()))
        refuse(this_process.program,
               " cannot reach this run's shared memory, as in another IPC namespace, ", "and ",
               split_warning);
    lost_parents_run = same_settings;
    return RUN_NONE;
}

static enum inheritance inherit_run(const struct settings *settings)
{
    struct run *run = NULL;
    if (!reference_read(&reference))
        return RUN_NONE;
    bool same_settings = reference.settings_hash == settings->hash;
    int error = run_attach(reference.id, &run);
    if (error == 0 && run->cookie != reference.cookie) {
        run_detach(run);
        error = -EINVAL;
    }
    if (error == -EINVAL || error == -EIDRM)
        return miss_run(same_settings);
    if (error < 0) {
        if (shim.owns_files || reference.ipc_namespace)
            refuse("cannot reach this run's shared memory (", error_words(-error), "), and ",
                   split_warning);
        if (same_settings)
            print_message("warning: ", this_process.program,
                          " cannot reach this run's shared memory (", error_words(-error),
                          "), so its calls are not counted", NULL);
        return same_settings ? RUN_OUT_OF_REACH : RUN_NONE;
    }

    unforeseen = arrival_announce(run) || !same_settings;
    if (same_settings) {
        const char *changed = run_changed_plugin(run, &this_run.rules);
        if (changed)
            refuse("the plug-in of the policy '", changed, "' has changed since this run began");
        members_check_namespace(run);
        member_join(run, this_process.pid);
        /* Processes that were no members, as in another PID namespace, may still hold pages. */
        if (!run->closed && (!run->finisher || run->owns_files)) {
            if (run->finisher && run->counting)
                print_message("warning: ", this_process.program,
                              " started after its run's dump was written, ",
                              "so its calls are not counted", NULL);
            this_run.segment = run;
            return RUN_JOINED;
        }
        member_leave(run, this_process.pid);
        lost_parents_run = true;
    } else if (!run->finisher && !run->closed) {
        run_note(run, INCIDENT_NESTED_RUN, this_process.program);
        bool exclusive = run->owns_files;
        led_earlier_run = run->first_pid == this_process.pid;
        leave_run(run, reference.dump_path, reference.trace_path);
        if (exclusive)
            refuse("the SYNCSHIM_ settings of ", this_process.program,
                   " differ from its parent's, and ", split_warning);
    }
    run_detach(run);
    return RUN_NONE;
}

/* ---- A new run ---- */

static void fix_output_paths(const struct settings *settings)
{
    if (strcmp(settings->stats, "stderr") == 0)
        memcpy(reference.dump_path, "stderr", sizeof "stderr");
    else
        settings_fix_path("SYNCSHIM_STATS", settings->stats, reference.dump_path);
    settings_fix_path("SYNCSHIM_TRACE", settings->trace, reference.trace_path);

    const char *dump = reference.dump_path, *trace = reference.trace_path;
    if (trace[0] && strcmp(dump, trace) == 0)
        refuse("SYNCSHIM_STATS and SYNCSHIM_TRACE name the same file, ", dump);
    int error = dump[0] == '/' ? dump_check_path(dump) : 0;
    if (error)
        refuse("SYNCSHIM_STATS: cannot write ", dump, ": ", error_words(-error));
    if (trace[0] && trace_path_is_stream(trace))
        refuse("SYNCSHIM_TRACE: ", trace, " is a stream or a device; name a regular file");
    error = trace[0] ? trace_check_path(trace) : 0;
    if (error)
        refuse("SYNCSHIM_TRACE: cannot write ", trace, ": ", error_words(-error));
}

/* Returns the size, with the last NUL. */
static uint32_t copy_command(char command[COMMAND_SIZE])
{
    struct text text = text_in(command, COMMAND_SIZE);
    for (char **argument = arguments; argument && *argument; argument++)
        text_add_bytes(&text, *argument, strlen(*argument) + 1);
    if (!text.length)
        text.length = read_small_file("/proc/self/cmdline", command, COMMAND_SIZE);
    if (!text.length)
        text_add(&text, this_process.title);
    return (uint32_t)(text.length && !command[text.length - 1] ? text.length : text.length + 1);
}

/* A live run matches later rules against the paths in its table of files. */
static bool keeps_statistics(void)
{
    return reference.dump_path[0] || reference.trace_path[0] || this_run.live;
}

static void describe_run(struct run *run)
{
    run_record_plugins(run, &this_run.rules);
    run->counting = keeps_statistics();
    run->owns_files = shim.owns_files;
    if (!run->counting)
        return;
    memcpy(run->dump_path, reference.dump_path, strlen(reference.dump_path));
    memcpy(run->trace_path, reference.trace_path, strlen(reference.trace_path));
    if (lost_parents_run)
        run_note(run, INCIDENT_LOST_RUN, this_process.program);
    run->command_size = copy_command(run->command);
    if (reference.trace_path[0])
        trace_begin(run);
}

static void begin_run(const struct settings *settings, struct needs needs)
{
    bool has_output = keeps_statistics();
    bool required = has_output || needs.shared_state;
    /* Selectors can do without it, at the price of missing other processes' renames. */
    if (!required && !(needs.interposing && this_run.rules.selects_files))
        return;

    struct clock_sample before = clock_sample();
    int error = run_create(&this_run.rules, has_output, &this_run.segment);
    if (error && required)
        refuse("cannot create the run's System V shared memory: ", error_words(-error),
               " (see ulimit -v, and the sysctls kernel.shmmax, shmall and shmmni)");
    if (error)
        return;
    describe_run(this_run.segment);
    /* `syncshim run` stays a member, so that it is last, and writes the dump as its own user. */
    const char *launcher = environment_get(environ, "SYNCSHIM_LAUNCHER");
    if (launcher && !led_earlier_run && text_take_number(&launcher) == (uint64_t)sys(SYS_getppid))
        member_expect(this_run.segment, (pid_t)sys(SYS_getppid));
    if (has_output)
        this_run.segment->ns_per_tick = clock_calibrate(before);
    reference.id = this_run.segment->id;
    reference.cookie = this_run.segment->cookie;
    reference.settings_hash = settings->hash;
    reference.ipc_namespace = shim.owns_files ? own_ipc_namespace() : 0;
}

/* ---- Both ---- */

static void adopt_run(struct run *run)
{
    this_run.dump_path = reference.dump_path;
    this_run.trace_path = reference.trace_path;
    this_run.counting = run->counting;
    this_run.tracing = reference.trace_path[0];
    clock_ns_per_tick = run->ns_per_tick;
    shim.name_epoch = &run->name_epoch;
    size_t stride;
    void *inodes = run_inodes(run, &this_run.rules, &stride);
    inodes_use(inodes, stride);
}

static _Noreturn void abandon(bool first, const char *reason)
{
    if (this_run.segment && first)
        sys(SYS_shmctl, this_run.segment->id, IPC_RMID, NULL);
    refuse(reason);
}

static void start_policies(bool first)
{
    if (!chain_link(&this_run.rules))
        abandon(first, "out of memory");
    unsigned rule = 0;
    for (const struct step *step = NULL; (step = step_after(step, &rule));) {
        const char *refusal = step->policy->start ? step->policy->start(step, first) : NULL;
        if (refusal)
            abandon(first, refusal);
    }
}

static void load_policies_libraries(void)
{
    unsigned rule = 0;
    for (const struct step *step = NULL; (step = step_after(step, &rule));) {
        const char *refusal = step->owner.load ? step->owner.load() : NULL;
        if (refusal)
            abandon(this_run.segment->first_pid == this_process.pid, refusal);
    }
}

static enum phase start(void)
{
    real_resolve();
    if (real.lockf(-1, COPY_PROBE, 0) == COPY_PROBE)
        return PHASE_IDLE; /* listed twice: the later copy does the work */

    this_process.pid = (pid_t)sys(SYS_getpid);
    this_process.title = program_invocation_name;
    struct text program = text_in(this_process.program, sizeof this_process.program);
    text_add(&program, path_base_name(this_process.title));

    struct settings settings = settings_read();
    struct needs needs = read_rules(&settings);
    enum inheritance inheritance = inherit_run(&settings);
    if (inheritance != RUN_JOINED) {
        reference.dump_path[0] = reference.trace_path[0] = '\0';
        if (inheritance == RUN_NONE)
            fix_output_paths(&settings);
        begin_run(&settings, needs);
    }
    if (this_run.segment)
        adopt_run(this_run.segment);
    if (this_run.segment || inheritance == RUN_NONE)
        reference_publish(this_run.segment ? &reference : NULL);
    shim.needs_paths = this_run.counting || this_run.rules.selects_files || shim.owns_files;
    start_policies(inheritance != RUN_JOINED);
    if (!needs.interposing && !this_run.segment)
        return PHASE_IDLE;
    if (needs.writes || this_run.counting)
        streams_intercept();
    pthread_atfork(fork_prepare, NULL, fork_in_child);
    return PHASE_ACTIVE;
}

/* Loading a plug-in calls malloc, and a call that comes this early may be the allocator's own. */
static bool must_await_constructor(void)
{
    const char *plugins = constructed ? NULL : environment_get(environ, PLUGINS_VARIABLE);
    return plugins && plugins[0];
}

bool shim_start(void)
{
    /* Sanitizers call in before libc has an environment. */
    enum phase cold = PHASE_COLD;
    if (environ && !must_await_constructor() &&
        atomic_compare_exchange_strong(&shim.phase, &cold, PHASE_STARTING)) {
        int saved = errno;
        shim.phase = start();
        errno = saved;
    }
    return shim_active();
}

static void at_exit(void *unused)
{
    (void)unused;
    streams_flush_before_exit();
    leave_process();
}

__attribute__((constructor)) static void construct(int count, char **given)
{
    (void)count;
#ifdef __GLIBC__
    arguments = given;
#else
    (void)given;
#endif
    constructed = true;
    if (!shim_start())
        return;
    int saved = errno;
    load_policies_libraries();
    announce_early_events(unforeseen);
    if (this_run.segment)
        launch_remember_library();
    if (this_run.counting)
        note_other_interposers();
    if (this_run.tracing || (this_run.counting && !clock_ns_per_tick))
        clock_find_fallback();
    /* Tied to no library, it runs after every destructor, and some of those write and sync. */
    __cxa_atexit(at_exit, NULL, NULL);
    (void)at_quick_exit(leave_process);
    errno = saved;
}
