"""Commands on a modelled disk. Times are checked only from below; bench/disk.py has accuracy."""

import json
import re

import pytest
from disk_support import SETTINGS, Running, disk, needs_disk, shell_on, with_api
from support.build import TOOL

pytestmark = needs_disk
MIB = 1 << 20


def test_a_command_gets_an_empty_directory_its_streams_and_its_status(scratch):
    script = scratch / "script"
    script.write_text('#!/bin/sh\n[ "$PWD" = "$SYNCSHIM_DISK" ] && ls -A && cat; exit 7\n')
    script.chmod(0o755)
    result = disk("ram", "--", "./script", cwd=scratch, input="typed")
    assert (result.returncode, result.stdout) == (7, "typed")
    assert re.search(r"^requests .*^flushes .*^MiB written .*^busy ", result.stderr, re.M | re.S)


@pytest.mark.parametrize(
    "command, status", [(["no-such-program"], 127), (["/"], 126), (["sh", "-c", "kill $$"], 143)]
)
def test_statuses_are_a_shells(command, status):
    assert disk("ram:size=64M", "--", *command).returncode == status


def test_the_disk_counts_and_takes_its_time(scratch):
    script = "dd if=/dev/urandom of=file bs=64k count=20 oflag=direct,dsync"
    _, seen = shell_on("gp3:latency=4ms,flush=6ms,fs=ext2", script, scratch)
    assert seen["flushes"] >= 20 and seen["writes"] >= 20
    assert 20 << 16 <= seen["bytes_written"] < 2 * MIB
    assert seen["requests"] == seen["reads"] + seen["writes"] + seen["discards"]
    assert seen["modelled_ns"] >= seen["writes"] * 4e6 + seen["flushes"] * 6e6
    assert 0.2e9 <= seen["busy_ns"] <= seen["elapsed_ns"]


@pytest.mark.parametrize("synced", [False, True])
def test_writes_that_the_command_did_not_wait_for_are_reported(synced, scratch):
    write = "dd if=/dev/zero of=file bs=1M count=8" + " conv=fsync" * synced
    result = disk("-o", scratch / "seen.json", "gp3:size=256M", "--", *write.split())
    seen = json.loads((scratch / "seen.json").read_text())
    assert 8 * MIB <= seen["bytes_written"] + seen["bytes_pending"] < 9 * MIB
    assert not (synced and seen["bytes_pending"] >= MIB)
    # A sync of the whole machine, by another test, may write them early.
    assert ("had not reached the disk" in result.stderr) == (seen["bytes_pending"] >= MIB)


@pytest.mark.parametrize("fs", ["ext4", "xfs", "btrfs"])
def test_data_comes_back_from_the_disk(fs, scratch):
    script = f"""
        findmnt -no FSTYPE,OPTIONS .
        head -c 4M /dev/urandom | tee {scratch}/copy > file
        sync file
        dd if=file iflag=nocache count=0
        cmp file {scratch}/copy
    """
    printed, seen = shell_on(f"raid:cache=1M,fs={fs},mount=noatime|nodev", script, scratch)
    assert re.match(f"{fs} +rw,nodev,noatime", printed)
    assert min(seen["bytes_read"], seen["bytes_written"]) >= 4 * MIB


@pytest.mark.long
@pytest.mark.parametrize("fs", ["ext4", "xfs", "btrfs"])
def test_a_fresh_file_system_leaves_the_disk_alone(fs, scratch):
    assert shell_on(f"hdd:fs={fs}", "sleep 8", scratch)[1]["requests"] == 0


def test_the_queue_is_as_deep_as_asked_and_no_deeper(scratch):
    script = f"""
        cd {SETTINGS}; cat queue/scheduler queue/rotational bdi/strict_limit bdi/max_bytes
        fio --name=deep --filename=/dev/${{PWD##*/}} --readonly --rw=randread --direct=1 \\
            --ioengine=libaio --iodepth=48 --number_ios=96 >/dev/null
    """
    printed, seen = shell_on("gp3:latency=200ms,queue=24,scheduler=kyber,dirty=8M", script, scratch)
    *schedulers, rotational, strict, limit = printed.split()
    assert "[kyber]" in schedulers and (rotational, strict) == ("0", "1")
    assert int(limit) == pytest.approx(8 * MIB, rel=0.1)
    assert 14 < seen["modelled_ns"] / seen["busy_ns"] <= 24.1


@pytest.mark.parametrize("model, depth", [("ram:latency=5us", 1), ("ram:latency=250us", 32)])
def test_a_model_that_is_too_fast_says_so(model, depth, scratch):
    job = f"--size=2m --direct=1 --ioengine=libaio --iodepth={depth} --rw=randread --loops=2"
    output = scratch / "seen.json"
    result = disk("-o", output, model, "--", "fio", "--name=fast", *job.split())
    assert "fell behind" in result.stderr
    assert json.loads(output.read_text())["fell_behind"]


