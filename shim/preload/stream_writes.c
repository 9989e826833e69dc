/*
 * glibc empties a stream's buffer through a slot in one of two exported tables, for bytes and for
 * wide characters. We put a function of ours in both. Wrapping fwrite() and its relatives would not
 * do: macros, exit() and libc's own functions flush without them.
 */
#include "stream_writes.h"

#include <link.h>

#include "shim/base/symbols.h"
#include "shim/base/text.h"
#include "wrapper.h"

#ifdef __GLIBC__

/*
 * The releases of glibc 2 whose _IO_file_write does just what write_stream() does. Before adding
 * one, compare libio/fileops.c and bits/types/struct_FILE.h. In the oldest, libc has its own locks.
 */
enum { OLDEST_RELEASE = 34, NEWEST_RELEASE = 43, LAST_WITH_STREAM_IN_DPRINTF = 36 };

enum {
    WRITE_SLOT = 15,         /* __write in struct _IO_jump_t */
    NEVER_CANCELS = 2,       /* in _flags2, from the letter c in fopen()'s mode */
    HAS_DESCRIPTOR = 0x2000, /* _IO_IS_FILEBUF in _flags; without it, _fileno may be anything */
    /* _total_written, by which fwrite() reports a short write. Before 2.42 it is padding. */
    TOTAL_WRITTEN_OFFSET = offsetof(FILE, _mode) + 8,
};

typedef ssize_t stream_writer(FILE *stream, const void *data, ssize_t size);

/* Found when needed, since each import costs every process a search at start-up. */
static struct {
    uint64_t release;
    stream_writer *write;
    FILE **streams;
    void (*lock_streams)(void), (*unlock_streams)(void);
    int (*try_lock)(FILE *), (*flush_unlocked)(FILE *);
    void (*lock)(FILE *), (*unlock)(FILE *), (*purge)(FILE *);
    size_t (*pending)(FILE *);
} glibc;

/* ---- Writing ---- */

static void add_to_total(FILE *stream, size_t count)
{
    uint64_t total;
    memcpy(&total, (char *)stream + TOTAL_WRITTEN_OFFSET, sizeof total);
    total += count;
    memcpy((char *)stream + TOTAL_WRITTEN_OFFSET, &total, sizeof total);
}

static ssize_t write_stream(FILE *stream, const void *data, ssize_t size)
{
    struct file file;
    if (!already_governed(stream->_fileno, &file))
        return glibc.write(stream, data, size);

    ssize_t done = 0;
    while (done < size) {
        if (!(stream->_flags2 & NEVER_CANCELS))
            pthread_testcancel();
        /* Not by another library's write(), which would be new to it, and may itself print. */
        struct iovec rest = {(char *)data + done, (size_t)(size - done)};
        ssize_t count = to_libc(
            submit_transfer(&(struct op){CALL_WRITE, &file, &rest, 1, .offset = AT_FILE_POSITION,
                                         .length = rest.iov_len, .uncancellable = true}));
        if (count < 0) {
            stream->_flags |= _IO_ERR_SEEN;
            break;
        }
        add_to_total(stream, (size_t)count);
        done += count;
    }
    if (stream->_offset >= 0)
        stream->_offset += done;
    return done;
}

/* ---- Taking the slots ---- */

static bool find_functions(const struct symbols *libc)
{
    const char *(*version)(void) = symbols_find(libc, "gnu_get_libc_version");
    const char *text = version ? version() : "";
    if (text_take_number(&text) != 2 || *text++ != '.')
        return false;
    glibc.release = text_take_number(&text);
    glibc.streams = symbols_find(libc, "_IO_list_all");
    glibc.lock_streams = symbols_find(libc, "_IO_list_lock");
    glibc.unlock_streams = symbols_find(libc, "_IO_list_unlock");
    glibc.try_lock = symbols_find(libc, "ftrylockfile");
    glibc.lock = symbols_find(libc, "flockfile");
    glibc.unlock = symbols_find(libc, "funlockfile");
    glibc.flush_unlocked = symbols_find(libc, "fflush_unlocked");
    glibc.pending = symbols_find(libc, "__fpending");
    glibc.purge = symbols_find(libc, "__fpurge");
    return glibc.release >= OLDEST_RELEASE && glibc.release <= NEWEST_RELEASE && glibc.streams &&
           glibc.lock_streams && glibc.unlock_streams && glibc.try_lock && glibc.lock &&
           glibc.unlock && glibc.flush_unlocked && glibc.pending && glibc.purge;
}

