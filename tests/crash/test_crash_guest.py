"""crashtest in the guest. Booting is slow under emulation, so one test sees as much as it can."""

import shlex
import signal
import subprocess

import pytest
from crash_support import JOURNAL, assert_safe, crashtest, every_nth, interrupted, variants


def test_the_guest_cuts_under_a_plugin_until_it_is_interrupted(scratch):
    policies = ["-pevery_nth:n=1", "-pevery_nth:n=1000000", "--plugin", every_nth(scratch)]
    arguments = ["-w", JOURNAL, *policies, "-n999", "-d0.5", "--accel=tcg"]
    status, table, saved = interrupted(arguments, 2, signal.SIGTERM, scratch)
    assert status == 128 + signal.SIGTERM and "lost commits" in table
    assert (saved["engine"], saved["guest"]["accelerator"]) == ("guest", "tcg")
    every, none = saved["variants"]
    assert every["acknowledged"] > 0 and every["lost"] == 0
    assert none["lost"] > 0 and none["rewritten"] >= none["acknowledged"]


@pytest.mark.long
def test_postgresql_loses_commits_only_under_noop():
    seen = variants("-w", "pgbench", "-ppass", "-pnoop", "-n1", "-d10", "--accel=tcg")
    assert_safe(seen["pass"])
    assert seen["noop"]["lost"] > 0


@pytest.mark.long
def test_a_command_is_cut_in_the_guest_where_replay_cannot_run(scratch):
    without_root = ["unshare", "--map-user=1000", "--map-group=1000"]
    options = ["-n1", "-d9999", "--keep", scratch, "--check=read n && test -s $n"]
    done = crashtest(*options, "--", "sh", "-c", "date >file; echo file", under=without_root)
    assert done.returncode == 0, done.stderr
    assert "using the guest" in done.stderr and "needs root" in done.stderr
    again = shlex.split(done.stdout.splitlines()[-1])
    assert subprocess.run([*without_root, *again], capture_output=True).returncode == 1
