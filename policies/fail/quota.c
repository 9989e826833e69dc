#include "quota.h"

#include <sys/stat.h>

#include "policies/support/sizes.h"
#include "shim/base/sys.h"

/* No file system has such a file, and sums of smaller sizes cannot overflow. */
#define HUGE_SIZE (INT64_MAX / 4)

int64_t quota_growth(const struct op *op)
{
    if (op->file->kind != FILE_REGULAR || op->length > HUGE_SIZE || op->offset > HUGE_SIZE)
        return 0;
    if (CALL_BIT(op->call) & CALLS_WITH(TO_NAME))
        return -op->offset;
    int64_t length = (int64_t)op->length;
    off_t size = op->file->fd < 0 ? op->offset : size_of_file(op->file->fd);
    if (size < 0 || (op->file->flags & O_ACCMODE) == O_RDONLY)
        return 0;
    if (op->call == CALL_FTRUNCATE)
        return length - size;
    if (!length || (op->call == CALL_FALLOCATE && (op->flags & FALLOC_FL_KEEP_SIZE)))
        return 0;
    off_t start = op->call == CALL_FALLOCATE ? op->offset : offset_of_write(op);
    return start >= 0 && start <= HUGE_SIZE && start + length > size ? start + length - size : 0;
}

int64_t quota_claim(quota_used *used, int64_t quota, int64_t wanted)
{
    int64_t before = *used, claimed;
    do {
        int64_t room = before < quota ? quota - before : 0;
        claimed = wanted < room ? wanted : room;
    } while (!atomic_compare_exchange_weak(used, &before, before + claimed));
    return claimed;
}

/* Its bytes were given back with its last name, and we do not see the close that frees it. */
static bool has_no_name(const struct file *file)
{
    struct stat status = {0};
    return file->fd >= 0 && sys(SYS_fstat, file->fd, &status) == 0 && !status.st_nlink;
}

int64_t quota_taken(const struct op *op, int64_t growth, ssize_t result)
{
    if (result < 0 || (growth && has_no_name(op->file)))
        return 0;
    int64_t unwritten = CALL_BIT(op->call) & CALLS_WRITE ? (int64_t)op->length - result : 0;
    return unwritten && unwritten > growth ? 0 : growth - unwritten;
}
