"""The second front end, with static programs as its subjects and strace as the witness."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from support import shim, strace
from support.act import act
from support.build import LIBRARY, TOOL, program
from support.dump import Dump
from support.processes import hand_over, kill_tree, unprivileged, wait_until

PRELUDE = """
import ctypes, mmap, os, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
def outcome(result): return ctypes.get_errno() if result else 0
def create(name, flags=0): return os.open(name, os.O_RDWR | os.O_CREAT | flags)
"""


def static(script):
    return act(script, build="act_static")


def python(text):
    return [sys.executable, "-ISc", PRELUDE + text]


def words(command, rules="pass", *flags, tool=TOOL):
    return [tool, "run", "--via", "seccomp", "-p", rules, "-o", "dump.json", *flags, "--", *command]


def run(scratch, command, rules="pass", *flags, calls=(), inject=None, check=True):
    log = scratch / "strace.log"
    prefix = strace.prefix(log, calls, {}) if calls else []
    prefix += [f"-einject={inject}"] if inject else []
    command = words(command, rules, "-t", "trace.csv", *flags)
    result = shim.bare([*prefix, *command], cwd=scratch, check=check)
    if (scratch / "dump.json").exists():
        result.written = Dump.read(scratch / "dump.json")
        result.trace = shim.read_trace(scratch / "trace.csv")
    result.syscalls = strace.parse(log) if calls else []
    return result


def made_by_supervisor(result):
    """strace gives the ids of threads, so the program must have but one in each process."""
    callers = {int(row["pid"]) for row in result.trace}
    return Counter(call.name for call in result.syscalls if call.pid not in callers)


@pytest.fixture
def background(scratch):
    """Starts a command that the test ends, at the latest by the file "end"."""
    started = []

    def start(command, **how):
        environment = shim.clean_environment()
        started.append(subprocess.Popen(command, cwd=scratch, env=environment, **how))
        return started[-1]

    yield start
    (scratch / "end").touch()
    for process in started:
        if process.poll() is None:
            kill_tree(process.pid)
        process.communicate()


def live(pid):
    answer = shim.tool("stats", "--json", pid, check=False).stdout
    return Dump(json.loads(answer) if answer else {"calls": {}})


def final(scratch):
    path = scratch / "dump.json"
    wait_until(lambda: path.exists() and path.stat().st_size, "the dump")
    return Dump.read(path)


@pytest.mark.parametrize(
    "rules, issued",
    [
        ("pass", {"fsync": 5}),
        ("noop", {}),
        ("fdatasync", {"fdatasync": 5}),
        ("delay:time=1ms+fdatasync", {"fdatasync": 5}),
    ],
)
def test_counts_equal_straces(scratch, rules, issued):
    command = static("create file commit 3 fork commit 2 kill join")
    result = run(scratch, command, rules, calls=strace.SYNCS)
    assert result.dump.on_file("file", "fsync") == len(result.trace) == 5
    assert len(result.syscalls) == 5 + sum(issued.values())
    assert made_by_supervisor(result) == issued
    assert {name: each["count"] for name, each in result.dump["issued"].items()} == issued
    assert result.dump["processes"] == 2
    assert result.dump["unseen"] == result.dump.codes() == ["seccomp"]
    assert result.dump["durability"] == ("no" if rules == "noop" else "yes")


def test_signals_repeat_no_call(scratch):
    result = run(
        scratch, [program("seccomp/signalled")], "delay:time=2ms+noop", calls=["fdatasync"]
    )
    assert int(result.stdout) > 20
    assert result.dump.asked("fdatasync") == sum(c.result == 0 for c in result.syscalls) == 200


def test_selectors_follow_names_and_roles(scratch):
    (scratch / "pg_wal").mkdir()
    script = (
        "create a fsync 2 rename a pg_wal/000000010000000000000001 fsync 3 "
        "create b.skip fsync 4 create c fsync 1 name flusher7 fsync 5 "
        "name act_static title 'postgres: checkpointer' fsync 6"
    )
    rules = "noop@class=wal; noop@path=*.skip; noop@role=flusher; noop@role=checkpointer"
    dump = run(scratch, static(script), rules).dump
    assert [rule["rewritten"] for rule in dump["rules"]] == [3, 4, 5, 6]
    assert dump.issued("fsync") == 3
    assert dump.by_role("act_static", "fsync") == 10


def test_a_dropped_sync_follows_its_descriptor_at_once(scratch):
    """Without a trace, the supervisor takes a shortcut for syncs that come in quick succession."""
    text = """
