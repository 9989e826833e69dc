"""crashtest --check on any command, and the sandbox that it runs in."""

import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from crash_support import assert_safe, crashtest, report, variants
from disk.disk_support import needs_disk
from support import build

pytestmark = needs_disk

FILES = ["sh", "-c", "for n in 1 2 3; do date >file$n; sync file$n .; echo $n; done"]


def test_a_correct_program_survives_all_cuts():
    check = "--check=while read n; do test -s file$n || exit; done; test -e prepared"
    found = report("--cuts=all", "--fail-on-loss", "--prepare=: >prepared", check, "--", *FILES)
    (variant,) = found["variants"]
    assert_safe(variant)
    kinds = [cut["kind"] for cut in variant["results"]]
    assert kinds.count("before_flush") >= 3 and kinds[-1] == "end"
    assert kinds[:-1:2] == ["before_flush"] * (len(kinds) // 2)
    heard = [cut["acknowledged"] for cut in variant["results"]]
    assert heard == sorted(heard) and set(heard) == {0, 1, 2, 3}
    assert (found["engine"], found["command"]) == ("replay", FILES)


def test_a_kept_image_fails_its_check_again(scratch):
    keep = scratch / "it's kept"
    keep.mkdir()
    (keep / "variant-1-cut-4.img").write_text("the user's")
    script = "for n in 1 2; do date >file$n; [ $n = 2 ] || sync file$n .; done; printf '1\\n2\\n'"
    check = '--check=while read n; do test -s file$n || { echo "$n\'s gone"; exit 1; }; done'
    done = crashtest("-n4", "--fail-on-loss", "--keep", keep, check, "--", "sh", "-c", script)
    assert done.returncode == 1, done.stderr
    assert "the last acknowledgement was '2'" in done.stdout and "2's gone" in done.stdout
    assert (keep / "variant-1-cut-4.img").read_text() == "the user's"

    command = done.stdout.splitlines()[-1].strip()
    image = Path(shlex.split(command)[2].removeprefix("--image="))
    assert image.name == "variant-1-cut-4-2.img"
    changed = image.stat().st_mtime_ns
    again = subprocess.run(command, shell=True, cwd="/", capture_output=True, text=True)
    assert again.returncode == 1 and "2's gone" in again.stdout, again.stderr
    assert image.with_suffix(".acknowledged").read_text() == "1\n2\n"
    assert image.stat().st_mtime_ns == changed


def test_a_policy_reaches_a_static_program_by_seccomp_and_by_class():
    program = str(build.program("crash/planted_static"))
    check = f"--check={shlex.quote(program)} check early_ack correct"
    options = ["--via=seccomp", "--class=wal=*/store", "-n2", check]
    policies = ["-pnoop@class=wal", "--label=dropped", "-pnoop@class=temp"]
    found = report(*options, *policies, "--", program, "commit", "early_ack", "correct", "5")
    dropped, spared = found["variants"]
    assert dropped["label"] == "dropped" and dropped["corrupt"] and dropped["rewritten"] >= 5
    assert (spared["corrupt"], spared["verdict"]) == (0, "inconclusive")
    assert (found["via"], found["classes"]) == ("seccomp", "wal=*/store")


def test_a_command_has_the_users_environment_and_is_stopped():
    script = 'echo "$WORD $SYNCSHIM_ASYNC_IO"; exec sleep 9999'
    options = ["--refuse-async", "-n1", "-d3", '--check=test "$WORD" = "it\'s \\$(x)"']
    found = report(*options, "--", "sh", "-c", script, WORD="it's $(x)")
    (cut,) = found["variants"][0]["results"]
    assert cut["intact"] and cut["last_acknowledged"] == "it's $(x) refuse"
    assert found["refuse_async"] and cut["moment"] < 60


def test_a_relative_path_gets_advice(scratch):
    (scratch / "mine.sh").write_text("echo 1")
    done = crashtest("--check=true", "--", "sh", "mine.sh", cwd=scratch, LC_ALL="C")
    assert done.returncode == 125 and f"so write {scratch}/mine.sh" in done.stderr


NEIGHBOUR = """
import os, socket, sys
directory, port = sys.argv[1], int(sys.argv[2])
assert len(open("/proc/net/route").readlines()) == 1
assert socket.socket().connect_ex(("127.0.0.1", port))
assert socket.socket(socket.AF_UNIX).connect_ex(f"{directory}/socket")
with socket.create_server(("127.0.0.1", port)):
    socket.create_connection(("127.0.0.1", port))
assert not os.path.exists(f"/proc/{sys.argv[3]}/cwd/marker")
print(open(f"{directory}/file").read())
open(f"{directory}/file", "a").close()
open(f"{directory}/new", "w").write("sandbox")
os.chmod(f"{directory}/file", 0)
os.truncate(f"{directory}/doomed", 1)
"""


def test_no_step_reaches_the_hosts_files_or_servers(scratch):
    for name in ("file", "doomed"):
        (scratch / name).write_text("host")
    (scratch / "marker").touch()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(str(scratch / "socket"), family=socket.AF_UNIX),
        subprocess.Popen(["cat"], cwd=scratch, stdin=subprocess.PIPE) as process,
    ):

        def state():
            return {path: path.stat()[:7] for path in scratch.iterdir()}

        before, port = state(), server.getsockname()[1]
        command = [sys.executable, "-c", NEIGHBOUR, str(scratch), str(port), str(process.pid)]
        steps = [f"--{step}={shlex.join(command)}" for step in ("prepare", "check")]
        variant = variants("-n2", *steps, "--", *command)["pass"]
        assert state() == before
    assert (variant["corrupt"], variant["verdict"]) == (0, "inconclusive")
    assert "changed no file on the test's disk" in variant["flags"][0]
    assert variant["results"][-1]["last_acknowledged"] == "host"


