"""The slowest calls, and traces that keep only slow ones."""

import json
import re
import time

import pytest
from support import shim
from support.act import act
from support.build import ROOT
from support.live import Live

OLD_DUMP = ROOT / "tests/tool/samples/dump-1.json"
NAME = 'slow\x1b[2J"\n'
# A loaded machine can hold up any call, so only the order and the lower bounds are certain.
RULES = "delay:time=300ms+noop@slow*; noop"


def test_the_dump_the_table_and_top_name_the_slowest_call(scratch):
    with Live(scratch, "-p", RULES) as run:
        run.do("a = create('a'); [sync(a) for _ in range(100)]")
        began = time.time()
        child = run.ask(f"os.wait()[0] if os.fork() else os._exit(not sync(create({NAME!r})))")
        ended = time.time()
        top = shim.tool("top", "-n1", "-d0.1", run.pid).stdout
        slowest = run.finish()["slowest"]
    durations = [each["duration_ns"] for each in slowest]
    assert len(slowest) == 20 and durations == sorted(durations, reverse=True)
    (call,) = (each for each in slowest if each["pid"] == child and each["call"] == "fsync")
    assert (call["role"], call["path"]) == ("python3", str(scratch / NAME))
    assert shim.lasted(call["duration_ns"], 0.3) and began - 0.01 <= call["time"] <= ended - 0.29

    table = shim.tool("stats", scratch / "dump.json").stdout
    clock = time.strftime("%H:%M:%S", time.gmtime(call["time"]))
    for text in (table, top):
        assert re.search(rf"^{clock}\.\d+ .* {child} +python3 +fsync +\S*slow\\x1b", text, re.M)
        assert "\x1b" not in text
    again = json.loads(shim.tool("stats", "-j", scratch / "dump.json").stdout)
    assert again["slowest"] == slowest


def test_they_are_exactly_the_slowest_of_the_trace(scratch):
    script = "create a fork commit 200 join fork commit 200 join commit 200"
    result = shim.run(act(script), "noop", cwd=scratch, trace=True)
    traced = sorted((int(row["duration"]) for row in result.trace), reverse=True)
    assert [each["duration_ns"] for each in result.dump["slowest"]] == traced[:20]


def test_an_old_dump_does_not_claim_to_have_none():
    assert "Slowest" not in shim.tool("stats", OLD_DUMP).stdout
    assert "slowest" not in json.loads(shim.tool("stats", "-j", OLD_DUMP).stdout)


@pytest.mark.parametrize("way", ["option", "variable", "seccomp"])
def test_a_trace_of_slow_calls_leaves_the_others_to_the_dump(scratch, way):
    options = [] if way == "variable" else ["--slower-than", "200ms"]
    options += ["--via", "seccomp"] if way == "seccomp" else []
    env = {"SYNCSHIM_TRACE_SLOWER_THAN": "0.2s"} if way == "variable" else {}
    with Live(scratch, "-p", RULES, "-t", "trace.csv", *options, env=env) as run:
        run.do("a = create('a'); [sync(a) for _ in range(100)]; sync(create('slow'))")
        assert run.finish().asked("fsync") == 101
    limit, *rows = shim.read_trace(scratch / "trace.csv")
    assert (limit["call"], limit["duration"]) == ("slower_than", "200000000")
    assert all(int(row["duration"]) > 2e8 for row in rows)
    assert ("fsync", str(scratch / "slow")) in [(row["call"], row["path"]) for row in rows]


def test_a_slow_call_is_in_the_trace_while_the_run_goes_on(scratch):
    (scratch / "trace.csv").write_text("an earlier trace\n" * 1000)
    with Live(scratch, "-p", RULES, "-t", "trace.csv", "--slower-than", "200ms") as run:
        run.do("sync(create('slow'))")
        so_far = shim.read_trace(scratch / "trace.csv")
        run.finish()
    assert ("fsync", str(scratch / "slow")) in [(row["call"], row["path"]) for row in so_far]
    assert shim.read_trace(scratch / "trace.csv")[: len(so_far)] == so_far


def test_a_bad_limit_stops_the_run_before_it_starts(scratch):
    for options, reason in {
        "-t t.csv --slower-than soon": "bad value 'soon' for --slower-than",
        "-t t.csv --slower-than 5": "bad value '5' for --slower-than",
        "--slower-than 5ms": "needs -t",
    }.items():
        result = shim.tool("run", *options.split(), "touch", "ran", cwd=scratch, check=False)
        assert result.returncode == 125 and reason in result.stderr
    env = {"SYNCSHIM_TRACE_SLOWER_THAN": "-1ms"}
    result = shim.run(["touch", "ran"], cwd=scratch, env=env, trace=True, check=False)
    assert "for SYNCSHIM_TRACE_SLOWER_THAN" in result.stderr and not (scratch / "ran").exists()
