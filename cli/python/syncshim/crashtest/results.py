"""What the cuts showed, as JSON and as a table."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from .. import dumps, terminal
from ..errors import UserError
from ..steps import StepFailed

FORMAT = "syncshim-crashtest"
VERSION = 1
MOST_WARNINGS = 4
MOST_RANGES, RANGES_SHOWN = 100, 5
UNMOUNTABLE = "the file system does not mount"
PLACES = {
    "before_flush": ", just before a flush",
    "after_flush": ", just after a flush",
    "end": ", at the end of the run",
}
HEADINGS = [
    "policy",
    "cuts",
    "acknowledged",
    "lost",
    "no recovery",
    "check failed",
    "rewritten",
    "verdict",
]


@dataclass(frozen=True)
class Usage:
    """What the library's statistics said at the end of a run."""

    durable: bool | None
    rewritten: dict[str, int]  # by rule
    issued: dict[str, int]  # by call
    steps: list[dict[str, Any]]  # each policy's own figures
    warnings: list[str]
    diagnostics: list[dict[str, Any]] = field(default_factory=list)
    acting_rules: list[str] = field(default_factory=list)  # those meant to change something

    @classmethod
    def from_dump(cls, dump: dict[str, Any] | None) -> "Usage | None":
        if not dump:
            return None
        return cls(
            {"yes": True, "no": False}.get(dump["durability"]),
            {rule["rule"]: rule["rewritten"] for rule in dump["rules"]},
            {call: figures["count"] for call, figures in dump["issued"].items()},
            [step for rule in dump["rules"] for step in rule["steps"]],
            dump["warnings"],
            dumps.diagnostics(dump),
            [rule["rule"] for rule in dumps.acting_rules(dump)],
        )


def as_ranges(numbers: Collection[int]) -> list[list[int]]:
    """Return the first and last number of each unbroken series, up to MOST_RANGES of them."""
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges[:MOST_RANGES]


@dataclass
class Cut:
    moment: float  # seconds after the first acknowledgement, or after a command's start
    acknowledged: int = 0
    lost: int = 0
    recovered: bool = False
    intact: bool = False
    damage: str = ""
    early_end: str = ""
    usage: Usage | None = None
    kind: str = "random"
    run: int | None = None  # Cuts of one run share its usage.
    lost_commits: list[list[int]] = field(default_factory=list)
    last_acknowledged: str = ""
    unflushed_blocks: int | None = None
    kept_blocks: int | None = None
    failed_file: str = ""
    failed_at: float | None = None
    stopped: bool = False  # whether the program ended with an error after the failed write
    image: str = ""
    recheck: str = ""
    untouched: bool = False  # whether a command changed no file on the disk; known under replay

    @property
    def harmful(self) -> bool:
        return bool(self.lost) or not self.intact

    def story(self) -> str:
        """Say when the cut came, and what it lost."""
        parts = [f"came at {self.moment:.3f} s{PLACES.get(self.kind, '')}"]
        if self.kind == "image":
            parts = ["is the kept image"]
        if self.failed_file:
            parts.append(f"a write to {self.failed_file} had failed at {self.failed_at:.3f} s")
        if self.unflushed_blocks:
            parts.append(
                f"it kept {self.kept_blocks:,} of {self.unflushed_blocks:,} unflushed blocks"
            )
        if self.lost_commits:
            shown = [f"{a} to {b}" if a < b else str(a) for a, b in self.lost_commits]
            more = " and more" * (len(shown) > RANGES_SHOWN)
            parts.append(
                f"it lost commit{'s' * (self.lost > 1)} {', '.join(shown[:RANGES_SHOWN])}{more}"
            )
        elif self.acknowledged:
            parts.append(f"the last acknowledgement was '{self.last_acknowledged}'")
        else:
            parts.append("nothing had been acknowledged")
        return "; ".join(parts)

    def __str__(self) -> str:
        state = "intact" if self.intact else "check failed" if self.recovered else "no recovery"
        return f"lost {self.lost} of {self.acknowledged}, {state}"


