"""noatime, buffered and prealloc."""

import os

import pytest
from programs import calls_on, run

M = 1 << 20


def opening(result):
    """strace's line for the one open of "file" that succeeded."""
    [line] = [call.line for call in result.syscalls if call.line.endswith("/file>")]
    return line


@pytest.mark.parametrize(
    "rules, asked, flag, in_kernel",
    [("noatime", "0", "O_NOATIME", True), ("buffered", "os.O_DIRECT", "O_DIRECT", False)],
)
def test_the_kernel_gets_other_flags_than_the_program_sees(scratch, rules, asked, flag, in_kernel):
    code = f"print(bool(fcntl.fcntl(create(flags={asked}), fcntl.F_GETFL) & os.{flag}))"
    result = run(scratch, rules + "@file", code, strace=["open", "openat"])
    assert (flag in opening(result)) == in_kernel
    assert result.stdout == f"{not in_kernel}\n"
    assert result.dump["rules"][0]["rewritten"] == 1


def test_noatime_still_opens_another_users_file(scratch):
    code = """
        if os.getuid() == 0:
            os.setuid(65534)
        print(outcome(os.open, "/etc/passwd", os.O_RDONLY))
    """
    assert run(scratch, "noatime", code, stats=False).stdout == "ok\n"


def test_buffered_covers_o_direct_set_later(scratch):
    code = """
        fd = create()
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_DIRECT)
        print(os.write(fd, b"not aligned"), bool(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_DIRECT))
    """
    assert run(scratch, "buffered", code).stdout == "11 True\n"


def reservations(scratch, code):
    result = run(scratch, "prealloc:size=1M", code, strace=["fallocate"])
    assert all(call.args[1] == "FALLOC_FL_KEEP_SIZE" for call in calls_on(result))
    return [(int(call.args[2]), int(call.args[3])) for call in calls_on(result)]


@pytest.mark.parametrize(
    "flags, write",
    [
        ("0", "os.write(fd, block)"),
        ("os.O_APPEND", "os.pwrite(fd, block, 0)"),
        ("0", "os.pwrite(fd, block, i * len(block))"),
    ],
)
def test_prealloc_reserves_ahead_and_leaves_the_size(scratch, flags, write):
    code = f"""
        fd, block = create(flags={flags}), b"x" * 64 * K
        for i in range(17):
            {write}
    """
    assert reservations(scratch, code) == [(0, M), (M, M)]
    assert (scratch / "file").read_bytes() == b"x" * (M + 65536)
    assert os.stat(scratch / "file").st_blocks * 512 >= 2 * M


def test_prealloc_leaves_overwrites_and_holes_alone(scratch):
    (scratch / "file").write_bytes(bytes(8192))
    code = """
        os.pwrite(create(), bytes(4 * K), 0)
        os.pwrite(create(), bytes(4 * K), 4 * K)
        os.pwrite(create(), bytes(4 * K), 100 * M)
    """
    assert reservations(scratch, code) == [(100 * M, M)]


def test_prealloc_starts_again_after_truncation_and_in_a_new_file(scratch):
    code = """
        for _ in range(2):
            fd = create(flags=os.O_APPEND)
            os.write(fd, bytes(8 * K))
            os.ftruncate(fd, 4 * K)
            os.write(fd, b"x")
            os.unlink("file")
            os.close(fd)
    """
    assert reservations(scratch, code) == [(0, M), (4096, M - 4096)] * 2


def test_prealloc_stays_below_the_file_size_limit(scratch):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (64 * K, 64 * K))
        os.write(create(), b"x")
    """
    assert reservations(scratch, code) == [(0, 65536)]


def test_prealloc_does_not_fill_the_disk(scratch):
    result = run(scratch, "prealloc:size=1T", "os.write(create(), b'x')", strace=["fallocate"])
    space = os.statvfs(scratch)
    assert space.f_bavail * space.f_bsize < 16 << 40, "this test needs a smaller file system"
    assert not result.syscalls
    assert result.dump["rules"][0]["passed"]["low_space"] == 1
