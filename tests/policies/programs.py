"""Small programs, written in Python for brevity, to run under a policy."""

import sys
import textwrap

from support import shim

_PRELUDE = """
import errno, fcntl, os, signal, time
K, M = 1024, 1024 * 1024

def create(name="file", flags=0):
    return os.open(name, os.O_RDWR | os.O_CREAT | flags, 0o644)

def in_children(count, work):
    for _ in range(count):
        if os.fork() == 0:
            work()
            os._exit(0)
    for _ in range(count):
        assert os.wait()[1] == 0

def outcome(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"

def seconds(call, *arguments):
    started = time.monotonic()
    call(*arguments)
    return time.monotonic() - started
"""


def command(code):
    return [sys.executable, "-ISBuc", _PRELUDE + textwrap.dedent(code)]


def run(scratch, rules, code, **options):
    return shim.run(command(code), rules, cwd=scratch, **options)


def calls_on(result, name="file"):
    """The system calls that strace saw on one file."""
    return [call for call in result.syscalls if call.path.endswith("/" + name)]


def figures(result):
    return result.dump["rules"][0]["steps"][0]["figures"]
