/* Calls that look at a file's blocks or set its attributes: held writes must be in place. */
#include "wrapper.h"

/* From <linux/fs.h>, which musl-gcc lacks. */
#define CLONE_FILE 0x40049409U
#define CLONE_RANGE 0x4020940dU
#define MAP_EXTENTS 0xc020660bU

WRAPPER(off_t, lseek, (int fd, off_t offset, int whence))
{
    if (whence == SEEK_DATA || whence == SEEK_HOLE)
        notify_owners(NOTICE_INSPECTING, fd);
    return REAL(lseek)(fd, offset, whence);
}
SPELLING(lseek64, lseek);

WRAPPER(int, ioctl, (int fd, unsigned long request, ...))
{
    long argument = OPTIONAL_ARGUMENT(request);
    unsigned code = (unsigned)request;
    if (code == MAP_EXTENTS) {
        notify_owners(NOTICE_INSPECTING, fd);
    } else if (code == CLONE_FILE || (code == CLONE_RANGE && argument)) {
        /* The range's structure starts with the source's descriptor. */
        notify_owners(NOTICE_INSPECTING, (int)(code == CLONE_FILE ? argument : *(long *)argument));
        notify_owners(NOTICE_EXPOSED, fd);
    }
    return REAL(ioctl)(fd, request, argument);
}

static void inspect_path(int directory, const char *path)
{
    struct file file;
    unsigned links;
    if (!shim_active() || !shim.owns_files)
        return;
    if (path && describe_path(directory, path, 0, &file, &links))
        notify(NOTICE_INSPECTING, &file);
    else
        notify_owners(NOTICE_INSPECTING, directory); /* no path, or an empty one */
}

#define BY_DESCRIPTOR(a, b) notify_owners(NOTICE_INSPECTING, (int)(a))
#define BY_PATH(a, b) inspect_path(AT_FDCWD, (const char *)(a))
#define BY_BOTH(a, b) inspect_path((int)(a), (const char *)(b))

#define ATTRIBUTE_WRAPPER(name, announce)                                                          \
    WRAPPER(int, name, (long a, long b, long c, long d, long e))                                   \
    {                                                                                              \
        announce(a, b);                                                                            \
        return REAL(name)(a, b, c, d, e);                                                          \
    }

EACH_ATTRIBUTE_CALL(ATTRIBUTE_WRAPPER)
