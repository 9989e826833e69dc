/*
 * A wrapper turns one libc spelling into an operation. These macros are the export list. The C name
 * differs from the symbol, so that no libc header can redirect it or rule out a NULL path.
 */
#pragma once

#include <stdarg.h>
#include <unistd.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "process.h"
#include "shim/engine/file_calls.h"

#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif

#define NO_INLINE __attribute__((noinline))
#define EXPORTED __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE_WRAPPER(type, name, parameters) EXPORTED type wrap_##name parameters __asm__(#name)

#define WRAPPER(type, name, parameters)                                                            \
    DECLARE_WRAPPER(type, name, parameters);                                                       \
    type wrap_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

/* Another symbol for the same wrapper. */
#define SPELLING(name, wrapper)                                                                    \
    extern EXPORTED __typeof__(wrap_##wrapper) wrap_##name __asm__(#name)                          \
        __attribute__((alias(#wrapper)))

/*
 * A wrapper that leaves no frame. Its body gets three arguments and the program's return address.
 * It returns the function to jump to, which then finds all of those as they were.
 */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMPING_WRAPPER(name, parameters)                                                          \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", %function\n.p2align 4\n" #name \
            ":\n" CALL_THEN_JUMP("before_" #name) ".size " #name ", . - " #name                    \
                                                  "\n.popsection\n");                              \
    void *before_##name parameters;                                                                \
    __attribute__((used)) void *before_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#if defined(__x86_64__)
#define CALL_THEN_JUMP(function) \
    "endbr64\n push %rdi\n push %rsi\n push %rdx\n mov 24(%rsp), %rcx\n call " function "\n" \
    "pop %rdx\n pop %rsi\n pop %rdi\n jmp *%rax\n"
#else /* "hint 34" is "bti c" */
#define CALL_THEN_JUMP(function) \
    "hint 34\n stp x0, x1, [sp, #-32]!\n stp x2, x30, [sp, #16]\n mov x3, x30\n bl " function "\n" \
    "mov x16, x0\n ldp x2, x30, [sp, #16]\n ldp x0, x1, [sp], #32\n br x16\n"
#endif
// clang-format on

/* The argument after `last`, for functions such as fcntl that take at most one, of any type. */
#define OPTIONAL_ARGUMENT(last)                                                                    \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, last);                                                                      \
        long optional = va_arg(rest, long);                                                        \
        va_end(rest);                                                                              \
        optional;                                                                                  \
    })

ALWAYS_INLINE bool governed(int fd, struct file *file)
{
    return shim_ready() && descriptor_find(fd, file);
}

/* For calls that allocators make as they start, and that so must not start us. */
ALWAYS_INLINE bool already_governed(int fd, struct file *file)
{
    return shim_active() && descriptor_find(fd, file);
}

/* Only a policy that owns files has shortcuts, and they neither trace nor hold live rules. */
ALWAYS_INLINE bool shortcuts_apply(void)
{
    return unlikely(shim.owns_files) && !this_run.tracing && !this_run.live;
}

/* In a process that never had a second thread, a shortcut can save the call that tests for it. */
ALWAYS_INLINE bool may_be_cancelled(void)
{
#if __has_include(<sys/single_threaded.h>)
    return !__libc_single_threaded;
#else
    return true;
#endif
}

/* For a shortcut: the table's own entry if it is up to date, since even a copy costs too much. */
ALWAYS_INLINE const struct file *file_at_hand(int fd)
{
    if (!shim_active() || (unsigned)fd >= DESCRIPTORS_PER_BLOCK || maybe_vforked)
        return NULL;
    const struct descriptor *entry = &first_descriptors[fd];
    bool known = entry->state == DESCRIPTOR_FILE && entry->file.name_epoch == *shim.name_epoch;
    return known && !entry->file.role_rules ? &entry->file : NULL;
}

/* Starts the library if that is safe, and opens the file. */
int open_file(const struct opening *opening);

/* Where shm_open() keeps the file of this name. */
enum { SHARED_MEMORY_PATH_SIZE = sizeof "/dev/shm/" + NAME_MAX };
const char *shared_memory_path(const char *name, char path[SHARED_MEMORY_PATH_SIZE]);
