#include "libpmem.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct libpmem libpmem;

/* libpmem cannot be asked what its switches did, so read them the way that it does. */
static void read_switches(void)
{
    const char *force = getenv("PMEM_IS_PMEM_FORCE");
    const char *no_flush = getenv("PMEM_NO_FLUSH");
    long forced = force ? strtol(force, NULL, 10) : -1;
    libpmem.emulates = forced == 1 || (no_flush && strcmp(no_flush, "1") == 0);
    libpmem.denies_dax = forced == 0;
}

const char *libpmem_load(void)
{
    static char message[512];
    if (libpmem.drain)
        return NULL;
    read_switches();
    void *library = dlopen("libpmem.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        libpmem.memcpy_nodrain = dlsym(library, "pmem_memcpy_nodrain");
        libpmem.flush = dlsym(library, "pmem_flush");
        libpmem.drain = dlsym(library, "pmem_drain");
    }
    if (libpmem.memcpy_nodrain && libpmem.flush && libpmem.drain)
        return NULL;
    const char *cause = dlerror();
    snprintf(message, sizeof message,
             "pmem needs libpmem: install the package libpmem1 (libpmem on Fedora) (%s)",
             cause ? cause : "a function is missing");
    return message;
}
