"""syncshim audit: the command line, and what the audit can and cannot vouch for."""

import argparse
import fnmatch
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from .. import documents, terminal
from ..commandline import Parser
from ..errors import UserError
from ..traces import Trace
from . import findings, recording
from .checks import Checker
from .findings import Audit, Caveat

HAS_FINDINGS, INCOMPLETE, OWN_ERROR = 1, 2, 125
USAGE = """\
syncshim audit [OPTION...] -- COMMAND...
       syncshim audit [OPTION...] TRACE.csv"""
DESCRIPTION = """\
Finds what POSIX allows a power cut to lose, though a file system may happen to
save it: a file renamed before its sync, a new name whose directory was never
synced, and a failed sync that was only repeated. The command's output goes to
stderr. The status is 1 if there are findings. See syncshim-audit(1)."""
# Of the words in a dump's `unseen`.
HIDE_NO_SYNCS = {"stdio", "mmap", "kernel_copy", "seccomp", "seccomp_untimed"}
LIMITING_CODES = {"stdio", "trace_lost", "sandbox", "no_proc", "long_path", "seccomp_untimed"}
SEEN_BUT_UNGOVERNED = "seccomp_sync_writes"
NAME_COLUMNS = ("target", "inode", "flags")


@dataclass
class Diagnostic:
    code: str
    message: str


@dataclass
class Dump:
    unseen: list[str]
    warnings: list[str]
    diagnostics: list[Diagnostic] = field(default_factory=list)


def _is_program(path: Path) -> bool:
    if not path.exists():
        return bool(shutil.which(path))
    return path.is_file() and os.access(path, os.X_OK) and path.suffix.lower() in ("", ".sh", ".py")


def parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        "syncshim audit", USAGE, DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("trace", nargs="*", type=Path, help=argparse.SUPPRESS)
    add("--json", action="store_true", help="print JSON")
    add("--ignore", action="append", default=[], metavar="GLOB", help="accept findings on these")
    add("--strict", action="store_true", help="exit with 2 if the audit is incomplete")
    add("-p", "--policy", metavar="RULES", help="rules for the command, such as fail:times=1")
    add("--via", choices=("preload", "seccomp"), help="how the command's calls are caught")
    add("--dump", type=Path, metavar="FILE", help="the JSON dump of the trace's run")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = parser.parse_args(arguments[:split]), arguments[split + 1 :]
    if len(options.trace) + bool(command) != 1:
        parser.error("expected one trace, or -- and a command, as in: syncshim audit -- ./engine")
    if options.trace and _is_program(name := options.trace[0]):
        parser.error(f"{name} is a program, and no trace: put -- before it")
    if command and options.dump:
        parser.error("--dump goes with a trace, and not with a command")
    if options.trace and (options.policy is not None or options.via):
        parser.error("--policy and --via go with a command, and not with a trace")
    return options, command


def run_options(options: argparse.Namespace) -> list[str]:
    words = [] if options.policy is None else ["-p", options.policy]
    return words + (["--via", "seccomp", "--watch-writes"] if options.via == "seccomp" else [])


def add_dump(audit: Audit, path: Path) -> bool:
    """Return whether the trace has every sync of the run."""
    dump = documents.load(path, Dump, "syncshim-stats", 1)
    audit.unseen = [word for word in dump.unseen if word != SEEN_BUT_UNGOVERNED]
    for each in dump.diagnostics or [Diagnostic("", message) for message in dump.warnings]:
        if each.code != SEEN_BUT_UNGOVERNED:
            audit.caveats.append(Caveat(each.code, each.message, each.code in LIMITING_CODES))
    if any(each.code == "seccomp" for each in dump.diagnostics):
        raise UserError(f"the run of {path} saw only syncs: record it with --watch-writes")
    lost = any(each.code in ("trace_lost", "sandbox") for each in dump.diagnostics)
    return not lost and set(audit.unseen) <= HIDE_NO_SYNCS


def add_trace(audit: Audit, path: Path, sees_all_syncs: bool) -> None:
    checker = Checker(sees_all_syncs)
    with Trace(path) as trace:
        lacking = [name for name in NAME_COLUMNS if name not in trace.columns]
        if 0 < len(lacking) < len(NAME_COLUMNS):
            raise UserError(f"{path} lacks the column '{lacking[0]}' of a trace")
        audit.findings, audit.calls = checker.check(trace), checker.calls
    if trace.slower_than_ns:
        raise UserError(f"{path} has only the slow calls: record it without --slower-than")
    if checker.seems_sorted and not audit.command:
        message = (
            "The rows go far back in time. If the trace was sorted, or joined from several, the "
            "result means nothing: the audit needs the rows in their original order."
        )
        audit.caveats.append(Caveat("out_of_order", message))
    if lacking:
        audit.findings = [each for each in audit.findings if each.kind == findings.SYNC_RETRIED]
        message = (
            "The trace is in the format of an older release, which did not record renames, links "
            "or creations. Only sync_retried could be checked: record the run again."
        )
        audit.caveats.append(Caveat("old_trace", message))
    if checker.filled_unseen:
        message = (
            f"The file {checker.filled_unseen} got data by unseen writes, and then a new name. "
            "The trace cannot show whether it was synced."
        )
        audit.caveats.append(Caveat("unseen_writes", message))


def examine(audit: Audit, trace: Path, dump: Path | None) -> None:
    sees_all_syncs = add_dump(audit, dump) if dump else False
    if not audit.command or trace.stat().st_size:
        add_trace(audit, trace, sees_all_syncs)
    if not dump:
        message = "A trace does not say whether other I/O was unseen. Give its dump with --dump."
        audit.caveats.append(Caveat("no_dump", message))
    elif not sees_all_syncs and audit.findings:
        message = "Syncs may be unseen too, so a call that seems to be missing may have been made."
        audit.caveats.append(Caveat("unseen_syncs", message))
    if audit.status:
        message = f"The command ended with status {audit.status}, perhaps before its last syncs."
        audit.caveats.append(Caveat("command_failed", message))


def leave_out(audit: Audit, globs: list[str]) -> None:
    def is_ignored(path: str) -> bool:
        return any(fnmatch.fnmatchcase(path, os.path.join("*", glob)) for glob in globs)

    kept = [each for each in audit.findings if not is_ignored(each.path)]
    audit.findings, audit.ignored = kept, len(audit.findings) - len(kept)


def main(arguments: list[str]) -> int:
    options, command = parse_arguments(arguments)
    audit = Audit(command or None)
    if command:
        with recording.record(command, run_options(options)) as recorded:
            if not recorded.dump.exists():
                if recorded.status >= OWN_ERROR:  # `run` has said why.
                    return recorded.status
                raise UserError("the command left no statistics; 'syncshim doctor' may say why")
            audit.status = recorded.status
            examine(audit, recorded.trace, recorded.dump)
    else:
        examine(audit, options.trace[0], options.dump)
    leave_out(audit, options.ignore)
    terminal.show(findings.as_json(audit) if options.json else findings.as_text(audit))
    if audit.findings:
        return HAS_FINDINGS
    return INCOMPLETE if options.strict and not audit.complete else 0
