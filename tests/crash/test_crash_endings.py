"""A check that hangs, a disk that does not mount, a full TMPDIR, and signals."""

import json
import signal

import pytest
from crash_support import JOURNAL, crashtest, interrupted, report, variants
from disk.disk_support import needs_disk

pytestmark = needs_disk


def test_a_check_that_hangs_fails_and_the_next_cut_is_made():
    # It leaves a mark outside the disk, and a child that holds the disk.
    check = "--check=[ -e /run/hung ] && exit 124; : >/run/hung; setsid sleep 9999 & sleep 9999"
    hung, following = variants("-n2", "--timeout=3", check, "--", "echo", "1")["pass"]["results"]
    assert hung["recovered"] and hung["damage"].startswith("--check did not end in 3 s")
    assert following["damage"] == "--check ended with status 124"


def test_a_file_system_that_does_not_mount_has_lost_everything(scratch):
    (scratch / "cut.img").write_bytes(bytes(1 << 20))
    (scratch / "cut.acknowledged").write_text("1\n2\n")
    found = report("-w", JOURNAL, "--image", scratch / "cut.img", "--fail-on-loss", status=1)
    (cut,) = found["variants"][0]["results"]
    assert (cut["recovered"], cut["lost"], cut["lost_commits"]) == (False, 2, [[1, 2]])
    assert cut["damage"].startswith("the file system does not mount\n")


@pytest.mark.long
def test_the_cuts_go_on_after_one_that_does_not_mount():
    script = "for n in 1 2 3 4 5 6; do date >$n; sync -f .; echo $n; done"
    options = ["--on=ram:fs=btrfs,mount=nobarrier", "-n80", "--check=true"]
    cuts = variants(*options, "--", "sh", "-c", script)["pass"]["results"]
    mounted = [cut["recovered"] for cut in cuts]
    assert True in mounted[mounted.index(False) :]


def test_a_log_that_fills_tmpdir_keeps_the_cuts_so_far(scratch):
    small, saved = scratch / "small", scratch / "saved.json"
    small.mkdir()
    around = 'mount -t tmpfs -o size=48m small "$TMPDIR"; "$@"; s=$?; ls -A "$TMPDIR" >&2; exit $s'
    under = ["unshare", "--mount", "sh", "-c", around, "sh"]
    # Only the second variant, whose sync fails, writes for ever.
    script = "date >f; sync f || while :; do head -c 1M /dev/zero 1<>f; sync -f f; done; echo 1"
    options = ["-ppass", "-pfail:calls=fsync", "-n2", "-d9999", "-o", saved, "--check=true"]
    done = crashtest("-q", *options, "--", "sh", "-c", script, under=under, TMPDIR=str(small))
    assert done.returncode == 125 and done.stderr.count("\n") == 1
    assert f"do not fit in {small}" in done.stderr and "set TMPDIR" in done.stderr
    assert [variant["cuts"] for variant in json.loads(saved.read_text())["variants"]] == [2, 0]
    assert "no cut was completed" in done.stdout


def test_a_run_that_leaves_no_room_for_its_logs_is_named():
    fill = "fallocate -l $(df -B1 --output=avail /run | tail -n 1) /run/log; echo 1"
    done = crashtest("--check=true", "--", "sh", "-c", fill)
    assert done.returncode == 125 and "have filled /run" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["INT", "KILL"])
def test_a_signal_keeps_the_results_and_leaves_nothing(number, scratch):
    arguments = ["-w", JOURNAL, "-ppass", "-n9999", "-d0.2"]
    status, table, saved = interrupted(arguments, 2, number, scratch)
    assert saved["cuts"] >= 2 and saved["variants"][0]["verdict"] == "no loss seen"
    if number != signal.SIGKILL:
        assert status in (-number, 128 + number) and "no loss seen" in table
