"""Saved results, drawn again in every form."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from syncshim.compare import results, tables, wording

SAMPLE = Path(__file__).with_name("results-v1.json")
AWKWARD = '=<script>x("a|b")</script> $\\frac$ \x1b[2J'

# Runs once the page has loaded, and leaves what the browser made of it in the title.
PROBE = """<script>onload = () => document.title = JSON.stringify({
    drawn: [...document.images].map(image => image.naturalWidth > 0),
    fetched: performance.getEntriesByType("resource").length,
    scripts: document.scripts.length,
    overflow: document.documentElement.scrollWidth > innerWidth,
    hidden: [...document.querySelectorAll("td")].some(
        cell => cell.getBoundingClientRect().right > innerWidth),
    rows: document.querySelector("tbody").rows.length})</script>"""


def edited(compare, **changes):
    """Return the sample with its second variant changed."""
    document = json.loads(SAMPLE.read_text())
    document["variants"][1].update(changes)
    path = compare.directory / "edited.json"
    path.write_text(json.dumps(document))
    return path


def crashtest(compare, **entry):
    found = {"policy": "noop", "cuts": 10, "acknowledged": 1200, "lost": 412, "corrupt": 3} | entry
    document = {"format": "syncshim-crashtest", "version": 1, "workload": "pgbench-checkpoint"}
    path = compare.directory / "crash.json"
    path.write_text(json.dumps(document | {"variants": [found]}))
    return path


def test_version_1_gives_the_figures_that_it_was_saved_with(compare):
    again = json.loads(compare("--load", SAMPLE, "--json").stdout)["variants"]
    for saved, variant in zip(json.loads(SAMPLE.read_text())["variants"], again, strict=True):
        assert variant["metrics"]["tps"] == pytest.approx(saved["metrics"]["tps"])
        for key in ("policy", "verdict", "rank", "durable"):
            assert variant[key] == saved[key]
        for old, new in zip(saved["runs"], variant["runs"], strict=True):
            assert old.pop("counts").items() <= new["counts"].items()
            assert old.items() <= new.items()


def test_another_metric_can_be_judged_afterwards(compare):
    table = compare("--load", SAMPLE, "--metric", "p99", "--markdown", "-").stdout
    assert "p99 ratio" in table and "max ms (95% interval)" in table


def test_labels_stay_text(compare):
    path = edited(compare, label=AWKWARD)
    assert "\x1b" not in compare("--load", path).stdout
    rows = list(csv.DictReader(io.StringIO(compare("--load", path, "--csv", "-").stdout)))
    assert rows[1]["variant"] == "'" + AWKWARD.replace("\x1b", r"\x1b")
    assert float(rows[1]["tps_ratio_low"]) < float(rows[1]["tps_ratio"])
    lines = compare("--load", path, "--markdown", "-").stdout.splitlines()
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines[:4]}) == 1
    assert "\\<script\\>" in lines[3]


@pytest.mark.parametrize("width", [pytest.param(500, marks=pytest.mark.long), 1000])
def test_the_report_stands_alone_in_a_browser(compare, width):
    page = compare.directory / "report.html"
    # Two rounds that disagree give the widest intervals, and this metric the most columns.
    runs = json.loads(SAMPLE.read_text())["variants"][1]["runs"][:2]
    runs[0]["latency_ms"] = {name: 30 * ms for name, ms in runs[0]["latency_ms"].items()}
    saved = edited(compare, label=AWKWARD + "x" * 200, runs=runs)
    compare("--load", saved, "--metric", "p99", "--report", page)
    assert not re.search(r"https?:|<link|<script|\x1b", page.read_text())
    page.write_text(page.read_text().replace("</body>", PROBE + "</body>"))
    browser = [shutil.which("chromium") or "chromium", "--headless", "--disable-gpu"]
    browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser += ["--disable-quic", "--no-first-run", f"--user-data-dir={compare.directory}/profile"]
    browser += [f"--window-size={width},800"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    shown = subprocess.run(
        [*browser, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=300
    )
    assert json.loads(re.findall("<title>(.*)</title>", shown.stdout)[0]) == {
        "drawn": [True] * 5,
        "fetched": 0,
        "scripts": 1,
        "overflow": False,
        "hidden": False,
        "rows": len(json.loads(SAMPLE.read_text())["variants"]),
    }


def test_a_report_is_drawn_even_if_the_baseline_failed(compare):
    document = json.loads(SAMPLE.read_text())
    document["variants"][0].update(failure="[start] ended with status 1", runs=[])
    (compare.directory / "failed.json").write_text(json.dumps(document))
    assert compare("--load", "failed.json", "--report", "r.html", check=False).returncode == 1
    assert "no baseline" in (compare.directory / "r.html").read_text()


def test_a_crashtest_stands_beside_the_variant_that_it_tested(compare):
    rows = compare("--load", SAMPLE, "--crashtest", crashtest(compare)).stdout.splitlines()
    assert [row.split()[0] for row in rows if "lost 412 of 1,200, 3 corrupt" in row] == ["noop"]
    other = crashtest(compare, settings={"fsync": "off"})
    assert "none of these" in compare("--load", SAMPLE, "--crashtest", other, check=False).stderr


def test_a_crashtest_of_the_default_settings_says_nothing_about_others(compare):
    arguments = ("-w", "pgbench-checkpoint", "-s", "fsync=off", "--crashtest", crashtest(compare))
    assert "none of these" in compare(*arguments, check=False).stderr


@pytest.mark.parametrize("lost, corrupt", [(1, 0), (0, 1)])
def test_a_crashtest_that_did_harm_overrules_the_policys_claim(compare, lost, corrupt):
    path = crashtest(compare, policy="pass", lost=lost, corrupt=corrupt)
    found = json.loads(compare("--load", SAMPLE, "--crashtest", path, "--json").stdout)
    assert found["variants"][0]["durable"] is False


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"version": 1', '"version": 2', "has version 2"),
        ("syncshim-compare", "syncshim-stats", "not a result of syncshim compare"),
        ('"runs": [', '"runs": [3, ', "damaged"),
        ('"transactions": ', '"transactions": -', "damaged"),
        ("{", "", "not JSON"),
    ],
)
def test_a_damaged_file_is_refused(compare, old, new, message):
    (compare.directory / "bad.json").write_text(SAMPLE.read_text().replace(old, new))
    result = compare("--load", "bad.json", check=False)
    assert result.returncode == 125 and message in result.stderr


def test_a_narrow_terminal_gets_the_table_in_two_parts(monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    monkeypatch.setenv("COLUMNS", "90")
    lines = tables.as_terminal(results.load(SAMPLE)).splitlines()[1:]
    assert max(map(len, lines)) <= 90
    assert sum(line.startswith("variant") for line in lines) == 2


@pytest.mark.parametrize("value, text", [(0.9996, "1.00"), (0.1234, "0.123"), (12345.6, "12,346")])
def test_numbers_have_three_digits_or_all_before_the_point(value, text):
    assert wording.number(value) == text
