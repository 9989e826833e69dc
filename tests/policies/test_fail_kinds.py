"""fail's short writes and quota, and its failures of calls other than syncs, reads and writes."""

import pytest
from programs import calls_on, figures, run
from support import shim


def test_a_short_write_writes_only_what_it_returns(scratch):
    code = """
        fd = create()
        print(os.write(fd, b"abcdef"), os.write(fd, b"gh"), os.writev(fd, [b"i", b"jk", b"lm"]),
              os.pwritev(fd, [b"", b"nopqr"], 9), outcome(os.fsync, fd))
    """
    result = run(scratch, "fail:short=4", code, strace=["write", "writev", "pwritev", "pwritev2"])
    assert result.stdout == "4 2 3 4 ok\n"
    assert (scratch / "file").read_bytes() == b"abcdghijknopq"
    assert len(calls_on(result)) == 4
    assert figures(result) == {"failed": 0, "shortened": 3}


@pytest.mark.parametrize("stats", [True, False])
def test_the_quota_acts_as_a_full_disk(scratch, stats):
    code = """
        fd = create()
        in_children(1, lambda: os.write(fd, bytes(600)))
        print(os.write(fd, bytes(600)), outcome(os.write, fd, b"x"), os.pwrite(fd, bytes(50), 0),
              os.pwrite(fd, bytes(50), 990), outcome(os.write, create("other"), b"x"),
              outcome(os.posix_fallocate, fd, 0, 1001), outcome(os.ftruncate, fd, 1001),
              outcome(os.posix_fallocate, fd, 0, 1000), outcome(os.fsync, fd))
    """
    result = run(scratch, "fail:quota=1000", code, stats=stats)
    assert result.stdout == "400 ENOSPC 50 10 ENOSPC ENOSPC ENOSPC ok ok\n"
    assert (scratch / "file").stat().st_size == 1000


def test_a_quota_of_0_is_a_full_disk(scratch):
    code = "fd = create(); print(outcome(os.write, fd, b'x'), outcome(os.fsync, fd))"
    assert run(scratch, "fail:quota=0", code).stdout == "ENOSPC ok\n"


def test_space_beyond_a_files_end_takes_no_room(scratch):
    command = "touch file; fallocate --keep-size --length 8192 file; echo a >file"
    shim.run(["sh", "-ec", command], "fail:quota=2", cwd=scratch)
    assert (scratch / "file").read_text() == "a\n"


def test_a_refused_freopen_closes_the_stream(scratch):
    code = """
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        libc.fdopen.restype = ctypes.c_void_p
        fd = create()
        print(libc.freopen(b"new", b"w", ctypes.c_void_p(libc.fdopen(fd, b"w"))),
              errno.errorcode[ctypes.get_errno()], outcome(os.fstat, fd))
    """
    assert run(scratch, "fail:calls=open@new", code).stdout == "0 EIO EBADF\n"


@pytest.mark.parametrize("call, error", [("open", "EMFILE"), ("rename", "EXDEV")])
def test_the_errors_of_opens_and_renames_have_names(scratch, call, error):
    code = "create(); print(outcome(os.rename, 'file', 'new'), outcome(create, 'new'))"
    assert error in run(scratch, f"fail:calls={call},errno={error}@new", code).stdout


@pytest.mark.parametrize(
    "action, freed",
    [
        ("os.ftruncate(fd, 700)", 300),
        ("os.truncate('file', 600)", 400),
        ("create(flags=os.O_TRUNC)", 1000),
        ("os.unlink('file')", 1000),
        ("create('new'); os.rename('new', 'file')", 1000),
        ("os.rename('file', 'new')", 0),
        ("os.link('file', 'new'); os.unlink('file')", 0),
        ("os.unlink('file'); os.ftruncate(fd, 0)", 1000),
        ("os.unlink('file'); os.write(fd, bytes(300)); os.close(fd)", 1000),
    ],
)
def test_the_quota_gives_space_back(scratch, action, freed):
    code = f"fd = create(); os.write(fd, bytes(999)); os.write(fd, b'x'); {action}\n"
    code += "other = create('other'); outcome(os.write, other, bytes(5000))"
    run(scratch, "fail:quota=1000", code, stats=False)
    assert (scratch / "other").stat().st_size == freed


@pytest.mark.parametrize("stats", [True, False])
@pytest.mark.parametrize(
    "call, selector, arguments",
    [
        ("fallocate", "file", "os.posix_fallocate, fd, 0, 10"),
        ("ftruncate", "file", "os.ftruncate, fd, 10"),
        ("open", "new", "create, 'new'"),
        ("rename", "file", "os.rename, 'file', 'new'"),
        ("rename", "new", "os.rename, 'file', 'new'"),
    ],
)
def test_other_calls_fail_and_change_nothing(scratch, call, selector, arguments, stats):
    code = f"""
        fd = create(flags=os.O_TRUNC)
        print(outcome({arguments}), os.listdir(), os.fstat(fd).st_size, outcome({arguments}))
    """
    result = run(scratch, f"fail:calls={call},times=1@{selector}", code, stats=stats)
    assert result.stdout == "EIO ['file'] 0 ok\n"
    if stats:
        assert result.dump.asked(call, field="errors") == 1
        assert result.dump.asked(call) - result.dump.issued(call) == 1
        assert result.dump["warnings"] == []


@pytest.mark.parametrize(
    "options", ["short=0", "short=1,quota=1", "short=1,calls=read", "quota=1,calls=open"]
)
def test_options_that_do_not_go_together_are_refused(options):
    result = shim.tool("run", "-p", f"fail:{options}", "true", check=False)
    assert result.returncode == 125 and options[:6] in result.stderr


def test_a_live_run_can_start_to_fail_opens_and_renames(scratch):
    script = f"""
        cd {scratch}; touch old; {shim.TOOL} set $$ 'fail:calls=open|rename@new' >&2
        mv old new || touch new || ls
    """
    assert shim.tool("run", "--live", "sh", "-c", script).stdout == "old\n"
