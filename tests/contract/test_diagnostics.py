"""Each warning has a code that the manual lists, and says no more than is so."""

import re
from pathlib import Path

from support import shim
from support.act import act

ROOT = Path(__file__).parents[2]


def test_the_manual_lists_every_code_and_no_other():
    policies = "".join(path.read_text() for path in (ROOT / "policies").rglob("*.c"))
    core = "".join(path.read_text() for path in (ROOT / "shim/report").glob("*.c"))
    of_policies = re.findall(r'->warning\(\s*reporter,\s*"(\w+)"', policies)
    assert len(of_policies) == policies.count("->warning("), "a code is not a literal"
    of_core = re.findall(r'\.code = "(\w+)"', core)
    for argument in re.findall(r"about\(([^,]*),", core):
        of_core += re.findall(r'"(\w+)"', argument)
    manual = (ROOT / "docs/man/syncshim-stats.5.scd").read_text()
    section = manual.split("# DIAGNOSTICS\n")[1].split("\n# ")[0].split("\n## ", 1)[1]
    assert set(re.findall(r"^\*(\w+)\*$", section, re.M)) == {*of_policies, *of_core}


def test_diagnostics_repeat_the_warnings_with_their_details(scratch):
    script = "echo >f; env -i /bin/true; env -i /bin/true"
    dump = shim.run(["sh", "-c", script], "pass@f; fdatasync@typo; pass", cwd=scratch).dump
    assert [each.pop("message") for each in dump["diagnostics"]] == dump["warnings"]
    assert dump["diagnostics"] == [
        {"code": "rule_matched_nothing", "subject": "fdatasync@typo", "count": 1, "rule": 1},
        {"code": "environment", "subject": "/bin/true", "count": 2, "rule": None},
    ]
    assert [rule["only_counts"] for rule in dump["rules"]] == [True, False, True]


def test_an_idle_pass_is_no_news():
    assert shim.run(["true"]).dump["warnings"] == []


def test_durability_is_unknown_if_syncs_may_have_gone_unseen(scratch):
    def verdict(command, policy):
        dump = shim.run(command, policy, cwd=scratch).dump
        return dump["durable"], dump["durability"]

    unseen = ["sh", "-c", "env -i /bin/true; true"]
    assert verdict(act("create f commit 1"), "pass") == (True, "yes")
    assert verdict(unseen, "pass") == (False, "unknown")
    assert verdict(unseen, "noop") == (False, "no")
    assert "Durable  unknown" in shim.tool("run", *unseen).stderr


def test_a_path_beyond_the_kernels_limit_is_named_as_the_cause(scratch):
    name = "d" * 250
    code = f"""import os
for _ in range(17): os.mkdir("{name}"); os.chdir("{name}")
os.fsync(os.open("f", os.O_CREAT | os.O_RDWR))"""
    dump = shim.run(["/usr/bin/python3", "-Bc", code], cwd=scratch).dump
    shim.bare(["rm", "-r", name], cwd=scratch)
    assert dump.codes() == ["long_path"] and dump.asked("fsync") == 1
