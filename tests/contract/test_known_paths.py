"""With statistics, a path that has led straight to a file is not looked up in /proc again."""

import sys

import pytest
from support import shim

PRELUDE = """
import os
def visit(path):
    fd = os.open(path, os.O_RDWR | os.O_CREAT); os.fsync(fd); os.close(fd)
os.mkdir("d"); visit("d/f"); visit("d/f")
"""


def run(code, scratch, rules="noop", **options):
    return shim.run([sys.executable, "-IS", "-c", PRELUDE + code], rules, cwd=scratch, **options)


def syncs(dump, scratch):
    return {
        row["path"].removeprefix(f"{scratch}/"): row["calls"]["fsync"]["count"]
        for row in dump["files"]
        if "fsync" in row["calls"]
    }


@pytest.mark.parametrize(("rules", "lookups"), [("noop", 1), ("noop@*/f", 4)])
def test_only_a_selector_asks_at_each_open(rules, lookups, scratch):
    code = "visit('d/f'); os.fork() or visit('d/f')"
    result = run(code, scratch, rules, strace=["readlinkat"])
    assert (
        sum(call.result == len(f"{scratch}/d/f") for call in result.syscalls if "/fd/" in call.text)
        == lookups
    )
    assert syncs(result.dump, scratch) == {"d/f": 4}


MOVES = {
    "a renamed directory": ("os.rename('d', 'e'); os.symlink('e', 'd')", "e/f"),
    "another name": ("os.link('d/f', 'g'); os.unlink('d/f'); os.symlink('../g', 'd/f')", "g"),
    "another file": ("os.unlink('d/f'); os.symlink('../g', 'd/f')", "g"),
}


@pytest.mark.parametrize(("move", "place"), MOVES.values(), ids=MOVES)
def test_a_new_symbolic_link_is_followed(move, place, scratch):
    dump = run(f"{move}; visit('d/f'); visit('d/f')", scratch).dump
    assert syncs(dump, scratch) == {"d/f": 2, place: 2}


def test_the_same_name_in_another_directory(scratch):
    code = "os.makedirs('e/d'); os.link('d/f', 'e/d/f'); os.chdir('e'); visit('d/f')"
    assert syncs(run(code, scratch).dump, scratch) == {"d/f": 2, "e/d/f": 1}
