"""Creations, renames, links, removals and new directories are in the dump and the trace."""

import sys

import pytest
from support import shim
from support.dump import Dump

PROGRAM = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p
os.mkdir("d")
os.symlink("d", "via")
d = os.open("d", os.O_RDONLY)
os.mkdir("e", dir_fd=d)
libc.mkdtemp(ctypes.create_string_buffer(b"dirXXXXXX"))
libc.mkstemp(ctypes.create_string_buffer(b"tmpXXXXXX"))
libc.fopen(b"stream", b"w")
libc.fopen(b"stream", b"a")
for _ in range(2):
    os.close(os.open("a", os.O_CREAT | os.O_WRONLY))
os.rename("a", "via/b")
os.rename("b", "c", src_dir_fd=d, dst_dir_fd=d)
os.link("d/c", "l")
assert libc.renameat2(-100, b"l", -100, b"stream", 2) == 0
os.rename("d/e/", "f/")
os.unlink("c", dir_fd=d)
os.rmdir("f")
libc.remove(b"l")
assert libc.unlink(b"missing") == libc.rename(b"stream", None) == libc.unlink(None) == -1
"""


def test_each_spelling_is_recorded_under_the_resolved_names(scratch):
    result = shim.run([sys.executable, "-B", "-c", PROGRAM], cwd=scratch, trace=True)
    names = ("create", "rename", "link", "unlink", "mkdir")
    rows = [row for row in result.trace if row["call"] in names]

    def short(path):
        name = path.removeprefix(f"{scratch}/")
        return name[:3] if len(name) == len("tmpXXXXXX") else name

    shown = [[r["call"], short(r["path"]), short(r["target"]), r["flags"]] for r in rows]
    assert [" ".join(filter(None, words)) for words in shown] == [
        "mkdir d directory",
        "mkdir d/e directory",
        "mkdir dir directory",
        "create tmp",
        "create stream",
        "create a",
        "rename a d/b",
        "rename d/b d/c",
        "link d/c l",
        "rename l stream exchange",
        "rename d/e f directory",
        "unlink d/c",
        "unlink f directory",
        "unlink l",
        "rename stream",
    ]
    status = (scratch / "stream").stat()
    assert {row["inode"] for row in rows[5:10]} == {f"{status.st_dev}#{status.st_ino}"}
    for view in ("calls", "issued"):
        assert [result.dump[view][name]["count"] for name in names] == [3, 5, 1, 3, 3]
    assert result.dump["calls"]["rename"]["errors"] == 1


@pytest.mark.parametrize(
    "via, codes",
    [(["preload"], []), (["seccomp", "--watch-writes"], ["seccomp_presumed"])],
    ids=["preload", "seccomp"],
)
def test_removing_many_files_leaves_rows_for_those_that_are_written(scratch, via, codes):
    (scratch / "old").mkdir()
    for number in range(1500):
        (scratch / f"old/{number}").touch()
    shim.tool(
        "run", "--via", *via, "-o", "d.json", "sh", "-c", "rm old/*; echo a >new", cwd=scratch
    )
    dump = Dump.read(scratch / "d.json")
    assert dump.asked("unlink") == 1500 and dump.on_file("new", "write") == 1
    assert len(dump["files"]) < 1030 and dump.codes() == codes
    assert len(dump["warnings"]) == len(codes)