fd, other, kept, (pipe, _) = create('a'), create('b'), create('kept'), os.pipe()
first, errors = os.dup(fd), set()
for _ in range(50):
    for source in (first, other, kept):
        os.dup2(source, fd); libc.fsync(fd); libc.fsync(fd)
    os.dup2(first, fd); libc.fsync(fd)
    os.rename('a', 'moved'); libc.fsync(fd); os.rename('moved', 'a'); libc.fsync(fd)
    os.dup2(pipe, fd); errors.add(outcome(libc.fsync(fd)))
    os.dup2(first, fd); libc.fsync(fd); os.close(fd); errors.add(outcome(libc.fsync(fd)))
print(sorted(errors))
"""
    result = shim.bare(words(python(text), "fail:p=0@path=*/kept; noop"), cwd=scratch)
    dump = final(scratch)
    assert json.loads(result.stdout) == [errno.EBADF, errno.EINVAL]
    counts = [dump.on_file(name, "fsync") for name in ("a", "b", "kept", "moved")]
    assert counts == [250, 100, 100, 50] and dump.issued("fsync") == 100


@pytest.mark.parametrize("inject", [None, "pidfd_getfd:error=EPERM"])
def test_a_database_is_known_by_its_header(scratch, inject):
    (scratch / "any").write_bytes(b"SQLite format 3\0")
    (scratch / "text").write_text("text")
    os.utime(scratch / "text", (1, 2))
    text = "os.fsync(create('any')); os.fsync(os.open('text', os.O_RDONLY))"
    dump = run(scratch, python(text), calls=["pidfd_getfd"], inject=inject).dump
    assert dump.in_class("data", "fsync") == dump.in_class("other", "fsync") == 1
    assert (scratch / "text").stat().st_atime == 1


def test_the_supervisor_keeps_no_lock_alive(scratch):
    text = """
import fcntl
for _ in range(50):
    fd = create('f'); fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB); os.fsync(fd); os.close(fd)
