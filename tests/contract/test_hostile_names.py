"""Text from users stays text in every output."""

import os
import unicodedata

import pytest
from support import shim
from support.act import act

NAMES = {
    "quotes": 'a"b\'c\\d\\"',
    "separators": "a,b;c\td",
    "line breaks": "a\nb\rc",
    "terminal codes": "a\x1b[2Jb\x07\x7f\x9b",
    "formats": "%s%n%p{0}",
    "markup": "<script>$(true)`true`",
    "unicode": "é日本\U0001f4be",
    "as if deleted": "file (deleted)",
    "long": "x" * 255,
    "not UTF-8": os.fsdecode(b"a\xff\xc3b\xed\xa0\x80"),
}
each_name = pytest.mark.parametrize("name", NAMES.values(), ids=list(NAMES))


def is_text(name):
    return not any(unicodedata.category(character) == "Cs" for character in name)


def assert_harmless(text):
    assert "fsync" in text
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cs")} <= {"\n"}
    assert "\nb" not in text.replace("\nby", "")


@each_name
def test_json(name, scratch):
    dump = shim.run(act("create", name, "commit", "1"), cwd=scratch).dump
    assert dump.asked("fsync") == 1
    if is_text(name):
        assert dump.on_file(name, "fsync") == 1 and dump["command"][2] == name


@each_name
def test_csv(name, scratch):
    trace = shim.run(act("create", name, "commit", "1"), cwd=scratch, trace=True).trace
    (path,) = [row["path"] for row in trace if row["call"] == "fsync"]
    assert path == f"{scratch}/{name}" or not is_text(name)


@each_name
def test_a_role(name, scratch):
    command = act("name", name, "create", "file", "commit", "1")
    result = shim.run(command, cwd=scratch, trace=True)
    assert sum(result.dump.by_role(role, "fsync") for role in result.dump["roles"]) == 1
    assert [row["path"] for row in result.trace if row["call"] == "fsync"] == [f"{scratch}/file"]


@each_name
def test_the_librarys_table(name, scratch):
    command = act("name", name, "create", name, "commit", "1")
    assert_harmless(shim.run(command, cwd=scratch, env={"SYNCSHIM_STATS": "stderr"}).stderr)


@each_name
def test_the_tools_table(name, scratch):
    command = act("name", name, "create", name, "commit", "1")
    shim.tool("run", "-o", "dump.json", "--", *command, cwd=scratch)
    assert_harmless(shim.tool("stats", "dump.json", cwd=scratch).stdout)


def test_a_path_longer_than_path_max(policy, scratch):
    step = "d" * 200
    descend = f"fork exec mkdir {step} join chdir {step} " * 25
    command = act(f"{descend} create file commit 2")
    assert (
        shim.run(command, policy.rules, cwd=scratch, env=policy.env, trace=True).dump.asked("fsync")
        == 2
    )
