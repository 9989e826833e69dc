/* Descriptors that come and go behind the library's back. Files are named for their part. */
#include "scenario.h"

#include <dirent.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static char *self;

static void duplicates(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    int highest = limit.rlim_max > 1 << 20 ? 1 << 20 : (int)limit.rlim_max - 1;

    int fd = create_file("new");
    int copies[] = {
        dup(fd),
        dup2(fd, highest < 5000 ? highest - 1 : 5000),
        dup2(fd, highest),
        dup3(fd, 50, O_CLOEXEC),
        fcntl(fd, F_DUPFD, 60),
        fcntl(fd, F_DUPFD_CLOEXEC, 70),
        (int)syscall(SYS_dup, fd),
    };
    CHECK(close(fd) == 0);
    for (size_t i = 0; i < COUNT(copies); i++)
        commit(copies[i]);
}

static void exec_scenario(const char *name)
{
    execl(self, self, name, (char *)NULL);
    _exit(127);
}

static void inherited(void)
{
    CHECK(dup2(create_file("new"), 9) == 9);
    exec_scenario("commit_9");
}

static void commit_9(void)
{
    commit(9);
}

static void inherited_dsync(void)
{
    close(create_file("new"));
    CHECK(dup2(open("new", O_RDWR | O_DSYNC), 9) == 9);
    exec_scenario("write_dsync_9");
}

static void write_dsync_9(void)
{
    CHECK((fcntl(9, F_GETFL) & O_SYNC) == O_DSYNC);
    overwrite(9);
}

static void inherited_wronly(void)
{
    close(create_file("new"));
    CHECK(dup2(open("new", O_WRONLY), 9) == 9);
    overwrite(9);
    exec_scenario("commit_wronly_9");
}

static void commit_wronly_9(void)
{
    char byte = 0;
    CHECK((fcntl(9, F_GETFL) & O_ACCMODE) == O_WRONLY);
    CHECK(pread(9, &byte, 1, 0) == -1 && errno == EBADF);
    commit(9);
}

static void over_a_socket(void)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    int fd = create_file("old");
    commit(fd);
    CHECK(close(fd) == 0);

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec byte = {(char[]){0}, 1};
    struct msghdr message = {.msg_iov = &byte,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    pid_t child = fork();
    if (child == 0) {
        fd = create_file("new");
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
        _exit(sendmsg(pair[1], &message, 0) != 1);
    }
    expect_success(child);
    /* A call on the number while it is closed must not be remembered either. */
    CHECK(fsync(fd) == -1 && errno == EBADF);
    CHECK(recvmsg(pair[0], &message, 0) == 1);
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    commit(fd);
}

/* After "old" was closed, its number serves a socket and then "new", opened where no wrapper is. */
static void reuse(int fd)
{
    int pair[2];
    char byte = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0 && pair[0] == fd);
    CHECK(fsync(fd) == -1 && errno == EINVAL);
    CHECK(write(fd, "x", 1) == 1 && read(pair[1], &byte, 1) == 1 && byte == 'x');
    CHECK(fclose(fdopen(fd, "w")) == 0);

    FILE *file = fopen("new", "w");
    CHECK(file && fileno(file) == fd);
    commit(fill(fd));
}

static int old_file(void)
{
    int fd = create_file("old");
    commit(fd);
    CHECK(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void stale_close(void)
{
    int fd = old_file();
    CHECK(close(fd) == 0);
    reuse(fd);
}

static void stale_fclose(void)
{
    int fd = old_file();
    CHECK(fclose(fdopen(fd, "w")) == 0);
    reuse(fd);
}

static void stale_syscall(void)
{
    int fd = old_file();
    CHECK(syscall(SYS_close, fd) == 0);
    reuse(fd);
}

static void stale_closedir(void)
{
    CHECK(mkdir("old", 0755) == 0);
    DIR *directory = opendir("old");
    CHECK(directory);
    int fd = dirfd(directory);
    CHECK(fsync(fd) == 0 && closedir(directory) == 0);
    reuse(fd);
}

static void stale_pclose(void)
{
    close(old_file());
    FILE *pipe = popen("true", "r"); /* NOLINT(cert-env33-c) */
    CHECK(pipe);
    int fd = fileno(pipe);
    CHECK(fsync(fd) == -1 && pclose(pipe) == 0);
    FILE *file = fopen("new", "w");
    CHECK(file && fileno(file) == fd);
    commit(fill(fd));
}

static void stale_dup2(void)
{
    int fd = old_file();
    commit(dup2(create_file("new"), fd));
}

static void stale_syscall_dup3(void)
{
    int fd = old_file();
    commit((int)syscall(SYS_dup3, create_file("new"), fd, 0));
}

static void stale_freopen(void)
{
    FILE *file = freopen("new", "w", fdopen(old_file(), "w"));
    CHECK(file);
    commit(fill(fileno(file)));
}

#ifdef __GLIBC__
static void stale_close_range(void)
{
    int fd = old_file();
    CHECK(close_range((unsigned)fd, ~0U, 0) == 0);
    reuse(fd);
}

static void stale_syscall_close_range(void)
{
    int fd = old_file();
    CHECK(syscall(SYS_close_range, fd, fd, 0) == 0);
    reuse(fd);
}

static void stale_closefrom(void)
{
    int fd = old_file();
    closefrom(3);
    reuse(fd);
}
#endif

static void modes(void)
{
    umask(0);
    int fds[] = {
        open(".", O_TMPFILE | O_RDWR, 0640),
        openat(AT_FDCWD, ".", O_TMPFILE | O_WRONLY, 0640),
        open("a", O_CREAT | O_WRONLY, 0640),
        openat(AT_FDCWD, "b", O_CREAT | O_RDWR | O_SYNC, 0640),
        creat("c", 0640),
    };
    for (size_t i = 0; i < COUNT(fds); i++) {
        struct stat status;
        CHECK(fstat(fds[i], &status) == 0 && (status.st_mode & 07777) == 0640);
    }
}

static int open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    int count = -3; /* ".", ".." and the listing's own */
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void none_of_ours(void)
{
    CHECK(open_descriptors() == 3);
    CHECK(create_file("old") == 3);
    commit(3);
    overwrite(3);
    CHECK(open_descriptors() == 4);
    for (int fd = 3; fd < 2048; fd++)
        CHECK((close(fd) == 0) == (fd == 3));
    CHECK(create_file("new") == 3);
    commit(3);
    CHECK(open_descriptors() == 4);
}

static void none_to_spare(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}) == 0);
    int fd = create_file("new");
    CHECK(dup(fd) == -1 && errno == EMFILE);
    commit(fd);
    CHECK(close(fd) == 0);
}

