#include "trace.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "counters.h"
#include "shim/base/clock.h"
#include "shim/base/lock.h"
#include "shim/base/paths.h"
#include "shim/base/text.h"
#include "thread.h"

static const char header[] =
    "time,pid,role,call,path,offset,length,rule,duration,result,target,inode,class,flags\n";

/* With every character of the paths and the rule a quote, and so doubled. */
enum { LONGEST_ROW = 2 * (2 * PATH_MAX + MAX_RULES_TEXT) + 512 };

enum { USUAL_ROW = 384 }; /* small enough for a signal handler's stack */

enum { WRITTEN_AT_ONCE_NS = 1000000 }; /* beside such a call, three system calls cost little */

static long open_trace(const char *path)
{
    return sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
}

bool trace_path_is_stream(const char *path)
{
    /* Each process opens it anew, so /dev/stdout could be anything, and a FIFO would hang. */
    struct stat status = {0};
    bool special = (sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
                    !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
                   path_is_under(path, "/dev/fd") || path_is_under(path, "/proc/self") ||
                   strncmp(path, "/dev/std", strlen("/dev/std")) == 0;
    return special && strcmp(path, "/dev/null") != 0;
}

int trace_check_path(const char *path)
{
    long fd = open_trace(path);
    return (int)(fd < 0 ? fd : sys(SYS_close, fd));
}

/* ---- The buffers ---- */

/*
 * Rows go to one buffer, under its lock. The holder may be killed or stopped anywhere, so each
 * change takes effect by one exchange of the cursor. Whoever has waited too long copies the rows to
 * another buffer and moves the cursor there. The old holder's exchange then fails, and it starts
 * again. If it was writing the file, it writes the same bytes to the same offset once more.
 */
union cursor {
    uint64_t word;
    struct {
        uint64_t buffer : 5, buffered : 18, written : 41;
    };
};

enum { BUFFERED_MASK = TRACE_BUFFER_SIZE - 1 };
#define WRITTEN_MASK ((UINT64_C(1) << 41) - 1)
_Static_assert(TRACE_BUFFERS == 1 << 5 && TRACE_BUFFER_SIZE == 1 << 18, "the cursor's fields");

static void add_time(struct text *row, uint64_t ns)
{
    text_add_number(row, ns / 1000000000);
    size_t point = row->length;
    text_add_number(row, ns % 1000000000 + 1000000000); /* the extra 1 keeps the zeros */
    row->data[point] = '.';
    text_add(row, ",");
}

/* Tells a reader that the trace lacks the quicker calls. */
static void add_threshold_row(struct text *rows, const struct run *run)
{
    add_time(rows, clock_ns(CLOCK_REALTIME));
    text_add_signed(rows, run->first_pid);
    text_add(rows, ",,slower_than,,,,,");
    text_add_number(rows, this_run.trace_slower_than_ns);
    text_add(rows, ",0,,,,\n");
}

void trace_begin(struct run *run)
{
    lock_init(&run->trace.emptying);
    for (size_t i = 0; i < TRACE_BUFFERS; i++)
        lock_init(&run->trace.locks[i]);
    struct text rows = text_in(run->trace.buffers[0], TRACE_BUFFER_SIZE);
    text_add(&rows, header);
    if (this_run.trace_slower_than_ns)
        add_threshold_row(&rows, run);
    run->trace.cursor = (union cursor){.buffered = rows.length & BUFFERED_MASK}.word;
}

static bool advance(struct run *run, union cursor *cursor, union cursor next)
{
    uint64_t expected = cursor->word;
    if (!atomic_compare_exchange_strong(&run->trace.cursor, &expected, next.word))
        return false;
    *cursor = next;
    return true;
}

/* Moves the rows to a buffer that is free, and keeps its lock. BUSY if there is none. */
static enum lock_result move_on(struct run *run, union cursor *cursor)
{
    union cursor next = *cursor;
    for (unsigned i = 0; i < TRACE_BUFFERS; i++) {
        if (i == cursor->buffer || lock_try(&run->trace.locks[i]) == LOCK_BUSY)
            continue;
        /* Only a holder of this lock makes its buffer the current one, so it is safe to fill. */
        next.buffer = i % TRACE_BUFFERS;
        if (run->trace.cursor == cursor->word) {
            memcpy(run->trace.buffers[i], run->trace.buffers[cursor->buffer], cursor->buffered);
            advance(run, cursor, next);
        }
        cursor->buffer = next.buffer;
        return LOCK_TAKEN;
    }
    return LOCK_BUSY;
}

/* With signals blocked. Locks the current buffer, unless every buffer's holder is stopped. */
static bool lock_buffer(struct run *run, union cursor *cursor)
{
    for (;;) {
        cursor->word = run->trace.cursor;
        if (lock_take(&run->trace.locks[cursor->buffer], WAIT_BRIEFLY) == LOCK_BUSY &&
            move_on(run, cursor) == LOCK_BUSY)
            return false;
        unsigned locked = cursor->buffer;
        cursor->word = run->trace.cursor;
        if (cursor->buffer == locked)
            return true;
        lock_give(&run->trace.locks[locked]);
    }
}

/* Under a lock of its own, since a truncation that came late would destroy rows. */
static bool empty_file(struct run *run, long fd)
{
    if (run->trace.emptied)
        return true;
    if (lock_take(&run->trace.emptying, WAIT_UNLESS_STOPPED) == LOCK_BUSY)
        return run->trace.emptied;
    if (!run->trace.emptied)
        sys(SYS_ftruncate, fd, 0);
    run->trace.emptied = true;
    lock_give(&run->trace.emptying);
    return true;
}

static bool write_buffer(struct run *run, union cursor *cursor, long fd)
{
    const char *rows = run->trace.buffers[cursor->buffer];
    uint64_t offset = cursor->written, size = cursor->buffered;
    if (offset + size > WRITTEN_MASK || !empty_file(run, fd))
        return false;
    for (size_t done = 0; done < size;) {
        long count = sys(SYS_pwrite64, fd, rows + done, size - done, offset + done);
        if (count == -EFBIG) /* the limit's signal is not the program's to get */
            sys(SYS_rt_sigtimedwait, &(uint64_t){UINT64_C(1) << (SIGXFSZ - 1)}, NULL,
                &(struct timespec){0}, sizeof(uint64_t));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    advance(run, cursor,
            (union cursor){.buffer = cursor->buffer, .written = (offset + size) & WRITTEN_MASK});
    return true;
}

static bool has_room(union cursor cursor)
{
    return (size_t)cursor.buffered + LONGEST_ROW < TRACE_BUFFER_SIZE;
}

static bool flush(struct run *run, union cursor *cursor, const char *path)
{
    long fd = open_trace(path);
    if (fd < 0)
        return false;
    struct stat status = {0};
    bool keep_earlier = !run->touched_files && cursor->written == 0 && has_room(*cursor) &&
                        sys(SYS_fstat, fd, &status) == 0 && status.st_size > 0;
    bool done = keep_earlier || write_buffer(run, cursor, fd);
    sys(SYS_close, fd);
    return done;
}

void trace_flush(struct run *run, const char *path)
{
    uint64_t signals = signals_block();
    union cursor cursor;
    bool locked = lock_buffer(run, &cursor);
    if (!locked || (cursor.buffered && !flush(run, &cursor, path)))
        run_note(run, INCIDENT_TRACE_LOST, path);
    if (locked)
        lock_give(&run->trace.locks[cursor.buffer]);
    signals_restore(signals);
}

/* ---- Rows ---- */

static void add_field(struct text *row, const char *value)
{
    if (value[strcspn(value, ",\"\r\n")] == '\0') {
        text_add(row, value);
    } else {
        text_add(row, "\"");
        for (; *value; value++)
            text_add_bytes(row, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
        text_add(row, "\"");
    }
    text_add(row, ",");
}

/* A program chooses its own name, which a spreadsheet must not take for a formula. */
static void add_role(struct text *row, const char *role)
{
    const char *first = role + strspn(role, " \t\r\n");
    if (!*first || !strchr("=+-@", *first)) {
        add_field(row, role);
        return;
    }
    char inert[ROLE_SIZE + 1];
    struct text text = text_in(inert, sizeof inert);
    text_add(&text, "'");
    text_add(&text, role);
    add_field(row, inert);
}

static void add_number(struct text *row, bool present, int64_t value)
{
    if (present)
        text_add_signed(row, value);
    text_add(row, ",");
}

static void add_path(struct text *row, const struct file *file)
{
    const char *path = file->kind == FILE_NONE ? "" : file_row_path(file);
    struct paths *paths = path[0] || file->kind == FILE_NONE ? NULL : paths_take();
    if (paths && descriptor_path(file->fd, paths->resolved) == 0)
        path = paths->resolved;
    add_field(row, path);
    paths_give(paths);
}

static void add_range(struct text *row, const struct op *op, ssize_t result)
{
    call_set call = CALL_BIT(op->call);
    if (!(call & (CALLS_READ | CALLS_WRITE))) {
        add_number(row, call & CALLS_WITH(HAS_OFFSET), op->offset);
        add_number(row, call & CALLS_WITH(HAS_LENGTH), (int64_t)op->length);
        return;
    }
    /* The program's vector is safe to read only if the kernel took it. */
    size_t length = op->length;
    for (int i = 0; !op->length && result >= 0 && i < op->iov_count; i++)
        length += op->iov[i].iov_len;
    off_t offset = op->offset;
    if (offset == AT_FILE_POSITION && result >= 0)
        offset = sys(SYS_lseek, op->file->fd, 0, SEEK_CUR) - result;
    add_number(row, offset >= 0, offset);
    add_number(row, true, (int64_t)length);
}

static void add_inode(struct text *row, const struct file *file)
{
    if (file->kind != FILE_NONE && file->number) {
        text_add_number(row, file->device);
        text_add(row, "#"); /* with ':' or '/', a spreadsheet would see a time or a date */
        text_add_number(row, file->number);
    }
    text_add(row, ",");
}

static void add_flag(struct text *row, bool present, const char *word)
{
    if (!present)
        return;
    if (row->data[row->length - 1] != ',')
        text_add(row, " ");
    text_add(row, word);
}

static void add_flags(struct text *row, const struct op *op)
{
    const struct file *file = op->file;
    add_flag(row, file->kind == FILE_DIRECTORY, "directory");
    add_flag(row, op->implied, "implied");
    if (op->call == CALL_OPEN) {
        add_flag(row, file->flags & O_TRUNC, "truncate");
        add_flag(row, (file->flags & O_TMPFILE) == O_TMPFILE, "unnamed");
    } else if (op->call == CALL_MMAP) {
        add_flag(row, (op->flags & MAP_SHARED) && (op->protection & PROT_WRITE), "writable");
    } else if (op->call == CALL_RENAME) {
        add_flag(row, op->flags & RENAME_EXCHANGES, "exchange");
    }
}

struct traced {
    const struct op *op;
    const struct rule *rule;
    ssize_t result;
    uint64_t started, ns;
};

/* Returns the length, or 0 if it did not fit. */
static size_t write_row(char *place, size_t size, const struct traced *call)
{
    const struct op *op = call->op;
    struct text row = text_in(place, size);
    add_time(&row, call->started);
    add_number(&row, true, thread_caller());
    add_role(&row, thread_with_role()->role);
    add_field(&row, call_name(op->call));
    const struct traced_names *names =
        CALL_BIT(op->call) & CALLS_WITH(BY_NAME) ? op->address : NULL;
    if (names)
        add_field(&row, names->path);
    else
        add_path(&row, op->file);
    add_range(&row, op, call->result);
    add_field(&row, call->rule->step_count ? call->rule->text : "");
    add_number(&row, true, (int64_t)call->ns);
    add_number(&row, true, op->call == CALL_MMAP && !sys_failed(call->result) ? 0 : call->result);
    add_field(&row, names ? names->target : "");
    add_inode(&row, op->file);
    add_field(&row, op->file->kind == FILE_NONE ? "" : class_name(op->file->class));
    add_flags(&row, op);
    text_add(&row, "\n");
    return row.cut ? 0 : row.length;
}

/* With signals blocked, since a handler may write and so come here too. */
static bool append(struct run *run, const struct traced *call)
{
    char ready[USUAL_ROW]; /* made before the lock is taken, so that writers seldom wait */
    size_t ready_length = write_row(ready, sizeof ready, call);
    for (union cursor cursor; lock_buffer(run, &cursor);) {
        bool failed = !has_room(cursor) && !flush(run, &cursor, this_run.trace_path);
        bool done = false;
        if (has_room(cursor)) {
            union cursor next = cursor;
            char *place = run->trace.buffers[cursor.buffer] + cursor.buffered;
            memcpy(place, ready, ready_length);
            size_t length = ready_length ? ready_length : write_row(place, LONGEST_ROW, call);
            next.buffered = (cursor.buffered + length) & BUFFERED_MASK;
            done = advance(run, &cursor, next);
            /* A trace of slow calls is read while its run goes on. A failure keeps the rows. */
            if (done && this_run.trace_slower_than_ns && call->ns >= WRITTEN_AT_ONCE_NS)
                flush(run, &cursor, this_run.trace_path);
        }
        lock_give(&run->trace.locks[cursor.buffer]);
        if (done || failed)
            return done;
    }
    return false;
}

void trace_call(const struct op *op, const struct rule *rule, ssize_t result, uint64_t ns)
{
    if (this_run.trace_slower_than_ns && ns <= this_run.trace_slower_than_ns)
        return;
    bool added = false;
    if (!this_process.confined) {
        struct traced call = {op, rule, result, clock_ns(CLOCK_REALTIME) - ns, ns};
        uint64_t signals = signals_block();
        added = append(this_run.segment, &call);
        signals_restore(signals);
    }
    if (!added)
        run_note(this_run.segment, INCIDENT_TRACE_LOST, this_run.trace_path);
}
