import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import shim
from support.act import act
from support.build import TOOL
from support.live import INTERPRETER, Live
from support.processes import unprivileged, wait_until


@pytest.fixture
def live(scratch):
    with Live(scratch, "--live") as run:
        run.do("a = create('a')")
        yield run


def history(dump):
    return [each["policy"] for each in dump["policy_history"]]


def refusal(result):
    assert result.returncode == 125 and result.stderr.count("\n") == 1
    return result.stderr


def test_the_next_call_follows_and_the_dump_keeps_the_whole_history(live, scratch):
    changes = ["noop@a", "fail:errno=ENOSPC", "noop@a", "pass"]
    answers = [live.ask("sync(a)")]
    for rules in changes:
        live.set(rules)
        answers.append(live.ask("sync(a)"))
    assert answers == ["ok", "ok", "ENOSPC", "ok", "ok"]
    dump = live.finish()
    assert (dump.asked("fsync"), dump.issued("fsync")) == (5, 2)
    assert (dump["policy"], dump["durable"], dump["durability"]) == ("pass", False, "no")
    assert history(dump) == ["pass", *changes] and dump["policy_changes"] == 4
    times = [each["elapsed_ns"] for each in dump["policy_history"]]
    assert times == sorted(set(times)) and times[-1] < dump["elapsed_ns"]
    rewritten = {rule["rule"]: rule["rewritten"] for rule in dump["rules"]}
    assert rewritten == {"pass": 0, "noop@a": 2, "fail:errno=ENOSPC": 1}
    table = shim.tool("stats", scratch / "dump.json").stdout
    assert re.search(r"Rules over time, with 4 changes\n(.*\n){3}.* fail:errno=ENOSPC\n", table)
    assert json.loads(shim.tool("stats", "--json", scratch / "dump.json").stdout) == dump


def test_a_slow_disk_stays_durable_and_the_trace_names_each_calls_rule(scratch):
    with Live(scratch, "-t", "trace.csv", env={"SYNCSHIM_LIVE": "1"}) as live:
        live.do("a = create('a')")
        for rules in ("delay:time=20ms", "pass"):
            live.set(rules)
            live.ask("sync(a)")
        assert live.finish()["durable"]
    slow, quick = (row for row in shim.read_trace(scratch / "trace.csv") if row["call"] == "fsync")
    assert (slow["rule"], quick["rule"]) == ("delay:time=20ms", "pass")
    assert shim.lasted(slow["duration"], 0.02)


def test_weak_rules_are_remembered_when_their_figures_and_their_text_are_gone(live):
    live.set("noop")
    live.ask("sync(a)")
    for seed in range(40):
        live.set(";".join(f"fail:seed={seed}@{n}{'x' * 200}" for n in range(40)))
    dump = live.finish()
    assert "noop" not in history(dump) + [rule["rule"] for rule in dump["rules"]]
    assert dump["durability"] == "no" and dump["policy_changes"] == 41
    assert {"history_cut", "rules_forgotten"} <= set(dump.codes())
    assert (dump.asked("fsync"), dump.issued("fsync")) == (1, 0)


def test_selectors_apply_to_files_that_are_already_open(live, scratch):
    (scratch / "real").mkdir()
    (scratch / "link").symlink_to("real")
    live.do("wal, linked, moved = create('x-wal'), create('link/f'), create('old')")
    ask = "[sync(fd) != 'ok' for fd in (a, wal, linked, moved)]"
    for selector, chosen in {"a": 0, "class=wal": 1, "*/link/f": 2, "*/real/f": 2}.items():
        live.set(f"fail@{selector}")
        assert live.ask(ask) == [index == chosen for index in range(4)], selector
    live.set("fail@role=nobody; fail:errno=EPERM@role=python3")
    assert live.ask("sync(a)") == "EPERM"
    live.set("fail@new")
    assert live.ask("sync(moved), os.rename('old', 'new'), sync(moved)") == ("ok", None, "EIO")


