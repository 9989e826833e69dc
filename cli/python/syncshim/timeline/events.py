"""The Trace Event format, which Perfetto and chrome://tracing open."""

import functools
import heapq
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator

from .calls import ABSENT, Calls, Texts, as_text

FIRST_EXTRA_LINE = 1 << 22  # Above every process id, since viewers take these for threads' ids.
MOST_ROLES_IN_NAME = 4
EVENTS_AT_ONCE = 4096


class Track:
    """One process. Viewers drop events that overlap on a line, so each takes the first free one."""

    def __init__(self) -> None:
        self.roles: dict[int, None] = {}
        self.lines: list[int] = []
        self._busy: list[tuple[int, int]] = []
        self._free: list[int] = []

    def place(self, start: int, end: int, pid: int, extra_ids: Iterator[int]) -> int:
        """Return the line's id. Calls must come in the order of their starts."""
        while self._busy and self._busy[0][0] <= start:
            heapq.heappush(self._free, heapq.heappop(self._busy)[1])
        if not self._free:
            self._free.append(len(self.lines))
            self.lines.append(next(extra_ids) if self.lines else pid)
        line = heapq.heappop(self._free)
        heapq.heappush(self._busy, (end, line))
        return self.lines[line]


def _quoted(column: Texts) -> Callable[[int], str]:
    texts = column.different()
    return functools.lru_cache(1 << 14)(lambda number: json.dumps(as_text(texts[number])))


def _calls(calls: Calls, tracks: defaultdict[int, Track]) -> Iterator[str]:
    # A million calls of json.dumps would take most of the time, so only the strings get one.
    name, kind, role, path, rule, target = map(
        _quoted, (calls.call, calls.file_class, calls.role, calls.path, calls.rule, calls.target)
    )
    extra_ids = itertools.count(FIRST_EXTRA_LINE)
    for i in calls.by_start():
        start, ns, pid = calls.time_ns[i] - calls.start_ns, calls.duration_ns[i], calls.pid[i]
        track = tracks[pid]
        track.roles[calls.role.numbers[i]] = None
        more = "" if calls.offset[i] == ABSENT else f',"offset":{calls.offset[i]}'
        if calls.length[i] != ABSENT:
            more += f',"length":{calls.length[i]}'
        if (new_name := target(calls.target.numbers[i])) != '""':
            more += f',"target":{new_name}'
        yield (
            f'{{"ph":"X","name":{name(calls.call.numbers[i])},'
            f'"cat":{kind(calls.file_class.numbers[i])},"ts":{start / 1000},"dur":{ns / 1000},'
            f'"pid":{pid},"tid":{track.place(start, start + ns, pid, extra_ids)},'
            f'"args":{{"path":{path(calls.path.numbers[i])},"role":{role(calls.role.numbers[i])},'
            f'"rule":{rule(calls.rule.numbers[i])},"result":{calls.result[i]}{more}}}}}'
        )


def _names(calls: Calls, tracks: dict[int, Track]) -> Iterator[str]:
    def naming(what: str, pid: int, line: int, name: str) -> str:
        return json.dumps(
            {"ph": "M", "name": what, "pid": pid, "tid": line, "args": {"name": name}}
        )

    roles = calls.role.different()
    for pid, track in tracks.items():
        shown = itertools.islice(track.roles, MOST_ROLES_IN_NAME)
        yield naming("process_name", pid, pid, ", ".join(as_text(roles[each]) for each in shown))
        for line in track.lines:
            yield naming("thread_name", pid, line, "calls" if line == pid else "overlapping calls")


def as_events(calls: Calls) -> Iterator[str]:
    about = {"start": f"{calls.start_ns // 10**9}.{calls.start_ns % 10**9:09}"}
    if calls.slower_than_ns:
        about["slower_than_ns"] = str(calls.slower_than_ns)
    yield '{"traceEvents":['
    tracks: defaultdict[int, Track] = defaultdict(Track)
    events, lead = itertools.chain(_calls(calls, tracks), _names(calls, tracks)), "\n"
    while batch := ",\n".join(itertools.islice(events, EVENTS_AT_ONCE)):
        yield lead + batch
        lead = ",\n"
    yield f'\n],"displayTimeUnit":"ms","otherData":{json.dumps(about)}}}\n'