"""
    assert run(scratch, python(text)).dump.issued("fsync") == 50


def test_a_files_times_are_not_asked_for_at_each_sync(scratch):
    calls = ["fstat", "newfstatat"]
    result = run(scratch, static("create f fsync 20"), "delay:time=1us+noop", calls=calls)
    assert sum(call.path == str(scratch / "f") for call in result.syscalls) < 5


def test_set_changes_the_rules_of_a_live_run(scratch, background):
    script = "create f fsync 2 await changed fsync 3"
    tool = background(words(static(script), "pass", "--live"))
    wait_until(lambda: live(tool.pid).asked("fsync") == 2, "the first syncs")
    refused = shim.tool("set", tool.pid, "fail:calls=write", check=False)
    assert refused.returncode == 125 and "--via preload" in refused.stderr
    shim.tool("set", tool.pid, "noop@path=*/f&role=act_static")
    (scratch / "changed").touch()
    assert tool.wait() == 0
    dump = final(scratch)
    assert (dump.asked("fsync"), dump.issued("fsync"), dump["durability"]) == (5, 2, "no")


def test_the_trace_keeps_only_slow_calls(scratch):
    command = static("create quick fsync 5 create slow fsync 1")
    rules = "delay:time=100ms+noop@path=*/slow; noop"
    trace = run(scratch, command, rules, "--slower-than", "90ms").trace
    assert [row["path"] for row in trace if row["call"] == "fsync"] == [str(scratch / "slow")]


@pytest.mark.full
def test_a_go_program(scratch):
    if not shutil.which("go"):
        pytest.skip("needs the package golang-go")
    source = Path(__file__).with_name("syncer.go")
    shim.bare(["go", "build", source], cwd=scratch, env={"GOCACHE": str(scratch / "cache")})
    result = run(scratch, ["./syncer"], "delay:time=1ms+fdatasync", calls=strace.SYNCS)
    made = Counter(call.name for call in result.syscalls if call.result == 0)
    assert made == {"fsync": 200, "fdatasync": 200}
    assert result.dump.by_role("syncer", "fsync") == result.dump.issued("fdatasync") == 200


@pytest.mark.full
def test_etcd_without_root(scratch, background):
    if not shutil.which("etcd") or not shutil.which("etcdctl"):
        pytest.skip("needs the packages etcd-server and etcd-client")
    tool, log = shutil.copy(TOOL, scratch), scratch / "strace.log"
    hand_over(scratch)
    client, peer = "unix://127.0.0.1:0", "unix://127.0.0.2:0"  # names of files in its directory
    etcd = ["etcd", "--heartbeat-interval=10", "--election-timeout=100"]
    etcd += [f"--{kind}-client-urls={client}" for kind in ("listen", "advertise")]
    etcd += [f"--{kind}-peer-urls={peer}" for kind in ("listen", "initial-advertise")]
    etcd += [f"--initial-cluster=default={peer}"]
    command = words(etcd, "noop@class=wal", "--exec", tool=tool)
    witness = strace.prefix(log, strace.SYNCS, {})
    tracer = background([*witness, *command], stderr=subprocess.DEVNULL, **unprivileged())
    wait_until((scratch / "127.0.0.1:0").exists, "etcd")
    for key in range(5):
        put = ["etcdctl", f"--endpoints={client}", "--command-timeout=60s", "put", key, "value"]
        shim.bare(put, cwd=scratch)
    (server,) = psutil.Process(tracer.pid).children()
    server.terminate()
    tracer.wait()
    dump = final(scratch)
    on_wal = [call for call in strace.parse(log) if call.path.endswith(".wal") and call.result == 0]
    assert dump.in_class("wal", *strace.SYNCS) == dump["rules"][0]["rewritten"] == len(on_wal) > 5
    made = sum(call.result == 0 for call in strace.parse(log))
    assert made == dump.asked(*strace.SYNCS) + dump.issued(*strace.SYNCS)
    assert dump["unseen"] == ["seccomp"]


def test_a_class_of_the_users_and_a_plugin(scratch):
    flags = ("--class", "wal=*.mine", "--plugin", program("libevery_nth.so"))
    script = "create a.mine fsync 6 create b fsync 1"
    dump = run(scratch, static(script), "every_nth:n=3@class=wal", *flags).dump
    assert (dump.in_class("wal", "fsync"), dump.issued("fsync")) == (6, 3)


def test_fail_reaches_the_program(scratch):
    text = "fd = create('f'); print([outcome(libc.fsync(fd)) for _ in range(3)])"
    result = run(scratch, python(text), "fail:errno=ENOSPC,after=1,times=1")
    assert json.loads(result.stdout) == [0, errno.ENOSPC, 0]
    assert result.dump.asked("fsync", field="errors") == 1


REFUSED_BY_THE_KERNEL = """
fd, (pipe, _), long = create('f'), os.pipe(), ctypes.c_long
path = os.open('f', os.O_PATH)
libc.fsync(fd)
print([outcome(libc.fsync(each)) for each in (-1, 999, pipe, path)])
print([outcome(libc.syncfs(each)) for each in (999, path)])
print([outcome(libc.sync_file_range(fd, long(at), long(1), how)) for at, how in ((-1, 2), (0, 64))])
print([outcome(libc.msync(long(at), long(4096), how)) for at, how in ((1, 4), (4096, 4), (0, 5))])
"""


@pytest.mark.parametrize("inject", [None, "pidfd_getfd:error=EPERM"])
def test_noop_swallows_no_error(scratch, inject):
    command = python(REFUSED_BY_THE_KERNEL)
    result = run(scratch, command, "noop", calls=["pidfd_getfd"], inject=inject)
    assert result.stdout == shim.bare(command, cwd=scratch).stdout


@pytest.mark.parametrize("rules, issued", [("pass", 2), ("noop", 0)])
def test_msync_finds_its_file_even_when_deleted(scratch, rules, issued):
    text = """
