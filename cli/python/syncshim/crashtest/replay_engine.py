"""Power cuts by replay: a variant runs once, and each cut is made from the log of its writes."""

import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .. import terminal
from ..commandline import MOST_ROUNDS
from ..disk import log
from ..disk.fault import WriteError
from ..disk.images import Replay, path_of
from ..errors import UserError
from . import kept, points
from .database import DATA, Database
from .experiment import Experiment
from .options import ALL
from .points import Point, Recording
from .results import Cut, Usage, Variant, blamed_on
from .rig import Rig
from .witness import Witness

NS = 1_000_000_000
LAST_TRY = 3  # A fault that finds no write is tried earlier, and at this try from the start.


@dataclass
class Run:
    recording: Recording
    replay: Replay
    usage: Usage | None
    early_end: str
    written: int  # bytes, while cuts may fall
    failed_file: str
    untouched: bool = False


class Trial:
    """The runs and cuts of one variant."""

    def __init__(
        self, experiment: Experiment, rig: Rig, variant: Variant, progress: terminal.Progress
    ) -> None:
        self.experiment, self.rig, self.variant, self.progress = experiment, rig, variant, progress
        self.options = experiment.options
        self.database: Database = experiment.database(rig.sandbox, variant)
        self.runs = 0

    def _drive(self, witness: Witness, fail_after: int | None) -> Run:
        rig, control, database = self.rig, self.rig.disk.control, self.database
        data, fault = rig.sandbox.outside(DATA), None

        def attend() -> bool:
            if fault:
                fault.attend()
            return rig.is_full()

        # A program's run counts from its start, and a database's from its first commit.
        if not database.may_end:
            database.launch(witness)
            database.await_work(witness, attend)
        start, began, written = control.log_end, time.monotonic_ns(), control.bytes_written
        if fail_after is not None:
            fault = WriteError(control, data, fail_after)
        if database.may_end:
            database.launch(witness)
        witness.listen(self.options.duration, attend)
        # The witness hears no more, so all that it has was printed before the log ends.
        recording = Recording(
            rig.log_fd, witness, start, control.log_end, began, time.monotonic_ns()
        )
        written = control.bytes_written - written
        control.fail_from, control.log_mode = 0, log.OFF
        failed = fault.file if fault else ""
        usage = Usage.from_dump(database.statistics())
        early_end = "" if failed else database.early_end(witness)
        replay = Replay(rig.log_fd, rig.flushed, rig.served)
        return Run(recording, replay, usage, early_end, written, failed)

    @contextmanager
    def recorded(self, fail_after: int | None = None) -> Iterator[Run]:
        """Run the variant on the prepared data, and then take the disk back to that."""
        rig = self.rig
        self.runs += 1
        began = time.time()
        rig.shorten_log(0)
        os.ftruncate(rig.flushed, 0)
        rig.copy(rig.prepared, rig.served)
        with tempfile.TemporaryFile() as file:
            with rig.mounted(log.DATA) as unmountable, rig.disk.modelled():
                if unmountable:
                    raise UserError(f"after the set-up, {unmountable}")
                run = self._drive(Witness(rig.sandbox, file), fail_after)
                run.untouched = self.database.may_end and not rig.has_changed(DATA, since=began)
            rig.shorten_log(run.recording.end)
            rig.copy(rig.prepared, rig.served, rig.flushed)
            yield run

    def cut(self, run: Run, point: Point) -> Cut:
        rig, end = self.rig, run.recording.end
        moment = round(max(0, point.time - run.recording.began) / NS, 6)
        cut = Cut(moment, usage=run.usage, kind=point.kind, run=self.runs, untouched=run.untouched)
        cut.early_end = run.early_end if point.kind == "end" or self.database.may_end else ""
        self.progress.begin(f"{self.variant.label}, cut at {moment:.3f} s")
        lines = run.recording.witness.lines(point.printed)

        @contextmanager
        def served() -> Iterator[None]:
            chance = random.Random(f"{self.options.seed} {len(self.variant.cuts)}")
            share = points.share_kept(point, chance)
            cut.unflushed_blocks, cut.kept_blocks = run.replay.cut(point.position, share, chance)
            yield
            run.replay.undo(end, rig.disk.control.log_end)
            rig.shorten_log(end)

        with served(), rig.mounted(log.PLACES) as unmountable:
            rig.read_ahead()
            self.database.judge(cut, lines, unmountable)
        if cut.harmful and kept.has_room(self.experiment, self.variant):
            with served():
                kept.keep(self.experiment, self.variant, cut, path_of(rig.served), lines)
        return cut

    def report(self, cut: Cut) -> None:
        self.variant.cuts.append(cut)
        self.experiment.save()
        self.progress.end(str(cut))

    def _points(self, recording: Recording) -> Iterator[Point]:
        if self.options.cuts != ALL:
            start, end = recording.began, recording.began + int(self.options.duration * NS)
            if self.database.may_end:
                start, end = recording.first_event(), recording.ended
            return iter(points.spread(recording, self.experiment.fractions(), start, end))
        count = sum(1 for _ in points.at_every_flush(recording))
        if count > MOST_ROUNDS:
            raise UserError(
                f"--cuts all would make {count:,} cuts, and the limit is {MOST_ROUNDS:,}; "
                "give a shorter --duration"
            )
        self.progress.bar.total += count
        return points.at_every_flush(recording)

    def cut_power(self) -> None:
        self.progress.begin(f"{self.variant.label}, recording")
        with self.recorded() as run:
            for point in self._points(run.recording):
                self.report(self.cut(run, point))

    def _fail_write(self, after: int) -> Cut | None:
        self.progress.begin(f"{self.variant.label}, running with a write error")
        with self.recorded(after) as run:
            if not (found := points.after_failure(run.recording)):
                return None
            for point in found[1]:
                if (cut := self.cut(run, point)).harmful:
                    break
            moment = round((found[0] - run.recording.began) / NS, 6)
            stopped = run.recording.witness.status not in (None, 0)
            return replace(cut, failed_file=run.failed_file, failed_at=moment, stopped=stopped)

    def fail_writes(self) -> None:
        """What a program does after an error cannot be replayed, so each error takes a run."""
        self.progress.begin(f"{self.variant.label}, running without an error")
        with self.recorded() as run:
            # One that does not end by itself is left half of its time to go on in.
            written = run.written // (2 if run.recording.witness.status is None else 1)
        for fraction in self.experiment.fractions():
            for attempt in range(LAST_TRY + 1):
                after = int(fraction * written) >> attempt if attempt < LAST_TRY else 0
                if cut := self._fail_write(after):
                    self.report(cut)
                    break
            else:
                raise UserError(
                    f"under {self.variant.label}, no file's data reached the disk, "
                    "so there was no write to fail"
                )


