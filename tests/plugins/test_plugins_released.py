"""A plug-in that was built against the header of a release keeps working."""

import json
import sys
from pathlib import Path

import pytest
from support import shim

HERE = Path(__file__).parent
PROGRAM = """
import mmap, os
fd = os.open("file", os.O_CREAT | os.O_RDWR)
os.ftruncate(fd, 100)
print(os.write(fd, b"abcd"), os.write(os.open("file", os.O_WRONLY | os.O_DSYNC), b"xy"))
print(os.pread(fd, 3, 1))
mmap.mmap(fd, 50)
os.fsync(fd)
os.fdatasync(fd)
os.link("file", "other")
os.unlink("file")
os.rename("other", "file")
"""


# The second chain also gets calls on names, which a plug-in has no callback for.
@pytest.mark.parametrize("later", ["", "+fail:quota=1M"])
def test_a_plugin_for_interface_1(scratch, later):
    plugin, dump = scratch / "plugin.so", scratch / "dump.json"
    header = HERE / "samples/interface-1"
    shim.bare(["cc", "-shared", "-fPIC", "-I", header, HERE / "every_callback.c", "-o", plugin])
    options = ["--plugin", plugin, "-p", f"every_callback:size=2K{later}@file", "-o", dump]
    done = shim.tool("run", *options, "--", sys.executable, "-c", PROGRAM, cwd=scratch)
    assert done.stdout == "3 1\nb'bc\\x00'\n"
    rule = json.loads(dump.read_text())["rules"][0]
    assert rule["passed"] == {"content": 1}
    assert rule["steps"][0]["figures"] == {
        "opened": 2,
        "read": 3,
        "written": 4,
        "syncs": 2,
        "implied": 1,
        "mapped": 50,
        "resized": 100,
        "slept": 1,
        "shared": 1,
        "of_file": 2,
    }