@dataclass
class Variant:
    policy: str
    settings: dict[str, str]  # those that differ between variants
    cuts: list[Cut] = field(default_factory=list)
    name: str = ""  # from --label

    @property
    def label(self) -> str:
        return ", ".join(
            [
                self.name or self.policy,
                *(f"{name}={value}" for name, value in self.settings.items()),
            ]
        )

    @property
    def acknowledged(self) -> int:
        return sum(cut.acknowledged for cut in self.cuts)

    @property
    def lost(self) -> int:
        return sum(cut.lost for cut in self.cuts)

    @property
    def corrupt(self) -> int:
        return sum(not cut.intact for cut in self.cuts)

    @property
    def rewritten(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for cut in {cut.run or -n: cut for n, cut in enumerate(self.cuts)}.values():
            total.update(cut.usage.rewritten if cut.usage else {})
        return total

    @property
    def bypassed(self) -> bool:
        """Whether there is a policy to test, and no process ran under it."""
        return self.policy != "pass" and not any(cut.usage for cut in self.cuts)

    @property
    def flags(self) -> list[str]:
        """Return the reasons why an absence of losses would prove nothing."""
        acting = {rule for cut in self.cuts if cut.usage for rule in cut.usage.acting_rules}
        flags = [
            f"the rule '{rule}' rewrote nothing, so it was not tested"
            for rule, count in self.rewritten.items()
            if not count and rule in acting
        ]
        if not self.cuts:
            flags.append("no cut was completed")
        elif self.bypassed:
            flags.append("no process ran under the library, so the policy was not tested")
        if not self.lost and not self.corrupt and any(cut.untouched for cut in self.cuts):
            flags.append(
                "the run changed no file on the test's disk, and no cut harms files elsewhere: "
                "keep the data in the directory in which the program starts"
            )
        return flags + [cut.early_end for cut in self.cuts if cut.early_end][:1]

    @property
    def verdict(self) -> str:
        harms = [
            word
            for word, count in (("lost commits", self.lost), ("corrupt", self.corrupt))
            if count
        ]
        return ", ".join(harms) or ("inconclusive" if self.flags else "no loss seen")

    def as_json(self) -> dict[str, object]:
        summary = (
            "policy",
            "settings",
            "label",
            "acknowledged",
            "lost",
            "corrupt",
            "verdict",
            "flags",
        )
        return {name: getattr(self, name) for name in summary} | {
            "cuts": len(self.cuts),
            "rewritten": self.rewritten.total(),
            "results": [asdict(cut) for cut in self.cuts],
        }

    def row(self) -> list[str]:
        unrecovered = sum(not cut.recovered for cut in self.cuts)
        counts = [len(self.cuts), self.acknowledged, self.lost, unrecovered]
        counts += [self.corrupt - unrecovered, self.rewritten.total()]
        return [self.label, *(f"{count:,}" for count in counts), self.verdict]

    def _harm(self) -> Iterator[str]:
        """Describe the first loss, the first damage, and each cut whose image was kept."""
        lossy = next((cut for cut in self.cuts if cut.lost), None)
        damaged = next((cut for cut in self.cuts if cut.damage), None)
        for number, cut in enumerate(self.cuts, 1):
            if cut is lossy or cut is damaged or cut.image:
                yield f"cut {number} {cut.story()}"
            if cut is damaged:
                yield f"cut {number}: {cut.damage}"
            if cut.image:
                yield f"to check cut {number} again, run:\n{cut.recheck}"

    def notes(self) -> list[str]:
        notes = self.flags
        notes += self._harm()
        if self.cuts and not self.acknowledged:
            notes.append("no line was printed before any cut; is the output unbuffered?")
        if self.cuts and self.bypassed:
            notes.append("a Go or static program needs --via seccomp")
        if failed := [cut for cut in self.cuts if cut.failed_file]:
            stopped = sum(cut.stopped for cut in failed)
            notes.append(f"the program stopped after {stopped} of {len(failed)} failed writes")
        usages = [cut.usage for cut in self.cuts if cut.usage]
        if not self.lost and not self.corrupt and any(u.durable is False for u in usages):
            notes.append("the policy is not durable, though these cuts did not show it")
        # The same warning counts another number of cases in each cut.
        warnings = {(d["code"], d["subject"]): d["message"] for u in usages for d in u.diagnostics}
        return notes + list(warnings.values())[:MOST_WARNINGS]


@contextmanager
def blamed_on(variant: Variant) -> Iterator[None]:
    try:
        yield
    except StepFailed as failure:
        raise UserError(f"under {variant.label}, {failure}") from None


def table(variants: list[Variant]) -> str:
    rows = [dict(zip(HEADINGS, variant.row())) for variant in variants]
    notes = [
        "\n    ".join(terminal.lines(f"{variant.label}: {note}"))
        for variant in variants
        for note in variant.notes()
    ]
    drawn = terminal.table(rows, ("policy", "verdict"), "plain")
    return "\n".join([drawn, *[""] * bool(notes), *notes, ""])
