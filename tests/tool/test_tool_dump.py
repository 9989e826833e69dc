"""What the dump says, and where it can go."""

import json
import math
import os
import resource
import stat
import subprocess

import pytest
from support import shim
from support.act import act
from support.build import OWN_SLOT, program
from support.dump import Dump

PYTHON = "/usr/bin/python3"


def dump_to(path, scratch, script="create f commit 2", **options):
    env = {"SYNCSHIM_STATS": str(path)}
    return shim.run(act(script), cwd=scratch, env=env, stats=False, **options)


def test_percentiles_are_within_two_percent_of_the_traced_calls(scratch):
    result = shim.run(act("create f commit 3000"), "noop", cwd=scratch, trace=True)
    times = sorted(int(row["duration"]) for row in result.trace if row["call"] == "pwrite")
    figures = result.dump["calls"]["pwrite"]
    for key, thousandths in ("p50_ns", 500), ("p90_ns", 900), ("p99_ns", 990), ("p999_ns", 999):
        exact = times[math.ceil(len(times) * thousandths / 1000) - 1]
        assert figures[key] == pytest.approx(exact, rel=0.02)
    assert (figures["max_ns"], figures["total_ns"]) == (times[-1], sum(times))
    assert sum(count for _, count in figures["histogram"]) == len(times) == 3000


def test_files_and_roles_beyond_the_tables_spill_into_marked_rows(scratch):
    script = (
        "import ctypes, os\n"
        "for n in range(17000):\n"
        "    role = f'role{chr(97 + n % 26)}{chr(97 + n // 26 % 4)}'\n"
        "    ctypes.pythonapi.prctl(15, role.encode())\n"
        "    fd = os.open(f'f{n}', os.O_CREAT); os.fsync(fd); os.close(fd)\n"
    )
    dump = shim.run([PYTHON, "-c", script], "noop", cwd=scratch).dump
    for rows in (dump["files"], dump["roles"].values()):
        counts = [(row["spill"], row["calls"].get("fsync", {}).get("count", 0)) for row in rows]
        assert sum(count for _, count in counts) == dump.asked("fsync") == 17000
        assert any(spill and count for spill, count in counts)


def test_the_file_system_is_described(scratch):
    system = shim.run(act("create f commit 1"), cwd=scratch).dump["system"]
    found = shim.bare(["findmnt", "--json", "--target", scratch]).stdout
    mount = json.loads(found)["filesystems"][-1]
    (ours,) = system["filesystems"]
    assert (system["kernel"], ours["type"]) == (os.uname().release, mount["fstype"])
    assert set(ours["options"].split(",")) == set(mount["options"].split(","))


@pytest.mark.parametrize(
    "name, then, warns, unseen",
    [
        ("notes.txt", "true", False, []),
        ("notes.txt", "sync notes.txt", True, []),
        ("notes.txt", "truncate -s 1M notes.txt", True, []),
        ("pgstat.tmp", "dd if=/etc/passwd of=1.sst; sync pgstat.tmp pgstat.tmp", False, []),
        ("notes.txt", "dd if=/etc/passwd of=1.sst; sync notes.txt notes.txt notes.txt", True, []),
        ("appendonly.aof", "true", True, ["stdio"]),
    ],
)
def test_stdio_is_warned_of_only_where_it_could_matter(name, then, warns, unseen, scratch):
    script = f"LD_PRELOAD=$LD_PRELOAD:{OWN_SLOT} sed -n 'w {name}' /etc/passwd; {then}"
    dump = shim.run(["sh", "-c", script], cwd=scratch).dump
    assert dump.warns(name) == warns and dump["unseen"] == unseen


def test_io_uring_is_named_as_unseen(scratch):
    result = shim.run([program("hazards/bypass"), "io_uring"], cwd=scratch, check=False)
    assert result.dump["unseen"] == ["io_uring"]