fd = create('mapped'); os.ftruncate(fd, 8192); memory = mmap.mmap(fd, 8192)
memory.flush(4096, 4096); os.unlink('mapped'); memory.flush(); mmap.mmap(-1, 4096).flush()
"""
    result = run(scratch, python(text), f"{rules}@path=*/mapped")
    assert (result.dump.asked("msync"), result.dump.issued("msync")) == (2, issued)
    assert [(row["offset"], row["length"]) for row in result.trace] == [
        ("4096", "4096"),
        ("0", "8192"),
    ]
    assert ("seccomp_untimed" in result.dump.codes()) == bool(issued)


def test_a_delay_holds_up_no_other_thread(scratch):
    """The run can end only if the quick syncs overtake delays of an hour."""
    text = """
slow, quick = create('slow'), create('quick')
threads = [threading.Thread(target=os.fsync, args=[slow], daemon=True) for _ in range(20)]
for each in threads: each.start()
for _ in range(200): os.fdatasync(quick)
os._exit(0)
"""
    dump = run(scratch, python(text), "delay:time=3600s@path=*/slow; noop").dump
    assert (dump.asked("fsync"), dump.asked("fdatasync")) == (0, 200)


def test_many_threads_are_governed_within_a_small_limit_of_descriptors(scratch):
    text = """
fd = create('f')
threads = [threading.Thread(target=os.fsync, args=[fd]) for _ in range(100)]
for each in threads: each.start()
"""
    command = ["prlimit", "--nofile=512", *words(python(text * 2), "delay:time=300ms+noop")]
    shim.bare(command, cwd=scratch)
    dump = final(scratch)
    assert (dump.on_file("f", "fsync"), dump.issued("fsync")) == (200, 0)


def test_the_supervisor_serves_a_daemon_to_its_end(scratch, background):
    command = static("create f fsync 1 daemon fsync 2 await end fsync 4")
    assert background(words(command), stderr=subprocess.DEVNULL).wait() == 0
    assert not (scratch / "dump.json").exists()
    (scratch / "end").touch()
    assert final(scratch).on_file("f", "fsync") == 7


def test_exec_keeps_the_process_id_for_stats_and_top(scratch, background):
    server = background(words(static("create f fsync 3 await end"), "pass", "--exec"))
    wait_until(lambda: live(server.pid).asked("fsync") == 3, "the syncs")
    assert psutil.Process(server.pid).name() == "act_static"
    assert not psutil.Process(server.pid).children()
    assert "act_static" in shim.tool("top", "-n", 1, "-d", "0.01", server.pid).stdout
    server.kill()
    assert final(scratch).asked("fsync") == 3


def test_a_run_outlives_a_killed_tool(scratch, background):
    command = words(static("create f fsync 1 say up await end fsync 2"))
    tool = background(command, stdout=subprocess.PIPE)
    tool.stdout.readline()
    tool.kill()
    (scratch / "end").touch()
    assert final(scratch).asked("fsync") == 3


def test_the_dump_is_written_after_a_slow_exit(scratch):
    """A thread gives up the filter before it frees the memory, while it still counts as alive."""
    text = """
