#include "slowest.h"

#include "counters.h"
#include "shim/base/clock.h"
#include "shim/base/paths.h"
#include "shim/base/text.h"
#include "thread.h"

_Atomic uint64_t slowest_floor_ns;

/* The quickest entry that nobody is writing, or NULL. */
static struct slow_call *quickest(struct run *run, uint64_t *ns)
{
    struct slow_call *found = NULL;
    *ns = SLOW_CALL_UNFINISHED;
    for (struct slow_call *each = run->slowest; each < run->slowest + SLOWEST_ROOM; each++) {
        uint64_t its = each->ns;
        if (its < *ns) {
            *ns = its;
            found = each;
        }
    }
    return found;
}

static void fill(struct run *run, struct slow_call *entry, const struct op *op, uint64_t ns)
{
    const struct file *file = op->file;
    bool confined = this_process.confined;
    entry->time_ns = confined ? 0 : clock_ns(CLOCK_REALTIME) - ns;
    entry->pid = thread_caller();
    entry->call = (uint8_t)op->call;
    memcpy(entry->role, thread_with_role()->role, sizeof entry->role);
    entry->row = file->row;
    entry->has_own_path = file->kind != FILE_NONE && file->row < CLASS_COUNT && !confined &&
                          descriptor_path(file->fd, run->slowest_paths[entry - run->slowest]) == 0;
}

void slowest_offer(const struct op *op, uint64_t ns)
{
    struct run *run = this_run.segment;
    for (;;) {
        uint64_t least;
        struct slow_call *entry = quickest(run, &least);
        if (!entry)
            return;
        if (ns <= least) {
            atomic_store_explicit(&slowest_floor_ns, least, memory_order_relaxed);
            return;
        }
        if (atomic_compare_exchange_strong(&entry->ns, &least, SLOW_CALL_UNFINISHED)) {
            fill(run, entry, op, ns);
            entry->ns = ns;
            return;
        }
    }
}
