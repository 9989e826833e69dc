/* Streams read and write inside libc, where no wrapper sees it. We see them open and close. */
#include "shim/run/record.h"
#include "wrapper.h"

/* fileno(), but it leaves errno alone. */
static int stream_descriptor(FILE *stream)
{
    int saved = errno, fd = stream ? fileno(stream) : -1;
    errno = saved;
    return fd;
}

static void expose(int fd, bool writes)
{
    struct file file;
    if (!already_governed(fd, &file))
        return;
    notify(NOTICE_EXPOSED, &file);
    if (writes && shim.counting)
        record_stdio_writes(&file);
}

static int flags_of_mode(const char *mode)
{
    int flags = mode[0] == 'w'   ? O_WRONLY | O_CREAT | O_TRUNC
                : mode[0] == 'a' ? O_WRONLY | O_CREAT | O_APPEND
                                 : O_RDONLY;
    return mode[strcspn(mode, "+,")] == '+' ? (flags & ~O_ACCMODE) | O_RDWR : flags;
}

static bool mode_writes(const char *mode)
{
    return (flags_of_mode(mode) & O_ACCMODE) != O_RDONLY;
}

struct stream_opening {
    const char *mode;
    FILE *reused, *result;
};

static int real_stream_open(const struct opening *opening, int flags)
{
    (void)flags;
    struct stream_opening *stream = opening->details;
    stream->result = stream->reused ? REAL(freopen)(opening->path, stream->mode, stream->reused)
                                    : REAL(fopen)(opening->path, stream->mode);
    return stream_descriptor(stream->result);
}

static FILE *open_stream(const char *path, const char *mode, FILE *reused)
{
    struct stream_opening stream = {mode, reused, NULL};
    int fd = open_file(&(struct opening){AT_FDCWD, path, flags_of_mode(mode), .as_stream = true,
                                         .details = &stream, .open = real_stream_open});
    expose(fd, mode_writes(mode));
    return stream.result;
}

WRAPPER(FILE *, fopen, (const char *path, const char *mode))
{
    return open_stream(path, mode, NULL);
}
SPELLING(fopen64, fopen);

WRAPPER(FILE *, freopen, (const char *path, const char *mode, FILE *stream))
{
    int fd = stream_descriptor(stream);
    if (!path) /* the same file again, which "w" empties */
        expose(fd, mode_writes(mode));
    struct closing closing = close_begin(fd);
    FILE *result = path ? open_stream(path, mode, stream) : REAL(freopen)(NULL, mode, stream);
    descriptor_closed(closing.fd);
    return result;
}
SPELLING(freopen64, freopen);

WRAPPER(FILE *, fdopen, (int fd, const char *mode))
{
    struct file file;
    bool tracked = governed(fd, &file);
#ifdef __GLIBC__ /* which checks the mode against the kernel's flags */
    if (tracked && file_hides_read_access(&file) && (flags_of_mode(mode) & O_ACCMODE) != O_WRONLY) {
        errno = EINVAL;
        return NULL;
    }
#endif
    FILE *stream = REAL(fdopen)(fd, mode);
    if (stream && tracked) {
        expose(fd, mode_writes(mode));
        if (mode[0] == 'a' && !(file.flags & O_APPEND)) /* libc has set it */
            descriptors_outdate();
    }
    return stream;
}

WRAPPER(FILE *, tmpfile, (void))
{
    FILE *stream = REAL(tmpfile)();
    expose(stream_descriptor(stream), true);
    return stream;
}
SPELLING(tmpfile64, tmpfile);

/* ---- Closing ---- */

static int close_stream(FILE *stream, int (*close_it)(FILE *))
{
    int fd = stream_descriptor(stream);
    if (fd == STDERR_FILENO && shim_active())
        leave_keep_stderr();
    struct closing closing = close_begin(fd);
    return close_end(&closing, close_it(stream));
}

WRAPPER(int, fclose, (FILE * stream))
{
    return close_stream(stream, REAL(fclose));
}

WRAPPER(int, pclose, (FILE * stream))
{
    return close_stream(stream, REAL(pclose));
}

WRAPPER(int, endmntent, (FILE * stream))
{
    return close_stream(stream, REAL(endmntent));
}

/* ---- dprintf, a stream for the length of one call ---- */

WRAPPER(int, vdprintf, (int fd, const char *format, va_list arguments))
{
    expose(fd, true);
    return REAL(vdprintf)(fd, format, arguments);
}

WRAPPER(int, dprintf, (int fd, const char *format, ...))
{
    va_list arguments;
    va_start(arguments, format);
    int result = wrap_vdprintf(fd, format, arguments);
    va_end(arguments);
    return result;
}

WRAPPER(int, __vdprintf_chk, (int fd, int level, const char *format, va_list arguments))
{
    expose(fd, true);
    return REAL(__vdprintf_chk)(fd, level, format, arguments);
}

WRAPPER(int, __dprintf_chk, (int fd, int level, const char *format, ...))
{
    va_list arguments;
    va_start(arguments, format);
    int result = wrap___vdprintf_chk(fd, level, format, arguments);
    va_end(arguments);
    return result;
}
