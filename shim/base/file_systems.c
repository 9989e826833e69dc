#include "file_systems.h"

#include <stdatomic.h>
#include <sys/statfs.h>

#include "process.h"
#include "sys.h"

uint32_t file_system_type(int fd, uint64_t device)
{
    /* Each entry is a device's number, which Linux keeps in 32 bits, and then its type. */
    static _Atomic uint64_t known[16];
    _Atomic uint64_t *slot = &known[(device ^ device >> 8) % LENGTH_OF(known)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    if (entry >> 32 == device)
        return (uint32_t)entry;
    struct statfs system = {0};
    if (!this_process.confined && sys(SYS_fstatfs, fd, &system) == 0)
        atomic_store_explicit(slot, device << 32 | (uint32_t)system.f_type, memory_order_relaxed);
    return (uint32_t)system.f_type;
}
