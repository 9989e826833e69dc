/* fcntl() on a file. The program goes on seeing the flags that it asked for. */
#include "file_calls.h"
#include "open_flags.h"
#include "shim/run/counters.h"

static int set_flags(struct file *file, int wanted)
{
    const int settable = O_APPEND | O_ASYNC | O_DIRECT | O_NOATIME | O_NONBLOCK;
    struct file after = *file;
    after.flags = (file->flags & ~settable) | (wanted & settable);
    int changed = (open_flags_choose(&after) ^ after.flags) & settable;

    int saved = errno, result = real.fcntl(file->fd, F_SETFL, wanted ^ changed);
    if (result < 0 && changed) {
        changed = 0;
        errno = saved;
        result = real.fcntl(file->fd, F_SETFL, wanted);
    }
    if (result < 0)
        return result;

    after.kernel_flags = (file->kernel_flags & ~settable) | ((wanted ^ changed) & settable);
    if ((after.flags ^ after.kernel_flags) != (file->flags ^ file->kernel_flags)) {
        open_flags_write(&after);
        if (changed && this_run.counting)
            count_rewritten_for(file);
    }
    descriptor_update(&after);
    /* The flags belong to the open file, which other descriptors and processes may share. */
    if (((after.flags ^ file->flags) | (after.kernel_flags ^ file->kernel_flags)) & ~O_NONBLOCK)
        descriptors_outdate();
    return result;
}

int submit_fcntl(struct file *file, int command, long argument)
{
    int difference = file->flags ^ file->kernel_flags;
    switch (command) {
    case F_SETFL:
        return set_flags(file, (int)argument);
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return submit_record_lock(file, command, (struct flock *)argument);
    case F_SETSIG:
        if (difference)
            open_flags_erase(file);
        break;
    case F_SETLEASE:
        if (difference) /* the lease would be broken with our mark for a signal */
            open_flags_erase(file);
        notify(NOTICE_LOCKING, file);
        break;
    default:
        break;
    }
    int result = real.fcntl(file->fd, command, argument);
    if (result >= 0 && command == F_GETFL)
        return result ^ difference;
    if (command == F_GETSIG && difference && open_flags_is_mark(file->fd, result))
        return 0;
    return result;
}