struct pages {
    uintptr_t start, size;
};

/* The pages that the loader made read-only once it had relocated the object. */
static struct pages protected_pages(const struct dl_phdr_info *object)
{
    uintptr_t mask = ~((uintptr_t)getpagesize() - 1);
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            return (struct pages){start & mask,
                                  ((start + segment->p_memsz) & mask) - (start & mask)};
    }
    return (struct pages){0};
}

static int take_slots_if_libc(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct symbols libc = symbols_of(object->dlpi_addr, object->dlpi_phdr, object->dlpi_phnum);
    glibc.write = symbols_find(&libc, "_IO_file_write");
    if (!glibc.write)
        return 0;
    stream_writer **narrow = symbols_find(&libc, "_IO_file_jumps");
    stream_writer **wide = symbols_find(&libc, "_IO_wfile_jumps");
    if (!narrow || !wide || narrow[WRITE_SLOT] != glibc.write || wide[WRITE_SLOT] != glibc.write ||
        !find_functions(&libc))
        return 1;

    /* Changing the whole range splits no mapping. A table outside it is writable anyway. */
    struct pages pages = protected_pages(object);
    if (sys(SYS_mprotect, pages.start, pages.size, PROT_READ | PROT_WRITE) != 0)
        return 1;
    narrow[WRITE_SLOT] = wide[WRITE_SLOT] = write_stream;
    sys(SYS_mprotect, pages.start, pages.size, PROT_READ);
    shim.sees_streams = true;
    return 1;
}

void streams_intercept(void)
{
    static _Atomic bool tried;
    if (!this_process.confined && !atomic_exchange(&tried, true))
        dl_iterate_phdr(take_slots_if_libc, NULL);
}

bool streams_include_dprintf(void)
{
    return shim.sees_streams && glibc.release <= LAST_WITH_STREAM_IN_DPRINTF;
}

/* ---- Flushing ahead of libc ---- */

/* Only for files: a pipe may block or raise SIGPIPE, and must not keep us from leaving the run. */
static bool owes_a_file(FILE *stream)
{
    struct file file;
    return (stream->_flags & HAS_DESCRIPTOR) && glibc.pending(stream) &&
           already_governed(stream->_fileno, &file);
}

/* Such a stream may have no lock at all, like dprintf()'s. */
static bool is_locked_by_libc(const FILE *stream)
{
    return !(stream->_flags & _IO_USER_LOCK);
}

/* A wide stream keeps what it could not write, and libc's own flush would be a second attempt. */
static int flush_and_unlock(FILE *stream)
{
    int error = glibc.flush_unlocked(stream) == 0 ? 0 : -errno;
    if (error)
        glibc.purge(stream);
    if (is_locked_by_libc(stream))
        glibc.unlock(stream);
    return error;
}

int stream_flush_before_close(FILE *stream)
{
    if (!shim.sees_streams || !stream || !owes_a_file(stream))
        return 0;
    /* A thread that was cancelled here would keep the lock. */
    int cancel_state;
    if (!(stream->_flags2 & NEVER_CANCELS))
        pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (is_locked_by_libc(stream))
        glibc.lock(stream);
    int error = flush_and_unlock(stream);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

void streams_flush_before_exit(void)
{
    if (!shim.sees_streams)
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    glibc.lock_streams();
    /* Whether to wait for another thread's lock is left to libc, whose releases differ in that. */
    for (FILE *stream = *glibc.streams; stream; stream = stream->_chain)
        if (owes_a_file(stream) && (!is_locked_by_libc(stream) || glibc.try_lock(stream) == 0))
            flush_and_unlock(stream);
    glibc.unlock_streams();
    pthread_setcancelstate(cancel_state, NULL);
}

#else /* Each of musl's streams has its own function, and nothing about them is exported. */

void streams_intercept(void)
{
}

bool streams_include_dprintf(void)
{
    return false;
}

int stream_flush_before_close(FILE *stream)
{
    (void)stream;
    return 0;
}

void streams_flush_before_exit(void)
{
}

#endif
