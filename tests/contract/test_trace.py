"""The CSV trace has one row for each call that the program asked for."""

import errno
import re
import time
from collections import Counter
from pathlib import Path

from support import shim
from support.act import act
from support.build import program

SAMPLE = Path(__file__).with_name("samples") / "trace-1.csv"
SAMPLE_RULES = "noop@a,b; fdatasync@class=dir"
SAMPLE_SCRIPT = "create a commit 1 fork name helper create 'c,\"d\"' commit 1 join open . fsync 1"


def test_the_format_is_still_that_of_the_kept_sample(scratch):
    def steady(rows, directory):
        for row in rows:
            assert re.fullmatch(r"\d+\.\d{9} \d+ \d+", "{time} {pid} {duration}".format_map(row))
            path = row["path"].removeprefix(directory)
            if row["call"] != "create":
                yield list((row | {"time": "", "pid": "", "duration": "", "path": path}).items())[
                    :10
                ]

    trace = shim.run(act(SAMPLE_SCRIPT), SAMPLE_RULES, cwd=scratch, trace=True).trace
    assert list(steady(trace, str(scratch))) == list(steady(shim.read_trace(SAMPLE), "/db"))


def test_the_trace_agrees_with_the_dump(policy, scratch):
    command = [program("hazards/shuffle"), 7, 3000]
    result = shim.run(command, policy.rules, cwd=scratch, env=policy.env, trace=True)
    calls = result.dump["calls"]
    assert Counter(row["call"] for row in result.trace) == {n: calls[n]["count"] for n in calls}
    failed = Counter(row["call"] for row in result.trace if int(row["result"]) < 0)
    assert failed == {name: calls[name]["errors"] for name in calls if calls[name]["errors"]}
    moved = sum(max(0, int(row["result"])) for row in result.trace if row["call"] == "pwrite")
    assert moved == calls["pwrite"]["bytes"]


def test_rows_of_a_killed_process_are_kept_without_statistics_too(scratch):
    began = time.time()
    command = act("create file fork commit 3000 kill join commit 1")
    result = shim.run(command, "noop", cwd=scratch, trace=True, stats=False)
    rows = [row for row in result.trace if row["call"] == "fsync"]
    assert [int(row["pid"]) == result.pid for row in rows] == [False] * 3000 + [True]
    assert began <= float(rows[0]["time"]) <= float(rows[-1]["time"]) <= time.time()


def test_a_failed_call_gives_minus_errno(scratch):
    command = act("create file fsync 1")
    trace = shim.run(command, "fail:errno=ENOSPC", cwd=scratch, trace=True, check=False).trace
    assert [int(row["result"]) for row in trace if row["call"] == "fsync"] == [-errno.ENOSPC]


def test_a_new_run_replaces_a_longer_trace(scratch):
    env = {"SYNCSHIM_TRACE": "trace.csv"}
    for commits in (500, 2):
        shim.run(act(f"create file commit {commits}"), "noop", cwd=scratch, env=env)
    assert sum(row["call"] == "fsync" for row in shim.read_trace(scratch / "trace.csv")) == 2


def test_rows_of_every_length_are_whole(scratch):
    names = [f'{"d" * 100}/{"x" * length},"' for length in range(1, 250)]
    (scratch / ("d" * 100)).mkdir()
    trace = shim.run(["touch", *names], cwd=scratch, trace=True).trace
    found = [(row["path"], row["class"], row["flags"]) for row in trace if row["call"] == "open"]
    assert found[-len(names) :] == [(f"{scratch}/{name}", "other", "") for name in names]
