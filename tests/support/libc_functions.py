"""Which functions of a libc may take a path or a descriptor, or start a program."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HEADERS = """
    aio argp arpa/inet assert ctype dirent dlfcn err error execinfo fcntl fenv fmtmsg fnmatch fstab
    fts ftw getopt glob grp gshadow iconv ifaddrs inttypes langinfo libgen libintl link locale
    malloc math complex mcheck mntent monetary mqueue net/if netdb netinet/ether netinet/in nl_types
    nss obstack poll printf pthread pty pwd regex resolv sched search semaphore setjmp shadow signal
    spawn stdbit stdio stdio_ext stdlib string strings syslog termios threads time ttyent uchar
    ucontext ulimit unistd utime utmp utmpx wchar wctype wordexp aliases argz envz crypt stropts
    rpc/netdb sys/acct sys/auxv sys/epoll sys/eventfd sys/fanotify sys/file sys/fsuid sys/gmon
    sys/inotify sys/io sys/ioctl sys/ipc sys/klog sys/membarrier sys/mman sys/mount sys/msg
    sys/personality sys/pidfd sys/prctl sys/profil sys/ptrace sys/quota sys/random sys/reboot
    sys/resource sys/select sys/sem sys/sendfile sys/shm sys/signalfd sys/socket sys/stat sys/statfs
    sys/statvfs sys/swap sys/sysinfo sys/sysmacros sys/time sys/timeb sys/timerfd sys/times
    sys/timex sys/uio sys/utsname sys/wait sys/xattr
""".split()

# An int or a string with such a name, or with none, may be a descriptor, a path or a command.
DESCRIPTOR = re.compile(r"fd|fildes|desc$|^(sock|s|master|slave|pipedes|afd)$")
PATH = re.compile(
    r"path|file|dir|template|command|prog|special"
    r"|^(name|cat_name|old|new|from|to|source|target|pattern|words)$"
)
DECLARATION = re.compile(r"(\w+)\s*\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
PARAMETER = re.compile(
    r"(?:const )?(?:(unsigned int|unsigned|int) ?\*?|(char) ?\* ?(?:const ?\*?)?)"
)


def output(*command, stdin=""):
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, check=True).stdout


def exports(library):
    """The functions that a program can link against, or once could."""
    rows = [line.split() for line in output("nm", "-D", "--defined-only", library).splitlines()]
    return {row[2].split("@")[0] for row in rows if row[1] in "TWi" and "PRIVATE" not in row[2]}


def all_exports(library):
    """Without the versions, each of which is also an absolute symbol."""
    rows = [line.split() for line in output("nm", "-D", "--defined-only", library).splitlines()]
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def library_of(compiler):
    name = "libc.so.6"
    if "musl" in compiler:
        (directory,) = set(re.findall(r"-L(\S*musl\S*)", linker_command(compiler)))
        return Path(directory, "libc.so")
    return Path(output(compiler, f"-print-file-name={name}").strip())


def linker_command(compiler):
    command = [compiler, "-###", "nothing.o", "-x", "c", "/dev/null"]
    return subprocess.run(command, capture_output=True, text=True).stderr.replace('"', "")


def declarations(compiler):
    """Each declared function's parameters, as they are written."""
    source = "".join(f"#if __has_include(<{h}.h>)\n#include <{h}.h>\n#endif\n" for h in HEADERS)
    text = output(compiler, "-E", "-P", "-D_GNU_SOURCE", "-x", "c", "-", stdin=source)
    text = " ".join(re.sub(r"\b(__)?restrict\b", "", text).split())
    found = {}
    for name, parameters in DECLARATION.findall(text):
        found.setdefault(name, [parameter.strip() for parameter in parameters.split(",")])
    return found


def may_name_a_file(parameter):
    kind = PARAMETER.match(parameter)
    if not kind:
        return parameter.startswith(("struct aiocb", "posix_spawn_file_actions_t"))
    name = parameter[kind.end() :].split("[")[0].strip(" _")
    return not name or bool((PATH if kind[2] else DESCRIPTOR).search(name))


def in_need_of_a_decision(exported, declared):
    """Every function but those whose declaration shows that it names no file."""
    return {
        name
        for name in exported
        if name not in declared or any(map(may_name_a_file, declared[name]))
    }


def system_calls(compiler):
    macros = output(compiler, "-E", "-dM", "-x", "c", "-", stdin="#include <sys/syscall.h>\n")
    return set(re.findall(r"#define __NR_(\w+)", macros)) - {"syscalls", "arch_specific_syscall"}


@dataclass
class Decisions:
    exported: set[str]
    followed: set[str]
    left_alone: set[str]

    def exports(self, libc):
        names = (name.removesuffix(f":{libc}") for name in self.exported)
        return {name for name in names if ":" not in name}


def read_list(path):
    text = re.sub(r"(?m)^#.*", "", path.read_text())
    wrapped, foreign, followed, *rest = (
        set(names.split()) for names in re.split(r"(?m)^\[.*\]$", text)[1:]
    )
    return Decisions(wrapped | foreign, followed, set().union(*rest))
