/* The dynamic loader, which maps files unseen, and can bind code straight to libc. */
#include <dlfcn.h>
#include <link.h>

#include "liburing.h"
#include "shim/base/program.h"
#include "shim/base/symbols.h"
#include "wrapper.h"

#ifndef RTLD_DEEPBIND /* musl has neither this nor dlmopen */
#define RTLD_DEEPBIND 0
#endif

static const char *_Atomic early_cause; /* from before we started */

static void bound_to_libc(const char *cause)
{
    if (!shim_active()) {
        early_cause = cause;
        return;
    }
    note(INCIDENT_DIRECT_BINDING, cause);
    notify_all(NOTICE_BYPASSED);
}

/* Reading a program's symbols is slow, so the run remembers those that it has cleared. */
static bool contains_liburing(uint64_t fingerprint)
{
    struct run *run = this_run.segment;
    _Atomic uint64_t *cleared =
        &run->without_liburing[fingerprint % LENGTH_OF(run->without_liburing)];
    if (fingerprint && *cleared == fingerprint)
        return false;
    int found = program_self_defines("io_uring_queue_init");
    if (found == 0)
        *cleared = fingerprint;
    return found > 0;
}

/* Go and liburing make their system calls inline. */
static void examine_program(bool unforeseen)
{
    struct program self = program_self();
    if (self.is_go && shim.owns_files)
        notify_all(NOTICE_BYPASSED);
    if (self.is_go && this_run.counting && unforeseen)
        note(INCIDENT_OPAQUE_PROGRAM, this_process.title);
    if (contains_liburing(self.fingerprint))
        async_io_seen(INCIDENT_LINKED_LIBURING);
}

void announce_early_events(bool unforeseen)
{
    if (shim.owns_files || this_run.counting)
        examine_program(unforeseen);
    descriptors_learn_standard();
    if (early_cause)
        bound_to_libc(early_cause);
}

/* ---- Loading ---- */

/* `direct` says why the library's calls will not come to us, if they will not. */
static void before_loading(const char *name, int flags, const char *direct)
{
    if (!name || (flags & RTLD_NOLOAD))
        return;
    if (direct || (flags & RTLD_DEEPBIND))
        bound_to_libc(direct ? direct : "dlopen with RTLD_DEEPBIND");
    if (!shim_active() || !shim.owns_files)
        return;
    notify_all(NOTICE_SPAWNING); /* only the loader knows which files the library needs */
    if (strchr(name, '/'))
        notify_owners_of_path(NOTICE_EXPOSED, AT_FDCWD, name);
}

/* The loader takes the search path, $ORIGIN, namespace and RTLD_NEXT from the return address. */

JUMPING_WRAPPER(dlopen, (const char *name, int flags))
{
    before_loading(name, flags, NULL);
    return REAL(dlopen);
}

#ifdef __GLIBC__
JUMPING_WRAPPER(dlmopen, (Lmid_t namespace, const char *name, int flags))
{
    before_loading(name, flags, namespace == LM_ID_BASE ? NULL : "dlmopen");
    return REAL(dlmopen);
}
#endif

/* ---- Looking up ---- */

/* The last two reach no file, and programs in other languages often fetch them. */
static bool is_wrapped(const char *name)
{
    return shim.phase != PHASE_IDLE && symbol_beside(&early_cause, name) &&
           !same_name(name, "prctl") && !same_name(name, "pthread_setname_np");
}

static bool loaded_after_us(const void *address)
{
#ifdef __GLIBC__
    Dl_info unused;
    struct link_map *object = NULL, *ours = NULL;
    if (!dladdr1(address, &unused, (void **)&object, RTLD_DL_LINKMAP) ||
        !dladdr1(&early_cause, &unused, (void **)&ours, RTLD_DL_LINKMAP))
        return false;
    while (object && object != ours)
        object = object->l_prev;
    return object;
#else
    (void)address; /* musl cannot tell */
    return false;
#endif
}

/* A plug-in may have an `open` of its own, and the program's handle leads to ours. */
static void check_result(const void *found, const char *name)
{
    if (found && found == libc_symbol(name))
        bound_to_libc("dlsym or dlvsym");
}

/* Whoever defines the function too is passing on calls that we have seen, or will. */
static void check_next(const void *caller, const char *name, bool versioned)
{
    if (!symbol_beside(caller, name) && (versioned || loaded_after_us(caller)))
        bound_to_libc("dlsym with RTLD_NEXT");
}

/* In place of dlsym(). It fails as that does where a library is missing. */
static void *look_past_us(void *handle, const char *name)
{
    (void)handle;
    return real_find(name);
}

static bool is_scope(const void *handle)
{
    return handle == RTLD_DEFAULT || handle == RTLD_NEXT;
}

JUMPING_WRAPPER(dlsym, (void *handle, const char *name, long unused, const void *caller))
{
    (void)unused;
    if (liburing_is_wrapped(name)) {
        void *found = REAL(dlsym)(is_scope(handle) ? RTLD_DEFAULT : handle, name);
        return liburing_looked_up(name, found, is_scope(handle)) ? (void *)REAL(dlsym)
                                                                 : (void *)look_past_us;
    }
    if (handle == RTLD_DEFAULT || !is_wrapped(name))
        return REAL(dlsym);
    if (handle == RTLD_NEXT)
        check_next(caller, name, false);
    else
        check_result(REAL(dlsym)(handle, name), name);
    return REAL(dlsym);
}

#ifdef __GLIBC__
/* Our wrappers of libc have no version, so this passes over them whatever the handle. */
JUMPING_WRAPPER(dlvsym, (void *handle, const char *name, const char *version, const void *caller))
{
    if (liburing_is_wrapped(name)) {
        void *found = REAL(dlvsym)(is_scope(handle) ? RTLD_DEFAULT : handle, name, version);
        return liburing_looked_up(name, found, is_scope(handle)) ? (void *)REAL(dlvsym)
                                                                 : (void *)look_past_us;
    }
    if (!is_wrapped(name))
        return REAL(dlvsym);
    if (handle == RTLD_NEXT)
        check_next(caller, name, true);
    else
        check_result(REAL(dlvsym)(handle, name, version), name);
    return REAL(dlvsym);
}
#endif
