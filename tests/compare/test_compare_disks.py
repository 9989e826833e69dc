"""compare --on: what runs under the model, what the disk saw, and what is left afterwards."""

import csv
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from disk.disk_support import has_ended, needs_disk
from support import shim
from support.build import TOOL
from support.processes import wait_until

pytestmark = [needs_disk, pytest.mark.full]
# Writing BULK at this speed would take over ten minutes.
SLOW = "ram:rate=64K,size=256M"
BULK = "head -c 50M /dev/zero | tr '\\0' x >bulk && sync bulk"
ONCE = ("-r", 1, "-t", 1, "--warmup", 0)


def test_only_the_measured_step_is_slow_and_counted(compare):
    name = compare.workload(
        f"""
        [setup]
        cd "$DATA" && {BULK}
        [prime]
        cd "$DATA" && {BULK} && head -c 1M bulk >left-dirty
        [drive]
        shim dd if="$DATA/bulk" of="$DATA/log" bs=4k count=2 conv=fsync
        [check]
        cd "$DATA" && {BULK}
        """
    )
    arguments = ("-w", name, "--on", SLOW, "--on", "ram:size=256M,mount=nobarrier", "--timeout", 60)
    slow, careless = compare.variants(*arguments)
    assert (slow["label"], slow["disk"], slow["directory"]) == (SLOW, SLOW, "")
    (run,) = slow["runs"]
    assert 8192 <= run["disk"]["bytes_written"] < 256 << 10 and run["disk"]["flushes"] >= 1
    assert run["seconds"] >= 8 / 64 and run["disk"]["busy_ns"] >= 1e9 * 8 / 64
    assert careless["runs"][0]["disk"]["flushes"] == 0
    assert careless["durable"] is False and slow["durable"] is None
    assert "Not durable: the modelled disk is mounted with nobarrier." in careless["notes"]


def test_a_cold_disk_is_read_and_the_table_says_what_it_saw(compare):
    places = ("--on", "ram:size=64M,cold=1", "-d", ".", "--on", "ram:size=64M,latency=1us")
    command = ("--prepare", "head -c 4M /dev/urandom >file", "--", "cat", "file")
    table = compare(*ONCE, "-o", "saved.json", "--csv", "t.csv", *places, *command).stdout
    cold, real, warm = csv.DictReader((compare.directory / "t.csv").open())
    assert 4 << 20 <= float(cold["disk_bytes_read_per_tx"]) < 5 << 20
    assert (real["disk"], real["disk_busy"], warm["disk_bytes_read_per_tx"]) == ("", "", "0.0")
    assert (
        "requests/run" in table and "The disk is a model" in table and "cold=1, some" not in table
    )
    assert compare("--load", "saved.json").stdout == table


def test_a_cold_disk_says_when_a_server_keeps_data_cached(compare):
    name = compare.workload(
        """
        [setup]
        cp /bin/sleep "$DATA"
        [start]
        serve "$DATA/sleep" 600
        [drive]
        :
        """
    )
    cold, warm = compare.variants("-w", name, "--on", "ram:size=64M,cold=1", "--on", "ram:size=64M")
    assert "stayed in the page cache" in str(cold["notes"])
    assert "stayed in the page cache" not in str(warm["notes"])


def test_a_command_that_misses_the_disk_is_told_so(compare):
    script = 'echo data >"$0/file"'
    for place, missed in ((compare.directory, True), (".", False)):
        (variant, *_) = compare.variants("--on", "hdd:size=64M", "--", "sh", "-c", script, place)
        assert any("$SYNCSHIM_DISK" in note for note in variant["notes"]) == missed


def test_a_model_that_cannot_be_kept_is_flagged(compare):
    write = "dd if=/dev/zero of=log bs=4k count=1000 oflag=direct".split()
    models = ("--on", "ram:size=64M,latency=1us", "--on", "ram:size=64M")
    behind, free = compare.variants(*models, "--", *write)
    assert "disk fell behind" in behind["flags"] and "disk fell behind" not in free["flags"]


