"""Each example runs, as briefly as it can be made to."""

import os

import pytest

from disk.disk_support import needs_disk
from support import shim
from support.build import ROOT, TOOL

EXAMPLES = ROOT / "examples"
REPORT = "syncshim-quickstart.html"


def run_example(compare, path, env):
    brief = ["--short", "-r", "1", "-t", "1", "--warmup", "0"]
    result = shim.bare(
        [path, *brief], cwd=compare.directory, env=compare.environment | env, timeout=900
    )
    assert set(os.listdir(compare.directory)) <= {"tmp", REPORT}
    assert os.listdir(compare.temporary) == []
    return result.stdout


def test_the_quickstart_prints_a_row_for_each_policy(compare):
    table = run_example(compare, EXAMPLES / "quickstart", {"SYNCSHIM": str(TOOL)})
    rows = table.partition("---\n")[2].partition("\n\n")[0].splitlines()
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [
        ("pass", "yes"),
        ("noop", "no"),
        ("sync_file_range", "no"),
        ("fadvise", "no"),
        ("pmem@class=wal", "no"),
        ("sort@class=data", "yes"),
    ]
    assert [row.split()[0] for row in rows if "emulated" in row] == ["pmem@class=wal"]
    assert table.endswith(f" {compare.directory / REPORT}\n")
    assert ">emulated<" in (compare.directory / REPORT).read_text()


@pytest.mark.long
def test_the_quickstart_builds_for_itself(compare):
    assert "baseline" in run_example(compare, EXAMPLES / "quickstart", {})


@pytest.mark.long
@needs_disk
@pytest.mark.parametrize("name", sorted({*os.listdir(EXAMPLES / "experiments")} - {"failed-sync"}))
def test_an_experiment_prints_its_table(compare, name):
    table = run_example(compare, EXAMPLES / "experiments" / name, {"SYNCSHIM": str(TOOL)})
    assert table.startswith("| variant") and "baseline" in table
    assert "The disk is a model" in table


@pytest.mark.long
@needs_disk
def test_the_experiment_of_a_failed_sync_has_a_row_for_each_setting():
    command = [EXAMPLES / "experiments/failed-sync", "--cuts=1", "--duration=2"]
    table = shim.bare(command, env={"SYNCSHIM": str(TOOL)}, timeout=900).stdout
    assert "data_sync_retry=on" in table
    assert "data_sync_retry=off: the program stopped after 1 of 1 failed writes" in table