static void after_vfork(void)
{
    int old = create_file("old");
    int new = create_file("new");
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        dup2(old, new); /* NOLINT(clang-analyzer-unix.Vfork): as shells and Python do */
        close(old);
        dup2(open("child", O_CREAT | O_RDWR, 0644), old);
        exec_scenario("nothing");
    }
    expect_success(child);
    commit(old);
    commit(new);
}

static void after_posix_spawn(void)
{
    int old = create_file("old");
    int new = create_file("new");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, old, new);
    posix_spawn_file_actions_addclose(&actions, old);
    pid_t child = 0;
    char *arguments[] = {self, (char[]){"nothing"}, NULL};
    CHECK(posix_spawn(&child, self, &actions, NULL, arguments, environ) == 0);
    expect_success(child);
    commit(old);
    commit(new);
}

static void nothing(void)
{
}

static bool locked_for_others(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    int answer[2];
    CHECK(pipe(answer) == 0);
    pid_t child = fork();
    if (child == 0) {
        int fd = open("new", O_RDWR);
        CHECK(fcntl(fd, F_GETLK, &lock) == 0);
        bool locked = lock.l_type != F_UNLCK || flock(fd, LOCK_EX | LOCK_NB) != 0;
        _exit(write(answer[1], &locked, 1) != 1);
    }
    expect_success(child);
    bool locked = false;
    CHECK(read(answer[0], &locked, 1) == 1);
    return locked;
}

static void record_lock(void)
{
    close(create_file("new"));
    int fd = open("new", O_WRONLY);
    int reader = open("new", O_RDONLY);
    CHECK(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
    commit(fd);
    overwrite(fd);
    CHECK(fsync(reader) == 0);
    commit(fd);
    CHECK(locked_for_others());
    CHECK(close(fd) == 0 && !locked_for_others());
}

/* These belong to the open file, which a mapping of the library's would keep alive. */
static void open_file_locks(void)
{
    for (int ofd = 0; ofd < 2; ofd++) {
        int fd = create_file("new");
        commit(fd);
        commit(fd);
        CHECK(ofd ? !fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK})
                  : !flock(fd, LOCK_EX));
        commit(fd);
        CHECK(locked_for_others());
        CHECK(close(fd) == 0 && !locked_for_others());
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"duplicates", duplicates},
        {"inherited", inherited},
        {"commit_9", commit_9},
        {"inherited_dsync", inherited_dsync},
        {"write_dsync_9", write_dsync_9},
        {"inherited_wronly", inherited_wronly},
        {"commit_wronly_9", commit_wronly_9},
        {"over_a_socket", over_a_socket},
        {"stale_close", stale_close},
        {"stale_fclose", stale_fclose},
        {"stale_syscall", stale_syscall},
        {"stale_closedir", stale_closedir},
        {"stale_pclose", stale_pclose},
        {"stale_dup2", stale_dup2},
        {"stale_syscall_dup3", stale_syscall_dup3},
        {"stale_freopen", stale_freopen},
#ifdef __GLIBC__
        {"stale_close_range", stale_close_range},
        {"stale_syscall_close_range", stale_syscall_close_range},
        {"stale_closefrom", stale_closefrom},
#endif
        {"modes", modes},
        {"none_of_ours", none_of_ours},
        {"none_to_spare", none_to_spare},
        {"after_vfork", after_vfork},
        {"after_posix_spawn", after_posix_spawn},
        {"nothing", nothing},
        {"record_lock", record_lock},
        {"open_file_locks", open_file_locks},
    };
    self = argv[0];
    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
