"""crashtest and audit find the bugs of planted.c, and find none in their correct twins."""

import json
import shlex

import pytest
from disk.disk_support import needs_disk
from support import build, shim

COMMITS = "8"
# ext4 happens to save a file that is renamed too early, so only audit can show that.
LOST_IN_A_CUT = {
    "early_ack": "is lost",
    "no_directory_sync": "is lost",
    "no_barrier": "is damaged",
    "no_checksum": "is damaged",
}
FOUND_BY_AUDIT = {
    "early_rename": "renamed_dirty",
    "no_directory_sync": "directory_unsynced",
    "retried_sync": "sync_retried",
}
BUGS = sorted(LOST_IN_A_CUT | FOUND_BY_AUDIT)


def complaints_of(*arguments):
    """Return what the check said after each cut that did harm."""
    options = ("--json", "--fail-on-loss", "--seed=1", "--engine=replay")
    done = shim.bare([build.TOOL, "crashtest", *options, *arguments], check=False, timeout=3600)
    assert done.returncode in (0, 1), done.stderr
    (variant,) = json.loads(done.stdout)["variants"]
    complaints = [each["damage"] for each in variant["results"] if not each["intact"]]
    assert variant["acknowledged"] > 0 and not variant["flags"]
    assert done.returncode == bool(complaints)
    return complaints


def cut(bug, twin, *options, engine="planted", commits=COMMITS):
    program = str(build.program(f"crash/{engine}"))
    check = shlex.join([program, "check", bug, twin])
    return complaints_of(*options, "--check", check, "--", program, "commit", bug, twin, commits)


def audit(bug, twin, scratch):
    rules = "fail:after=3,times=1" if bug == "retried_sync" else "pass"
    command = [build.program("crash/planted"), "commit", bug, twin, "5"]
    done = shim.tool("audit", "--json", "-p", rules, "--", *command, cwd=scratch, check=False)
    return {finding["kind"] for finding in json.loads(done.stdout)["findings"]}


@pytest.mark.parametrize("bug", FOUND_BY_AUDIT)
def test_audit_finds_the_bug(bug, scratch):
    assert audit(bug, "buggy", scratch) == {FOUND_BY_AUDIT[bug]}


@pytest.mark.parametrize("bug", BUGS)
def test_audit_finds_nothing_in_the_twin(bug, scratch):
    assert audit(bug, "correct", scratch) == set()


@needs_disk
@pytest.mark.parametrize("bug", LOST_IN_A_CUT)
def test_a_power_cut_shows_the_bug(bug):
    complaints = cut(bug, "buggy", "--cuts=all")
    assert complaints and all(LOST_IN_A_CUT[bug] in each for each in complaints)


@needs_disk
@pytest.mark.parametrize("bug", BUGS)
def test_no_power_cut_harms_the_twin(bug):
    assert cut(bug, "correct", "--cuts=all", commits="4") == []


@pytest.mark.long
@needs_disk
@pytest.mark.parametrize("file_system", ["ext4", "xfs"])
@pytest.mark.parametrize("bug", BUGS)
def test_many_other_cuts_harm_no_twin_either(bug, file_system):
    options = (f"--on=ram:fs={file_system}", "--seed=2", "--cuts=100")
    assert cut(bug, "correct", *options, commits="40") == []


@needs_disk
def test_a_failed_write_shows_only_the_retried_sync():
    options = ("--fault=write-error", "--cuts=3")
    complaints = cut("retried_sync", "buggy", *options, commits="200")
    assert complaints and all("is lost" in each for each in complaints)
    assert cut("retried_sync", "correct", *options, commits="200") == []


@needs_disk
@pytest.mark.parametrize("engine", ["planted_static", "planted_ring"])
def test_a_program_that_goes_round_the_library_is_cut_too(engine, scratch):
    trial = [build.program(f"crash/{engine}"), "commit", "early_ack", "correct", "1"]
    if shim.bare(trial, cwd=scratch, check=False).returncode == 77:
        pytest.skip("the kernel refuses io_uring")
    assert cut("no_checksum", "buggy", "--cuts=all", engine=engine)
    assert cut("no_checksum", "correct", "--cuts=all", engine=engine, commits="4") == []


@needs_disk
def test_a_go_program_is_cut_too(scratch):
    program, source = scratch / "planted", build.ROOT / "tests/crash/planted.go"
    offline = {"GOCACHE": str(scratch / "cache"), "GOPROXY": "off", "CGO_ENABLED": "0"}
    shim.bare(["go", "build", "-o", program, source], cwd=scratch, env=offline, timeout=600)
    check = 'while read n; do grep -aqx $n log || { echo "$n is lost"; exit 1; }; done'
    options = ("--cuts=all", "--prepare", ": >log", "--check", check, "--", program)
    buggy, correct = (complaints_of(*options, twin) for twin in ("buggy", "correct"))
    assert buggy and all("is lost" in each for each in buggy)
    assert correct == []


@pytest.mark.long
@needs_disk
@pytest.mark.parametrize("full_page_writes", ["on", "off"])
def test_postgresql_tears_pages_without_full_page_writes(full_page_writes):
    options = ("-ppass", f"-sfull_page_writes={full_page_writes}")
    damage = complaints_of("-w", "pgbench", *options, "--duration=4", "--cuts=60")
    if full_page_writes == "on":
        assert damage == []
    else:
        assert any("invalid page" in each for each in damage), damage