@pytest.mark.parametrize("on_error, corrupt", [("exit 7", 0), ("sync log", 1)])
def test_a_program_must_stop_at_a_failed_write(on_error, corrupt):
    write = "yes $n | dd of=log bs=4k seek=$n count=1 iflag=fullblock conv=notrunc status=none"
    script = f"for n in 1 2 3 4; do {write}; sync log || {on_error}; echo $n; done"
    options = [
        *("--fault=write-error", "-n1", "--prepare=head -c 32k /dev/zero >log"),
        "--check=while read n; do grep -aq $n log || exit; done",
    ]
    variant = variants(*options, "--", "sh", "-c", script)["pass"]
    (cut,) = variant["results"]
    assert (variant["corrupt"], variant["flags"]) == (corrupt, [])
    assert (cut["failed_file"], cut["stopped"]) == ("log", not corrupt)
    assert cut["failed_at"] <= cut["moment"]


def test_a_fault_that_found_no_write_is_no_success():
    done = crashtest("--fault=write-error", "--check=true", "--", "echo", "1")
    assert done.returncode == 125 and "no write to fail" in done.stderr


def test_a_check_is_found_from_the_users_directory(scratch):
    place = scratch / "my tests"
    place.mkdir()
    (place / "check.sh").write_text("#!/bin/sh\nwhile read n; do test -s file$n || exit; done\n")
    (place / "check.sh").chmod(0o755)
    assert_safe(variants("-n2", "--strict", "--check=./check.sh", "--", *FILES, cwd=place)["pass"])


def test_strict_fails_a_test_that_tested_nothing(scratch):
    script = f"ls; date >{scratch}/file; sync -f .; echo 1"  # Only an access time gets there.
    arguments = ["-n2", "--fail-on-loss", "--strict", "--check=true", "--", "sh", "-c", script]
    assert variants(*arguments, status=2)["pass"]["verdict"] == "inconclusive"