import time
os.fsync(create('f'))
memory = mmap.mmap(-1, 128 << 20, mmap.MAP_SHARED | mmap.MAP_POPULATE)
threading.Thread(target=lambda: (time.sleep(0.05), os._exit(0))).start()
libc.pthread_exit(0)
"""
    shim.bare(words(python(text), "pass", "--exec"), cwd=scratch)
    assert final(scratch).asked("fsync") == 1


def test_a_killed_supervisor_is_admitted(scratch, background):
    command = words(static(f"create {scratch}/f fsync 1 say up await end fsync 1"))
    tool = background(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    tool.stdout.readline()
    ours = psutil.Process(tool.pid).cmdline()  # No other run's has this scratch directory.
    (supervisor,) = (
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.info == {"name": "syncshim-super", "cmdline": ours}
    )
    supervisor.send_signal(signal.SIGKILL)
    (scratch / "end").touch()
    assert tool.wait() != 0
    assert "seccomp_killed" in final(scratch).codes()
    assert final(scratch)["durability"] == "unknown"


def test_without_root_and_with_a_hidden_process(scratch, background):
    tool = shutil.copy(TOOL, scratch)
    hand_over(scratch)
    text = "fd = create('f'); os.fsync(fd); libc.prctl(4, 0, 0, 0, 0); os.fsync(fd)"
    assert background(words(python(text), "fdatasync", tool=tool), **unprivileged()).wait() == 0
    dump = final(scratch)
    assert (dump.asked("fsync"), dump.issued("fdatasync"), dump.issued("fsync")) == (2, 1, 1)
    assert "seccomp_hidden" in dump.codes() and dump["durability"] == "unknown"


def test_rules_apply_where_descriptors_cannot_be_taken(scratch):
    command = static("create a fsync 2 create b fsync 3")
    how = {"calls": ["pidfd_getfd"], "inject": "pidfd_getfd:error=EPERM"}
    dump = run(scratch, command, "noop@path=*/a; pass", **how).dump
    assert (dump.on_file("a", "fsync"), dump.on_file("b", "fsync")) == (2, 3)
    assert dump.issued("fsync") == 3 and "seccomp_untimed" in dump.codes()


@pytest.mark.parametrize(
    "text, code, durability",
    [
        ("create('f', os.O_DSYNC)", "seccomp_sync_writes", "yes"),
        ("os.pwritev(create('f'), [b'x'], 0, os.RWF_DSYNC)", "seccomp_sync_writes", "yes"),
        ("libc.syscall(425, 0, 0)", "seccomp_async", "unknown"),
    ],
)
def test_the_dump_names_other_ways_to_sync(scratch, text, code, durability):
    dump = run(scratch, python(text)).dump
    assert code in dump.codes() and code in dump["unseen"]
    assert dump["durability"] == durability


def test_async_io_can_be_refused(scratch):
    text = "print([outcome(libc.syscall(425, 0, 0))])"
    env = {"SYNCSHIM_ASYNC_IO": "refuse"}
    result = shim.bare(words(python(text)), cwd=scratch, env=env)
    assert json.loads(result.stdout) == [errno.ENOSYS] and final(scratch).codes() == ["seccomp"]


CHANGES = """
os.mkdir('d'); fd = create('d/a'); os.write(fd, b'abc'); os.writev(fd, [b'd', b'ef'])
os.pwrite(fd, b'g', 9); os.ftruncate(fd, 4); os.fsync(fd); create('d/a')
os.rename('d/a', 'b'); os.link('b', 'c', dst_dir_fd=os.open('d', 0)); os.unlink('b')
os.write(create('log', os.O_DSYNC | os.O_APPEND), b'x'); create('log', os.O_TRUNC)
libc.unlink(b'd'); libc.rmdir(b'd'); libc.rename(b'missing', b'x'); libc.mkdir(b'd', 0)
libc.link(b'log', b'd/c'); os.unlink('d/c'); os.rmdir('d'); os.unlink('log')
"""


def test_watched_writes_give_the_librarys_rows(scratch):
    def changes(trace):
        columns = ("call", "path", "offset", "length", "target", "flags")
        return [
            [row[name] for name in columns]
            for row in trace
            if row["path"].startswith(str(scratch)) and int(row["result"]) >= 0
            if row["call"] not in ("open", "close") or "truncate" in row["flags"]
        ]

    expected = changes(shim.run(python(CHANGES), cwd=scratch, trace=True).trace)
    result = run(scratch, python(CHANGES), "pass", "--watch-writes")
    assert changes(result.trace) == expected and len(expected) > 15
    assert "seccomp_presumed" in result.dump.codes()


@pytest.mark.parametrize(
    "rules, flags, reason",
    [
        ("sort", (), "in its memory"),
        ("pmem@class=wal", (), "in its memory"),
        ("noop@class=wal; pace:rate=1M", (), "pace acts on the program's calls of write"),
        ("noatime", (), "opens a file"),
        ("fail:calls=fsync|read", (), "calls of read"),
        ("fail:short=512", (), "calls of write"),
        ("fail:quota=1M", (), "calls of write"),
        ("fail:calls=open", (), "calls of open"),
        ("fail:calls=fsync|rename", (), "calls of rename"),
        ("delay:time=1ms,rate=1M", (), "its option rate"),
        ("pass", ("--via", "ptrace"), "preload or seccomp"),
        ("pass", ("--via", "preload", "--exec"), "--exec needs --via seccomp"),
    ],
)
def test_refusals(scratch, rules, flags, reason):
    result = run(scratch, ["touch", "ran"], rules, *flags, check=False)
    assert result.returncode == 125 and reason in result.stderr
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize(
    "error, reason", [("EPERM", "container"), ("EINVAL", "Linux 5.19"), ("EBUSY", "only one")]
)
def test_a_refused_filter_is_explained(scratch, error, reason):
    how = {"calls": ["seccomp"], "inject": f"seccomp:error={error}", "check": False}
    result = run(scratch, ["touch", "ran"], **how)
    assert result.returncode == 125 and reason in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (scratch / "ran").exists() and not result.written


@pytest.mark.skipif(os.geteuid() != 0, reason="PID namespaces need root")
@pytest.mark.parametrize(
    "proc, flags, reason", [([], [], "/proc"), (["--mount-proc"], ["--exec"], "process 1")]
)
def test_refusals_in_a_pid_namespace(scratch, proc, flags, reason):
    command = ["unshare", "--pid", "--fork", *proc, *words(["touch", "ran"], "pass", *flags)]
    result = shim.bare(command, cwd=scratch, check=False)
    assert result.returncode == 125 and reason in result.stderr
    assert not (scratch / "ran").exists()


def test_a_second_supervisor_is_refused(scratch):
    result = run(scratch, [TOOL, "run", "--via", "seccomp", "touch", "ran"], check=False)
    assert result.returncode == 125 and "only one" in result.stderr
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize("flags", [[], ["--exec"]])
def test_the_command_starts_as_it_would_alone(scratch, flags):
    text = """
