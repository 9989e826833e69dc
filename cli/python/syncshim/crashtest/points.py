"""Chooses where a recorded run is cut. The log is read as a stream, and never held in memory."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..disk import log
from ..disk.log import Record
from .witness import MOST_OUTPUT, Witness

LOOKS = 6  # The cuts that are spread over the time for which a failed write is missing.


@dataclass(frozen=True, order=True)
class Point:
    position: int  # The disk has received the log up to here.
    time: int
    printed: int  # So many bytes of output had been printed.
    kind: str


@dataclass(frozen=True)
class Recording:
    """The part of a log in which cuts may fall."""

    log_fd: int
    witness: Witness
    start: int
    end: int
    began: int  # Times are in nanoseconds of the monotonic clock.
    ended: int

    def records(self) -> Iterator[Record]:
        return log.records(self.log_fd, self.start, self.end)

    def before(self, record: Record, kind: str) -> Point:
        """Return the last instant before a request ends, by which the most is acknowledged."""
        printed = max(record.printed - self.witness.origin, self.witness.heard_by(record.time))
        return Point(record.position, record.time, printed, kind)

    def first_event(self) -> int:
        """Return when the program first printed or wrote. All cuts before that are the same."""
        record = next(self.records(), None)
        times = [self.ended, record and record.time, self.witness.first_heard()]
        return max(self.began, min(filter(None, times)))

    def last(self) -> Point:
        return Point(self.end, self.ended, MOST_OUTPUT + 1, "end")


def _at_times(recording: Recording, times: list[int]) -> Iterator[Point]:
    records, printed = recording.records(), 0
    following = next(records, None)
    for time in sorted(times):
        while following and following.time <= time:
            printed = max(printed, following.printed - recording.witness.origin)
            following = next(records, None)
        printed = max(printed, recording.witness.heard_by(time))
        position = following.position if following else recording.end
        over = time >= recording.ended
        yield recording.last() if over else Point(position, time, printed, "random")


def _flushes(recording: Recording) -> Iterator[tuple[Point, Point, int]]:
    """Yield the points before and after each flush, and the bytes written since the one before."""
    before, written = None, 0
    for record in recording.records():
        if before:
            yield before, recording.before(record, "after_flush"), written
            before, written = None, 0
        if record.kind == log.FLUSH:
            before = recording.before(record, "before_flush")
        written += record.stored
    if before:
        yield before, recording.last(), written


def _at_flushes(
    recording: Recording, fractions: Sequence[float], side: int, weight: Callable[[int], int]
) -> Iterator[Point]:
    total = sum(weight(written) for *_, written in _flushes(recording)) if fractions else 0
    wanted, passed = sorted((int(fraction * total) for fraction in fractions), reverse=True), 0
    for before, after, written in _flushes(recording):
        passed += weight(written)
        while wanted and wanted[-1] < passed:
            wanted.pop()
            yield (before, after)[side]
        if not wanted:
            return


def spread(recording: Recording, fractions: Sequence[float], start: int, end: int) -> list[Point]:
    """Return a point for each fraction of the time from start to end. The run may end sooner.

    Random moments rarely hit a short window, so three cuts in four are beside a flush. One of these
    favours the flushes with most to write, such as a checkpoint's among thousands for commits.
    """
    at_random = list(fractions)
    beside: list[Point] = []
    if next(_flushes(recording), None):
        at_random = at_random[::4]
        beside += _at_flushes(recording, fractions[1::4], 0, lambda written: written + 1)
        beside += _at_flushes(recording, fractions[2::4], 1, lambda _: 1)
        beside += _at_flushes(recording, fractions[3::4], 0, lambda _: 1)
    times = [start + int(fraction * (end - start)) for fraction in at_random]
    # What a program does last is often what it forgets to sync.
    if len(fractions) > 1 and recording.witness.status is not None:
        times[times.index(max(times))] = recording.ended
    return sorted([*_at_times(recording, times), *beside])


def at_every_flush(recording: Recording) -> Iterator[Point]:
    point = None
    for before, point, _ in _flushes(recording):
        yield from (before, point)
    if point != recording.last():
        yield recording.last()


def _blocks(record: Record) -> range:
    return range(record.offset // log.BLOCK, -(-(record.offset + record.length) // log.BLOCK))


def _mended(recording: Recording, failed: Record) -> int:
    """Return the time by which every block of a failed write was written again, or the end."""
    stale = set(_blocks(failed))
    for record in log.changes(recording.log_fd, failed.end, recording.end):
        stale = {block for block in stale if block not in _blocks(record)}
        if not stale:
            return record.time
    return recording.ended


def after_failure(recording: Recording) -> tuple[int, list[Point]] | None:
    """Return when a write failed, and the points at which to look for harm.

    Harm may pass. A database's log hides it until the next checkpoint, and a later write mends it.
    """
    failed = next((each for each in recording.records() if each.kind == log.FAILED), None)
    if not failed:
        return None
    later = log.records(recording.log_fd, failed.end, recording.end)
    found = []
    if heard := next((each for each in later if each.printed > failed.printed), None):
        span = _mended(recording, failed) - heard.time
        times = [heard.time + span * (n + 1) // LOOKS for n in range(LOOKS) if span > 0]
        between = (point for point in _at_times(recording, times) if point.kind != "end")
        found = [recording.before(heard, "after_error")]
        found += [replace(point, kind="after_error") for point in between]
    return failed.time, [*found, recording.last()]


def share_kept(point: Point, chance: random.Random) -> float:
    """Return the chance that each unflushed block survives.

    To lose all finds a missing sync, to lose half tears pages, and to lose few breaks an order.
    """
    if point.kind == "before_flush":
        return chance.choice((0.1, 0.5, 0.5, 0.9))
    return chance.choice((0, 0, 0.5, 0.9)) if point.kind == "random" else 0
