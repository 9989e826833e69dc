"""A process that is stopped inside the library keeps as few others waiting as it can."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from driven_process import figures

from support import build, model, shim
from support.processes import wait_until


@pytest.mark.parametrize(
    ("policy", "trace"), [("sort", False), ("sort:buffer=16K", False), ("pass", True)]
)
def test_a_stop_at_any_instruction_leaves_other_files_free(scratch, policy, trace):
    env = {"GLIBC_TUNABLES": "glibc.cpu.x86_rep_movsb_threshold=1000000", "LD_BIND_NOW": "1"}
    command: shim.Command = [build.program("sort/step_stop"), 211 if trace else 41]
    result = shim.run(command, policy, cwd=scratch, env=env, trace=trace, timeout=60)
    stops = int(result.stdout)
    assert stops > 10
    if not trace:
        assert figures(result.dump)["writes_held"] > stops
        return

    def calls(name):
        rows = [row for row in result.trace if row["path"].endswith(name)]
        del rows[:3]  # The open, the create and the ftruncate.
        return [row["offset"] if row["call"] == "pwrite" else row["call"] for row in rows]

    pages = [str(page * 4096) for page in range(6)]
    assert calls("childs") == [*pages[:2], "fdatasync"]
    assert calls("parents") == [*pages, "pread", "ftruncate", "fdatasync"] * stops


def stop_at_random(directory, done):
    """Stops each of the model's workers in turn, for longer than the others care to wait."""
    while not done.wait(0.005):
        parents = [each for each in psutil.Process().children() if is_in(each, directory)]
        with contextlib.suppress(psutil.Error):
            for worker in [child for parent in parents for child in parent.children()]:
                worker.suspend()
                done.wait(0.15)
                worker.resume()
                done.wait(0.005)


def is_in(process, directory):
    with contextlib.suppress(psutil.Error):
        return process.cwd() == str(directory)
    return False


@pytest.mark.full
@pytest.mark.parametrize("policy", ["sort", "sort:buffer=64K"])
def test_the_model_with_workers_that_are_stopped(scratch, policy):
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        stopper = pool.submit(stop_at_random, scratch, done)
        try:
            result = model.run(scratch, policy, 7, kill=True, steps=2500)
        finally:
            done.set()
        stopper.result()
    assert figures(result.dump)["writes_held"] > 100


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.fixture
def stopped(start):
    """A child is stopped while it flushes pages 0, 2 and 4, with the buffer nearly full."""
    process = start("sort:buffer=16K+pace:rate=12K@file; sort:buffer=16K")
    process.do("other = open('other', O_RDWR | O_CREAT); ftruncate(other, 9 * PAGE)")
    flusher = "closerange(0, 3), [put(fd, page, b'a') for page in (0, 2, 4)], fsync(fd), _exit(0)"
    child = process.ask(f"flusher = fork() or ({flusher}); flusher")
    wait_until(lambda: process.kernel(1) == "a", "the flush")
    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: state(child) == "T", "the stop")
    if process.kernel(5) == "a.a.a":
        pytest.skip("the machine is so busy that the flush ended before the stop")
    handle = os.pidfd_open(child)
    process.do("import signal; signal.alarm(30)")
    yield process
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    os.close(handle)


def test_calls_that_do_not_need_a_stopped_flusher_go_on(stopped):
    stopped.do("[put(other, page, b'o') for page in range(9)]; fsync(other)")
    stopped.do("fcntl.lockf(other, fcntl.LOCK_EX); fcntl.lockf(other, fcntl.LOCK_UN)")
    stopped.do("system('true'); in_child(lambda: close(fd)); mkdir('a'); rename('a', 'b')")
    stopped.do("[put(fd, page, b'b') for page in (1, 2, 3, 5)]")
    assert (stopped.kernel(9, "other"), stopped.sees(7)) == ("o" * 9, "abbbab.")

    stopped.do("kill(flusher, signal.SIGCONT); waitpid(flusher, 0); fsync(fd)")
    assert stopped.kernel(7) == "abbbab."
    assert "sort_held_up" in stopped.finish().codes()


@pytest.mark.parametrize(
    ("handler", "status"),
    [("None", signal.SIGTERM), ("libc.signal(15, libc._exit)", signal.SIGTERM << 8)],
    ids=["default", "handled"],
)
def test_a_sync_that_waits_for_a_stopped_flusher_hears_signals(stopped, handler, status):
    waiter = stopped.ask(f"waiter = fork() or ({handler}, mknod('ready'), fsync(fd)); waiter")
    ready = stopped.file.with_name("ready")
    wait_until(lambda: ready.exists() and state(waiter) == "S", "the wait")
    os.kill(waiter, signal.SIGTERM)
    assert stopped.ask("waitpid(waiter, 0)[1]") == status
    stopped.do("kill(flusher, 9); waitpid(flusher, 0); fsync(fd)")
    assert stopped.kernel(5) == "a.a.a"


def test_an_idle_process_does_not_keep_the_buffer(start):
    process = start("sort:buffer=16K")
    process.do("other = open('other', O_RDWR | O_CREAT); ftruncate(other, PAGE)")
    process.do("in_child(lambda: put(fd, 0, b'k', 4), die=True)")
    wait_until(lambda: process.do("put(other, 0, b'o')") or process.kernel() == "kkkk", "room")
    process.do("put(other, 0, b'n')")
    assert process.kernel(1, "other") != "n"
