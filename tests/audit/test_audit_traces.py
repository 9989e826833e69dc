"""Auditing a trace that was recorded earlier."""

import pytest
from audit_support import HEADING, audit, codes, found, python, row, save_trace
from support import build, shim

DIRTY = [row("write", "/d/a", 5, result=1), row("rename", "/d/a", 5, target="/d/b")]


def record(scratch, command, *options):
    shim.tool("run", "-q", "-t", "t.csv", "-o", "t.json", *options, "--", *command, cwd=scratch)
    return scratch / "t.csv"


def refusal(*arguments):
    done = shim.tool("audit", *arguments, check=False)
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


def test_only_the_dump_makes_the_audit_complete(scratch):
    trace = record(scratch, python("mapped('a'); rename('a', 'b'); save('c')"))
    alone, both = audit(trace), audit(trace, "--dump", scratch / "t.json")
    assert found(alone, scratch) == ["directory_unsynced c"]
    assert (alone["complete"], codes(alone)) == (False, ["unseen_writes", "no_dump"])
    assert found(both, scratch) == ["directory_unsynced c", "renamed_dirty b"] and both["complete"]


@pytest.mark.parametrize(
    "separator, ending, encoding",
    [(", ", "\n", "utf-8"), (";", "\r\n", "utf-8-sig"), ("\t", "\r\n", "utf-16")],
)
def test_a_trace_that_was_saved_again(scratch, separator, ending, encoding):
    lines = ["A title", HEADING, *DIRTY, "", ""]
    text = ending.join(lines).replace(",", separator).replace(".000000000", "")
    (scratch / "t.csv").write_bytes(text.encode(encoding))
    assert found(audit(scratch / "t.csv"), "/d") == ["renamed_dirty b"]


def test_a_released_trace_is_checked_only_for_retries(scratch):
    text = (build.ROOT / "tests/contract/samples/trace-1.csv").read_text()
    rows = [row("fsync", "/d/a", 5, result=result) for result in (-5, 0)]
    (scratch / "t.csv").write_text(text + "".join(f"{each.rsplit(',', 4)[0]}\n" for each in rows))
    report = audit(scratch / "t.csv")
    assert found(report, "/d") == ["sync_retried a"] and "old_trace" in codes(report)


def test_an_interrupted_sync_may_be_repeated(scratch):
    rows = [row("fsync", "/d/a", 5, result=result) for result in (-4, 0)]
    assert audit(save_trace(scratch / "t.csv", rows))["findings"] == []


def test_a_sorted_trace_is_doubted(scratch):
    trace = record(scratch, python("save('a'); sync('.')"))
    assert codes(audit(trace)) == ["no_dump"]
    rows = trace.read_text().splitlines()[1:]
    assert "out_of_order" in codes(audit(save_trace(trace, rows[::-1])))


def test_a_trace_that_lacks_calls_is_refused(scratch):
    assert "--slower-than" in refusal(record(scratch, ["sync", "."], "--slower-than=1us"))
    trace = record(scratch, ["sync", "."], "--via=seccomp")
    assert "--watch-writes" in refusal(trace, "--dump", scratch / "t.json")


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("target", "other", "lacks the column 'target'"),
        (",rename,", ",,", "line 3: there is nothing under 'call'"),
        (",900,1,", ",900,n/a,", "line 2: 'n/a' under 'result'"),
        (",pass,900,0,/d/b,1#5,,", "", "line 3: the row has 7 fields"),
    ],
)
def test_a_damaged_trace_is_refused(scratch, old, new, message):
    trace = save_trace(scratch / "t.csv", DIRTY)
    trace.write_text(trace.read_text().replace(old, new))
    assert message in refusal(trace)


def test_moving_a_directory_reports_each_unsynced_write_once(scratch):
    """With a walk of the whole directory at each move, this would also take minutes."""
    rows, moves = list(DIRTY), [("/d", "/e"), ("/e", "/d")]
    rows += [row("create", f"/d/{n}", n) for n in range(10, 10000)]
    for _ in range(10000):
        rows += [row("rename", a, 2, target=b, flags="directory") for a, b in moves]
    (finding,) = audit(save_trace(scratch / "t.csv", rows))["findings"]
    assert (finding["path"], finding["count"]) == ("/d/b", 1)
