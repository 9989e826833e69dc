#include "real.h"

#include <dlfcn.h>
#include <errno.h>

#include "symbols.h"

struct real real;
THREAD_LOCAL bool inside_wrapper;

void *real_find(const char *name)
{
    static void *(*_Atomic look_up)(void *handle, const char *name);
    int saved = errno;
    if (!look_up) /* by its name, we would call our own wrapper */
        look_up = symbol_beside_function(dlinfo, "dlinfo", "dlsym");
    void *function = look_up(RTLD_NEXT, name);
    errno = saved;
    return function;
}

void real_resolve(void)
{
    /* Only names that exist: a failed dlsym calls malloc, whose start-up may be our caller. */
#define FIND(name, ...) real.name = real_find(#name);
#define X(type, name, parameters) FIND(name)
    EACH_REAL(X)
    EACH_ATTRIBUTE_CALL(FIND)
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    EACH_NEWER_REAL(X)
#endif
#undef X
}