def test_a_policy_counts_from_zero_at_each_change(live):
    for rules in ("fail:times=1", "fail:times=1", "fail:times=1@a", "fail:times=1"):
        live.set(rules)
        assert live.ask("sync(a), sync(a)") == ("EIO", "ok")
    assert live.finish().figures("fail")["failed"] == 4


def test_children_follow_whether_they_began_before_or_after_the_change(live):
    later = "import os\ntry: os.fsync(os.open('a', 0))\nexcept OSError as e: os._exit(e.errno)"
    live.do(
        "waiting, go = os.pipe()\n"
        "if not (early := os.fork()): os.read(waiting, 1); os._exit(sync(a) == 'EIO')"
    )
    shim.tool("set", live.ask("early"), "fail")
    assert live.do("os.write(go, b'x'); answer = os.waitpid(early, 0)[1] >> 8") == 1
    assert live.ask("os.wait()[1] >> 8 if os.fork() else os._exit(sync(a) == 'EIO')") == 1
    assert live.ask(f"os.spawnv(os.P_WAIT, sys.executable, {[*INTERPRETER, later]})") == 5
    assert live.ask(f"os.spawnv(os.P_WAIT, '{TOOL}', ['x', 'set', '{live.pid}', 'pass'])") == 0
    assert live.ask("sync(a)") == "ok"
    assert "split_run" not in live.finish().codes()


def test_a_sleeping_call_holds_up_neither_the_change_nor_other_calls(live):
    live.set("delay:time=50s")
    sleeper = live.ask("os.fork() or os._exit(sync(a) == 'ok')")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper}/wchan").read_text(), "the delay")
    for seed in range(40):
        live.set(f"fail:seed={seed}")
    assert live.ask(f"sync(a), os.waitpid({sleeper}, os.WNOHANG)") == ("EIO", (0, 0))
    live.do(f"os.kill({sleeper}, 9); os.wait()")
    assert "delay:time=50s" in [rule["rule"] for rule in live.finish()["rules"]]


def test_a_sleeping_call_ends_under_its_own_rules_and_the_next_one_follows(live):
    live.set("delay:time=1s+fail:errno=EPERM")
    live.begin("answer = sync(a), sync(a)")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{live.pid}/wchan").read_text(), "the delay")
    os.kill(live.pid, signal.SIGSTOP)
    live.set("fail:errno=ENOSPC")
    os.kill(live.pid, signal.SIGCONT)
    assert live.answer() == ("EPERM", "ENOSPC")


def test_no_call_sees_half_of_a_change(live):
    """With the selectors of one set and the steps of the other, a call would get EPERM."""
    sets = (
        "fail:errno=EIO,seed={}@a; fail:errno=EPERM",
        "fail:errno=EPERM,seed={}@b; fail:errno=ENOSPC",
    )
    live.set(sets[0].format(0))
    live.do(
        "import threading\n"
        "seen = set()\n"
        "def work():\n"
        "    while not os.path.exists('stop'): seen.update(sync(a) for _ in range(100))\n"
        "threads = [threading.Thread(target=work) for _ in range(3)]\n"
        "for each in threads: each.start()"
    )
    for seed in range(100):
        live.set(sets[seed % 2].format(seed))
    live.do("create('stop'); [each.join() for each in threads]")
    assert live.ask("seen") == {"EIO", "ENOSPC"}
    assert "stale_rules" not in live.finish().codes()


def test_a_file_opened_with_o_dsync_under_noop_gets_its_syncs_back(scratch):
    with Live(scratch, "--live", "-p", "noop") as live:
        live.do("log = create('log', os.O_DSYNC); os.write(log, b'x')")
        live.set("pass")
        live.do("os.write(log, b'x'); os.write(log, b'x')")
        dump = live.finish()
    assert (dump.asked("fdatasync"), dump.issued("fdatasync"), dump["durable"]) == (3, 2, False)


