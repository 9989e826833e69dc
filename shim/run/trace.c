#include "trace.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record.h"
#include "shim/clock.h"
#include "shim/files/paths.h"
#include "shim/lock.h"
#include "shim/text.h"

static const char header[] = "time,pid,role,call,path,offset,length,rule,duration,result\n";

/* With every character of the path and the rule a quote, and so doubled. */
enum { LONGEST_ROW = 2 * (PATH_MAX + MAX_RULES_TEXT) + 512 };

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

void trace_begin(struct run *run)
{
    lock_init(&run->trace.lock);
    memcpy(run->trace.buffer, header, sizeof header - 1);
    run->trace.produced = sizeof header - 1;
}

/*
 * Signals wait, since a handler may write and so come here too. A holder may die anywhere: each
 * change takes effect by one store, and writing the same bytes to the same offset again is
 * harmless.
 */
static uint64_t lock(struct run *run)
{
    uint64_t before = signals_block();
    lock_take(&run->trace.lock);
    return before;
}

static void unlock(struct run *run, uint64_t signals)
{
    pthread_mutex_unlock(&run->trace.lock);
    signals_restore(signals);
}

static size_t buffered(const struct run *run)
{
    uint64_t size = run->trace.produced - run->trace.written;
    return size < TRACE_BUFFER_SIZE ? size : TRACE_BUFFER_SIZE;
}

static bool write_buffer(struct run *run, long fd)
{
    uint64_t offset = run->trace.written;
    if (offset == 0)
        sys(SYS_ftruncate, fd, 0);
    for (size_t done = 0, size = buffered(run); done < size;) {
        long count = sys(SYS_pwrite64, fd, run->trace.buffer + done, size - done, offset + done);
        if (count == -EFBIG) /* the limit's signal is not the program's to get */
            sys(SYS_rt_sigtimedwait, &(uint64_t){UINT64_C(1) << (SIGXFSZ - 1)}, NULL,
                &(struct timespec){0}, sizeof(uint64_t));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    run->trace.written = run->trace.produced;
    return true;
}

static bool flush(struct run *run, const char *path)
{
    long fd = open_trace(path);
    if (fd < 0)
        return false;
    struct stat status = {0};
    bool keep_earlier = !run->touched_files && run->trace.written == 0 &&
                        buffered(run) + LONGEST_ROW < TRACE_BUFFER_SIZE &&
                        sys(SYS_fstat, fd, &status) == 0 && status.st_size > 0;
    bool done = keep_earlier || write_buffer(run, fd);
    sys(SYS_close, fd);
    return done;
}

void trace_flush(struct run *run, const char *path)
{
    uint64_t signals = lock(run);
    if (buffered(run) && !flush(run, path))
        run_note(run, INCIDENT_TRACE_LOST, path);
    unlock(run, signals);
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

static void add_number(struct text *row, bool present, int64_t value)
{
    if (present)
        text_add_signed(row, value);
    text_add(row, ",");
}

static void add_time(struct text *row, uint64_t ns)
{
    text_add_number(row, ns / 1000000000);
    size_t point = row->length;
    text_add_number(row, ns % 1000000000 + 1000000000); /* the extra 1 keeps the zeros */
    row->data[point] = '.';
    text_add(row, ",");
}

static void add_path(struct text *row, const struct file *file)
{
    const char *path = file->kind == FILE_NONE ? "" : record_path(file);
    struct paths *paths = path[0] || file->kind == FILE_NONE ? NULL : paths_take();
    if (paths && path_of_descriptor(file->fd, paths->resolved))
        path = paths->resolved;
    add_field(row, path);
    paths_give(paths);
}

static void add_range(struct text *row, const struct op *op, ssize_t result)
{
    const call_set ranged = CALL_BIT(CALL_MSYNC) | CALL_BIT(CALL_SYNC_FILE_RANGE) |
                            CALL_BIT(CALL_MMAP) | CALL_BIT(CALL_FALLOCATE) | CALL_BIT(CALL_FADVISE);
    call_set call = CALL_BIT(op->call);
    if (!(call & (CALLS_READ | CALLS_WRITE))) {
        add_number(row, call & ranged, op->offset);
        add_number(row, call & (ranged | CALLS_RESIZE), (int64_t)op->length);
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

void trace_call(const struct op *op, const struct rule *rule, ssize_t result, uint64_t ns)
{
    struct run *run = shim.run;
    if (shim.confined) {
        run_note(run, INCIDENT_TRACE_LOST, shim.trace_path);
        return;
    }
    uint64_t started = clock_ns(CLOCK_REALTIME) - ns;
    uint64_t signals = lock(run);
    if (buffered(run) + LONGEST_ROW >= TRACE_BUFFER_SIZE && !flush(run, shim.trace_path)) {
        run_note(run, INCIDENT_TRACE_LOST, shim.trace_path);
    } else {
        struct text row = text_in(run->trace.buffer + buffered(run), LONGEST_ROW);
        add_time(&row, started);
        add_number(&row, true, borrowing_memory() ? sys(SYS_getpid) : shim.pid);
        add_field(&row, thread_with_role()->role);
        add_field(&row, call_name(op->call));
        add_path(&row, op->file);
        add_range(&row, op, result);
        add_field(&row, rule->step_count ? rule->text : "");
        add_number(&row, true, (int64_t)ns);
        text_add_signed(&row, op->call == CALL_MMAP && !sys_failed(result) ? 0 : result);
        text_add(&row, "\n");
        atomic_signal_fence(memory_order_seq_cst);
        run->trace.produced += row.length;
    }
    unlock(run, signals);
}
