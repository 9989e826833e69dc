#include "thread.h"

#include <sys/prctl.h>

#include "shim/base/text.h"

THREAD_LOCAL struct thread this_thread;
_Atomic uint32_t role_epoch = 1;

static _Atomic bool threads_named;
static char first_thread_name[16];

/* Until the first naming, every thread has the name that exec gave, which says nothing. */
void thread_naming_begin(void)
{
    if (threads_named || this_process.confined)
        return;
    char name[sizeof first_thread_name] = "";
    sys(SYS_prctl, PR_GET_NAME, name);
    if (!atomic_exchange(&threads_named, true))
        memcpy(first_thread_name, name, sizeof name);
}

int thread_naming_end(int result)
{
    role_epoch++;
    return result;
}

static uint8_t role_row_for(const char *role)
{
    uint64_t hash = text_hash(role);
    for (unsigned i = 0; i < MAX_ROLES; i++) {
        struct role_row *row = &this_run.segment->roles[i];
        uint64_t found = row->hash;
        if (!found && atomic_compare_exchange_strong(&row->hash, &found, hash)) {
            struct text name = text_in(row->name, sizeof row->name);
            text_add(&name, role);
            found = hash;
        }
        if (found == hash)
            return (uint8_t)i;
    }
    run_note_full(this_run.segment, TABLE_ROLES);
    return MAX_ROLES;
}

void thread_refresh_role(void)
{
    struct thread *thread = &this_thread;
    uint32_t epoch = role_epoch;
    char title[sizeof thread->title];
    memcpy(title, this_process.title, sizeof title);

    char name[sizeof first_thread_name] = "";
    if (threads_named && !this_process.confined)
        sys(SYS_prctl, PR_GET_NAME, name);
    bool named = name[0] && strcmp(name, first_thread_name) != 0;

    if (!thread->stands_for)
        role_normalise(this_process.title, named ? name : NULL, this_process.program, thread->role);
    thread->role_rules = rules_match_role(&this_run.rules, thread->role);
    if (this_run.counting)
        thread->role_row = role_row_for(thread->role);

    /* Last, so that a signal handler that interrupts us does not trust half of the above. */
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(thread->title, title, sizeof title);
    thread->role_epoch = epoch;
}

void thread_stand_for(pid_t pid, const char *role)
{
    this_thread.stands_for = pid;
    if (strcmp(this_thread.role, role) == 0)
        return;
    struct text text = text_in(this_thread.role, sizeof this_thread.role);
    text_add(&text, role);
    thread_refresh_role();
}