def test_only_rules_that_are_not_durable_get_a_warning(live):
    assert "a power cut can lose synced data" in live.set("noop@class=wal").stderr
    assert live.set("delay:time=1ms").stderr == ""


def test_what_open_files_cannot_follow_is_said(live):
    live.do("log = create('log', os.O_DSYNC); os.write(log, b'x')")
    assert "files that are open stay as they are" in live.set("noatime").stderr
    assert "/log has been, keep their synchronous writes" in live.set("noop").stderr
    live.do("os.write(log, b'x')")
    dump = live.finish()
    assert dump.issued("fdatasync") == 2 and "inherited_sync" in dump.codes()


def test_a_refused_change_changes_nothing(live):
    live.set("fail")
    for rules, reason in {
        "nop": "did you mean 'noop'",
        "noop; delay": "time",
        " ": "the rules are empty",
        "sort": "sort holds files",
        "noop+pmem": "pmem",
        "+".join(["delay:time=1ms"] * 3): "at most 2 times",
        ";".join(f"noop@f{n}" for n in range(500)): "about 150 rules",
        "noop@" + "x" * 20_000: "long",
    }.items():
        assert reason in refusal(live.set(rules, check=False))
    assert live.ask("sync(a)") == "EIO"
    dump = live.finish()
    assert history(dump) == ["pass", "fail"] and dump["durable"]


@pytest.mark.parametrize("owner", ["sort", "pmem"])
def test_a_policy_that_holds_files_stays_while_others_change_around_it(scratch, owner):
    env = {"PMEM_IS_PMEM_FORCE": "1"}
    with Live(scratch, "--live", "-p", f"{owner}@a", env=env) as live:
        live.do("a = create('a'); os.pwrite(a, bytes(65536), 0); sync(a)")
        for rules in ("pass", f"{owner}@b", f"{owner}+noop@a"):
            refusal(live.set(rules, check=False))
        changes = {
            f"fail+{owner}@a": "EIO",
            f"fail@*/a; {owner}@a": "EIO",
            f"{owner}@a; fail": "ok",
        }
        for letter, (rules, outcome) in enumerate(changes.items(), 1):
            live.do(f"os.pwrite(a, bytes([{letter}]) * 8192, 8192)")
            live.set(rules)
            assert live.ask("set(os.pread(a, 8192, 8192))") == {letter}
            live.do(f"os.pwrite(a, bytes([{letter + 10}]) * 4096, 8192)")
            assert live.ask("sync(a)") == outcome
        live.finish()
    assert (scratch / "a").read_bytes() == bytes(8192) + b"\15" * 4096 + b"\3" * 4096 + bytes(49152)


def test_a_run_without_live_refuses(scratch):
    with Live(scratch) as run:
        assert "without --live" in refusal(run.set("fail", check=False))
        assert run.ask("sync(create('a'))") == "ok"
        assert "policy_history" not in run.finish()
    assert "in no live run" in refusal(shim.tool("set", os.getpid(), "noop", check=False))
    assert "there is no process" in refusal(shim.tool("set", run.pid, "noop", check=False))
    assert "not a process id" in refusal(shim.tool("set", "noop", "1", check=False))
    result = shim.run(["true"], env={"SYNCSHIM_LIVE": "yes"}, check=False)
    assert result.returncode and "SYNCSHIM_LIVE must be 1 or 0" in result.stderr