def test_bytes_that_are_not_utf8_stay_apart_and_harmless(scratch):
    names = ["a\udcff", "a\udcfe", "\udced\udca0\udc80", "\udcc0\udcaf", "é\u009b\u202e😀"]
    command = act("", *(word for name in names for word in ("create", name)))
    shim.tool("run", "-o", "dump.json", *command, cwd=scratch)
    paths = {os.path.basename(row["path"]) for row in Dump.read(scratch / "dump.json")["files"]}
    assert paths == {r"a\xff", r"a\xfe", r"\xed\xa0\x80", r"\xc0\xaf", names[-1]}
    assert r"/é\xc2\x9b\xe2\x80\xae😀" in shim.tool("stats", scratch / "dump.json").stdout


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_followed_and_stays(exists, scratch):
    (scratch / "link.json").symlink_to("real")
    if exists:
        (scratch / "real").write_text("old")
        (scratch / "real").chmod(0o600)
    dump_to("link.json", scratch)
    assert (scratch / "link.json").is_symlink() and Dump.read(scratch / "real").asked("fsync") == 2
    assert not exists or stat.S_IMODE((scratch / "real").stat().st_mode) == 0o600
    assert sorted(path.name for path in scratch.iterdir()) == ["f", "link.json", "real"]


def test_a_link_into_a_missing_directory_is_refused(scratch):
    (scratch / "link.json").symlink_to("absent/real")
    assert dump_to("link.json", scratch, check=False).returncode == 125


def test_a_fifo_gets_the_whole_dump(background, scratch):
    os.mkfifo(scratch / "fifo.json")
    reader = os.open(scratch / "fifo.json", os.O_RDONLY | os.O_NONBLOCK)
    keep_open = os.open(scratch / "fifo.json", os.O_WRONLY)
    os.set_blocking(reader, True)
    copier = background(["sh", "-c", "cat >copy"], stdin=reader)
    dump_to("fifo.json", scratch, " ".join(f"create f{n} commit 1" for n in range(200)))
    os.close(keep_open)
    os.close(reader)
    copier.wait(60)
    assert Dump.read(scratch / "copy").asked("fsync") == 200


def test_a_fifo_without_a_reader_does_not_hold_the_program_up(scratch):
    os.mkfifo(scratch / "fifo.json")
    result = dump_to("fifo.json", scratch)
    shim.tool("stats", "-o", "/dev/null", result.pid, check=False)
    assert "fifo.json" in result.stderr


def test_dev_stdout_adds_to_what_the_program_wrote(scratch):
    env = shim.clean_environment() | shim.settings("pass") | {"SYNCSHIM_STATS": "/dev/stdout"}
    with (scratch / "out").open("w") as out:
        subprocess.run(act("say first"), stdout=out, env=env, check=True)
    assert (scratch / "out").read_text().startswith("first\nCommand")


def test_a_failed_write_keeps_the_old_dump_and_the_programs_status(background, scratch):
    (scratch / "dump.json").write_text("old")
    process = background(
        act("open dump.json fsync 1"),
        env=shim.settings("pass", scratch / "dump.json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert process.wait(60) == 0
    assert [(path.name, path.read_text()) for path in scratch.iterdir()] == [("dump.json", "old")]


def test_a_closed_stderr_pipe_does_not_kill_the_program(background, scratch):
    process = background(act("await go"), env=shim.settings("pass") | {"SYNCSHIM_STATS": "stderr"})
    process.stderr.close()
    process.stderr = None
    (scratch / "go").touch()
    assert process.wait(60) == 0


def test_a_writable_file_in_a_read_only_directory(scratch):
    (scratch / "out").mkdir()
    (scratch / "out/dump.json").write_text("old " * 10000)
    (scratch / "out").chmod(0o555)
    drop_root = "setuid 65534" if os.geteuid() == 0 else ""
    dump_to("out/dump.json", scratch, f"create f {drop_root} commit 2")
    (scratch / "out").chmod(0o755)
    assert Dump.read(scratch / "out/dump.json").asked("fsync") == 2
