import csv
import itertools
import json
import os
import random
import re
from html.parser import HTMLParser

import pytest
from support import shim
from support.act import act
from support.build import ROOT, TOOL

OLD_TRACE = ROOT / "tests/contract/samples/trace-1.csv"
HEADING = "time,pid,role,call,path,offset,length,rule,duration,result,target,inode,class,flags"


def row(ms, pid=1, role="backend", call="fsync", path="/db/f", took_ms=1, kind="data"):
    time = f"{1_800_000_000 + ms // 1000}.{ms % 1000:03}000000"
    return [time, pid, role, call, path, "", "", "pass", took_ms * 10**6, 0, "", "", kind, ""]


def trace_of(scratch, rows):
    trace = scratch / "trace.csv"
    with trace.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        csv.writer(file).writerows([HEADING.split(","), *rows])
    return trace


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text = source, [], ""
        self.feed(source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def convert(trace, scratch):
    """The complete events, the names of the tracks, and the page."""
    shim.tool("timeline", trace, "-o", scratch / "t.json", "-o", scratch / "t.html")
    events = json.loads((scratch / "t.json").read_text("utf-8"))["traceEvents"]
    tracks = {
        each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"
    }
    page = Page((scratch / "t.html").read_text("utf-8"))
    return [each for each in events if each["ph"] == "X"], tracks, page


def test_each_call_of_a_run_is_one_event_on_its_processs_track(scratch):
    script = "create x-wal commit 3 fork name writer create data commit 2 join"
    trace = scratch / "trace.csv"
    shim.tool("run", "-p", "noop", "-t", trace, *act(script), cwd=scratch)
    rows = sorted(shim.read_trace(trace), key=lambda row: row["time"])
    events, tracks, page = convert(trace, scratch)
    start = int(rows[0]["time"].replace(".", ""))
    for event, call in zip(events, rows, strict=True):
        assert (event["name"], event["cat"]) == (call["call"], call["class"])
        assert (event["pid"], event["args"]["path"]) == (int(call["pid"]), call["path"])
        assert event["ts"] == (int(call["time"].replace(".", "")) - start) / 1000
        assert event["dur"] == int(call["duration"]) / 1000
    assert sorted(tracks.values()) == ["act", "writer"]
    assert f"{len(rows)} calls of 2 processes" in page.text


def test_calls_that_overlap_never_share_a_line(scratch):
    dice = random.Random(1)
    rows = [row(dice.randrange(500), dice.choice((1, 2)), took_ms=n % 20) for n in range(400)]
    events, _, _ = convert(trace_of(scratch, rows), scratch)
    lines = {}
    for event in events:
        lines.setdefault(event["tid"], []).append(event)
    assert len(events) == 400 and 2 < len(lines) < 40
    for line in lines.values():
        for one, next_one in itertools.pairwise(line):
            assert one["pid"] == next_one["pid"] and one["ts"] + one["dur"] <= next_one["ts"]


def test_the_page_shows_a_spike_when_and_where_it_was(scratch):
    rows = [row(ms, role=f"role{ms % 3000 // 100}") for ms in range(0, 10_000, 100)]
    rows.append(row(7500, 7, "checkpointer", "fdatasync", "/db/log", 100, "wal"))
    _, _, page = convert(trace_of(scratch, rows), scratch)
    assert "fdatasync on /db/log, by checkpointer (process 7). It began at 7.500 s" in page.text
    assert "wal 1 call, 100 ms in all" in page.text and "data 100 calls, 100 ms in all" in page.text
    assert "20 other roles" in page.text and "7.500 s08:00:07.500100 ms7checkpointer" in page.text
    dots = [tag["d"] for name, tag in page.tags if name == "path" and tag["class"] == "sync"]
    assert len(dots) == 2 + 12
    left, top = map(float, re.fullmatch(r"M(\S+) (\S+)h0", dots[2]).groups())
    assert left == pytest.approx(75.75, abs=0.5) and top == pytest.approx(100 / 3, abs=0.1)


def test_names_stay_text(scratch):
    name = '</svg><script>alert(1)</script>",\n{{ 1/0 }}\x1b\udcff'
    events, tracks, page = convert(
        trace_of(scratch, [row(0, role=name, call=name, path=name, kind=name)]), scratch
    )
    spelled = name.replace("\udcff", r"\xff")
    assert events[0]["args"]["path"] == events[0]["name"] == tracks[1] == spelled
    assert "script" not in [tag for tag, _ in page.tags] and "\x1b" not in page.source
    assert r'on </svg><script>alert(1)</script>",\n{{ 1/0 }}\x1b\xff' in page.text


def test_an_old_trace_gets_its_classes_from_its_paths(scratch):
    trace = scratch / "old.csv"
    trace.write_text(OLD_TRACE.read_text().replace("/db/a", "/db/x-wal", 2))
    events, _, _ = convert(trace, scratch)
    assert len(events) == len(shim.read_trace(OLD_TRACE))
    assert [event["cat"] for event in events[:3]] == ["wal", "wal", "other"]


@pytest.mark.parametrize(
    "role, written", [("=A+b", "'=A+b"), ("@A(1,2)", "'@A(1,2)"), ("'a", "'a")]
)
def test_a_role_is_no_formula_in_the_trace_and_is_itself_in_the_timeline(scratch, role, written):
    trace = scratch / "trace.csv"
    shim.tool("run", "-t", trace, *act("name", role, "create", "file", "commit", "1"), cwd=scratch)
    assert {row["role"] for row in shim.read_trace(trace)} == {written}
    assert list(convert(trace, scratch)[1].values()) == [role]


def test_a_trace_that_a_spreadsheet_saved_again(scratch):
    trace = trace_of(scratch, [row(0), row(1500, path="/db/é")])
    clean = convert(trace, scratch)[0]
    text = trace.read_text("utf-8").replace(",", ";").replace(".000000000", "")
    trace.write_text("My trace\n\n" + text.replace(".500000000", ",5") + ";;;\n", "utf-16")
    assert convert(trace, scratch)[0] == clean


def test_a_trace_with_spaces_after_its_commas_through_a_pipe(scratch):
    trace = trace_of(scratch, [row(0), row(1500, path="/db/a b")])
    clean = convert(trace, scratch)[0]
    spaced = trace.read_text().replace(",", ", ")
    shim.bare([TOOL, "timeline", "-", "-o", scratch / "piped.json"], stdin=spaced)
    assert json.loads((scratch / "piped.json").read_text())["traceEvents"][:2] == clean


def test_times_that_a_spreadsheet_rounded_are_pointed_out(scratch):
    trace = trace_of(scratch, [row(1), row(1500)])
    assert not shim.tool("timeline", trace, "-o", scratch / "t.html").stderr
    trace.write_text(re.sub(r"\.\d{9}", "", trace.read_text()))
    assert "lost their decimals" in shim.tool("timeline", trace, "-o", scratch / "t.html").stderr
    assert "lost their decimals" in (scratch / "t.html").read_text("utf-8")


def test_the_page_says_that_quick_calls_are_missing_even_if_all_are(scratch):
    trace = scratch / "trace.csv"
    shim.tool("run", "-t", trace, "--slower-than", "50s", *act("create a commit 1"), cwd=scratch)
    events, _, page = convert(trace, scratch)
    assert not events and "no calls" in page.text and "calls that took over 50 s" in page.text


@pytest.mark.parametrize(
    "rows, output, reason",
    [
        ([row(0), row(1)[:5]], "t.json", "line 3: the row has 5 fields"),
        ([row(0, took_ms=-1)], "t.json", "line 2: the duration is negative"),
        ([row(0, pid=10**19)], "t.json", "line 2: a number is too large"),
        ([row(0, call="")], "t.json", "line 2: there is nothing under 'call'"),
        ([row(0)], "t.png", "must end in .html"),
    ],
)
def test_bad_input_is_named_and_leaves_the_output_alone(scratch, rows, output, reason):
    (scratch / output).write_text("earlier")
    result = shim.tool("timeline", trace_of(scratch, rows), "-o", scratch / output, check=False)
    assert result.returncode == 125 and reason in result.stderr
    assert (scratch / output).read_text() == "earlier" and len(os.listdir(scratch)) == 2
