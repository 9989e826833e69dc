/*
 * Every way through libc to open a file. Each route gets a directory of its name and, if it takes
 * flags, opens with those that argv[1] names. Then it writes twice, and calls fsync unless the
 * descriptor is synchronous. So a route means two syncs or one, and the program prints which.
 */
#include "scenario.h"

#include <sys/syscall.h>

#ifdef __GLIBC__
/* What _FORTIFY_SOURCE turns open into when its flags are not constant. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);
#endif

static int sync_flags;
static bool unchecked;

static void use(int fd, bool takes_flags, const char *route)
{
    int expected = takes_flags ? sync_flags : 0;
    CHECK(fd >= 0);
    CHECK(unchecked || (fcntl(fd, F_GETFL) & O_SYNC) == expected);
    overwrite(fill(fd));
    CHECK(expected || fsync(fd) == 0);
    printf("%s %d\n", route, expected ? 2 : 1);
}

/* Moves to the route's directory, which holds an empty "file". */
static void enter(const char *route)
{
    static bool inside;
    CHECK(!inside || chdir("..") == 0);
    inside = true;
    CHECK(mkdir(route, 0755) == 0 && chdir(route) == 0);
    CHECK(mknod("file", S_IFREG | 0644, 0) == 0);
}

#define WITH_FLAGS(route, call) (enter(route), use(call, true, route))
#define NO_FLAGS(route, call) (enter(route), use(call, false, route))
#define TEMPLATE(text) ((char[]){text})

static int here(void)
{
    return open(".", O_RDONLY | O_DIRECTORY);
}

static int stream(FILE *file)
{
    CHECK(file);
    return fileno(file);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    sync_flags = !strcmp(argv[1], "O_SYNC") ? O_SYNC : !strcmp(argv[1], "O_DSYNC") ? O_DSYNC : 0;
    /* O_SYNC for eatmydata, which does not show the program the flags that it asked for. */
    unchecked = strcmp(argv[1], "unchecked") == 0;
    if (unchecked)
        sync_flags = O_SYNC;
    int flags = O_RDWR | sync_flags;

    WITH_FLAGS("open", open("file", flags));
    WITH_FLAGS("open_wronly", open("file", O_WRONLY | sync_flags));
    WITH_FLAGS("open_creat", open("new", flags | O_CREAT | O_EXCL, 0644));
    WITH_FLAGS("open_tmpfile", open(".", flags | O_TMPFILE, 0644));
    WITH_FLAGS("openat", openat(here(), "file", flags));
    WITH_FLAGS("openat_cwd", openat(AT_FDCWD, "file", flags));
    WITH_FLAGS("dup", dup(open("file", flags)));
    WITH_FLAGS("dupfd", fcntl(open("file", flags), F_DUPFD_CLOEXEC, 100));
    WITH_FLAGS("fdopen", stream(fdopen(open("file", flags), "r+")));
    WITH_FLAGS("mkostemp", mkostemp(TEMPLATE("XXXXXX"), sync_flags));
    WITH_FLAGS("mkostemps", mkostemps(TEMPLATE("XXXXXX.x"), 2, sync_flags));
    WITH_FLAGS("syscall_openat", (int)syscall(SYS_openat, AT_FDCWD, "file", flags, 0));
#ifdef SYS_open
    WITH_FLAGS("syscall_open", (int)syscall(SYS_open, "file", flags, 0));
#endif
    NO_FLAGS("creat", creat("file", 0644));
    NO_FLAGS("mkstemp", mkstemp(TEMPLATE("XXXXXX")));
    NO_FLAGS("mkstemps", mkstemps(TEMPLATE("XXXXXX.x"), 2));
    NO_FLAGS("fopen", stream(fopen("file", "w")));
    NO_FLAGS("freopen", stream(freopen("file", "w", fopen("/dev/null", "w"))));
#ifdef __GLIBC__
    WITH_FLAGS("open64", open64("file", flags));
    WITH_FLAGS("openat64", openat64(here(), "file", flags));
    WITH_FLAGS("open_2", __open_2("file", flags));
    WITH_FLAGS("open64_2", __open64_2("file", flags));
    WITH_FLAGS("openat_2", __openat_2(here(), "file", flags));
    WITH_FLAGS("openat64_2", __openat64_2(here(), "file", flags));
    WITH_FLAGS("mkostemp64", mkostemp64(TEMPLATE("XXXXXX"), sync_flags));
    WITH_FLAGS("mkostemps64", mkostemps64(TEMPLATE("XXXXXX.x"), 2, sync_flags));
    NO_FLAGS("creat64", creat64("file", 0644));
    NO_FLAGS("mkstemp64", mkstemp64(TEMPLATE("XXXXXX")));
    NO_FLAGS("fopen64", stream(fopen64("file", "w")));
    NO_FLAGS("freopen64", stream(freopen64("file", "w", fopen("/dev/null", "w"))));
#endif
    return 0;
}
