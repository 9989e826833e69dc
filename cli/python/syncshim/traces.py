"""Reads a CSV trace row by row, also after an editor or a spreadsheet has saved it again."""

import codecs
import csv
import io
import itertools
import operator
import os
import re
import select
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from .errors import UserError
from .saving import PIPE_PATIENCE
from .textfiles import looks_like_formula

FIRST_COLUMNS = "time pid role call path offset length rule duration result".split()
LATER_COLUMNS = ["target", "inode", "class", "flags"]  # A trace from an older release lacks these.
NUMBER_COLUMNS = ("time", "pid", "offset", "length", "duration", "result")
LONGEST_LINE = 1 << 17
MOST_TITLE_LINES = 20
THRESHOLD_ROW = "slower_than"


class Call(NamedTuple):
    time_ns: int
    pid: int
    role: str
    call: str
    path: str
    offset: int | None
    length: int | None
    rule: str
    duration_ns: int
    result: int
    target: str
    inode: str
    file_class: str
    flags: str
    line: int


class Trace:
    """Use it in `with`, and iterate over it once. Whatever is wrong raises UserError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.slower_than_ns = 0  # If quicker calls were left out. Known once a call was read.
        self._title_lines = 0
        try:
            self._file = _open(path)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        try:
            self._delimiter, self.columns = self._read_header()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _lines(self) -> Iterator[str]:
        try:
            while line := self._file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise UserError(f"{self.path} is no trace: a line is longer than 128 KiB")
                yield line
        except UnicodeError as error:
            raise UserError(f"{self.path} is damaged: {error}") from None

    def _read_header(self) -> tuple[str, list[str]]:
        for line in itertools.islice(self._lines(), MOST_TITLE_LINES):
            self._title_lines += 1
            if "\0" in line:
                raise UserError(
                    f"{self.path} is no trace: it is compressed, binary, or UTF-16 without a "
                    "byte order mark. Save it as CSV in UTF-8"
                )
            delimiter = max(",;\t|", key=line.count)
            columns = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
            missing = [name for name in FIRST_COLUMNS if name not in columns]
            if twice := [name for name in FIRST_COLUMNS + LATER_COLUMNS if columns.count(name) > 1]:
                raise UserError(f"{self.path} has the column '{twice[0]}' twice")
            if not missing:
                return delimiter, columns
            if len(missing) < len(FIRST_COLUMNS) / 2:
                raise UserError(f"{self.path} lacks the column '{missing[0]}' of a trace")
        if not self._title_lines:
            raise UserError(f"{self.path} is no trace: it is empty. Is its run still going on?")
        raise UserError(
            f"{self.path} is no trace: it lacks the heading {','.join(FIRST_COLUMNS)}. "
            "'syncshim run -t FILE' writes a trace"
        )

    def __iter__(self) -> Iterator[Call]:
        width = len(self.columns)
        pick = operator.itemgetter(
            *(
                self.columns.index(name) if name in self.columns else width
                for name in FIRST_COLUMNS + LATER_COLUMNS
            )
        )
        rows = csv.reader(
            self._lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in rows:
                line = self._title_lines + rows.line_num
                row.append("")  # What `pick` takes for a column that is absent.
                try:
                    if len(row) != width + 1:
                        raise ValueError
                    call = _convert(pick(row), line)
                except (ValueError, IndexError):
                    if not "".join(row).strip():
                        continue
                    call = _convert(pick(self._repair(row[:-1], line)), line)
                if not call.call:
                    raise UserError(f"{self.path}, line {line}: there is nothing under 'call'")
                if call.call == THRESHOLD_ROW:
                    self.slower_than_ns = call.duration_ns
                else:
                    yield call
        except csv.Error as error:
            line = self._title_lines + rows.line_num
            raise UserError(f"{self.path}, line {line}: this is not valid CSV: {error}") from None

    def _repair(self, row: list[str], line: int) -> list[str]:
        """Spell a row as the library does, or say why that cannot be done."""
        where, width = f"{self.path}, line {line}", len(self.columns)
        # Some spreadsheets drop the empty fields at the end of a row, and others add some.
        if len(row) <= self.columns.index("result") or "".join(row[width:]).strip():
            raise UserError(
                f"{where}: the row has {len(row)} fields, and the heading has {width}. "
                "Was the file cut short, or is its run still going on?"
            )
        row = (row + [""] * width)[:width]
        if row[self.columns.index("call")].strip() == THRESHOLD_ROW:
            row = [field or "0" for field in row]
        for name in NUMBER_COLUMNS:
            index = self.columns.index(name)
            if (number := _respell(name, row[index].strip())) is None:
                raise UserError(
                    f"{where}: '{row[index][:40]}' under '{name}' is not a plain number. "
                    "Use the trace as syncshim wrote it, or save its numbers without a format"
                )
            row[index] = number
        return [*row, ""]


def _open(path: Path) -> io.TextIOWrapper:
    # A plain open would wait for ever on a named pipe that nobody writes to.
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
    select.select([file], [], [], PIPE_PATIENCE)
    os.set_blocking(file.fileno(), True)
    wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "surrogateescape", newline="")


def _respell(column: str, text: str) -> str | None:
    if not text:
        return "" if column in ("offset", "length") else None
    if column != "time":
        whole = re.fullmatch(r"([-+]?[0-9]{1,20})(?:[.,]0{1,2})?", text)
        return whole[1] if whole else None
    if not re.fullmatch(r"[0-9]{1,11}([.,][0-9]{0,20})?([eE]\+?0?[0-9])?", text):
        return None
    return f"{Decimal(text.replace(',', '.')):.9f}"


def _convert(fields: tuple[str, ...], line: int) -> Call:
    time, pid, role, call, path, offset, length, rule, duration, result, *later = fields
    if time[-10] != "." or len(time) > 30:
        raise ValueError
    if role[:1] == "'" and looks_like_formula(role[1:]):
        role = role[1:]
    return Call(
        int(time.replace(".", "", 1)),
        int(pid),
        role,
        call.strip(),
        path,
        int(offset) if offset else None,
        int(length) if length else None,
        rule,
        int(duration),
        int(result),
        later[0],
        later[1],
        later[2],
        later[3],
        line,
    )