def test_only_a_live_run_needs_shared_memory_and_no_call_needs_a_system_call(scratch):
    def made(**env):
        command = act("create a commit 100")
        result = shim.run(command, "noop", cwd=scratch, env=env, stats=False, strace=["all"])
        return [each.name for each in result.syscalls]

    def between_writes(names):
        writes = [index for index, name in enumerate(names) if name == "pwrite64"]
        return set(names[writes[1] : writes[-1]])

    plain, live = made(), made(SYNCSHIM_LIVE="1")
    assert "shmget" not in plain and "shmget" in live
    assert between_writes(plain) == {"pwrite64"}
    assert between_writes(live) <= {"pwrite64", "clock_gettime"}  # For one of the slowest calls.


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_only_the_runs_user_and_root_may_change_it(live, scratch):
    tool = shutil.copy(TOOL, scratch)

    def set_as(**account):
        command = [tool, "set", str(live.pid), "fail"]
        return subprocess.run(command, capture_output=True, text=True, **account)

    nobody = unprivileged()
    assert "only its own user and root" in refusal(set_as(**nobody))
    assert live.ask("sync(a)") == "ok"
    live.do(f"os.setuid({nobody['user']})")
    refusal(set_as(**nobody | {"user": nobody["user"] - 1}))
    assert set_as(**nobody).returncode == 0 and live.ask("sync(a)") == "EIO"
    live.set("pass")
    assert live.ask("sync(a)") == "ok"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a PID namespace")
def test_a_process_with_the_same_id_in_a_container_is_left_alone(live, background):
    def contain(pid):
        """Start a newer run that has a process with this id, and return that process's id here."""
        shell = f"echo {pid - 1} > /proc/sys/kernel/ns_last_pid; sh -c 'echo $$; exec sleep 100'; :"
        namespace = ["unshare", "--pid", "--fork", "--mount-proc"]
        process = background([*namespace, TOOL, "run", "--live", "-q", "sh", "-c", shell])
        assert int(process.stdout.readline()) == pid
        outer = process.pid
        while children := Path(f"/proc/{outer}/task/{outer}/children").read_text():
            outer = int(children)
        return process, outer

    started = [contain(pid) for pid in (live.pid, os.getpid())]
    live.set("fail")
    assert live.ask("sync(a)") == "EIO"
    assert "another container" in refusal(shim.tool("set", os.getpid(), "noop", check=False))
    for process, outer in started:
        assert "is in a container" in refusal(shim.tool("set", outer, "noop", check=False))
        os.kill(outer, signal.SIGKILL)
        process.wait()


@pytest.fixture
def midway(background, live):
    """`set` first reads the clock when all is ready but the store that makes the change."""

    def start(name, rules):
        inject = f"-einject=clock_gettime:signal={name}:when=1"
        return background(["strace", "-D", "-o/dev/null", inject, TOOL, "set", live.pid, rules])

    return start


def test_a_set_that_is_killed_midway_leaves_no_mark(live, midway):
    live.set("fail")
    assert midway("SIGKILL", "noop").wait() == -signal.SIGKILL
    assert live.ask("sync(a)") == "EIO"
    live.set("pass@a")
    assert midway("SIGKILL", "noop").wait() == -signal.SIGKILL
    live.set("pass@a")
    assert live.ask("sync(a)") == "ok"
    dump = live.finish()
    assert history(dump) == ["pass", "fail", "pass@a", "pass@a"] and dump["durable"]
    assert "rules_forgotten" not in dump.codes()


def test_a_set_that_is_stopped_midway_holds_up_no_call(live, midway):
    stopped = midway("SIGSTOP", "fail")
    os.waitpid(stopped.pid, os.WUNTRACED)
    assert "is stopped in the middle" in refusal(live.set("noop", check=False))
    assert live.ask("sync(a)") == "ok"
    stopped.send_signal(signal.SIGCONT)
    assert stopped.wait() == 0 and live.ask("sync(a)") == "EIO"
    assert live.finish()["durable"]


def test_under_seccomp(scratch):
    with Live(scratch, "--live", "--via", "seccomp") as live:
        live.do("a = create('a')")
        live.set("fail@a")
        assert live.ask("sync(a), sync(create('b'))") == ("EIO", "ok")
        assert "seccomp" in refusal(live.set("fail:calls=write", check=False))
        assert history(live.finish()) == ["pass", "fail@a"]
