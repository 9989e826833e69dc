"""What a comparison measured, and its saved form. All else is worked out from this."""

from dataclasses import astuple, dataclass, field
from pathlib import Path

from .. import documents
from ..commandline import MOST_VARIANTS
from ..workload import PRELOAD, SECCOMP

FORMAT = "syncshim-compare"
VERSION = 1
BARE = "bare"  # In place of a policy: no library at all.
DEFAULT_POLICY = "pass"
WARM_UP = 0  # The number of the round that is thrown away.
LATENCIES = ("p50", "p90", "p99", "max")
METRICS = ("tps", *LATENCIES, "checkpoint")


def _require(name: str, least: float, *values: float) -> None:
    """Keep figures where their ratios and logarithms are finite."""
    for value in values:
        if not least <= value <= documents.LARGEST_NUMBER:
            raise ValueError(f"'{name}' is {value:g}, which is out of range")


@dataclass
class Counts:
    """What the library saw during the measured window."""

    durable: bool | None
    syncs_asked: int
    syncs_issued: int
    bytes_written: int
    sync_ns: int
    sync_ns_by_class: dict[str, int]
    sync_ns_by_role: dict[str, int]
    rewritten: dict[str, int]  # For each rule that is meant to change something.
    unseen: list[str]
    warnings: list[str]
    codes: list[str] = field(default_factory=list)  # Of the dump's diagnostics.

    def __post_init__(self) -> None:
        _require("syncs", 0, self.syncs_asked, self.syncs_issued)
        _require("bytes_written", 0, self.bytes_written)
        times = (*self.sync_ns_by_class.values(), *self.sync_ns_by_role.values())
        _require("sync_ns", 0, self.sync_ns, *times)

    def sees_writes(self) -> bool:
        return SECCOMP not in self.unseen

    def bypassed(self) -> bool:
        """Say whether more went unseen than the front end always leaves out."""
        return any(cause != SECCOMP for cause in self.unseen)


@dataclass
class CpuSeconds:
    """Where the processors' time went during the measured window."""

    available: float = 0.0
    others: float = 0.0  # Used by programs that are not part of the experiment.
    stolen: float = 0.0  # Given to other virtual machines.


@dataclass
class DiskCounts:
    """What a modelled disk saw during the measured window."""

    elapsed_ns: int
    requests: int
    reads: int
    writes: int
    discards: int
    flushes: int
    bytes_read: int
    bytes_written: int
    busy_ns: int
    modelled_ns: int
    excess_ns: int

    def __post_init__(self) -> None:
        _require("disk", 0, *astuple(self))
        _require("elapsed_ns", 1, self.elapsed_ns)


@dataclass
class Run:
    round: int
    transactions: int
    seconds: float
    latency_ms: dict[str, float] = field(default_factory=dict)  # p50, p90, p99 and max
    histogram: list[tuple[float, int]] = field(default_factory=list)  # milliseconds, count
    rates: list[tuple[float, float]] = field(default_factory=list)  # second, tps
    checkpoints: list[tuple[float, float]] = field(default_factory=list)  # from, to
    counts: Counts | None = None
    cpu: CpuSeconds | None = None
    flags: dict[str, str] = field(default_factory=dict)  # A word for the table, and its reason.
    notes: list[str] = field(default_factory=list)
    disk: DiskCounts | None = None
    peaks: list[tuple[float, float]] = field(default_factory=list)  # second, milliseconds
    checkpoint_seconds: float | None = None  # Of the one that the workload forced.
    counters: dict[str, float] = field(default_factory=dict)  # The database's own, as they grew.
    servers: dict[str, Counts] = field(default_factory=dict)  # The parts of `counts`.

    def __post_init__(self) -> None:
        if self.transactions <= 0:
            raise ValueError("no transaction was completed")
        _require("transactions", 1, self.transactions)
        _require("seconds", 1e-9, self.seconds)
        _require("latency_ms", 1e-9, *self.latency_ms.values())
        _require("histogram", 1e-9, *(figure for bucket in self.histogram for figure in bucket))
        _require("peaks", 1e-9, *(ms for _, ms in self.peaks))
        if self.checkpoint_seconds is not None:
            _require("checkpoint_seconds", 1e-9, self.checkpoint_seconds)

    def metric(self, name: str) -> float | None:
        if name == "checkpoint":
            return self.checkpoint_seconds
        return self.transactions / self.seconds if name == "tps" else self.latency_ms.get(name)


@dataclass
class Crash:
    """What crashtest found for a variant."""

    acknowledged: int
    lost: int
    corrupt: int
    cuts: int = 0
    flags: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # A digest of each test that is summed here.

    def __post_init__(self) -> None:
        for name in ("acknowledged", "lost", "corrupt", "cuts"):
            _require(name, 0, getattr(self, name))

    def counts(self) -> tuple[int, int, int, int]:
        return self.acknowledged, self.lost, self.corrupt, self.cuts


@dataclass
class Variant:
    policy: str
    label: str = ""
    directory: str = ""
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    sync_latency_us: float | None = None  # Its place in a sweep.
    risks: list[str] = field(default_factory=list)  # Why it is not durable, whatever the policy.
    failure: str = ""
    crashtest: Crash | None = None
    runs: list[Run] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # Why nobody can say that it is durable.
    disk: str = ""  # A model, in place of the directory.
    server: str = ""  # Its version.
    effective: dict[str, str] = field(default_factory=dict)  # The settings that matter.
    load_command: str = ""

    def __post_init__(self) -> None:
        if len({run.round for run in self.runs}) < len(self.runs):
            raise ValueError("a variant has one round twice")
        if self.sync_latency_us:
            _require("sync_latency_us", 1e-9, self.sync_latency_us)


@dataclass
class Results:
    """The first variant is the baseline."""

    variants: list[Variant]
    workload: str
    description: str = ""
    command: list[str] = field(default_factory=list)  # Timed in place of a workload.
    invocation: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)  # The settings that are not the workload's own.
    metric: str = "tps"
    rounds: int = 0
    duration: int = 0
    warmup: int = 0
    seed: int = 0
    started: str = ""
    machine: dict[str, str] = field(default_factory=dict)
    via: str = PRELOAD
    refuse_async: bool = False
    classes: str = ""  # The user's own, as in SYNCSHIM_CLASSES.

    def __post_init__(self) -> None:
        if not 0 < len(self.variants) <= MOST_VARIANTS:
            raise ValueError(f"there are {len(self.variants)} variants, not 1 to {MOST_VARIANTS}")
        if self.metric not in METRICS:
            raise ValueError(f"'metric' is not one of {', '.join(METRICS)}")


def load(path: Path) -> Results:
    return documents.load(path, Results, FORMAT, VERSION)
