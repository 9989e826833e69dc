"""Runs `syncshim audit`, and writes small traces for it."""

import json
import sys
import textwrap

from support import shim

HEADING = "time,pid,role,call,path,offset,length,rule,duration,result,target,inode,class,flags"
PRELUDE = """
import ctypes, mmap, os, threading
from os import fsync, link, mkdir, rename, unlink
libc = ctypes.CDLL(None)
def write(name, flags=0):
    fd = os.open(name, os.O_RDWR | os.O_CREAT | flags, 0o644)
    os.write(fd, b"data")
    return fd
def sync(*names):
    for name in names:
        fsync(fd := os.open(name, os.O_RDONLY))
        os.close(fd)
def save(name):
    os.close(write(name))
    sync(name)
def unnamed():
    os.write(fd := os.open(".", os.O_TMPFILE | os.O_WRONLY), b"data")
    return fd
def give_name(fd, name):
    assert libc.linkat(-100, b"/proc/self/fd/%d" % fd, -100, name.encode(), 0x400) == 0
def exchange(one, other):
    assert libc.renameat2(-100, one.encode(), -100, other.encode(), 2) == 0
def mapped(name):
    os.ftruncate(fd := os.open(name, os.O_RDWR | os.O_CREAT), 4096)
    (memory := mmap.mmap(fd, 4096))[:4] = b"data"
    return memory
def in_child(action):
    if not os.fork():
        action()
        os._exit(0)
    assert os.wait()[1] == 0
def fails(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
"""


def python(code):
    return [sys.executable, "-IS", "-c", PRELUDE + textwrap.dedent(code)]


def audit(*arguments, cwd=None):
    """Return the JSON, with the exit status under "exit"."""
    done = shim.tool("audit", "--json", *arguments, cwd=cwd, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"exit": done.returncode, "stderr": done.stderr}


def found(report, directory):
    return sorted(
        f"{each['kind']} {each['path'].removeprefix(f'{directory}/')}"
        for each in report["findings"]
    )


def codes(report):
    return [each["code"] for each in report["diagnostics"]]


def row(call, path, inode, *, target="", result=0, flags=""):
    return f"17.000000000,7,db,{call},{path},,,pass,900,{result},{target},1#{inode},,{flags}"


def save_trace(path, rows):
    path.write_text("\n".join([HEADING, *rows, ""]))
    return path
