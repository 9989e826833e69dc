"""A run is a process tree with one dump, written when its last process ends."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import shim
from support.act import act
from support.build import TOOL
from support.dump import Dump
from support.processes import kill_tree


def run_to(stats, command, scratch, rules="noop", **options):
    return shim.bare(command, cwd=scratch, env=shim.settings(rules, stats), **options)


@contextlib.contextmanager
def paused(command, scratch, env):
    """A run that has said something, and goes on when the file "go" appears."""
    env = shim.clean_environment() | env
    with subprocess.Popen(command, cwd=scratch, env=env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield process
        finally:
            (scratch / "go").touch()
            process.communicate(timeout=60)


@pytest.fixture
def segments():
    """Gives the modes of the System V segments that a process created, and that still exist."""
    began = int(time.time()) - 1  # An older segment may be from another process with that id.

    def segments(pid):
        header, *lines = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
        rows = [dict(zip(header, line)) for line in lines]
        return [r["perms"] for r in rows if int(r["cpid"]) == pid and int(r["ctime"]) >= began]

    return segments


def test_counts_survive_every_way_to_end(policy, scratch):
    command = act(
        "create file commit 1 fork commit 2 join fork commit 4 _exit 0 join fork commit 8 kill join"
        " fork commit 16 exec true join fork commit 32 exec",
        *act("open file commit 64 join commit 128"),
    )
    dump = shim.run(command, policy.rules, cwd=scratch, env=policy.env).dump
    assert (dump.asked("fsync"), dump.asked("pwrite"), dump["processes"]) == (255, 255, 6)
    assert dump.asked("pwrite", field="bytes") == 255 * 4096


def test_processes_that_end_together_write_one_exact_dump(scratch):
    one = shlex.join(map(str, act("open file commit 50")))
    (scratch / "file").write_bytes(bytes(4096))
    for _ in range(30):
        table = run_to("stderr", ["sh", "-c", f"{one} & {one} & {one} & {one} &"], scratch).stderr
        lines = table.splitlines()
        assert lines.count(lines[0]) == 1, "two processes took themselves for the last"
        assert any({"fsync", "200"} <= set(line.split()) for line in lines)


@pytest.mark.parametrize("ending", ["", "_exit 0", "exec true", "exec sh -c :"])
def test_the_last_process_writes_the_dump_however_it_leaves(ending, scratch):
    assert shim.run(act(f"create file commit 3 {ending}"), cwd=scratch).dump.asked("fsync") == 3


def test_a_daemon_keeps_the_run_open(policy, scratch):
    dump = scratch / "dump.json"
    command = act("create file commit 1 daemon say ready await go commit 2")
    with paused(command, scratch, shim.settings(policy.rules, dump) | policy.env) as launcher:
        assert launcher.wait(60) == 0
        assert not dump.exists()
    assert Dump.read(dump).asked("fsync") == 3


def test_the_dump_describes_the_run(scratch):
    command = act("create file commit 100")
    dump = shim.run(command, "fdatasync@file", cwd=scratch).dump
    assert (dump["format"], dump["version"]) == ("syncshim-stats", 1)
    assert (dump["command"], dump["policy"]) == ([str(word) for word in command], "fdatasync@file")
    assert dump["system"]["kernel"].startswith(os.uname().release)
    assert dump["system"]["filesystems"][0]["type"]
    rule = dump["rules"][0]
    assert (rule["rule"], rule["files"], rule["rewritten"]) == ("fdatasync@file", 1, 100)
    fsync = dump["calls"]["fsync"]
    latencies = [fsync[f"{name}_ns"] for name in ("p50", "p90", "p99", "p999", "max", "total")]
    assert 0 < latencies[0] and latencies == sorted(latencies)
    assert fsync["total_ns"] < dump["elapsed_ns"]
    assert sum(count for _, count in fsync["histogram"]) == 100


def test_percent_p_is_the_first_process(scratch):
    result = run_to("run-%p.json", act("create file daemon commit 1"), scratch)
    assert [path.name for path in scratch.glob("run-*")] == [f"run-{result.pid}.json"]


def test_relative_paths_are_fixed_before_any_chdir(scratch):
    (scratch / "below").mkdir()
    env = shim.settings("noop", Path("dump.json")) | {"SYNCSHIM_TRACE": "trace.csv"}
    shim.bare(act("chdir below exec", *act("create file commit 1")), cwd=scratch, env=env)
    assert os.listdir(scratch / "below") == ["file"]
    assert Dump.read(scratch / "dump.json").asked("fsync") == 1
    assert "fsync" in [row["call"] for row in shim.read_trace(scratch / "trace.csv")]


def test_any_other_name_gets_the_table(scratch):
    run_to("table.txt", act("create file commit 777"), scratch)
    lines = (scratch / "table.txt").read_text().splitlines()
    assert any("fsync" in line and "777" in line for line in lines)


def test_a_run_that_touched_no_file_keeps_the_old_dump(scratch):
    run_to("dump.json", act("create file commit 3"), scratch)
    run_to("dump.json", act("say status"), scratch)
    assert Dump.read(scratch / "dump.json").asked("fsync") == 3


def test_a_dump_is_replaced_atomically(scratch):
    run_to("dump.json", act("create file commit 3"), scratch)
    with (scratch / "dump.json").open() as reader:
        run_to("dump.json", act("create file commit 4"), scratch)
        assert json.load(reader)["calls"]["fsync"]["count"] == 3
    assert Dump.read(scratch / "dump.json").asked("fsync") == 4
    assert sorted(os.listdir(scratch)) == ["dump.json", "file"]


def test_a_descendant_with_other_settings_is_a_run_of_its_own(policy, scratch):
    inner = "setenv SYNCSHIM_POLICY fadvise@inner setenv SYNCSHIM_STATS inner.json exec"
    command = act(
        f"create outer commit 1 fork {inner}", *act("create inner commit 2 join commit 4")
    )
    result = shim.run(command, policy.rules, cwd=scratch, env=policy.env, check=False)
    assert result.dump.on_file("inner", "fsync") == 0
    if policy.keeps_state:
        assert result.stderr.startswith("syncshim:") and not (scratch / "inner").exists()
    else:
        dump = Dump.read(scratch / "inner.json")
        assert (dump["policy"], dump.asked("fsync"), dump["processes"]) == ("fadvise@inner", 2, 1)
        assert (result.returncode, result.dump.asked("fsync")) == (0, 5)


def test_the_segment_is_private_and_goes_with_the_run(policy, scratch, segments):
    env = shim.settings(policy.rules, scratch / "dump.json") | policy.env
    with paused(act("create file commit 1 say ready await go"), scratch, env) as process:
        assert segments(process.pid) == ["600"]
        assert "/dev/shm" not in Path(f"/proc/{process.pid}/maps").read_text()
    assert segments(process.pid) == []


def test_a_stateless_run_without_statistics_has_no_segment(scratch, segments):
    with paused(
        act("create file commit 1 say ready await go"), scratch, shim.settings("noop")
    ) as p:
        assert segments(p.pid) == []


def test_stats_finishes_a_run_whose_last_process_was_killed(policy, scratch, segments):
    env = shim.settings(policy.rules, scratch / "dump.json") | policy.env
    with paused(act("create file commit 3 say ready await go"), scratch, env) as process:
        assert (
            Dump(json.loads(shim.tool("stats", "--json", process.pid).stdout)).asked("fsync") == 3
        )
        kill_tree(process.pid)
    shim.tool("stats", process.pid)
    assert Dump.read(scratch / "dump.json").asked("fsync") == 3
    assert segments(process.pid) == []


def test_run_finishes_a_run_whose_last_process_was_killed(scratch):
    command = [TOOL, "run", "-o", "dump.json", "--", *act("create file commit 3 kill")]
    status = shim.bare(command, cwd=scratch, check=False).returncode
    assert status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert Dump.read(scratch / "dump.json").asked("fsync") == 3