def test_a_slow_model_and_no_model_do_not_fall_behind(scratch):
    script = "dd if=/dev/zero of=file bs=4k count=1 oflag=direct"
    assert not shell_on("gp3:latency=400ms", script, scratch)[1]["fell_behind"]
    burst = "head -c 16M /dev/urandom > file; sync file"
    assert not shell_on("gp3:rate=16M", burst, scratch)[1]["fell_behind"]
    assert not shell_on("ram", script.replace("=1 ", "=500 "), scratch)[1]["warnings"]


def test_memory_follows_the_bytes_written():
    with Running("ram:size=256G", "head -c 100M /dev/urandom > file; sync file") as running:
        assert 100 * MIB < running.nbdkit.memory_info().rss < 300 * MIB


@pytest.mark.long
def test_a_measured_disk_is_a_model_like_it(scratch):
    printed, _ = shell_on("ram:latency=5ms,iops=400", f"{TOOL} disk --measure .; ls -A", scratch)
    found = json.loads(disk("--describe", printed.strip()).stdout)
    assert found["latency"] > 4.5e6 and 100 < found["iops"] < 440


def test_two_disks_in_one_process_serve_any_user_and_close_in_any_order():
    with_api(
        """
        import contextlib
        first, second = contextlib.ExitStack(), contextlib.ExitStack()
        slow = first.enter_context(device.attach(model.parse("ram:latency=30s")))
        fast = second.enter_context(device.attach(model.parse("ram")))
        write = "dd if=/dev/zero of=file bs=1M count=1 conv=fsync status=none".split()
        started = time.monotonic()
        subprocess.run(write, cwd=slow.directory, user=65534, group=65534, check=True)
        with slow.modelled():
            before = slow.counters(), fast.counters()
            subprocess.run(write, cwd=fast.directory, user=65534, group=65534, check=True)
            assert (slow.counters() - before[0]).bytes_written == 0
            assert (fast.counters() - before[1]).bytes_written >= 1 << 20
            held = subprocess.Popen(write, cwd=slow.directory)
            time.sleep(0.3)
            assert held.poll() is None
        assert held.wait() == 0 and time.monotonic() - started < 25
        first.close()
        assert not slow.loop.settings.exists() and not slow.directory.exists()
        subprocess.run(write, cwd=fast.directory, check=True)
        second.close()
        assert not fast.loop.settings.exists()
        """
    )


def test_a_cold_start_empties_this_disks_cache_alone():
    with_api(
        """
        def bytes_fetched(disk):
            before = disk.counters()
            assert (disk.directory / "in/file").read_bytes() == data
            return (disk.counters() - before).bytes_read

        data = os.urandom(4 << 20)
        with device.attach(model.parse("ram:cold=1")) as cold:
            with device.attach(model.parse("ram")) as warm:
                for disk in (warm, cold):
                    (disk.directory / "in").mkdir()
                    (disk.directory / "in/file").write_bytes(data)
                    os.mkfifo(disk.directory / "pipe")
                    before = disk.counters()
                    disk.prepare()
                    assert (disk.counters() - before).bytes_written >= len(data)
                assert bytes_fetched(cold) >= len(data) and bytes_fetched(warm) == 0
        """
    )


def test_a_cold_start_waits_for_pages_in_use_and_counts_those_that_are_mapped():
    with_api(
        """
        import mmap
        with device.attach(model.parse("ram:size=64M,cold=1")) as disk:
            fd = os.open(disk.directory / "file", os.O_RDWR | os.O_CREAT)
            os.write(fd, bytes(1 << 20))
            # The pipe holds on to some pages, until the first attempt to drop them has been made.
            pipe = os.pipe()
            os.splice(fd, pipe[1], 16384, offset_src=0)
            advise = os.posix_fadvise

            def advise_and_let_go(*arguments):
                os.posix_fadvise = advise
                advise(*arguments)
                os.read(pipe[0], 16384)

            os.posix_fadvise = advise_and_let_go
            assert disk.prepare() == 0
            before = disk.counters()
            with mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapped:
                assert not any(mapped.read())
                assert (disk.counters() - before).bytes_read >= 1 << 20
                assert disk.prepare() == 1 << 20
            os.close(fd)
        """
    )


@pytest.mark.parametrize("model, target", [("hdd:size=64M", "75000"), ("ssd:size=64M", "2000")])
def test_writeback_is_throttled_as_for_a_real_disk_of_its_kind(model, target, scratch):
    found, _ = shell_on(model, f"cat {SETTINGS}/queue/wbt_lat_usec || echo 0", scratch)
    if found.strip() == "0":
        pytest.skip("this kernel does not throttle writeback")
    assert found.strip() == target
