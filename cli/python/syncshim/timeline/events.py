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


class ExtraLines:
    """Where a process's calls go while its first line is busy."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self._busy: list[tuple[int, int]] = []
        self._free: list[int] = []

    def place(self, start: int, end: int, new_ids: Iterator[int]) -> int:
        while self._busy and self._busy[0][0] <= start:
            heapq.heappush(self._free, heapq.heappop(self._busy)[1])
        if not self._free:
            self.ids.append(next(new_ids))
            self._free.append(self.ids[-1])
        line = heapq.heappop(self._free)
        heapq.heappush(self._busy, (end, line))
        return line


class Tracks:
    """A track for each process, of which a server may have had as many as there are calls."""

    def __init__(self) -> None:
        self.roles: dict[int, tuple[int, ...]] = {}
        self.extra: defaultdict[int, ExtraLines] = defaultdict(ExtraLines)
        self._busy_until: dict[int, int] = {}
        self._new_ids = itertools.count(FIRST_EXTRA_LINE)

    def place(self, pid: int, role: int, start: int, end: int) -> int:
        """Return the id of the first free line, since viewers drop events that overlap on one.

        Calls must come in the order of their starts.
        """
        if role not in (roles := self.roles.get(pid, ())):
            self.roles[pid] = _with_role(roles, role)
        if self._busy_until.get(pid, 0) > start:
            return self.extra[pid].place(start, end, self._new_ids)
        self._busy_until[pid] = end
        return pid


@functools.lru_cache(1 << 10)  # So that processes share the tuples.
def _with_role(roles: tuple[int, ...], role: int) -> tuple[int, ...]:
    return (*roles, role)[:MOST_ROLES_IN_NAME]


def _quoted(column: Texts) -> Callable[[int], str]:
    texts = column.different()
    return functools.lru_cache(1 << 14)(lambda number: json.dumps(as_text(texts[number])))


def _calls(calls: Calls, tracks: Tracks) -> Iterator[str]:
    # A million calls of json.dumps would take most of the time, so only the strings get one.
    name, kind, role, path, rule, target = map(
        _quoted, (calls.call, calls.file_class, calls.role, calls.path, calls.rule, calls.target)
    )
    for i in calls.by_start():
        start, ns, pid = calls.time_ns[i] - calls.start_ns, calls.duration_ns[i], calls.pid[i]
        line = tracks.place(pid, calls.role.numbers[i], start, start + ns)
        more = "" if calls.offset[i] == ABSENT else f',"offset":{calls.offset[i]}'
        if calls.length[i] != ABSENT:
            more += f',"length":{calls.length[i]}'
        if (new_name := target(calls.target.numbers[i])) != '""':
            more += f',"target":{new_name}'
        yield (
            f'{{"ph":"X","name":{name(calls.call.numbers[i])},'
            f'"cat":{kind(calls.file_class.numbers[i])},"ts":{start / 1000},"dur":{ns / 1000},'
            f'"pid":{pid},"tid":{line},'
            f'"args":{{"path":{path(calls.path.numbers[i])},"role":{role(calls.role.numbers[i])},'
            f'"rule":{rule(calls.rule.numbers[i])},"result":{calls.result[i]}{more}}}}}'
        )


def _names(calls: Calls, tracks: Tracks) -> Iterator[str]:
    def naming(what: str, pid: int, line: int, name: str) -> str:
        return f'{{"ph":"M","name":"{what}","pid":{pid},"tid":{line},"args":{{"name":{name}}}}}'

    @functools.lru_cache(1 << 10)
    def title(numbers: tuple[int, ...]) -> str:
        return json.dumps(", ".join(as_text(roles[each]) for each in numbers))

    roles = calls.role.different()
    for pid, numbers in tracks.roles.items():
        yield naming("process_name", pid, pid, title(numbers))
        yield naming("thread_name", pid, pid, title(numbers))
    for pid, lines in tracks.extra.items():
        for line in lines.ids:
            yield naming("thread_name", pid, line, '"overlapping calls"')


def as_events(calls: Calls) -> Iterator[str]:
    about = {"start": f"{calls.start_ns // 10**9}.{calls.start_ns % 10**9:09}"}
    if calls.slower_than_ns:
        about["slower_than_ns"] = str(calls.slower_than_ns)
    yield '{"traceEvents":['
    tracks = Tracks()
    events, lead = itertools.chain(_calls(calls, tracks), _names(calls, tracks)), "\n"
    while batch := ",\n".join(itertools.islice(events, EVENTS_AT_ONCE)):
        yield lead + batch
        lead = ",\n"
    yield f'\n],"displayTimeUnit":"ms","otherData":{json.dumps(about)}}}\n'
