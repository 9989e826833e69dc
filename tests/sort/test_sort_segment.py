"""The run's segment: who cannot reach it, when it is full, and what is left after a kill."""

import pytest
from namespaces import PYTHON, isolated

from support.dump import Dump

HOG = """
import os, sys
fd = os.open('data', os.O_RDWR | os.O_CREAT)
os.ftruncate(fd, 32 << 20)
for i in range(32):
    os.pwrite(fd, b'x' * (1 << 20), i << 20)
if sys.argv[1] == 'lose_dump':
    os.rmdir('out')
if sys.argv[2] == 'kill':
    os.kill(os.getpid(), 9)
"""
MEBIBYTES = "awk 'NR > 1 { n += $(NF - 1) + $NF } END { print int(n / 2^20) }' /proc/sysvipc/shm"
PRELOADED = "LD_PRELOAD=$LIBRARY SYNCSHIM_POLICY=sort"


@pytest.mark.parametrize(
    "launch",
    [
        "unshare -i true",
        "unshare -i env SYNCSHIM_POLICY=pass true",
        "unshare -i env -u LD_PRELOAD sh -c 'ipcmk -M 4096 >&2; LD_PRELOAD=$LIBRARY /bin/true'",
    ],
    ids=["same_settings", "other_settings", "same_id"],
)
@pytest.mark.parametrize("policy", ["sort", "pmem"])
def test_another_ipc_namespace_is_refused(scratch, policy, launch):
    (scratch / "script").write_text(f"{launch}; echo $?")
    result = isolated(scratch, f"$TOOL run -p {policy} -o dump.json -- sh script")
    assert result.stdout == "125\n" and "cannot reach this run's shared memory" in result.stderr


def test_without_sort_the_split_shows_in_both_dumps(scratch):
    settings = "LD_PRELOAD=$LIBRARY SYNCSHIM_STATS=%p.json"
    isolated(scratch, f"{settings} sh -c 'unshare -i sync .; sync .'")
    dumps = [Dump.read(path) for path in scratch.glob("*.json")]
    assert ["split_run" in dump.codes() for dump in dumps] == [True, True]


def test_the_environment_of_a_run_that_has_ended_begins_a_new_one(scratch):
    ticket = f"SYNCSHIM_RUN=$({PRELOADED} printenv SYNCSHIM_RUN)"
    assert isolated(scratch, f"{ticket} {PRELOADED} /bin/echo fine").stdout == "fine\n"


def test_a_program_that_starts_after_the_last_member_sees_what_others_hold(scratch):
    (scratch / "file").write_text("old")
    (scratch / "daemon.py").write_text(
        """
import ctypes, os, sys, time
ctypes.CDLL(None).setns(os.open(f'/proc/{sys.argv[1]}/ns/pid_for_children', 0), 0)
late = "import os; print(flush=True); input(); print(os.pread(os.open('file', 0), 3, 0).decode())"
if os.fork() == 0 and os.fork() == 0:  # in another PID namespace, so never a member
    while not os.path.exists('dump.json'):
        time.sleep(0.01)
    import subprocess
    reader = subprocess.Popen([sys.executable, '-ISc', late], stdin=-1, stdout=-1, text=True)
    reader.stdout.readline()
    os.pwrite(os.open('file', os.O_WRONLY), b'new', 0)
    print(reader.communicate('\\n')[0])
elif os.getppid():
    os.wait()
"""
    )
    holder = "mkfifo in out; unshare -pf sh -c 'echo >out; cat in' & cat out"
    run = f"{PRELOADED} SYNCSHIM_STATS=dump.json {PYTHON} -IS daemon.py $! | cat"
    result = isolated(scratch, f"{holder}; {run}; echo >in; wait")
    assert result.stdout.split() == ["new"] and "not counted" in result.stderr


def test_a_run_removes_no_segment_of_another_namespace(scratch):
    program = "import ctypes; c = ctypes.CDLL(None); c.unshare(0x8000000); c.shmget(7, 9, 0o1600)"
    watcher = "import os; os.execve('/bin/cat', ['cat', '/proc/sysvipc/shm'], {})"
    result = isolated(scratch, f'{PRELOADED} {PYTHON} -ISc "{program}; {watcher}"')
    assert result.stdout.splitlines()[1].split()[0] == "7"


def test_a_later_run_frees_held_pages_and_keeps_the_statistics(scratch):
    (scratch / "hog.py").write_text(HOG)
    result = isolated(
        scratch,
        f"{PRELOADED} SYNCSHIM_STATS=dump.json {PYTHON} hog.py - kill & wait; {MEBIBYTES}; "
        f"{PRELOADED} /bin/true; {MEBIBYTES}; $TOOL stats $! >&2; sed 1d /proc/sysvipc/shm",
    )
    before, after = map(int, result.stdout.split())
    assert before >= 32 and after < 8
    assert Dump.read(scratch / "dump.json").figures("sort")["pages_still_held"] == 8192


@pytest.mark.parametrize(
    ("launch", "end"),
    [
        ("$TOOL run -p sort -o out/dump --", "kill"),
        (f"{PRELOADED} SYNCSHIM_STATS=out/dump", "exit"),
    ],
)
def test_a_run_whose_dump_cannot_be_written_keeps_only_its_statistics(scratch, launch, end):
    (scratch / "hog.py").write_text(HOG)
    script = f"mkdir out; {launch} {PYTHON} hog.py lose_dump {end} || true; {MEBIBYTES}"
    used, listing = isolated(scratch, f"{script}; $TOOL stats").stdout.split("\n", 1)
    assert int(used) < 8 and "orphaned" in listing


@pytest.mark.parametrize(
    ("count", "step", "full"),
    [
        (50, "os.close(os.open(f'mount/{i}', os.O_CREAT))", set()),
        (17_000, "os.close(os.open(f'mount/{i}', os.O_CREAT))", {"files"}),
        pytest.param(
            400_000,
            "os.close(os.open('mount', os.O_TMPFILE | os.O_RDWR))",
            {"files", "inodes"},
            marks=pytest.mark.long,
        ),
        (99, "libc.prctl(15, bytes([97 + i % 26, 97 + i // 26])); os.fsync(here)", {"roles"}),
    ],
    ids=["none", "files", "inodes", "roles"],
)
def test_a_full_table_shows_in_the_dump(scratch, count, step, full):
    start = "import ctypes, os; libc = ctypes.CDLL(None); here = os.open('mount', 0)"
    (scratch / "program.py").write_text(f"{start}\nfor i in range({count}): {step}")
    script = f"$TOOL run -p sort -o dump.json -- {PYTHON} -IS program.py"
    isolated(scratch, script, "mount -t tmpfs tmpfs mount")
    diagnostics = Dump.read(scratch / "dump.json")["diagnostics"]
    assert {each["subject"] for each in diagnostics if each["code"] == "table_full"} == full
