"""What an audit reports, as JSON and as text."""

import errno
import json
import os
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from ..errors import printable
from ..traces import Call

RENAMED_DIRTY = "renamed_dirty"
DIRECTORY_UNSYNCED = "directory_unsynced"
SYNC_RETRIED = "sync_retried"
CONSEQUENCES = {
    RENAMED_DIRTY: "It got this name before its data was synced. After a power cut, the name can "
    "lead to an empty or partial file.",
    DIRECTORY_UNSYNCED: "Data was synced under this new name, but the name never was. After a "
    "power cut, the data can be missing.",
    SYNC_RETRIED: "A failed sync was repeated with no new write. Linux drops the pages that it "
    "could not write, so the second sync can succeed without them.",
}


@dataclass
class Finding:
    kind: str
    path: str
    culprit: Call  # The call whose process left out the missing one.
    calls: list[Call]
    missing: str
    count: int = 1


@dataclass
class Caveat:
    code: str
    message: str
    limits_audit: bool = True


@dataclass
class Audit:
    command: list[str] | None = None
    status: int | None = None
    calls: int = 0
    findings: list[Finding] = field(default_factory=list)
    ignored: int = 0
    unseen: list[str] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return not self.unseen and not any(each.limits_audit for each in self.caveats)

    @property
    def verdict(self) -> str:
        return "findings" if self.findings else "clean" if self.complete else "incomplete"


def _spelled(value: Any) -> Any:
    """Write a byte that is not UTF-8 as the dump does."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    return [_spelled(item) for item in value] if isinstance(value, list) else value


def as_json(audit: Audit) -> str:
    shown = ("call", "path", "target", "result", "pid", "role", "time_ns", "line")
    document = {
        "format": "syncshim-audit",
        "version": 1,
        "command": audit.command,
        "status": audit.status,
        "verdict": audit.verdict,
        "complete": audit.complete,
        "calls": audit.calls,
        "findings": [
            {
                "kind": each.kind,
                "path": each.path,
                "pid": each.culprit.pid,
                "role": each.culprit.role,
                "count": each.count,
                "message": CONSEQUENCES[each.kind],
                "calls": [{key: getattr(call, key) for key in shown} for call in each.calls],
                "missing": each.missing,
            }
            for each in audit.findings
        ],
        "ignored": audit.ignored,
        "unseen": audit.unseen,
        "warnings": [each.message for each in audit.caveats],
        "diagnostics": [asdict(each) for each in audit.caveats],
    }
    return json.dumps(_spelled(document), indent=2) + "\n"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _call_text(call: Call) -> str:
    text = f"{call.call} {call.path}".rstrip() + (f" to {call.target}" if call.target else "")
    if call.result < 0:
        text += f", which failed with {errno.errorcode.get(-call.result, -call.result)}"
    return text


def _paragraph(alike: list[Finding]) -> list[str]:
    first = alike[0]
    lines = [
        f"{first.kind}: {first.path}" + (f" ({first.count:,} times)" if first.count > 1 else ""),
        f"  {CONSEQUENCES[first.kind]}",
        f"  Process  {first.culprit.pid} ({first.culprit.role})",
        *(f"  {'' if i else 'Calls':9}{_call_text(call)}" for i, call in enumerate(first.calls)),
        f"  Missing  {first.missing}",
    ]
    if len(alike) > 1:
        more = _counted(len(alike) - 1, "more name")
        lines.append(f"  Likewise {more}, such as {alike[-1].path}; --json lists all")
    return [*lines, ""]


def _family(finding: Finding) -> str:
    """One cure serves the names in one directory, or the names that differ only in numbers."""
    if finding.kind == DIRECTORY_UNSYNCED:
        return os.path.dirname(finding.path)
    return re.sub("[0-9][0-9A-F]*", "0", finding.path)


def as_text(audit: Audit) -> str:
    groups: dict[tuple[str, str], list[Finding]] = {}
    for each in audit.findings:
        groups.setdefault((each.kind, _family(each)), []).append(each)
    lines = [line for alike in groups.values() for line in _paragraph(alike)]
    lines += [f"Warning: {each.message}" for each in audit.caveats]
    found = _counted(len(audit.findings), "finding") if audit.findings else "No findings"
    summary = f"{found} in {_counted(audit.calls, 'call')}"
    summary += f", and {audit.ignored:,} ignored." if audit.ignored else "."
    if audit.unseen:
        summary += f" The audit is incomplete, because I/O was unseen ({', '.join(audit.unseen)})."
    elif not audit.complete:
        summary += " The audit is incomplete: see the warnings."
    return "".join(printable(_spelled(line)) + "\n" for line in [*lines, summary])
