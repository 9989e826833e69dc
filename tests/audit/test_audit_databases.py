"""Real databases have no findings but those that syncshim-audit(1) explains."""

import pytest
from audit_support import audit, found

REDIS = """
redis-server --port 0 --unixsocket s --appendonly yes --appendfsync always &
ask() { redis-cli -e -s s "$@"; }
until ask ping; do sleep 0.1; done
ask set a b; ask save; ask bgrewriteaof
while ask info persistence | grep -q '^aof_rewrite_in_progress:1'; do sleep 0.1; done
ask set c d; ask shutdown; wait
"""


@pytest.mark.parametrize("mode", ["delete", "truncate", "persist", "wal", "memory", "off"])
def test_sqlite(scratch, mode):
    sql = f"pragma journal_mode={mode}; create table t(x); insert into t values (1); vacuum"
    report = audit("--", "sqlite3", "db", sql, cwd=scratch)
    assert report["status"] == 0 and report["calls"] > 10
    # Only the making of a journal has SQLite sync the directory.
    assert found(report, scratch) == ["directory_unsynced db"] * (mode in ("memory", "off"))


@pytest.mark.full
def test_redis(scratch):
    report = audit("--", "sh", "-ec", REDIS, cwd=scratch)
    assert (report["status"], report["findings"]) == (0, []) and (scratch / "dump.rdb").exists()


@pytest.mark.full
def test_rocksdb(scratch):
    bench = "db_bench --db=. --num=100 --sync=1"
    script = f"{bench} --benchmarks=fillseq; {bench} --use_existing_db --benchmarks=compact"
    (finding,) = found(audit("--", "sh", "-ec", script, cwd=scratch), scratch)
    assert finding.startswith("renamed_dirty LOG.old.")
