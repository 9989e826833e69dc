"""The script that makes the table of docs/databases.md, on the database that is quickest to run."""

import sys

import pytest
from support import shim
from support.build import BUILD, ROOT


@pytest.mark.full
def test_strace_finds_nothing_of_redis_unseen():
    command = [sys.executable, ROOT / "bench/databases.py", "--seconds=1", "redis"]
    lines = shim.bare(command, env={"SYNCSHIM_BUILD": str(BUILD)}, timeout=300).stdout.splitlines()
    shares = [[cell.strip() for cell in line.split("|")[3:6:2]] for line in lines[2:]]
    assert shares == [["100%", "100%"]] * 2