def _check_again(experiment: Experiment, rig: Rig) -> None:
    image, variant, cut = experiment.options.image, experiment.variants[0], Cut(0, kind="image")
    rig.copy(image, rig.served)
    with rig.mounted() as unmountable:
        experiment.database(rig.sandbox, variant).judge(cut, kept.lines_of(image), unmountable)
    variant.cuts.append(cut)


def run(experiment: Experiment, rig: Rig) -> None:
    options, model = experiment.options, rig.disk.model
    experiment.engine = "replay"
    experiment.guest = {"kernel": os.uname().release, "accelerator": "none", "filesystem": model.fs}
    if options.image:
        _check_again(experiment, rig)
        return
    experiment.say(
        f"setting up {experiment.workload.name} on the modelled disk {model.text}; "
        f"the seed is {options.seed}"
    )
    with rig.mounted() as unmountable:
        if unmountable:
            raise UserError(f"with the options '{model.mount}', " + unmountable.replace("\n", ": "))
        experiment.database(rig.sandbox).prepare(experiment.say)
    rig.copy(rig.served, rig.prepared)
    total = 0 if options.cuts == ALL else options.cuts * len(experiment.variants)
    with terminal.Progress(total, options.quiet) as progress:
        for variant in experiment.variants:
            trial = Trial(experiment, rig, variant, progress)
            with blamed_on(variant):
                (trial.fail_writes if options.fault else trial.cut_power)()
