"""Finds the reasons why a run's commits would not, or might not, outlast a power cut."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..dumps import Dump
from ..workload import Workload
from .database import Effective
from .results import Run, Variant


@dataclass
class Reasons:
    """Clauses that are the same in every run. With none, the variant is durable."""

    risks: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def add_to(self, variant: Variant) -> None:
        variant.risks = list(dict.fromkeys(variant.risks + self.risks))
        variant.doubts = list(dict.fromkeys(variant.doubts + self.doubts))


def of_settings(workload: Workload, effective: Effective) -> Reasons:
    unsafe = [f"the database runs with {s}" for s in workload.unsafe_settings(effective.settings)]
    reasons = Reasons(effective.after("risk") + unsafe, list(effective.after("doubt")))
    if "effective" not in workload.steps:
        # Settings may be overridden, ignored, or unsafe only in combination.
        reasons.doubts.append("the workload file has no [effective] step to ask the database")
    return reasons


def of_syncs(run: Run, dumps: Mapping[str, Dump], clients: int) -> Reasons:
    """Judge what the library saw. `dumps` are final, one for each program."""
    if not run.counts:
        return Reasons(doubts=["no sync can be seen without the library"])
    doubts = []
    if run.counts.bypassed() or not all(dumps.values()):
        doubts.append("some I/O bypassed the library")
    if not run.counts.syncs_asked:
        doubts.append("no sync was seen")
    # A sync can serve each waiting client once. The factor allows for the window's edges.
    elif run.transactions > 2 * clients * run.counts.syncs_asked:
        doubts.append(f"too few syncs were seen for each commit of {clients} client(s) to have one")
    return Reasons(doubts=doubts)


def of_servers(run: Run, servers: list[str], clients: int) -> Reasons:
    """Judge each server alone, so that the syncs of one cannot stand in for another's."""
    reasons = Reasons()
    for server in servers:
        counts = run.servers.get(server)
        if counts and counts.durable is False:
            reasons.risks.append(f"the {server} may lose a commit that it has confirmed")
        elif counts:
            doubts = of_syncs(replace(run, counts=counts), {}, clients).doubts
            reasons.doubts += [f"on the {server}, {doubt}" for doubt in doubts]
    return reasons
