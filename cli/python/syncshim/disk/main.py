"""syncshim disk: runs a command on a modelled disk."""

import argparse
import importlib
import json
import os
import select
import subprocess
from pathlib import Path

import psutil

from .. import installation, saving, steps, terminal
from ..commandline import Parser
from . import device, measure, model, report, users

CANNOT_RUN, NOT_FOUND = 126, 127
USAGE = """\
syncshim disk [-o FILE.json] MODEL -- COMMAND...
       syncshim disk --list | --describe MODEL | --measure DIRECTORY"""
DESCRIPTION = """\
Runs a command in a fresh file system, on a disk that is as slow as its model.
MODEL is preset[:key=value,...], such as hdd or gp3:iops=6000,fs=xfs. It needs
root. See syncshim-disk(1)."""


def parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = Parser(
        "syncshim disk", USAGE, DESCRIPTION, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="save JSON, and print no table"
    )
    parser.add_argument("--list", action="store_true", help="list the presets and the keys")
    parser.add_argument("--describe", metavar="MODEL", help="print a model's figures as JSON")
    parser.add_argument(
        "--measure", type=Path, metavar="DIRECTORY", help="print a model of the real disk there"
    )
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = parser.parse_args(arguments[:split]), arguments[split + 1 :]
    asked = [options.list, options.describe is not None, options.measure is not None]
    if any(asked) and (sum(asked) > 1 or options.model or options.output or command):
        parser.error("--list, --describe and --measure each stand alone")
    if not any(asked) and (options.model is None or not command):
        parser.error("expected a model, -- and a command, as in: syncshim disk hdd -- bash")
    return options, command


def run_on(disk: device.Disk, command: list[str]) -> int:
    """Return the command's status as a shell would. Give up on it if the disk fails."""
    environment = installation.users_environment()
    environment["SYNCSHIM_DISK"] = environment["PWD"] = str(disk.directory)
    program = os.path.abspath(command[0]) if "/" in command[0] else command[0]
    try:
        process = subprocess.Popen(
            [program, *command[1:]], cwd=disk.directory, env=environment, close_fds=False
        )
    except OSError as error:
        terminal.say(f"syncshim: cannot run {command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN
    with open(os.pidfd_open(process.pid), "rb", buffering=0) as ended:
        select.select([ended, disk], [], [])
    disk.counters()
    status = process.wait()
    return status if status >= 0 else 128 - status


def run(wanted: model.Model, command: list[str], output: saving.Destination | None) -> int:
    with device.attach(wanted) as disk:
        try:
            disk.prepare()
            with disk.modelled():
                before = disk.counters()
                try:
                    status = run_on(disk, command)
                except KeyboardInterrupt as stop:
                    status = 128 + int(stop.args[0])
                seen = disk.counters() - before
        finally:
            with steps.uninterrupted():
                users.end(disk.directory, psutil.Process().create_time())
    pending = disk.bytes_written - before.bytes_written - seen.bytes_written
    warnings = report.warnings(seen, pending)
    if output:
        text = json.dumps(report.document(disk, seen, pending, command, status), indent=2)
        output.write(text + "\n")
        for warning in warnings:
            terminal.say(f"syncshim: {warning}")
    else:
        title = f"syncshim: what the disk {wanted.text} saw in {seen.elapsed_ns / 1e9:.2f} s"
        terminal.say("\n".join([title, report.table(seen), *warnings]))
    return status


def main(arguments: list[str]) -> int:
    options, command = parse_arguments(arguments)
    if options.measure is not None:
        terminal.show(measure.describe(options.measure) + "\n")
        return 0
    if options.list or options.describe is not None:
        # The C half answers these, in their plain spelling.
        plain = ["--list"] if options.list else ["--describe", options.describe]
        return subprocess.run([installation.tool(), "disk", *plain], check=False).returncode
    wanted = model.parse(options.model)
    if not options.output:
        importlib.import_module("tabulate")  # If it is missing, say so before the command has run.
    return run(wanted, command, options.output and saving.Destination(options.output))
