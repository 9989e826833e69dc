#include "open_flags.h"

#include "chain.h"
#include "kernel.h"

enum { FIRST_MARK = 32, LAST_MARK = 63 };

/* Bit i of a mark says that these bits of the flags differ. */
static const int differences[] = {O_DSYNC, O_SYNC & ~O_DSYNC, O_DIRECT, O_NOATIME,
                                  O_WRONLY ^ O_RDWR};

static int through_chain(const struct rule *rule, int flags)
{
    for (const struct step *step = rule->chain; step; step = step->next)
        if (step->policy->open_flags && !step->unselected)
            flags = step->policy->open_flags(step, flags);
    return flags;
}

static bool weakens(const struct rule *rule, int flags)
{
    return rule->weakened & sync_within_write(flags, 0);
}

bool open_flags_possible(int flags)
{
    if (!shim.changes_flags || (flags & O_PATH))
        return false;
    if (this_run.live)
        return true;
    for (unsigned i = 0; i < this_run.rules.count; i++) {
        const struct rule *rule = &this_run.rules.rules[i];
        if (weakens(rule, flags) || through_chain(rule, flags) != flags)
            return true;
    }
    return false;
}

int open_flags_choose(const struct file *file)
{
    HOLD_RULES(file);
    const struct rule *rule = rule_of(file);
    int flags = file->kind == FILE_REGULAR ? through_chain(rule, file->flags) : file->flags;
    return weakens(rule, flags) ? flags & ~O_SYNC : flags;
}

static void set_mark(int fd, int mark)
{
    struct f_owner_ex owner = {mark ? F_OWNER_PGRP : F_OWNER_TID, 0};
    sys(SYS_fcntl, fd, F_SETOWN_EX, &owner);
    sys(SYS_fcntl, fd, F_SETSIG, mark ? FIRST_MARK + mark : 0);
}

void open_flags_write(const struct file *file)
{
    int mark = 0;
    for (size_t i = 0; i < LENGTH_OF(differences); i++)
        if ((file->flags ^ file->kernel_flags) & differences[i])
            mark |= 1 << i;
    if (!this_process.confined)
        set_mark(file->fd, mark);
}

bool open_flags_is_mark(int fd, long signal)
{
    struct f_owner_ex owner = {0};
    return signal > FIRST_MARK && signal <= LAST_MARK &&
           sys(SYS_fcntl, fd, F_GETOWN_EX, &owner) == 0 && owner.type == F_OWNER_PGRP && !owner.pid;
}

void open_flags_erase(const struct file *file)
{
    if (open_flags_is_mark(file->fd, sys(SYS_fcntl, file->fd, F_GETSIG)))
        set_mark(file->fd, 0);
}

void open_flags_read(struct file *file)
{
    int difference = file->flags ^ file->kernel_flags;
    long mark = shim.changes_flags ? sys(SYS_fcntl, file->fd, F_GETSIG) : 0;
    if (open_flags_is_mark(file->fd, mark)) {
        difference = 0;
        for (size_t i = 0; i < LENGTH_OF(differences); i++)
            if ((mark - FIRST_MARK) & (1 << i))
                difference |= differences[i];
    }
    long flags = sys(SYS_fcntl, file->fd, F_GETFL);
    if (flags >= 0) {
        file->kernel_flags = (int)flags;
        file->flags = (int)flags ^ difference;
    }
}

int open_flags_open_stand_in(void)
{
    /* Not the file itself: closing that would release the process's record locks. */
    if (this_process.confined)
        return -1;
    long fd = sys(SYS_openat, AT_FDCWD, "/dev/shm", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        fd = sys(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : (int)fd;
}

void open_flags_close_stand_in(int fd)
{
    if (fd >= 0)
        sys(SYS_close, fd);
}
