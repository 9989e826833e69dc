import re

import pytest
import terminal
from support import shim
from support.build import TOOL
from support.processes import wait_until

# A burst of syncs on one file, then slow ones on another until told to stop.
SERVER = """
import os, time
old, new = (os.open(name, os.O_CREAT) for name in ("old", "new\\x1b[2Jé"))
for _ in range(1000):
    os.fsync(old)
print("ready", flush=True)
while not os.path.exists("stop"):
    os.fsync(new)
"""


@pytest.fixture
def server(background, scratch):
    env = shim.settings("delay:time=20ms+noop@new*; noop", scratch / "dump.json")
    process = background(["/usr/bin/python3", "-c", SERVER], env=env)
    assert process.stdout.readline() == "ready\n"
    return process


def test_rates_and_latencies_cover_only_the_last_interval(server):
    frames = shim.tool("top", "-n", 2, "-d", "1.5", server.pid).stdout
    rows = re.findall(r"^fsync +([\d.]+) +(\S+) +- +([\d.]+) (\w+)", frames, re.M)
    assert len(rows) == 2 and "/old" not in frames and "\x1b" not in frames
    for asked, issued, median, unit in rows:
        assert 0 < float(asked) <= 52 and issued == "0" and unit == "ms" and float(median) > 19


def test_in_a_terminal(server, scratch):
    with terminal.opened(scratch) as screen:
        screen.run(TOOL, "top", "-d", "0.2", server.pid)
        screen.expect("NOT durable under delay")
        wait_until(lambda: re.search(r"FILE.*\n.*new.*\n\n", screen.screen()), "an update")
        screen.press("Space")
        paused = screen.expect("PAUSED")
        assert r"new\x1b[2Jé" in paused
        screen.tmux("resize-window", "-x", 40, "-y", 6)
        screen.press("NPage", "NPage", "NPage")
        assert "Run " not in screen.expect("FILE")
        screen.tmux("resize-window", "-x", 80, "-y", 24)
        assert "\n".join(paused.splitlines()[:4]) in screen.expect("Run ")
        screen.press("q")
        assert "CALL" not in screen.expect("status=0")


def test_it_ends_with_the_run(server, scratch):
    with terminal.opened(scratch) as screen:
        screen.run(TOOL, "top", "-d", "0.2", server.pid)
        screen.expect("q quits")
        (scratch / "stop").touch()
        assert "The run has ended" in screen.expect("status=0")


def test_ctrl_c_restores_the_terminal(server, scratch):
    with terminal.opened(scratch) as screen:
        screen.run(TOOL, "top", server.pid)
        screen.expect("q quits")
        screen.press("C-c")
        assert "q quits" not in screen.expect("ready>")


def test_several_runs_are_listed_instead_of_one_being_guessed(server, background, scratch):
    other = background(["sh", "-c", "echo; sleep 600"], env=shim.settings("pass", scratch / "b"))
    other.stdout.readline()
    result = shim.tool("top", "-n", 1, check=False)
    assert result.returncode == 125
    assert {str(server.pid), str(other.pid)} <= set(result.stdout.split())
