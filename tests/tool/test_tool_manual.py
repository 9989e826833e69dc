"""The man pages against the commands that they describe."""

import re

import pytest
from support import shim
from support.build import ROOT

SECTIONS = ["run", "set", "stats", "top", "timeline", "doctor", "policies"]
PAGES = ["audit", "compare", "crashtest", "disk"]


def manual_of(command):
    if command in PAGES:
        return (ROOT / f"docs/man/syncshim-{command}.1.scd").read_text()
    page = (ROOT / "docs/man/syncshim.1.scd").read_text()
    return page.split(f"\n# {command.upper()}\n")[1].split("\n# ")[0]


@pytest.mark.parametrize("command", SECTIONS + PAGES)
def test_the_help_and_the_manual_have_the_same_options(command):
    text = shim.tool(command, "--help").stdout
    in_help = set(re.findall(r"^ {2,6}(?:(-\w)(?: \S+)?, )?(--\w[-\w]*)", text, re.M))
    heading = r"^(?:\*(-\w)\*, )?\*(--\w[-\w]*)\*.*\n\t"
    assert set(re.findall(heading, manual_of(command), re.M)) == in_help - {("-h", "--help")}