def test_postgres_has_its_checkpoint_in_the_window(compare):
    options = ("-O", "scale=1", "-O", "checkpoint=300", "-O", "rate=50", "-O", "clients=1")
    arguments = ("-w", "pgbench-checkpoint", *options, "--on", "gp3:size=1G", "-t", 3)
    base, noop = compare.variants(*arguments, "--metric", "checkpoint", "-o", "saved.json")
    assert (base["durable"], noop["durable"]) == (True, False), base["notes"]
    (run,) = base["runs"]
    ((begin, _),) = run["checkpoints"]
    assert begin >= 3 / 5 and base["metrics"]["checkpoint"]["value"] > 0
    assert noop["ratios"]["checkpoint"]["value"] > 0
    # The load alone writes no data page, and under half as much log.
    assert run["disk"]["bytes_written"] > 250 * 8192
    assert max(ms for _, ms in run["peaks"]) == run["latency_ms"]["max"]
    assert noop["disk_use"]["flushes_per_tx"] < 0.5 < base["disk_use"]["flushes_per_tx"]
    compare("--load", "saved.json", "--report", "report.html")
    report = (compare.directory / "report.html").read_text()
    assert "Latency over time" in report and "What the modelled disk saw" in report


@pytest.mark.parametrize(
    "model, complaint",
    [("hhd", "'hdd'"), ("hdd:cld=1", "'cold'"), ("hdd:scheduler=kybr", "'kyber'"), ("", "a model")],
)
def test_a_bad_model_is_refused_before_anything_runs(compare, model, complaint):
    mark = compare.directory / "ran"
    result = compare("-d", ".", "--on", model, "--", "touch", mark, check=False)
    assert result.returncode == 125 and complaint in result.stderr and not mark.exists()


def test_a_failed_step_fails_only_its_variant_and_tmpdir_is_not_needed(compare):
    name = compare.workload('[drive]\nhead -c 40M /dev/zero >"$DATA/file"')
    models = ("--on", "ram:size=128M", "--on", "ram:size=32M")
    unusable = {"TMPDIR": "/proc"}
    roomy, full = compare.variants("-w", name, *models, check=False, env=unusable)
    assert roomy["runs"] and "No space left" in full["failure"]


@pytest.mark.parametrize(
    "step, victim, number, status",
    [
        ("drive", "tool", signal.SIGINT, 130),
        ("drive", "tool", signal.SIGKILL, -9),
        ("setup", "tool", signal.SIGKILL, -9),
        ("drive", "nbdkit", signal.SIGKILL, 125),
    ],
)
def test_nothing_remains(compare, step, victim, number, status):
    ready = compare.directory / "ready"
    steps = {"start": "serve sleep 600", "drive": ":"}
    steps[
        step
    ] = f"""
        cd "$DATA" && head -c 50M /dev/urandom >bulk
        for place in . "$RUN"; do findmnt -no TARGET,SOURCE -T "$place"; done >{ready}.new
        (sleep 0.2 && mv {ready}.new {ready}) &
        sync bulk
        sleep 600"""
    name = compare.workload("\n".join(f"[{key}]\n{text}" for key, text in steps.items()))
    # A killed run keeps its segment for `syncshim stats`. This one goes with its namespace.
    tool = subprocess.Popen(
        ["unshare", "--ipc", TOOL, "compare", "-w", name, "--on", SLOW, "--json", *map(str, ONCE)],
        cwd=compare.directory,
        env=shim.clean_environment() | compare.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        wait_until(ready.exists, "the step")
        processes = psutil.Process(tool.pid).children(recursive=True)
        servers = [p for p in psutil.process_iter(["name"]) if p in processes]
        servers = [p for p in servers if p.info["name"] == "nbdkit"]
        runs_own = max(servers, key=lambda server: server.create_time())
        sent = time.monotonic()
        (tool if victim == "tool" else runs_own).send_signal(number)
        _, errors = tool.communicate(timeout=120)
    finally:
        tool.kill()
    assert tool.returncode == status and "Traceback" not in errors
    assert victim == "tool" or "the modelled disk failed" in errors
    paths = list(map(Path, ready.read_text().split()))
    wait_until(lambda: all(map(has_ended, processes)), "the processes to end")
    assert time.monotonic() - sent < 50, "it waited for the slow disk"
    assert not any(path.exists() for path in paths) and os.listdir(compare.temporary) == []
