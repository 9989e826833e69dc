"""Reads the text files that users hand in, however their editor saved them."""

import codecs
import os
import re
import select
import time
from pathlib import Path

from .errors import UserError

LARGEST_FILE = 1 << 20
PIPE_SECONDS = 5


def looks_like_formula(text: str) -> bool:
    """In a CSV file, such text gets an apostrophe in front."""
    return text.lstrip().startswith(("=", "+", "-", "@"))


def _contents(path: Path) -> bytes:
    """Read a file or a pipe, up to just past the limit."""
    data = bytearray()
    deadline = time.monotonic() + PIPE_SECONDS
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb", 0) as file:
        while len(data) <= LARGEST_FILE:
            if not select.select([file], [], [], max(0, deadline - time.monotonic()))[0]:
                raise UserError(f"{path}: a pipe or device that did not end in {PIPE_SECONDS} s")
            if not (chunk := file.read(LARGEST_FILE)):
                break
            data += chunk
    return bytes(data)


def read(path: Path, kind: str) -> str:
    """Return a file's text, with a line feed between lines. `kind` says what it should be."""
    data = _contents(path)
    if len(data) > LARGEST_FILE:
        raise UserError(f"{path}: larger than 1 MiB, so not {kind}")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{path}:{line}: a NUL byte; save the file as UTF-8")
    return re.sub(r"\r{0,3}\n|\r", "\n", text.removesuffix("\x1a"))
