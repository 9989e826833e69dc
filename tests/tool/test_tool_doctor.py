"""doctor compares what the library issued with what strace saw the kernel get."""

import os
import re
import shutil
import sys

import pytest
from support import shim
from support.act import act
from support.build import OWN_SLOT, TOOL, program
from support.postgres import Postgres
from support.processes import wait_until

UNSEEN_STREAMS = {"LD_PRELOAD": str(OWN_SLOT)}


def doctor(*words, cwd, env=None, prefix=()):
    return shim.bare([*prefix, TOOL, "doctor", *words], cwd=cwd, env=env, check=False)


def sidestep(route):
    return program("tool/sidestep"), route


def figures(result, start):
    """The kernel's syncs and bytes, then the library's."""
    line = re.search(f"^{start}: the kernel got (.*)", result.stdout, re.M)
    assert line, result.stdout + result.stderr
    return [int(number) for number in re.findall(r"\d+", line[1])]


def assert_clean(result):
    assert result.returncode == 0 and "Verdict  Yes:" in result.stdout, result.stdout
    assert "Differs" not in result.stdout and "Warning" not in result.stdout


@pytest.mark.parametrize("route, syncs", [("plain", 3), ("o_dsync", 0), ("stdio", 3)])
def test_both_sides_agree_on_an_ordinary_program(route, syncs, scratch):
    result = doctor(*sidestep(route), cwd=scratch)
    assert_clean(result)
    assert figures(result, "Measured by strace") == [syncs, 12288] * 2


@pytest.mark.parametrize(
    "route, expected",
    [
        ("raw_write", [0, 12288, 0, 0]),
        ("raw_sync", [3, 12288, 0, 12288]),
        ("stdio", [3, 12288, 3, 0]),
    ],
)
def test_a_route_round_the_library_shows_with_its_file(route, expected, scratch):
    result = doctor(*sidestep(route), cwd=scratch, env=UNSEEN_STREAMS)
    assert result.returncode == 1 and "Verdict  No" in result.stdout
    assert figures(result, "Differs  /.*/out.seg") == expected


def test_a_static_child_shows(scratch):
    static = act("create file commit 2", build="act_static")
    result = doctor("sh", "-c", '"$@"; true', "sh", *static, cwd=scratch)
    assert result.returncode == 1 and figures(result, "Differs  /.*/file")[::2] == [2, 0]


def test_io_uring_shows(scratch):
    command = [program("hazards/bypass"), "io_uring"]
    if shim.bare(command, cwd=scratch, check=False).returncode == 77:
        pytest.skip("this kernel does not offer io_uring")
    result = doctor(*command, cwd=scratch)
    assert result.returncode == 1 and "Differs  io_uring" in result.stdout


def test_syncs_that_another_library_swallows_show(compile_c, scratch):
    library = compile_c("mute.so", "int fsync(int fd) { return 0; }", "-shared")
    script = f'LD_PRELOAD="$LD_PRELOAD:{library}" "$@"'
    result = doctor("sh", "-c", script, "sh", *sidestep("plain"), cwd=scratch)
    assert result.returncode == 1 and "mute.so" in result.stdout
    assert figures(result, "Differs  /.*/out.seg") == [0, 12288, 3, 12288]


def test_no_name_is_taken_for_straces_punctuation(scratch):
    directory = scratch / 'a>, "b) = 7\n+++ \\x41\x1b'
    directory.mkdir()
    assert_clean(doctor(*sidestep("plain"), cwd=directory))
    result = doctor(*sidestep("raw_write"), cwd=directory)
    assert figures(result, "Differs  /.*/out.seg")[1] == 12288 and "\x1b" not in result.stdout


def test_pipes_devices_and_deleted_files_make_no_difference(scratch):
    script = """mkfifo fifo; cat fifo >/dev/null & exec 3>fifo 4>gone; rm fifo gone
                echo a >&3; echo b >&4; exec 3>&-; wait; echo c | sed 1q >log; sync -f ."""
    result = doctor("sh", "-c", script, cwd=scratch, env=UNSEEN_STREAMS)
    assert_clean(result)
    assert figures(result, "Measured by strace") == [1, 2, 1, 2]
    assert re.search("2 bytes .* 1 small side file, /.*/log", result.stdout)


def test_a_writer_that_the_time_limit_kills_is_clean(scratch):
    assert_clean(doctor("-s", "1", *sidestep("forever"), cwd=scratch))


def test_a_daemon_is_measured_and_let_go(scratch):
    script = "while [ ! -e stop ]; do echo >beat; done; grep Tracer /proc/self/status >end"
    try:
        result = doctor("sh", "-c", f"({script}) >/dev/null 2>&1 & echo >first", cwd=scratch)
    finally:
        (scratch / "stop").touch()
    assert_clean(result)
    end = scratch / "end"
    wait_until(lambda: end.exists() and end.read_text(), "the daemon's end")
    assert end.read_text().split() == ["TracerPid:", "0"]


@pytest.mark.parametrize(
    "how, reason",
    [
        ({"env": {"PATH": "/nonexistent"}}, "strace is not installed"),
        ({"prefix": ["strace", "-f", "-o", "/dev/null"]}, "could not attach"),
    ],
)
def test_without_a_witness_the_verdict_is_unknown(how, reason, scratch):
    result = doctor(*sidestep("raw_sync"), cwd=scratch, **how)
    assert result.returncode == 0 and "Verdict  Unknown" in result.stdout
    assert reason in result.stdout and (scratch / "out.seg").exists()


def test_strace_can_be_left_out(scratch):
    result = doctor("-w", "grep", "Tracer", "/proc/self/status", cwd=scratch)
    assert result.stderr.split() == ["TracerPid:", "0"] and "Verdict  Unknown" in result.stdout


@pytest.mark.full
def test_memory_does_not_grow_with_the_calls(scratch):
    def peak_kib(calls):
        script = f"dd if=/dev/zero of=f bs=1 count={calls} status=none; cat /proc/$PPID/status"
        result = doctor("-s", "100", "sh", "-c", script, cwd=scratch)
        assert figures(result, "Measured by strace")[1] == calls
        return int(re.search(r"RssAnon:\s*(\d+)", result.stderr)[1])

    assert peak_kib(10000) < peak_kib(10) + 100


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_is_clean(journal, scratch):
    sql = f"pragma journal_mode={journal}; create table t(a); insert into t values (1); vacuum"
    code = f"import sqlite3; sqlite3.connect('app.db').executescript('{sql}')"
    result = doctor(sys.executable, "-Bc", code, cwd=scratch)
    assert_clean(result)
    assert figures(result, "Measured by strace")[0] > 3


@pytest.mark.full
@pytest.mark.parametrize("method", ["fdatasync", "open_datasync"])
def test_postgres_is_clean(method, scratch):
    with Postgres() as cluster:
        cluster.init()
        options = f"-k {cluster.root} -c listen_addresses= -c wal_sync_method={method}"
        script = f"""pg_ctl start -D data -l log -o '{options}' &&
                     psql -h {cluster.root} -U postgres -c 'create table t()' -c checkpoint
                     pg_ctl stop -D data"""
        owner = cluster.root.stat()
        become = [shutil.which("setpriv"), f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}"]
        become = [*become, "--clear-groups"] if os.geteuid() == 0 else []
        path = {"PATH": f"{cluster.bindir}:{os.environ['PATH']}"}
        result = doctor("-s", "100", *become, "sh", "-c", script, cwd=cluster.root, env=path)
    assert_clean(result)
    assert "CHECKPOINT" in result.stderr and figures(result, "Measured by strace")[0] > 10
