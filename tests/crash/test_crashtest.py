"""syncshim crashtest on workloads, and its command line."""

import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from crash_support import JOURNAL, assert_safe, crashtest, every_nth, report, variants
from disk.disk_support import needs_disk
from support import shim

from syncshim.crashtest.options import parse
from syncshim.errors import UserError

RELEASED = json.loads((Path(__file__).parent / "samples/crashtest-1.json").read_text())


@needs_disk
def test_a_users_cluster_loses_commits_only_under_noop(postgres, scratch):
    private = scratch / "private"  # The steps run as a user who cannot enter it.
    private.mkdir(mode=0o700)

    def state():
        return {path: path.stat().st_mtime_ns for path in postgres.data.rglob("*")}

    before = state()
    seen = variants(f"-Ocluster={postgres.data}", "-n1", "-d1", TMPDIR=str(private))
    assert_safe(seen["pass"])
    assert seen["noop"]["lost"] > 0
    assert seen["noop"]["rewritten"] >= seen["noop"]["acknowledged"]
    assert state() == before and not list(private.iterdir())


@needs_disk
def test_a_users_sqlite_file_loses_commits_by_its_own_setting(scratch):
    with closing(sqlite3.connect(scratch / "my app.db")) as database:
        database.executescript("PRAGMA journal_mode = wal; CREATE TABLE orders (item)")
    original = (scratch / "my app.db").read_bytes()
    (scratch / "orders.sql").write_text("INSERT INTO orders VALUES (1);")
    options = ["-wsqlite", "-Ofile=my app.db", "-Oscript_file=orders.sql", "--keep=kept", "-ppass"]
    seen = variants(*options, "-ssynchronous=full", "-ssynchronous=off", "-n1", "-d.2", cwd=scratch)
    assert_safe(seen["pass, synchronous=full"])
    (cut,) = seen["pass, synchronous=off"]["results"]
    assert cut["lost"] > 0 and (scratch / "my app.db").read_bytes() == original

    again = shim.bare([*shlex.split(cut["recheck"]), "--json"], cwd="/", check=False)
    (same,) = json.loads(again.stdout)["variants"][0]["results"]
    assert (again.returncode, same["lost_commits"]) == (1, cut["lost_commits"])


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    """One test of several policies, on a disk other than the default."""
    rules = ["fdatasync", "noop@nothing", "sync_file_range", "every_nth:n=1000000"]
    plugin = every_nth(tmp_path_factory.mktemp("plugin"))
    options = ["-w", JOURNAL, "--on=ssd:size=256M", "--plugin", plugin, "-n2", "-d0.2"]
    return report(*options, *(f"-p{each}" for each in rules))


@needs_disk
def test_each_policy_gets_its_verdict(journal):
    safe, untested, weak, plugin = journal["variants"]
    assert_safe(safe)
    assert untested["verdict"] == "inconclusive" and "rewrote nothing" in untested["flags"][0]
    assert weak["lost"] > 0
    assert plugin["lost"] > 0 and plugin["rewritten"] > 0
    assert journal["disk"] == "ssd:size=256M"


@needs_disk
def test_the_released_fields_come_first_and_keep_their_types(journal):
    def compare(old, new):
        assert type(old) is type(new)
        if isinstance(old, dict):
            assert list(new)[: len(old)] == list(old)
            assert [type(new[key]) for key in old] == list(map(type, old.values()))

    old, new = RELEASED, journal
    for key in ("variants", 0, "results", 0, "usage"):
        compare(old, new)
        old, new = old[key], new[key]
    compare(old, new)
    compare(RELEASED["guest"], journal["guest"])
    assert (journal["format"], journal["version"]) == (RELEASED["format"], 1)


@needs_disk
def test_a_workload_can_ask_for_seccomp(scratch):
    (scratch / "own.workload").write_text(f"[workload]\nextends = {JOURNAL}\nvia = seccomp\n")
    found = report("-w", scratch / "own.workload", "-pnoop", "-n1", "-d0.1")
    (cut,) = found["variants"][0]["results"]
    assert found["via"] == "seccomp" and cut["lost"] > 0
    assert cut["usage"]["rewritten"]["noop"] >= cut["acknowledged"]
    assert "seccomp" in [each["code"] for each in cut["usage"]["diagnostics"]]


@needs_disk
def test_a_link_to_where_no_cut_reaches_is_refused(scratch):
    linked = scratch / "linked.workload"
    link = f'ln -sf {scratch}/log "$DATA/log"\nshim true'
    linked.write_text(f"[workload]\nextends = {JOURNAL}\n[start]\n{link}\n")
    done = crashtest("-w", linked, "-pnoop", "-n1", "-d1")
    assert done.returncode == 125 and "no power cut would reach" in done.stderr


