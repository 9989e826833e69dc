"""What the runs of each variant come to: estimates, a verdict, and what to beware of."""

from dataclasses import dataclass, field

from .inference import Estimate, above, estimate, ratio
from .results import BARE, DEFAULT_POLICY, METRICS, Results, Variant

SAME = "no detectable difference"
FAILED = "failed"
IDLE = "rewrote nothing"
UNSEEN = "I/O partly unseen"
EMULATED = "emulated"
BUSY = "busy machine"
MODELLED = (
    "The disk is a model, under this machine's own kernel and file system. Speed and durability"
    " are what such a disk would give."
)

BUSY_SHARE = 0.1  # Of the processors' time.
LEAST_BUSY_SECONDS = 0.1  # The kernel counts in ticks of up to 10 ms.


@dataclass
class Summary:
    metrics: dict[str, Estimate] = field(default_factory=dict)
    ratios: dict[str, Estimate] = field(default_factory=dict)
    per_transaction: dict[str, float] = field(default_factory=dict)
    durable: bool | None = None
    verdict: str = ""
    rank: int | None = None
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    disk_use: dict[str, float] = field(default_factory=dict)

    def ranked(self) -> bool:
        return bool(self.metrics) and FAILED not in self.flags and IDLE not in self.flags


def _series(variant: Variant, metric: str) -> dict[int, float]:
    if variant.failure:
        return {}
    return {run.round: value for run in variant.runs if (value := run.metric(metric))}


def _add_counts(summary: Summary, variant: Variant) -> None:
    counted = [(run.transactions, run.counts) for run in variant.runs if run.counts]
    if variant.policy == BARE:
        return
    if len(counted) < len(variant.runs):
        summary.flags.append(UNSEEN)
        summary.notes.append("The library saw no I/O. `syncshim doctor` may say why.")
    if not counted:
        if variant.policy.strip().lower() not in ("", DEFAULT_POLICY):
            summary.flags.append(IDLE)
        return

    transactions = sum(number for number, _ in counted)
    counts = [count for _, count in counted]
    for name in ("syncs_asked", "syncs_issued", "bytes_written", "sync_ns"):
        summary.per_transaction[name] = sum(getattr(c, name) for c in counts) / transactions
    if not all(count.sees_writes() for count in counts):
        del summary.per_transaction["bytes_written"]
    rules = counts[0].rewritten
    idle = [rule for rule in rules if not any(count.rewritten.get(rule) for count in counts)]
    if idle and len(idle) == len(rules):
        summary.flags.append(IDLE)
    summary.notes += [f"The rule '{rule}' rewrote nothing while measured." for rule in idle]
    if UNSEEN not in summary.flags and any(count.bypassed() for count in counts):
        summary.flags.append(UNSEEN)
    if any("pmem_emulated" in count.codes for count in counts):
        summary.flags.append(EMULATED)
    # Warnings hold counts that differ from run to run, so one run speaks for all.
    summary.notes += max(counts, key=lambda count: len(count.warnings)).warnings


def _add_disk(summary: Summary, variant: Variant) -> None:
    disks = [run.disk for run in variant.runs if run.disk]
    if not disks:
        return
    transactions = sum(run.transactions for run in variant.runs if run.disk)
    for name in ("requests", "flushes", "bytes_read", "bytes_written"):
        summary.disk_use[f"{name}_per_tx"] = sum(getattr(d, name) for d in disks) / transactions
    summary.disk_use["busy"] = sum(d.busy_ns for d in disks) / sum(d.elapsed_ns for d in disks)
    summary.notes.append(MODELLED)


