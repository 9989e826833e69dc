#include "liburing.h"

#include <dlfcn.h>

#include "shim/base/symbols.h"
#include "wrapper.h"

void *liburing_find(const char *name)
{
    static const char *const libraries[] = {"liburing.so.2", "liburing-ffi.so.2"};
    int saved = errno;
    void *found = real_find(name);
    /* If a plug-in brought the library in, it is not among those that follow us. It stays loaded.
     */
    for (size_t i = 0; !found && i < LENGTH_OF(libraries); i++) {
        void *library = REAL(dlopen)(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        found = library ? REAL(dlsym)(library, name) : NULL;
    }
    errno = saved;
    return found;
}

bool liburing_is_wrapped(const char *name)
{
    const char *prefix = "io_uring_", *rest = name;
    for (; *prefix && *prefix == *rest; prefix++)
        rest++;
    return !*prefix && symbol_beside(liburing_find, name);
}

bool liburing_looked_up(const char *name, const void *found, bool by_scope)
{
    Dl_info object, ours;
    if (found && dladdr(found, &object) && dladdr(liburing_find, &ours) &&
        object.dli_fbase == ours.dli_fbase)
        return liburing_find(name);
    /* The caller's scope may be wider than ours. */
    static _Atomic bool noted;
    if ((found || (by_scope && liburing_find(name))) && shim_active() &&
        !atomic_exchange(&noted, true))
        async_io_seen(INCIDENT_LINKED_LIBURING);
    return true;
}
