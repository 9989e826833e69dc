#include "liburing.h"

#include <dlfcn.h>
#include <link.h>

#include "shim/base/symbols.h"
#include "wrapper.h"

struct search {
    const char *name;
    void *found;
};

static int look_in_object(struct dl_phdr_info *object, size_t size, void *state)
{
    (void)size;
    struct search *search = state;
    struct symbols symbols = symbols_of(object->dlpi_addr, object->dlpi_phdr, object->dlpi_phnum);
    /* We do not wrap this one, so it tells liburing from any copy of this library. */
    if (symbols_find(&symbols, "io_uring_queue_exit"))
        search->found = symbols_find(&symbols, search->name);
    return search->found != NULL;
}

void *liburing_find(const char *name)
{
    int saved = errno;
    struct search search = {name, real_find(name)};
    /* If a plug-in brought it in, it is not among those that follow us, and may have any name. */
    if (!search.found)
        dl_iterate_phdr(look_in_object, &search);
    /* Our wrappers keep the address, so the library must stay loaded. */
    Dl_info object;
    if (search.found && dladdr(search.found, &object))
        REAL(dlopen)(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    errno = saved;
    return search.found;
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