def _add_contention(summary: Summary, variant: Variant) -> None:
    """Judge the runs together, which shows load in short ones, and each alone, for bursts."""
    measured = [run.cpu for run in variant.runs if run.cpu and run.cpu.available > 0]
    for group in (measured, *([cpu] for cpu in measured)):
        available = sum(cpu.available for cpu in group)
        others, stolen = sum(cpu.others for cpu in group), sum(cpu.stolen for cpu in group)
        # The rounding to ticks grows with the root of the number of runs.
        floor = LEAST_BUSY_SECONDS * max(1, len(group) / 10) ** 0.5
        if others + stolen > max(BUSY_SHARE * available, floor):
            who = "other programs" if others >= stolen else "other virtual machines (steal time)"
            summary.flags.append(BUSY)
            summary.notes.append(
                f"The machine was busy: {who} took more than {BUSY_SHARE:.0%} of the processors'"
                " time during measured runs. Repeat the comparison when it is quiet."
            )
            return


def _add_durability(summary: Summary, variant: Variant) -> None:
    """Any evidence against it says no, and a yes needs every run's word and no doubt."""
    crash = variant.crashtest
    harmed = crash and (crash.lost or crash.corrupt)
    claims = [run.counts and run.counts.durable for run in variant.runs]
    summary.notes += [f"Not durable: {risk}." for risk in variant.risks]
    if harmed or variant.risks or False in claims:
        summary.durable = False
    elif variant.doubts:
        summary.notes += [f"Durability is unknown: {doubt}." for doubt in variant.doubts]
    elif claims and all(claims) and not {FAILED, UNSEEN} & set(summary.flags):
        summary.durable = True
    if crash and not harmed:
        summary.notes += [f"Its crashtest proves nothing: {flag}" for flag in crash.flags]
        if summary.durable is False:
            summary.notes.append("Its crashtest lost nothing, which does not make it durable here.")


def _summarise(variant: Variant, baseline: Variant) -> Summary:
    summary = Summary()
    for metric in METRICS:
        series = _series(variant, metric)
        if value := estimate(list(series.values())):
            summary.metrics[metric] = value
        if variant is not baseline and (value := ratio(series, _series(baseline, metric))):
            summary.ratios[metric] = value
    if variant.failure:
        summary.flags, summary.notes = [FAILED], [variant.failure]
    elif variant.runs:
        _add_disk(summary, variant)
        _add_counts(summary, variant)
        flags = {flag: reason for run in variant.runs for flag, reason in run.flags.items()}
        summary.flags += flags
        summary.notes += [*flags.values(), *(note for run in variant.runs for note in run.notes)]
        _add_contention(summary, variant)
    _add_durability(summary, variant)
    summary.notes = list(dict.fromkeys(summary.notes))
    return summary


def _verdict(index: int, summary: Summary, metric: str, higher: dict[int, set[int]]) -> str:
    if not summary.ranked():
        return "not ranked" if summary.flags else "not run"
    if metric not in summary.metrics:
        return f"the workload gives no {metric}"
    if index == 0:
        return "baseline"
    if metric not in summary.ratios:
        return "no baseline"
    if summary.ratios[metric].low is None:
        return "too few rounds"
    if index in higher[0]:
        return "faster" if metric == "tps" else "higher"
    if 0 in higher[index]:
        return "slower" if metric == "tps" else "lower"
    if summary.ratios[metric].side():
        summary.notes.append(
            "The interval leaves out 1, but a verdict allows for all the comparisons in the table,"
            " and chance could explain this one. More --rounds may settle it."
        )
    return SAME


def summarise(results: Results) -> list[tuple[Variant, Summary]]:
    rows = [(variant, _summarise(variant, results.variants[0])) for variant in results.variants]
    metric = results.metric
    rivals = {n for n, (_, each) in enumerate(rows) if each.ranked() and metric in each.metrics}
    # Verdicts and ranks come from this one test. Even an unranked baseline is compared with.
    series = {index: _series(rows[index][0], metric) for index in sorted(rivals | {0})}
    higher = above(series)
    if any(len(series[index]) < 2 for index in rivals):
        rivals = set()  # A ranking of only those that got a second round would mislead.
    for index, (_, summary) in enumerate(rows):
        summary.verdict = _verdict(index, summary, metric, higher)
        if index in rivals:
            lower = {other for other in rivals if index in higher[other]}
            summary.rank = 1 + len(higher[index] & rivals if metric == "tps" else lower)
    return rows
