"""Reading workload files, and what their steps print."""

import codecs

import pytest

from support.build import ROOT
from syncshim import steps, workload
from syncshim.compare.measurements import parse_results
from syncshim.errors import UserError

SHIPPED = ROOT / "examples" / "workloads"
SAMPLE = """\
# Version 1 of the format, which must always read the same.
[workload]
version = 1
summary = Café

[options]
clients = 4  # a comment
text = "a # b "

[settings]
fsync = on

[durable]
fsync = on

[drive]
echo one \\
    two
"""


@pytest.fixture(autouse=True)
def shipped(monkeypatch):
    monkeypatch.setenv("SYNCSHIM_WORKLOADS", str(SHIPPED))


def read(directory, content):
    path = directory / "mine.workload"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return workload.load(str(path))


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r"),
        codecs.BOM_UTF8 + SAMPLE.encode(),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", " \t\n"),
        SAMPLE.replace("\n", "\n  "),
        SAMPLE.replace(" = ", "="),
        SAMPLE.replace(" = ", "\t=\N{NO-BREAK SPACE}"),
        SAMPLE.replace("[options]", "[ Options ] # mine").replace("clients", "CLIENTS"),
        SAMPLE.rstrip(),
    ],
    ids=range(11),
)
def test_however_a_file_was_saved_it_reads_the_same(tmp_path, content):
    assert read(tmp_path, content) == workload.Workload(
        "mine",
        "Café",
        options={"clients": "4", "text": "a # b "},
        settings={"fsync": "on"},
        durable={"fsync": "on"},
        steps={"drive": "echo one \\\n    two"},
    )


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("[drive]", "[driev]", ":16: unknown section [driev]; did you mean 'drive'?"),
        ("[drive]", "[drive", ":16: a section's name needs both brackets"),
        ("[drive]", "[setup]", "no [drive] section"),
        ("[durable]", "[options]", ":13: a second [options] section"),
        ("version = 1", "version = 2", ":3: this syncshim reads version 1"),
        ("summary", "sumary", ":4: unknown key 'sumary'; did you mean 'summary'?"),
        ("clients = 4", "clients 4", ":7: expected 'name = value'"),
        ("text =", "clients =", ":8: 'clients' is set twice"),
        ("[workload]", "", ":3: text before the first section"),
        ("version = 1", "extends = mine", ":3: workload 'mine' extends itself"),
        ("version = 1", "extends = pgbnch", ":3: no workload or file 'pgbnch'; did you mean"),
        ("echo one", "echo 'one", "not valid shell"),
    ],
)
def test_a_mistake_gives_its_line_and_cause(tmp_path, old, new, message):
    with pytest.raises(UserError) as error:
        read(tmp_path, SAMPLE.replace(old, new))
    assert message in str(error.value)


def test_a_shell_mistake_gives_its_line_in_the_file(tmp_path):
    with pytest.raises(UserError, match=r"mine.workload:19: \[drive\] is not valid shell"):
        read(tmp_path, SAMPLE + "fi\n")


def test_another_encoding_is_refused_with_its_line(tmp_path):
    with pytest.raises(UserError, match=":4: not UTF-8"):
        read(tmp_path, SAMPLE.encode("latin-1"))


def test_extending_merges_tables_and_replaces_steps(tmp_path):
    mine = read(tmp_path, "[workload]\nextends=pgbench\n[options]\nscale=3\n[check]\n[stop]\ntrue")
    assert (mine.options["scale"], mine.options["clients"], mine.unprivileged) == ("3", "4", True)
    assert mine.steps["stop"] == "true" and "check" not in mine.steps and "start" in mine.steps


def test_options_and_settings_stay_text(tmp_path):
    text = "$(touch made) `touch made` '\"; * \\n"
    mine = read(tmp_path, '[options]\nx=\n[drive]\nwith_settings printf "%s|" "$OPT_X"')
    runner = steps.Runner(mine.configured({"x": text}, {"a": text, "b": ""}), tmp_path, tmp_path)
    assert runner.step("drive") == f"{text}|--a={text}|--b=|"
    assert not (tmp_path / "made").exists()


def test_steps_do_not_inherit_the_address_of_a_real_server(tmp_path, monkeypatch):
    monkeypatch.setenv("PGSERVICE", "production")
    assert "PGSERVICE" not in steps.Runner(read(tmp_path, "[drive]\nenv"), tmp_path, tmp_path).step(
        "drive"
    )


@pytest.mark.parametrize("name, value", [("Synchronous-Commit", "OFF"), ("fsync", "0")])
def test_a_setting_that_gives_up_durability_is_known(name, value):
    pgbench = workload.load("pgbench")
    assert pgbench.configured({}, {name: value}).unsafe_settings()
    assert not pgbench.configured({}, {name: "On"}).unsafe_settings()


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.iterdir()))
def test_shipped_workloads_are_described_and_durable_as_they_come(name):
    found = workload.load(name)
    assert found.summary and found.needs and not found.unsafe_settings()


def test_percentiles_and_checkpoints_are_read():
    run = parse_results(
        "transactions 100\nlatency 9000 1\nlatency 1000 89\nlatency 2000 10\n"
        "checkpoint -3 -2\ncheckpoint -1 1\ncheckpoint 3 9\ncheckpoint 5 6\n",
        number=1,
        elapsed=4,
    )
    assert run.metric("tps") == 25
    assert run.latency_ms == {"p50": 1, "p90": 2, "p99": 2, "max": 9}
    assert run.checkpoints == [(0, 1), (3, 4)]


@pytest.mark.parametrize("text", ["", "transactions 0", "seconds nan", "transactions 1\ntps 3"])
def test_results_that_say_nothing_fail_the_run(text):
    with pytest.raises(steps.StepFailed):
        parse_results(text, 1, 1)