import signal
print(os.listdir('/proc/self/fd'), dict(os.environ), signal.sigpending(), os.getsid(0))
print([line for line in open('/proc/self/status') if line.startswith(('SigBlk', 'SigIgn'))])
print(open('/proc/self/limits').read(), open('/proc/thread-self/children').read())
"""
    before = ["env", "--block-signal=CHLD", "--ignore-signal=HUP"]
    flags = [*flags, "--live", "--class", "wal=x", "-t", "trace.csv", "--slower-than", "1s"]
    alone = subprocess.check_output([*before, *python(text)], env={})
    command = [*before, *words(python(text), "pass", *flags)]
    assert subprocess.check_output(command, cwd=scratch, env={}) == alone
    assert final(scratch)["processes"] == 1  # With --exec, the supervisor is still writing it.


def test_the_library_and_the_filter_are_not_stacked(scratch):
    result = shim.bare(words(["true"]), cwd=scratch, env={"LD_PRELOAD": str(LIBRARY)}, check=False)
    assert result.returncode == 125 and "twice" in result.stderr


def test_the_commands_status_is_kept(scratch):
    assert run(scratch, ["no-such-command"], check=False).returncode == 127
    assert not (scratch / "dump.json").exists()
    assert run(scratch, static("_exit 7"), check=False).returncode == 7


def test_the_preload_and_doctor_name_the_flag(scratch):
    command = static("create f fsync 1")
    result = shim.tool("run", "-o", "dump.json", "--", *command, cwd=scratch)
    assert "--via seccomp" in result.stderr and final(scratch).warns("--via seccomp")
    assert "--via seccomp" in shim.tool("doctor", "--", *command, check=False).stdout
