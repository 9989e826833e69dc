/* Every way to write through a stream. Each leaves its bytes in "file". */
#include "scenario.h"

#include <gnu/libc-version.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <wchar.h>

static char page[3 * PAGE];

static FILE *stream_on_file(const char *mode)
{
    FILE *stream = fopen("file", mode);
    CHECK(stream);
    return stream;
}

static void expect_start(const char *text)
{
    char found[64] = "";
    int fd = open("file", O_RDONLY);
    CHECK(pread(fd, found, strlen(text), 0) >= 0 && strcmp(found, text) == 0 && close(fd) == 0);
}

static void by_each_function(void)
{
    FILE *stream = stream_on_file("w");
    errno = EDOM;
    CHECK(fputs("text", stream) >= 0 && fflush(stream) == 0 && fprintf(stream, "%d", 42) == 2);
    CHECK(fwrite(page, sizeof page, 1, stream) == 1);
    for (int i = 0; i < 2 * PAGE; i++)
        CHECK(putc_unlocked('x', stream) == 'x');
    CHECK(fflush(NULL) == 0 && fputs("end", stream) >= 0 && fclose(stream) == 0 && errno == EDOM);
    expect_start("text42");
}

static void by_wide_stream(void)
{
    FILE *stream = stream_on_file("w");
    CHECK(fwprintf(stream, L"wide%5000d", 1) == 5004 && fclose(stream) == 0);
    expect_start("wide ");
}

static void by_stdout(void)
{
    CHECK(dup2(create_file("file"), STDOUT_FILENO) == STDOUT_FILENO);
    CHECK(lseek(STDOUT_FILENO, 0, SEEK_SET) == 0 && pwrite(STDOUT_FILENO, "older", 5, 0) == 5);
    CHECK(printf("new") == 3 && fflush(stdout) == 0 && ftell(stdout) == 3);
    expect_start("newer");
    CHECK(printf("left for exit") > 0);
}

static void by_stderr(void)
{
    CHECK(freopen("file", "w", stderr) && fputs("before", stderr) >= 0);
    CHECK(freopen("file", "a", stderr));
    perror("after");
}

static void *wait_for_input(void *stream)
{
    return getc(stream) ? NULL : stream;
}

/* Another thread holds the lock of a stream, which must not hold up ours. */
static void by_exit(void)
{
    CHECK(fputs("left for exit", stream_on_file("w")) >= 0);
    if (strverscmp(gnu_get_libc_version(), "2.37") >= 0)
        return; /* exit() itself would wait for the lock */
    int ends[2];
    pthread_t thread;
    CHECK(pipe(ends) == 0);
    FILE *input = fdopen(ends[0], "r");
    CHECK(pthread_create(&thread, NULL, wait_for_input, input) == 0);
    while (ftrylockfile(input) == 0) {
        funlockfile(input);
        usleep(1000);
    }
}

static void *print_too_much(void *fd)
{
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    dprintf(*(int *)fd, "%s", text);
    return NULL;
}

/* Before glibc 2.37, dprintf() puts a stream that has no lock among the others. */
static void by_exit_during_dprintf(void)
{
    static int ends[2];
    CHECK(fputs("left for exit", stream_on_file("w")) >= 0 && pipe(ends) == 0);
    CHECK(pthread_create(&(pthread_t){0}, NULL, print_too_much, &ends[1]) == 0);
    CHECK(read(ends[0], page, 1) == 1);
}

/* Each process writes its own copy of the buffer when it exits. */
static void by_both_sides_of_a_fork(void)
{
    CHECK(fputws(L"twice", stream_on_file("a")) >= 0 && truncate("file", 0) == 0);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    expect_success(child);
    expect_start("twice");
}

/* For a rule that fails the first write. */
static void by_failing_wide_stream(void)
{
    FILE *stream = stream_on_file("w");
    CHECK(fputws(L"lost", stream) >= 0 && fclose(stream) == EOF && errno == EIO);
}

static void between_seeks(const char *mode)
{
    int fd = create_file("file");
    CHECK(pwrite(fd, "0123456789", 10, 0) == 10);
    FILE *stream = mode[0] == 'r' ? stream_on_file(mode) : fdopen(open("file", O_WRONLY), mode);
    CHECK(fseek(stream, 2, SEEK_SET) == 0 && fputs("ab", stream) >= 0 && fflush(stream) == 0);
    CHECK(fseek(stream, 0, SEEK_CUR) == 0 && ftell(stream) == 4);
    CHECK(mode[0] != 'r' || getc(stream) == '4');
    CHECK(fseek(stream, 5, SEEK_SET) == 0 && fwrite(page, sizeof page, 1, stream) == 1);
    CHECK(ftell(stream) == 5 + sizeof page && fseek(stream, -PAGE, SEEK_CUR) == 0);
    CHECK(lseek(fileno(stream), 0, SEEK_CUR) >= 2 * PAGE && ftell(stream) == 5 + 2 * PAGE);
    CHECK(pwrite(fd, "c", 1, 3) == 1 && fseek(stream, 0, SEEK_SET) == 0 && putc('d', stream) > 0);
    CHECK(fclose(stream) == 0);
    expect_start("d1ac4");
}

static void with_reads(void)
{
    between_seeks("r+");
}

static void with_seeks(void)
{
    between_seeks("w");
}

static void with_short_write(void)
{
    FILE *stream = stream_on_file("w"), *buffered = fopen("file", "a");
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, before.rlim_max}) == 0);
    CHECK(fwrite(page, 1, sizeof page, stream) == 5000 && errno == EFBIG && ferror(stream));
    errno = 0;
    CHECK(putc('x', buffered) == 'x' && fclose(buffered) == EOF && errno == EFBIG);
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
}

static void *flush_when_cancelled(void *stream)
{
    CHECK(putc('x', stream) == 'x' && pthread_cancel(pthread_self()) == 0);
    fflush(stream);
    return NULL;
}

static void *close_when_cancelled(void *stream)
{
    CHECK(putc('x', stream) == 'x' && pthread_cancel(pthread_self()) == 0 && fclose(stream) == 0);
    return NULL;
}

static void *result_of_thread(void *(*work)(void *), FILE *stream)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, work, stream) == 0 && pthread_join(thread, &result) == 0);
    return result;
}

static void *result_of_cancelling(const char *mode)
{
    FILE *stream = stream_on_file(mode);
    void *result = result_of_thread(flush_when_cancelled, stream);
    CHECK(fclose(stream) == 0);
    return result;
}

static void with_cancellation(void)
{
    CHECK(result_of_cancelling("w") == PTHREAD_CANCELED && result_of_cancelling("ac") == NULL);
    expect_start("xx");
    char *text;
    size_t size;
    CHECK(result_of_thread(close_when_cancelled, open_memstream(&text, &size)) == NULL);
    free(text);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"functions", by_each_function},
        {"wide", by_wide_stream},
        {"stdout", by_stdout},
        {"stderr", by_stderr},
        {"exit", by_exit},
        {"dprintf", by_exit_during_dprintf},
        {"fork", by_both_sides_of_a_fork},
        {"failing", by_failing_wide_stream},
        {"reads", with_reads},
        {"seeks", with_seeks},
        {"short", with_short_write},
        {"cancelled", with_cancellation},
    };
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
