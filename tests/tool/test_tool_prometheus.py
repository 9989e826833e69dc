import json
import re

import pytest
from support import shim
from support.build import ROOT
from support.live import Live

pytestmark = pytest.mark.full

OLD_DUMP = ROOT / "tests/tool/samples/dump-1.json"


def metrics(*arguments):
    """The series and their values, once promtool has accepted them."""
    text = shim.tool("stats", "--prometheus", *arguments).stdout
    shim.bare(["promtool", "check", "metrics"], stdin=text)
    samples = [line.rsplit(" ", 1) for line in text.split("\n")[:-1] if not line.startswith("#")]
    series = {name.removeprefix("syncshim_"): float(value) for name, value in samples}
    assert len(series) == len(samples), "Prometheus drops a series that comes twice"
    return series


def test_a_live_run_and_its_dump(scratch):
    with Live(scratch, "--live") as live:
        live.set("delay:time=3ms+noop@class=wal")
        live.do("wal = create('x-wal'); [sync(wal) for _ in range(5)]; sync(create('b'))")
        running = metrics(live.pid)
        dump = live.finish()
    for series in (running, metrics(scratch / "dump.json")):
        assert series['calls_total{call="fsync",side="asked"}'] == 6
        assert series['calls_total{call="fsync",side="issued"}'] == 1
        assert series['class_calls_total{class="wal",call="fsync",side="asked"}'] == 5
        assert series['rule_rewritten_total{rule="delay:time=3ms+noop@class=wal"}'] == 5
        assert (series["durable"], series["policy_changes_total"]) == (0, 1)
        bucket = 'call_duration_seconds_bucket{class="wal",call="fsync",'
        counts = [value for name, value in series.items() if name.startswith(bucket)]
        assert counts == sorted(counts) and counts[-2:] == [5, 5]
        assert series[bucket + 'le="0.0025"}'] == 0
        seconds = series['call_duration_seconds_sum{class="wal",call="fsync"}']
        assert seconds == dump.in_class("wal", "fsync", field="total_ns") / 1e9


def test_the_series_do_not_grow_with_files_or_processes(scratch):
    counts = []
    with Live(scratch, "-p", "delay:time=30ms+noop@busy*; noop") as run:
        run.do("[sync(create(f'busy{n}')) for n in range(10)]")
        for files in (20, 500):
            run.do(f"[sync(create(f'f{{n}}')) for n in range({files})]")
            run.do("[os.wait() if os.fork() else os._exit(not sync(3)) for _ in range(5)]")
            counts.append(sum(not name.startswith("warnings") for name in metrics(run.pid)))
        paths = set(re.findall(r'path="(.*?)"', "".join(metrics("--files", 3, run.pid))))
        assert "path=" not in "".join(metrics("--files", 0, run.pid))
        run.finish()
    assert abs(counts[0] - counts[1]) <= 4 * 10 * 4 and counts[1] < 400 and len(paths) == 3


def test_names_stay_text(scratch):
    names = [b'a"} 1\nsyncshim_durable 1', b"b\\", b"c\x1b\xff", b"c\\x1b\\xff", "é".encode()]
    with Live(scratch, "-p", 'noop@"*; noop') as run:
        run.do(f"[sync(create(name)) for name in {names}]")
        running = metrics("--files", "all", run.pid)
        run.finish()
    for series in (running, metrics("--files", "all", scratch / "dump.json")):
        assert series["durable"] == 0
        for label in (r"a\"} 1\nsyncshim_durable 1", r"b\\", r"c\\x1b\\xff", "é"):
            labels = f'path="{scratch}/{label}",class="other",call="fsync",side="asked"'
            assert series[f"file_calls_total{{{labels}}}"] == 1


def test_an_old_dump_even_with_two_rules_that_read_alike(scratch):
    dump = json.loads(OLD_DUMP.read_text())
    rule = dump["rules"][0]
    dump["rules"].append(rule | {"rewritten": 7})
    (scratch / "old.json").write_text(json.dumps(dump))
    series = metrics(scratch / "old.json")
    for call, figures in dump["calls"].items():
        assert series[f'calls_total{{call="{call}",side="asked"}}'] == figures["count"]
    assert series[f'rule_rewritten_total{{rule="{rule["rule"]}"}}'] == rule["rewritten"] + 7
    assert "slowest_call_seconds" not in series
