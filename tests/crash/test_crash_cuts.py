"""Where a log is cut and what each cut keeps, on logs that are made here."""

import os
import random
import struct
import tempfile
import tracemalloc
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from syncshim.crashtest import points
from syncshim.disk import log
from syncshim.disk.images import Replay
from syncshim.disk.log import BLOCK

BLOCKS = 24
OLD = 255


class Log:
    """A disk whose every block is one byte repeated. A record comes each 1,000 ns."""

    def __init__(self, stack):
        files = [stack.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(3)]
        self.fd, self.flushed, self.served = files
        for image in files[1:]:
            os.write(image, bytes([OLD]) * BLOCK * BLOCKS)
        self.end = self.time = self.printed = 0
        self.replay = Replay(*files)

    def add(self, kind, offset=0, length=0, data=b""):
        self.time += 1000
        header = struct.pack("6Q", kind, self.time, self.printed, offset, length, len(data))
        position = self.end
        self.end += os.write(self.fd, header + data)
        return position

    def write(self, first, count, value):
        kind, data = (log.WRITE, bytes([value]) * BLOCK * count) if value else (log.ZERO, b"")
        return self.add(kind, first * BLOCK, count * BLOCK, data)

    def flush(self, began=None):
        return self.add(log.FLUSH, self.end if began is None else began)

    def commit(self, blocks=1):
        self.write(0, blocks, 1)
        self.flush()
        self.printed += 2

    def image(self):
        blocks = [set(os.pread(self.served, BLOCK, n * BLOCK)) for n in range(BLOCKS)]
        return [value for (value,) in blocks]  # No block is torn within itself.

    def cut(self, position, share, seed=1):
        counts = self.replay.cut(position, share, random.Random(seed))
        image = self.image()
        self.replay.undo(self.end, self.end)
        return image, counts

    def recording(self, status=None):
        witness = SimpleNamespace(
            origin=0, status=status, heard_by=lambda _: 0, first_heard=lambda: None
        )
        return points.Recording(self.fd, witness, 0, self.end, 0, self.time + 1000)


@pytest.fixture
def disk():
    with ExitStack() as stack:
        yield Log(stack)


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_has_all_that_was_flushed_and_nothing_from_later(disk, seed):
    chance, writes, flushes = random.Random(seed), [], []
    for value in range(1, 60):
        first = chance.randrange(BLOCKS)
        count, value = chance.randint(1, min(6, BLOCKS - first)), value * (chance.random() > 0.1)
        writes.append((disk.write(first, count, value), range(first, first + count), value))
        if chance.random() < 0.3:
            began = chance.choice([disk.end, *(position for position, *_ in writes[-3:])])
            flushes.append((disk.flush(began), began))

    for position, *_ in writes:
        durable = max((began for ended, began in flushes if ended < position), default=0)
        versions = [[OLD] for _ in range(BLOCKS)]  # What is flushed, and then each later write.
        for _, blocks, value in (write for write in writes if write[0] < durable):
            versions[blocks.start : blocks.stop] = [[value] for _ in blocks]
        for _, blocks, value in (write for write in writes if durable <= write[0] < position):
            for block in blocks:
                versions[block].append(value)
        assert disk.cut(position, 1)[0] == [each[-1] for each in versions]
        torn, _ = disk.cut(position, 0.5, seed)
        assert all(value in each for value, each in zip(torn, versions))
        assert disk.cut(position, 0)[0] == [each[0] for each in versions]


def test_a_write_is_torn_at_blocks_as_the_seed_says(disk):
    disk.write(0, BLOCKS, 7)
    image, counts = disk.cut(disk.end, 0.5)
    assert set(image) == {OLD, 7} and counts == (BLOCKS, image.count(7))
    assert image != sorted(image), "a later block may survive an earlier one"
    assert disk.cut(disk.end, 0.5)[0] == image != disk.cut(disk.end, 0.5, seed=2)[0]


def test_a_write_that_is_not_aligned_is_torn_at_the_disks_blocks(disk):
    disk.add(log.WRITE, BLOCK - 512, 1024, bytes(1024))
    seen = set()
    for seed in range(20):
        disk.replay.cut(disk.end, 0.5, random.Random(seed))
        seen.add(os.pread(disk.served, 1024, BLOCK - 512))
        disk.replay.undo(disk.end, disk.end)
    halves = (bytes(512), bytes([OLD]) * 512)
    assert seen == {first + second for first in halves for second in halves}


