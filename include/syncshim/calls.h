/* The table of calls: one line for each, from which its name, sets and system call derive. */
#pragma once

#include <sys/syscall.h>

#include <syncshim/policy.h>

/* libpmem's functions are counted as calls too, but never travel down a chain. */
#define CALL_PMEM_MEMCPY ((enum call)(CALL_FALLOCATE + 1))
#define CALL_PMEM_FLUSH ((enum call)(CALL_FALLOCATE + 2))
#define CALL_PMEM_DRAIN ((enum call)(CALL_FALLOCATE + 3))

/* The calls on names. An open that makes a file counts as an open, and as a creation too. */
#define CALL_CREATE ((enum call)(CALL_FALLOCATE + 4))
#define CALL_RENAME ((enum call)(CALL_FALLOCATE + 5))
#define CALL_LINK ((enum call)(CALL_FALLOCATE + 6))
#define CALL_UNLINK ((enum call)(CALL_FALLOCATE + 7))
#define CALL_MKDIR ((enum call)(CALL_FALLOCATE + 8))
#define CALL_COUNT (CALL_FALLOCATE + 9U)

enum call_trait {
    /* The policy's callback that gets it. */
    TO_READ = 1 << 0,
    TO_WRITE = 1 << 1,
    TO_SYNC = 1 << 2,
    TO_MAP = 1 << 3,
    TO_RESIZE = 1 << 4,
    TO_NAME = 1 << 15, /* of a built-in policy's extension */

    CANCELS = 1 << 5,    /* libc makes it a cancellation point */
    VECTORED = 1 << 6,   /* the program passes an array of buffers */
    MOVES = 1 << 7,      /* its result is a number of bytes */
    HAS_OFFSET = 1 << 8, /* a trace shows op->offset; for reads and writes, where they landed */
    HAS_LENGTH = 1 << 9, /* a trace shows op->length */
    BY_NAME = 1 << 10,   /* it has no descriptor; op->address is a struct traced_names */
    HAS_RANGE = HAS_OFFSET | HAS_LENGTH,
    A_READ = TO_READ | CANCELS | MOVES | HAS_RANGE,
    A_WRITE = TO_WRITE | CANCELS | MOVES | HAS_RANGE,
};

enum { NO_SYSTEM_CALL = -1 };
enum { RENAME_EXCHANGES = 2 }; /* RENAME_EXCHANGE, which not every libc declares */

// clang-format off
#define EACH_CALL(X, with) \
    X(with, OPEN,            "open",                NO_SYSTEM_CALL,      TO_NAME) \
    X(with, CLOSE,           "close",               NO_SYSTEM_CALL,      0) \
    X(with, READ,            "read",                SYS_read,            A_READ) \
    X(with, PREAD,           "pread",               SYS_pread64,         A_READ) \
    X(with, READV,           "readv",               SYS_readv,           A_READ | VECTORED) \
    X(with, PREADV,          "preadv",              SYS_preadv,          A_READ | VECTORED) \
    X(with, WRITE,           "write",               SYS_write,           A_WRITE) \
    X(with, PWRITE,          "pwrite",              SYS_pwrite64,        A_WRITE) \
    X(with, WRITEV,          "writev",              SYS_writev,          A_WRITE | VECTORED) \
    X(with, PWRITEV,         "pwritev",             SYS_pwritev,         A_WRITE | VECTORED) \
    X(with, FSYNC,           "fsync",               SYS_fsync,           TO_SYNC | CANCELS) \
    X(with, FDATASYNC,       "fdatasync",           SYS_fdatasync,       TO_SYNC | CANCELS) \
    X(with, MSYNC,           "msync",               SYS_msync,           TO_SYNC | CANCELS | HAS_RANGE) \
    X(with, SYNCFS,          "syncfs",              SYS_syncfs,          TO_SYNC) \
    X(with, SYNC,            "sync",                SYS_sync,            TO_SYNC) \
    X(with, SYNC_FILE_RANGE, "sync_file_range",     SYS_sync_file_range, TO_SYNC | CANCELS | HAS_RANGE) \
    X(with, FADVISE,         "posix_fadvise",       SYS_fadvise64,       HAS_RANGE) \
    X(with, MMAP,            "mmap",                SYS_mmap,            TO_MAP | HAS_RANGE) \
    X(with, FTRUNCATE,       "ftruncate",           SYS_ftruncate,       TO_RESIZE | HAS_LENGTH) \
    X(with, FALLOCATE,       "fallocate",           SYS_fallocate,       TO_RESIZE | HAS_RANGE) \
    X(with, PMEM_MEMCPY,     "pmem_memcpy_nodrain", NO_SYSTEM_CALL,      MOVES) \
    X(with, PMEM_FLUSH,      "pmem_flush",          NO_SYSTEM_CALL,      MOVES) \
    X(with, PMEM_DRAIN,      "pmem_drain",          NO_SYSTEM_CALL,      0) \
    X(with, CREATE,          "create",              NO_SYSTEM_CALL,      0) \
    X(with, RENAME,          "rename",              NO_SYSTEM_CALL,      BY_NAME | TO_NAME | HAS_LENGTH) \
    X(with, LINK,            "link",                NO_SYSTEM_CALL,      BY_NAME | HAS_LENGTH) \
    X(with, UNLINK,          "unlink",              NO_SYSTEM_CALL,      BY_NAME | TO_NAME) \
    X(with, MKDIR,           "mkdir",               NO_SYSTEM_CALL,      BY_NAME)
// clang-format on

/* The calls that have one of these traits, as a constant. */
#define CALLS_WITH(traits) (0 EACH_CALL(CALL_IF_IT_HAS, traits))
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CALL_IF_IT_HAS(wanted, id, name, number, traits)                                           \
    | (call_set)(((traits) & (wanted)) != 0) << CALL_##id

/* Those that can reach any policy. */
#define CALLS_ALL CALLS_WITH(TO_READ | TO_WRITE | TO_SYNC | TO_MAP | TO_RESIZE)

_Static_assert(CALLS_READ == CALLS_WITH(TO_READ) && CALLS_WRITE == CALLS_WITH(TO_WRITE) &&
                   CALLS_RESIZE == CALLS_WITH(TO_RESIZE) &&
                   (CALLS_SYNC | CALL_BIT(CALL_SYNC_FILE_RANGE)) == CALLS_WITH(TO_SYNC),
               "policy.h spells these sets out for plug-ins");

static inline const char *call_name(enum call call)
{
#define X(with, id, name, number, traits) [CALL_##id] = (name),
    static const char *const names[CALL_COUNT] = {EACH_CALL(X, 0)};
#undef X
    return names[call];
}

static inline long call_system_number(enum call call)
{
#define X(with, id, name, number, traits) [CALL_##id] = (number),
    static const short numbers[CALL_COUNT] = {EACH_CALL(X, 0)};
#undef X
    return numbers[call];
}
