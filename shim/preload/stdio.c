/* Streams opening and closing. Their reads go round us, and stream_writes.c has their writes. */
#include "shim/base/paths.h"
#include "shim/base/proc.h"
#include "stream_writes.h"
#include "wrapper.h"

/* fileno(), but it leaves errno alone. */
static int stream_descriptor(FILE *stream)
{
    int saved = errno, fd = stream ? fileno(stream) : -1;
    errno = saved;
    return fd;
}

static int flags_of_mode(const char *mode)
{
    int flags = mode[0] == 'w'   ? O_WRONLY | O_CREAT | O_TRUNC
                : mode[0] == 'a' ? O_WRONLY | O_CREAT | O_APPEND
                                 : O_RDONLY;
    return mode[strcspn(mode, "+,")] == '+' ? (flags & ~O_ACCMODE) | O_RDWR : flags;
}

/* Tells of a new stream, unless we will see all that it does. A seek alone moves no data. */
static void stream_opened(int fd, const char *mode)
{
    int access = flags_of_mode(mode) & O_ACCMODE;
    if (access != O_WRONLY || !shim.sees_streams)
        announce_stream(fd, access != O_RDONLY && !shim.sees_streams);
}

struct stream_opening {
    const char *mode;
    FILE *(*open)(const char *path, const char *mode); /* NULL for freopen */
    FILE *reused, *result;
    bool tried;
};

static int real_stream_open(const struct opening *opening, int flags)
{
    (void)flags;
    struct stream_opening *stream = opening->details;
    stream->tried = true;
    stream->result = stream->open ? stream->open(opening->path, stream->mode)
                                  : REAL(freopen)(opening->path, stream->mode, stream->reused);
    return stream_descriptor(stream->result);
}

/* Without a path, freopen opens the same file again, and "w" empties it. */
static int look_at_reused(const struct opening *opening)
{
    const struct stream_opening *stream = opening->details;
    char link[DESCRIPTOR_LINK_SIZE];
    return open_for_looking(AT_FDCWD, descriptor_link(stream_descriptor(stream->reused), link), 0);
}

static FILE *open_stream(const char *path, struct stream_opening stream)
{
    int fd = open_file(&(struct opening){
        AT_FDCWD, path, flags_of_mode(stream.mode), .as_stream = true, .details = &stream,
        .open = real_stream_open, .look = stream.reused && !path ? look_at_reused : NULL});
    /* A policy has refused a freopen, and a real failure would have closed the stream. */
    if (stream.reused && !stream.tried) {
        int error = errno;
        REAL(freopen)("", stream.mode, stream.reused);
        errno = error;
    }
    stream_opened(fd, stream.mode);
    return stream.result;
}

WRAPPER(FILE *, fopen, (const char *path, const char *mode))
{
    return open_stream(path, (struct stream_opening){mode, .open = REAL(fopen)});
}
SPELLING(fopen64, fopen);
SPELLING(_IO_fopen, fopen);

WRAPPER(FILE *, setmntent, (const char *path, const char *mode))
{
    return open_stream(path, (struct stream_opening){mode, .open = REAL(setmntent)});
}
SPELLING(__setmntent, setmntent);

WRAPPER(FILE *, freopen, (const char *path, const char *mode, FILE *stream))
{
    stream_flush_before_close(stream); /* freopen ignores its failure */
    struct closing closing = close_begin(stream_descriptor(stream));
    FILE *result = NULL;
#ifndef __GLIBC__ /* musl only sets the descriptor's flags then, and empties nothing */
    if (!path) {
        result = REAL(freopen)(NULL, mode, stream);
        descriptor_closed(closing.fd);
        stream_opened(stream_descriptor(result), mode);
        return result;
    }
#endif
    result = open_stream(path, (struct stream_opening){mode, .reused = stream});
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
        if (file.flags & O_DSYNC) /* its writes are syncs too, which any rule may want */
            streams_intercept();
        stream_opened(fd, mode);
        if (mode[0] == 'a' && !(file.flags & O_APPEND)) /* libc has set it */
            descriptors_outdate();
    }
    return stream;
}
SPELLING(_IO_fdopen, fdopen);

WRAPPER(FILE *, tmpfile, (void))
{
    FILE *stream = REAL(tmpfile)();
    stream_opened(stream_descriptor(stream), "w+");
    return stream;
}
SPELLING(tmpfile64, tmpfile);

/* ---- Closing ---- */

static int close_stream(FILE *stream, int (*close_it)(FILE *))
{
    int fd = stream_descriptor(stream);
    if (fd == STDERR_FILENO && shim_active())
        keep_stderr_for_dump();
    int error = stream_flush_before_close(stream);
    struct closing closing = close_begin(fd);
    int result = close_end(&closing, close_it(stream));
    return result == 0 ? (int)to_libc(error) : result;
}

WRAPPER(int, fclose, (FILE * stream))
{
    return close_stream(stream, REAL(fclose));
}
SPELLING(_IO_fclose, fclose);

WRAPPER(int, pclose, (FILE * stream))
{
    return close_stream(stream, REAL(pclose));
}

WRAPPER(int, endmntent, (FILE * stream))
{
    return close_stream(stream, REAL(endmntent));
}
SPELLING(__endmntent, endmntent);

/* ---- dprintf, a stream for the length of one call ---- */

WRAPPER(int, vdprintf, (int fd, const char *format, va_list arguments))
{
    announce_stream(fd, !streams_include_dprintf());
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
    announce_stream(fd, !streams_include_dprintf());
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
