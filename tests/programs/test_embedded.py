"""The own checks of programs that need no server: SQLite, RocksDB, LMDB and fio."""

import json
import re
from pathlib import Path

import lmdb
import pytest
from support import shim
from support.dump import READS, SYNCS, WRITES


@pytest.fixture
def under(policy, scratch):
    return lambda *command: shim.run(command, policy.rules, cwd=scratch, env=policy.env)


@pytest.mark.parametrize("journal", ["wal", "delete", "truncate"])
def test_sqlite_with_concurrent_writers(journal, under, scratch):
    def sqlite(statements):
        return shim.bare(["sqlite3", "-bail", scratch / "db", statements]).stdout.split()

    sqlite(
        f"PRAGMA journal_mode={journal};"
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n, pad); CREATE INDEX i ON t (pad);"
        "INSERT INTO t SELECT value, 0, randomblob(300) FROM generate_series(0, 999)"
    )
    script = f".timeout 100000\nPRAGMA journal_mode={journal}; PRAGMA wal_autocheckpoint=20;\n"
    for turn in range(25):
        script += (
            "BEGIN IMMEDIATE;"
            f"UPDATE t SET n = n + 1, pad = randomblob(300) WHERE id % 100 = {turn}; COMMIT;\n"
        )
    (scratch / "writer.sql").write_text(script + "PRAGMA integrity_check;\n")
    # Given a plain path, the shell peeks at the file through stdio, and sort would hold nothing.
    writers = "for i in 1 2 3 4; do sqlite3 -bail file:db <writer.sql & done; wait"
    result = under("sh", "-c", writers)
    assert (result.stderr, result.stdout.split().count("ok")) == ("", 4)
    assert sqlite("PRAGMA integrity_check; SELECT sum(n) FROM t") == ["ok", "1000"]
    assert result.dump.in_class("wal", *SYNCS) >= 100 and result.dump.in_class("data", *SYNCS) > 0
    assert result.dump.figures("sort").get("writes_held") != 0


def test_sqlite_reads_go_round_the_library_with_mmap_size(scratch):
    fill = "CREATE TABLE t AS SELECT randomblob(1000) AS b FROM generate_series(1, 1000)"
    shim.bare(["sqlite3", "db", fill], cwd=scratch)

    def reads(size):
        query = f"PRAGMA mmap_size={size}; SELECT max(b) IS NULL FROM t"
        return shim.run(["sqlite3", "db", query], cwd=scratch).dump.on_file("db", *READS)

    assert reads(0) >= 250 and reads(10**7) < 10


def test_rocksdb_with_flushes_and_compactions(under, scratch):
    def fill(name):
        options = "--num=20000 --seed=1 --batch_size=100 --write_buffer_size=262144 --sync"
        steps = "--benchmarks=fillrandom,overwrite,compact,readseq,verifychecksum"
        return ["db_bench", f"--db={name}", steps, *options.split()]

    def contents(name):
        assert shim.bare(["ldb", f"--db={name}", "checkconsistency"], cwd=scratch).stdout == "OK\n"
        return shim.bare(["ldb", f"--db={name}", "scan", "--hex"], cwd=scratch).stdout.splitlines()

    dump = under(*fill("governed")).dump
    shim.bare(fill("plain"), cwd=scratch)
    expected = contents("plain")
    same = contents("governed") == expected
    assert same and len(expected) > 10000
    assert dump.in_class("wal", "fdatasync") >= 400
    assert dump.by_role("rocksdb:high", *SYNCS) > 0 and dump.in_class("data", *WRITES) > 0
    assert dump.by_role("rocksdb:low", *WRITES) > 0 and dump["unseen"] == []


@pytest.mark.parametrize("writes", ["pwrite", "writemap"])
def test_lmdb_with_concurrent_writers(writes, under, scratch):
    writer = Path(__file__).with_name("lmdb_writers.py")
    dump = under("/usr/bin/python3", writer, scratch / "db", writes).dump
    with lmdb.open(str(scratch / "db"), readonly=True) as db, db.begin() as transaction:
        assert transaction.get(b"commits") == b"150"
        pages = [value for key, value in transaction.cursor() if key != b"commits"]
    assert sorted(pages) == sorted(b"%05d" % number * 1000 for number in range(131, 151))
    report = shim.bare(["mdb_stat", "-eff", scratch / "db"]).stdout
    assert re.findall(r"Entries: (\d+)", report)[-1] == "21" and "bad sequence" not in report
    assert dump.in_class("data", *SYNCS) >= 300
    assert (dump.in_class("data", *WRITES) >= 300) == (writes == "pwrite")
    assert dump.in_class("data", *READS) < 20 and not dump.figures("sort").get("writes_held")


@pytest.mark.parametrize(
    "job",
    [
        "ioengine=psync fsync=64",
        "ioengine=sync fdatasync=64 bsrange=512-16k",
        "ioengine=pvsync2 sync=dsync io_size=512k",
        "ioengine=pvsync direct=1 end_fsync=1",
        "ioengine=mmap fsync=128",
        "ioengine=posixaio iodepth=4 fsync=128",
    ],
    ids=lambda job: str(job).split()[0].removeprefix("ioengine="),
)
def test_fio_verifies_what_it_wrote(job, under, scratch):
    options = f"name=job numjobs=2 size=2M rw=randwrite overwrite=1 verify=crc32c {job}".split()
    command = ["fio", "--output-format=json", *(f"--{option}" for option in options)]
    result = under(*command)
    again = shim.bare([*command, "--verify_only"], cwd=scratch)
    for output in (result.stdout, again.stdout):
        jobs = json.loads(output[output.index("{") :])["jobs"]
        assert [(job["error"], job["read"]["io_bytes"] > 0) for job in jobs] == [(0, True)] * 2
    assert result.dump.asked(*SYNCS) > 0


@pytest.mark.parametrize(
    "engine, unseen",
    [
        *((engine, None) for engine in ("sync", "psync", "vsync", "pvsync", "pvsync2")),
        ("mmap", "mmap"),
        ("posixaio", "aio"),
        ("libaio", "aio"),
        ("io_uring", "io_uring"),
    ],
)
def test_which_engines_of_fio_are_seen(engine, unseen, scratch):
    size = 1 << 20
    (scratch / "t.ibd").write_bytes(bytes(size))  # Only a database's mapping gets a warning.
    options = f"name=job filename=t.ibd rw=randrw ioengine={engine}".split()
    result = shim.run(["fio", *(f"--{option}" for option in options)], cwd=scratch, check=False)
    if engine == "io_uring" and result.returncode and "io_uring" in result.stderr + result.stdout:
        pytest.skip("this kernel does not allow io_uring")
    seen = result.dump.on_file("t.ibd", *READS, *WRITES, field="bytes")
    assert (result.returncode, seen) == (0, size if engine == "libaio" or not unseen else 0)
    assert result.dump["unseen"] == ([unseen] if unseen else [])


@pytest.mark.parametrize("rules, reached", [("pass", 16), ("noop", 0)])
def test_fio_syncs_through_libaio(rules, reached, scratch):
    options = (
        "name=job filename=file size=64k rw=write ioengine=libaio iodepth=4 sync=dsync verify=md5"
    )
    command = ["fio", *(f"--{option}" for option in options.split())]
    dump = shim.run(command, rules, cwd=scratch).dump
    assert dump.on_file("file", *WRITES, field="bytes") == 64 << 10
    assert (dump["untimed"]["syncs"], dump.issued("fdatasync")) == (16, reached)
