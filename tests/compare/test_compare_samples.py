"""Files that version 0.1.0 wrote or shipped still open whole."""

import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples")


def holds(new, old):
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def test_results_lose_nothing(compare):
    sample = SAMPLES / "compare-1.json"
    shown = json.loads(compare("--load", sample, "--json").stdout)
    assert holds(shown, json.loads(sample.read_text()))


@pytest.mark.full
def test_a_copy_of_a_shipped_workload_runs_and_gets_no_unfounded_yes(compare):
    rivals = ["--rival", "journal_mode=delete", "--rival", "synchronous=off"]
    found = compare.variants("-w", SAMPLES / "sqlite-1.workload", "-O", "rows=100", *rivals)
    assert [variant["durable"] for variant in found] == [None, None, False]
    assert all(variant["runs"] and not variant["failure"] for variant in found)


@pytest.mark.full
@pytest.mark.parametrize(
    "name, options, syncs",
    [
        ("sqlite", ["-Orows=100"], True),
        ("pgbench", ["-Oscale=1", "-Oclients=1", "-Oscript=SELECT 1"], False),
    ],
)
def test_a_workload_that_replaces_common_with_a_copy_still_runs(compare, name, options, syncs):
    text = (SAMPLES / f"{name}-1.workload").read_text()
    common = text[text.index("[common]") : text.index("\n[setup]")]
    mine = compare.workload(f"[workload]\nversion = 1\nextends = {name}\n{common}")
    variant = compare.variants("-w", mine, *options, "-p", "pass")[0]
    assert variant["runs"] and not variant["failure"]
    assert (variant["per_transaction"]["syncs_asked"] > 0.5) == syncs