@needs_disk
@pytest.mark.parametrize("step, recovered", [("start", False), ("check", True)])
def test_damage_is_counted_and_explained(step, recovered):
    seen = variants("-w", JOURNAL, f"-Ofragile={step}", "-Olast=5", "-n1", "-d9999")
    counts = {name: (v["acknowledged"], v["lost"], v["corrupt"]) for name, v in seen.items()}
    assert counts == {"pass": (5, 0, 0), "noop": (5, 5, 1)}
    (cut,) = seen["noop"]["results"]
    assert (cut["recovered"], cut["lost_commits"]) == (recovered, [[1, 5]])
    assert cut["damage"] == f"[{step}] ended with status 3\nthe log is empty"
    assert seen["pass"]["flags"] == ["[commit] ended before the cut"]


@needs_disk
def test_a_workload_that_is_done_before_it_is_heard_has_still_written():
    (variant,) = variants("-w", JOURNAL, "-ppass", "-Olast=1", "-n1", "-d9999").values()
    assert variant["flags"] == ["[commit] ended before the cut"]


@needs_disk
def test_a_set_up_that_hangs_is_ended():
    done = crashtest("--prepare=sleep 9999", "--timeout=0.2", "--check=true", "--", "true")
    assert done.returncode == 125 and "--prepare did not end in 0.2 s" in done.stderr


GUEST_FLAGS = ["--accel=tcg", "--kernel=/", "--memory=512", "--engine=guest"]
REPLAY_FLAGS = ["--on=ram", "--fault=write-error", "--cuts=all", "--engine=replay"]


def test_flags_imply_their_engine():
    assert parse(["--disk=512"]).engine == "auto"
    assert {parse([flag]).engine for flag in GUEST_FLAGS} == {"guest"}
    assert {parse([flag]).engine for flag in REPLAY_FLAGS} == {"replay"}
    for pair in zip(GUEST_FLAGS[:-1], reversed(REPLAY_FLAGS)):
        with pytest.raises(UserError, match="cannot go with"):
            parse(list(pair))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["-p", "nop"], "noop"),
        (["-w", "pgbnch"], "did you mean 'pgbench'"),
        (["--cuts", "0"], "--cuts"),
        (["-d", "nan"], "--duration"),
        (["--timeout", "0"], "--timeout"),
        (["-s", "a=1", "-s", "a=2\n3"], "line break"),
        (["-s", "fsync"], "NAME=VALUE"),
        (["-O", "scal=1"], "did you mean 'scale'"),
        (["-o", "/nonexistent/out.json"], "cannot write"),
        (["--kernel", "/nonexistent"], "boot/vmlinuz"),
        (["--via", "seccomp", "-p", "pmem"], "seccomp"),
        (["--class", "wol=*"], "did you mean 'wal'"),
        (["--on", "hhd"], "hdd"),
        (["--", "true"], "needs --check"),
        (["--check", "true", "--", "no-such-program"], "no such program"),
        (["--image", "/nonexistent.img"], "no file /nonexistent.img"),
    ],
)
def test_a_mistake_is_named_before_any_boot(arguments, cause):
    done = crashtest(*arguments)
    assert done.returncode == 125
    assert done.stderr.startswith("syncshim: ") and done.stderr.count("\n") == 1
    assert cause in done.stderr


def test_a_workload_without_a_ledger_is_refused(tmp_path):
    (tmp_path / "plain.workload").write_text("[drive]\ntrue\n")
    assert "no [commit] or [committed]" in crashtest("-w", str(tmp_path / "plain.workload")).stderr


def test_missing_packages_are_named(tmp_path):
    done = crashtest(PATH=str(tmp_path))
    assert done.returncode == 125
    assert "apt-get install qemu-system-x86 nbdkit busybox" in done.stderr


@needs_disk
@pytest.mark.long
@pytest.mark.parametrize("workload", ["pgbench", "sqlite"])
def test_a_durable_policy_loses_nothing(policy, workload):
    if not policy.durable or policy.env or policy.rules.startswith("fail"):
        pytest.skip("only a policy that claims to be durable has anything to prove")
    variant = variants("-w", workload, "-p", policy.rules, "-n12", "-d3")[policy.rules]
    assert variant["acknowledged"] > 0
    assert (variant["lost"], variant["corrupt"]) == (0, 0), variant
