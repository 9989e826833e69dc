"""The shipped workloads beyond PostgreSQL and SQLite, under power cuts, and etcd's and MongoDB's
under compare."""

import json
import shutil

import pytest
from disk.disk_support import needs_disk
from support import conda, shim
from support.build import ROOT, TOOL

SMALL = {
    "mariadb": ["-Orows=1000", "-sinnodb_buffer_pool_size=16M", "-sinnodb_log_file_size=8M"],
    "redis": [],
    "rocksdb": ["-Okeys=1000"],
    "etcd": [],
    "mongodb": ["-Orows=10000"],
}
DAMAGING = """
[workload]
extends = {name}

[commit]
largest=$(ls -S "$DATA"/{file} | head -n 1)
yes | dd of="$largest" bs=4k {blocks} iflag=fullblock conv=notrunc,fsync
echo 0
sleep 60
"""
BRIEF = ["--json", "-r1", "-t1", "--warmup=0"]


@pytest.fixture(scope="module")
def mongodb_bindir():
    yield from conda.programs("mongodb", "SYNCSHIM_TEST_MONGODB_BIN")


@pytest.fixture
def variants(request, scratch):
    def run(command, name, *arguments):
        if name == "mongodb":
            arguments += (f"-Obindir={request.getfixturevalue('mongodb_bindir')}",)
        line = [TOOL, command, "-w", name, *SMALL[name], *arguments]
        return json.loads(shim.bare(line, cwd=scratch, timeout=600).stdout)["variants"]

    return run


@needs_disk
@pytest.mark.parametrize("cuts", [1, pytest.param(20, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", SMALL)
def test_commits_are_lost_only_without_syncs(name, cuts, variants):
    # With this seed, the first cut keeps nothing that was not flushed.
    options = ("--json", "--engine=replay", "--seed=1", f"--cuts={cuts}", "--duration=1")
    kept, dropped = variants("crashtest", name, *options)
    assert kept["acknowledged"] > 0 and kept["verdict"] == "no loss seen", kept
    assert dropped["rewritten"] > 0 and dropped["lost"] + dropped["corrupt"] > 0, dropped


@pytest.mark.parametrize(
    "name, shortcut",
    [("etcd", "unsafe-no-fsync=true"), pytest.param("mongodb", "j=false", marks=pytest.mark.long)],
)
def test_each_commit_syncs_the_log_unless_the_database_is_told_not_to(name, shortcut, variants):
    policies = ["-ppass", "-pnoop@class=wal", "--rival", shortcut]
    base, noop, rival = variants("compare", name, *BRIEF, "-Oclients=1", *policies)
    assert 0.9 < base["per_transaction"]["syncs_issued"]
    assert noop["per_transaction"]["syncs_issued"] < 0.7 * noop["per_transaction"]["syncs_asked"]
    assert [each["durable"] for each in (base, noop, rival)] == [True, False, False], base["notes"]
    run = base["runs"][0]
    assert sum(count for _, count in run["histogram"]) == run["transactions"]


@pytest.mark.long
@needs_disk
@pytest.mark.parametrize(
    "name, file, blocks, words",
    [
        ("mariadb", "sbtest/*.ibd", "seek=2 count=32", "sbtest1"),
        ("mongodb", "collection-*", "seek=12 count=1", "checksum"),
    ],
    ids=["mariadb", "mongodb"],
)
def test_the_check_notices_damage_and_names_it(name, file, blocks, words, variants, scratch):
    text = DAMAGING.format(name=name, file=file, blocks=blocks)
    (scratch / "damaging.workload").write_text(text)
    options = ("--json", "--engine=replay", "-ppass", "--cuts=1", "--duration=1")
    (variant,) = variants("crashtest", name, *options, "--workload=./damaging.workload")
    damage = variant["results"][0]["damage"]
    assert variant["corrupt"] == 1 and damage.startswith("[check]") and words in damage, damage


@pytest.mark.parametrize(
    "mistake, words",
    [
        ("-sno-such=1", "not defined: -no-such"),
        ("-Okeys=0", "keys must be at least 1"),
    ],
)
def test_etcd_names_a_mistake(mistake, words, scratch):
    done = shim.tool("compare", "-wetcd", *BRIEF[1:], mistake, cwd=scratch, check=False)
    assert done.returncode and words in done.stderr, done.stderr


def test_a_missing_mongod_is_sought_in_conda_forge(scratch):
    text = (ROOT / "examples/workloads/mongodb.workload").read_text()
    (scratch / "m.workload").write_text(text.replace("mongod = ", "no-such = mine\nno-mongod = "))
    said = shim.tool("compare", "-w", "./m.workload", cwd=scratch, check=False).stderr
    assert "apt-get install mine; micromamba create -p DIR conda-forge::mongodb" in said


def test_a_missing_pymongo_is_named(mongodb_bindir, scratch):
    options = [f"-Obindir={mongodb_bindir}", f"-Opython={shutil.which('false')}"]
    done = shim.tool("compare", "-w", "mongodb", *options, cwd=scratch, check=False)
    assert done.returncode and "apt-get install python3-pymongo" in done.stderr