def test_a_failed_write_never_reaches_the_disk(disk):
    disk.add(log.FAILED, 0, BLOCK)
    disk.flush()
    assert disk.cut(disk.end, 1) == ([OLD] * BLOCKS, (0, 0))


def test_what_a_recovery_wrote_is_gone_by_the_next_cut(disk):
    disk.commit()
    end = disk.end
    disk.replay.cut(end, 0, random.Random(1))
    os.pwrite(disk.served, bytes([9]) * 2 * BLOCK, 0)
    disk.add(log.WRITE, 0, 2 * BLOCK)  # Only its place is logged.
    disk.replay.undo(end, disk.end)
    assert disk.image() == [1] + [OLD] * (BLOCKS - 1)


def test_all_cuts_are_on_both_sides_of_each_flush(disk):
    for _ in range(3):
        disk.commit()
    disk.write(1, 1, 2)
    recording = disk.recording()
    found = list(points.at_every_flush(recording))
    assert [point.kind for point in found] == ["before_flush", "after_flush"] * 3 + ["end"]
    flushes = [record for record in recording.records() if record.kind == log.FLUSH]
    assert [point.position for point in found[:-1]] == [
        position for flush in flushes for position in (flush.position, flush.end)
    ]
    assert [point.printed for point in found[:-1]] == [0, 2, 2, 4, 4, 6]


def spread(disk, count, status=None, seed=1):
    chance, recording = random.Random(seed), disk.recording(status)
    return points.spread(recording, [chance.random() for _ in range(count)], 0, recording.ended)


def test_the_cuts_are_spread_over_the_run_and_its_flushes(disk):
    for _ in range(200):
        disk.commit()
    found = spread(disk, 200)
    assert found == sorted(found) == spread(disk, 200) != spread(disk, 200, seed=2)
    kinds = Counter(point.kind for point in found)
    assert kinds == {"random": 50, "before_flush": 100, "after_flush": 50}
    assert min(Counter(point.position * 4 // disk.end for point in found).values()) > 25
    flushes = [record for record in disk.recording().records() if record.kind == log.FLUSH]
    for point in found:  # Nothing counts as acknowledged before its flush.
        assert point.printed <= 2 * sum(flush.end <= point.position for flush in flushes)


def test_one_large_flush_among_many_small_ones_is_cut(disk):
    for number in range(200):
        disk.commit(blocks=200 if number == 77 else 1)
    before = Counter(p.printed // 2 for p in spread(disk, 80) if p.kind == "before_flush")
    assert before[77] >= 5


@pytest.mark.parametrize("count", [2, 4, 9])
@pytest.mark.parametrize("flushes", [0, 5])
def test_a_program_that_ends_is_cut_at_its_end(disk, count, flushes):
    for _ in range(flushes):
        disk.commit()
    disk.write(0, 1, 2)
    found = spread(disk, count, status=0)
    assert len(found) == count and found[-1].kind == "end"


def test_the_time_before_a_programs_first_write_gets_no_cut(disk):
    disk.time = 10**9
    disk.commit()
    assert disk.recording().first_event() == 10**9 + 1000


def test_harm_from_a_failed_write_is_sought_after_the_next_acknowledgement(disk):
    disk.commit()
    assert points.after_failure(disk.recording()) is None
    disk.add(log.FAILED, 0, BLOCK)
    failed_at = disk.time
    disk.commit()
    following = disk.write(0, 1, 2)
    moment, (first, last) = points.after_failure(disk.recording())
    assert (moment, first.position, first.printed, last.kind) == (failed_at, following, 4, "end")


def test_harm_is_also_sought_until_the_failed_blocks_are_written_again(disk):
    disk.add(log.FAILED, 5 * BLOCK, 2 * BLOCK)
    for block in (5, 6, 7):
        for _ in range(30):
            disk.commit()
        disk.write(block, 1, 2)
    _, found = points.after_failure(disk.recording())
    assert found == sorted(found)
    assert [point.printed // 2 for point in found[:-1]] == [1, 10, 20, 30, 40, 50, 60]


def test_the_log_is_not_held_in_memory(disk):
    for _ in range(2000):
        disk.commit()
    tracemalloc.start()
    try:
        for point in spread(disk, 4):
            disk.cut(point.position, 0.5)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100_000 < disk.end / 50
