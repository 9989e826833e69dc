"""The saved format, against a sample of each version."""

import json
from pathlib import Path

from syncshim.crashtest.results import Cut, Usage, Variant, table

SAMPLE = json.loads((Path(__file__).parent / "samples/crashtest-1.json").read_text())


def test_the_same_cuts_give_everything_that_version_1_had():
    for saved in SAMPLE["variants"]:
        cuts = [Cut(**(cut | {"usage": Usage(**cut["usage"])})) for cut in saved["results"]]
        written = Variant(saved["policy"], saved["settings"], cuts).as_json()
        for cut in written["results"]:
            cut["usage"] = {key: cut["usage"][key] for key in saved["results"][0]["usage"]}
        written["results"] = [
            {key: cut[key] for key in saved["results"][0]} for cut in written["results"]
        ]
        assert {key: written[key] for key in saved} == saved


def test_a_database_cannot_drive_the_terminal():
    text = table([Variant("noop@\x1b[2J", {}, [Cut(1.0, 3, 3, damage="bad\x1b[H page")])])
    assert "\x1b" not in text
    assert "lost commits, corrupt" in text and r"cut 1: bad\x1b[H page" in text


def test_a_warning_is_shown_once_whatever_it_counted():
    said = [{"code": "stdio", "subject": "log", "message": f"Unseen. {n} cases."} for n in (5, 7)]
    cuts = [Cut(1.0, usage=Usage(True, {}, {}, [], [], [warning])) for warning in said]
    assert table([Variant("pass", {}, cuts)]).count("Unseen.") == 1
