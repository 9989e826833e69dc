"""A bad setting stops the program before main: an experiment never runs as the baseline."""

import pytest
from support import shim
from support.act import act


def refusal(scratch, rules="pass", **env):
    result = shim.run(act("say main"), rules, cwd=scratch, env=env, check=False)
    assert (result.returncode, result.stdout, result.written) == (125, "", None)
    assert result.stderr.startswith("syncshim:") and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.parametrize(
    "rules, words",
    [
        ("nop", ["nop", "noop"]),
        ("noop@clas=wal", ["clas", "class"]),
        ("noop@class=wall", ["wall", "wal"]),
        ("sync_file_range:wiat=1", ["wiat", "wait"]),
        ("sync_file_range:wait=perhaps", ["perhaps"]),
        ("noop:calls=fsink", ["fsink", "fsync"]),
        ("noop+fdatasync", ["noop", "fdatasync"]),
        ("noop@", []),
        ("no\nop\x1b[2J", []),
        ("noop@" + "x" * 16384, ["16"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_rules(rules, words, scratch):
    message = refusal(scratch, rules)
    assert all(word in message for word in words) and "\x1b" not in message


@pytest.mark.parametrize("variable", ["SYNCSHIM_STATS", "SYNCSHIM_TRACE"])
@pytest.mark.parametrize(
    "path", ["missing/out.json", "directory", "/proc/out.json", pytest.param("x" * 5000, id="long")]
)
def test_an_output_that_cannot_be_written(variable, path, scratch):
    (scratch / "directory").mkdir()
    assert variable in refusal(scratch, **{variable: path})


@pytest.mark.parametrize("rules", ["", " ", " NoOp ;\n", "Sync-File-Range : wait=1 @ class=WAL;"])
def test_rules_may_be_empty_or_loosely_spelled(rules, scratch):
    assert shim.run(act("say main"), rules, cwd=scratch).stdout == "main\n"
