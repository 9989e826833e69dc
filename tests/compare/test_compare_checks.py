"""The shipped workloads' own checks notice damage, and their numbered commits are kept."""

import contextlib

import pytest

from support.build import ROOT
from syncshim import steps, workload

OVERWRITE = 'yes | dd of="{}" bs=1k seek={} count=8 iflag=fullblock conv=notrunc'
CASES: dict[str, tuple[dict[str, str], str]] = {
    "pgbench": ({"scale": "1"}, "sql -c 'UPDATE pgbench_tellers SET tbalance = 1000000'"),
    "sqlite": ({"rows": "1000"}, OVERWRITE.format("$database", 40)),
    "fio": ({"size": "1M"}, OVERWRITE.format("$DATA/data", 40)),
    "rocksdb": ({"keys": "1000"}, 'rm "$DATA"/MANIFEST-*'),
    "redis": ({}, 'for log in "$DATA"/*/*.incr.aof; do echo "*2 torn" >>"$log"; done'),
    "etcd": ({}, OVERWRITE.format("$DATA/member/snap/db", 8).replace("count=8", "count=64")),
}


@contextlib.contextmanager
def started(name, monkeypatch, **more):
    monkeypatch.setenv("SYNCSHIM_WORKLOADS", str(ROOT / "examples" / "workloads"))
    options, damage = CASES[name]
    found = workload.load(name).configured(options | more, {})
    found.steps["damage"] = damage
    found.steps["commit five"] = f"{{\n{found.steps.get('commit', ':')}\n}} | head -n 5"
    account = steps.account_for(found)
    with steps.scratch(None, account) as data, steps.scratch(None, account) as run:
        runner = steps.Runner(found, data, run, account)
        runner.step("setup")
        runner.step("start")
        try:
            yield runner
        finally:
            runner.step("stop")


@pytest.mark.parametrize("name", CASES)
def test_check_notices_damage(name, monkeypatch):
    with started(name, monkeypatch) as runner:
        runner.step("check")
        runner.step("damage")
        with pytest.raises(steps.StepFailed):
            runner.step("check")


@pytest.mark.parametrize("name", ["pgbench", "sqlite"])
def test_what_commit_printed_is_in_the_database(name, monkeypatch):
    with started(name, monkeypatch) as runner:
        assert runner.step("committed") == ""
        assert runner.step("commit five") == "1\n2\n3\n4\n5\n"
        assert runner.step("committed").startswith("1\n2\n3\n4\n5\n")
        runner.step("check")


def test_commit_runs_the_workloads_own_script(monkeypatch):
    script = "INSERT INTO notes VALUES ('100%') RETURNING 77 -- no semicolon"
    with started("pgbench", monkeypatch, script=script) as runner:
        assert runner.step("commit five") == "1\n2\n3\n4\n5\n"
        runner.workload.steps["count"] = (
            "sql -c 'SELECT count(*) - (SELECT count(*) FROM ledger) FROM notes'"
            " -c 'SELECT count(*) FROM pgbench_history'"
        )
        assert runner.step("count") == "0\n0\n"
        runner.workload.options["script"] = "\\set n 1\nSET synchronous_commit = off"
        with pytest.raises(steps.StepFailed, match="cannot be crash-tested"):
            runner.step("commit")
