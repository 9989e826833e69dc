"""The last process writes the dump, and harms nothing by it."""

import subprocess
import sys

from support import shim


def python(script):
    return [sys.executable, "-c", script]


def test_the_table_never_lands_in_a_file_that_took_stderrs_number(scratch):
    script = """
import os
os.close(2)
assert os.open("table.ibd", os.O_RDWR | os.O_CREAT) == 2
os.write(2, b"rows")
"""
    shim.bare(python(script), cwd=scratch, env=shim.settings("noop", "stderr"))
    assert (scratch / "table.ibd").read_bytes() == b"rows"


def test_a_child_that_was_just_killed_does_not_keep_the_run_open(scratch):
    # It has much memory to give back, so it is still exiting when its parent looks.
    script = """
import os, time
ready, done = os.pipe()
child = os.fork()
if child == 0:
    ballast = b"x" * (512 << 20)
    os.fsync(os.open(".", os.O_RDONLY))
    os.write(done, b"!")
    time.sleep(60)
os.read(ready, 1)
os.kill(child, 9)
os._exit(0)
"""
    assert shim.run(python(script), "noop", cwd=scratch).dump.asked("fsync") == 1


def test_a_refusal_keeps_its_status_when_nobody_reads_stderr():
    with subprocess.Popen(["true"], stdin=subprocess.PIPE) as reader:
        reader.wait()
        env = shim.clean_environment() | shim.settings("nop")
        assert subprocess.run(["true"], env=env, stderr=reader.stdin).returncode == 125
