"""What a reader of a published comparison needs: the answer, the labels and the evidence."""

import html
import json
import re

import pytest

from syncshim.compare import answer, tables
from syncshim.compare.results import Counts, Results, Run, Variant
from syncshim.compare.wording import pieces

SMALL = """
[durable]
sync = on
[drive]
show_load generator --into "$DATA/f" 'two words'
echo 7 >"$RUN/grown"
ln -s /etc/passwd "$RUN/link"
echo the summary
shim sh -c 'echo x >"$DATA/f" && sync "$DATA/f"'
[counters]
echo "log bytes $((100 + $(cat "$RUN/grown" 2>/dev/null || echo 0)))"
echo "idle 3"
[effective]
printf '%s\\n' 'version Small <1.0>' 'show page' page=4096 sync=on password=secret
"""


def variant(label, speeds, durable=True, **more):
    counts = Counts(durable, 1, 1, 1, 1, {}, {}, {}, [], [])
    runs = [Run(n, speed, 1.0, counts=counts) for n, speed in enumerate(speeds, 1)]
    return Variant("pass", label, runs=runs, **more)


BASE = (100, 101, 99, 100)


@pytest.mark.parametrize(
    "others, expected",
    [
        (
            [variant("b", (200, 202, 198, 200), durable=False)],
            "b had 2.00 times the speed of a (95% interval 2.00 to 2.00), but is not durable.",
        ),
        (
            [variant("b", (150, 152, 148, 150)), variant("c", (300, 303, 297, 300), durable=None)],
            "c had 3.00 times the speed of a (95% interval 3.00 to 3.00), but may or may not be"
            " durable; b had 1.50 times the speed of a (95% interval 1.49 to 1.51), and is"
            " durable.",
        ),
        (
            [variant("b", (101, 100, 100, 99))],
            "b had 1.00 times the speed of a (95% interval 0.982 to 1.02), which is no detectable"
            " difference.",
        ),
        (
            [variant("b", BASE), variant("c", (50, 51, 49, 50), disk="hdd")],
            "No variant was detectably better than a (beware: modelled disk).",
        ),
        (
            [variant("b", (200,))],
            "b had 2.00 times the speed of a, but there were too few rounds to tell that from"
            " chance.",
        ),
        (
            [variant("b", (), failure="[start] failed")],
            "No variant could be compared with a (beware: failed, b is not ranked).",
        ),
    ],
)
def test_the_answer_claims_no_more_than_the_table(others, expected):
    assert answer.sentence(Results([variant("a", BASE), *others], "w")) == expected


def test_a_label_breaks_inside_a_name_only_where_that_cannot_fit():
    label = "a:b=1,000,checkpoint_completion_target=0.9"
    assert pieces(label) == ["a:", "b=", "1,000,", "checkpoint_completion_target=", "0.9"]
    assert pieces(label, 20)[3:6] == ["checkpoint_", "completion_", "target="]


def test_a_note_keeps_labels_with_commas_apart():
    others = [variant(f"{name}, ssd", BASE, risks=["why"]) for name in "bc"]
    notes = tables.notes(Results([variant("a", BASE), *others], "w"))
    assert "b, ssd; c, ssd: Not durable: why." in notes


def test_the_report_has_the_evidence_and_no_other_setting(compare):
    mine = compare.workload(SMALL)
    first, second = compare.variants(
        *("-w", mine, "-p", "pass", "-p", "noop", "--label", "<i>fast</i>", "--report", "r.html")
    )
    assert (first["label"], second["label"]) == ("pass", "<i>fast</i>")
    assert first["server"] == "Small <1.0>"
    assert first["effective"] == {"page": "4096", "sync": "on"}
    assert first["load_command"] == "generator --into $DATA/f 'two words'"
    assert first["runs"][0]["counters"] == {"log bytes": 7, "idle": 0}

    page = (compare.directory / "r.html").read_text().replace("<wbr>", "")
    assert "secret" not in page and "<i>" not in page
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2])).split())
    assert re.match(r"mine <i>fast</i> had [\d.]+ times the speed of pass", text)
    for part in ("Server Small <1.0>", "noop in <i>fast</i>", "page 4096", "log bytes 7.00 7.00"):
        assert part in text
    assert "not tracked: idle." in text and "idle 0" not in text
    assert re.search(r"Each round pass round tps 1 [\d.,]+ <i>fast</i> round tps 1 ", text)


@pytest.mark.parametrize("step", ["exit 3", "echo many words", "echo x nan"])
def test_counters_that_cannot_be_read_cost_only_themselves(compare, step):
    first, _ = compare.variants("-w", compare.workload(f"[drive]\n:\n[counters]\n{step}\n"))
    assert not first["failure"] and first["runs"][0]["counters"] == {}
    assert any("counters are missing" in note for note in first["notes"])


def test_a_label_stays_with_its_policy_on_every_axis(compare):
    arguments = ("-p", "noop", "--label", "quick", "-p", "noop", "--vary", "a=1,2", "--", "true")
    labels = [each["label"] for each in compare.variants(*arguments)]
    assert labels == ["quick, a=1", "noop, a=1", "quick, a=2", "noop, a=2"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--label a -p pass", "names the -p before it"),
        ("-p pass --label a --label b", "two labels"),
        ("-p pass --label a -p noop --label a", "given twice"),
        ("-p pass --label=", "is empty"),
    ],
)
def test_a_label_that_names_nothing_is_refused(compare, arguments, message):
    result = compare(*arguments.split(), "--", "true", check=False)
    assert result.returncode == 125 and message in result.stderr


def test_keep_saves_each_runs_logs_and_dump_and_replaces_nothing(compare):
    arguments = ("-w", compare.workload(SMALL), "--keep", "kept", "-p", "noop", "--label", "../x")
    compare.variants(*arguments)
    kept = compare.directory / "kept"
    assert sorted(path.name for path in kept.iterdir()) == ["1-pass", "2-..-x"]
    run = kept / "2-..-x" / "round-1"
    assert json.loads((run / "stats.json").read_text())["policy"] == "noop"
    assert (run / "drive.log").read_text() == "the summary\n"
    assert not (run / "link").exists()
    again = compare(*arguments, check=False)
    assert again.returncode == 125 and "holds an earlier run" in again.stderr


def test_keep_saves_the_log_of_a_run_that_failed(compare):
    mine = compare.workload('[drive]\necho why >"$RUN/server.log"\nexit 1\n')
    compare.variants("-w", mine, "--keep", "kept", check=False)
    assert (compare.directory / "kept/1-pass/round-1/server.log").read_text() == "why\n"


@pytest.mark.full
def test_postgres_describes_itself(compare):
    arguments = ("-O", "scale=1", "-O", "checkpoint=10", "--no-check", "-s", "wal_compression=on")
    first, _ = compare.variants("-w", "pgbench", *arguments)
    assert re.match(r"PostgreSQL \d+", first["server"])
    assert first["effective"]["wal_sync_method"] == "fdatasync"
    assert first["effective"]["data_checksums"] == "on"
    assert first["effective"]["wal_compression"] in ("on", "pglz")
    assert re.match(r"pgbench .*-c 4 -T 1", first["load_command"])
    run = first["runs"][0]
    grown = {name.partition(".")[2]: figure for name, figure in run["counters"].items()}
    assert grown["wal_records"] >= 5 * run["transactions"]
    assert grown.get("checkpoints_req", grown.get("num_requested")) == 1
