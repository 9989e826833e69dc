"""Real databases with their logs under the policy."""

import re
import subprocess

import pytest
from pmem_support import COPY, FORCE, step
from support import shim
from support.postgres import PORT, Postgres
from support.processes import hand_over, wait_until

RULES = "pmem@class=wal"
SMALL_LOG = {"min_wal_size": "8MB", "max_wal_size": "8MB", "log_checkpoints": "on"}
METHODS = ["fdatasync", "fsync", "open_datasync", "open_sync"]


def wal_issued(dump, *names):
    issued = dump["classes"]["wal"]["issued"]
    return sum(issued[name]["count"] for name in names if name in issued)


@pytest.mark.parametrize("method", METHODS)
def test_commits_make_no_system_call(postgres, method):
    postgres.start(RULES, SMALL_LOG | {"wal_sync_method": method}, FORCE)
    postgres.pgbench("-c3", "-t200")
    postgres.check_balances()
    postgres.stop()
    dump = postgres.dump()
    assert dump.issued(COPY) > 300
    assert wal_issued(dump, "fsync", "fdatasync") < 40


@pytest.mark.parametrize(
    ("rules", "env", "settings"),
    [
        (RULES, FORCE, {}),
        (RULES, FORCE, {"wal_sync_method": "open_datasync", "wal_level": "minimal"}),  # O_DIRECT
        ("pmem:drain=sync@class=wal", FORCE, {}),
        ("pmem", FORCE, {}),
        (RULES, {}, {}),
    ],
    ids=["emulated", "direct", "drain=sync", "every file", "mapped"],
)
def test_every_acknowledged_commit_survives_sigkill(postgres, rules, env, settings):
    postgres.start(rules, SMALL_LOG | {"max_wal_senders": 0} | settings, env)
    pipe = subprocess.PIPE
    load = postgres.spawn("pgbench", "-n", "-c3", "-T100", stdout=pipe, stderr=pipe, text=True)
    wait_until(lambda: postgres.commits() > 1000, "commits")
    postgres.kill()
    acknowledged = int(re.findall(r"actually processed: (\d+)", load.communicate()[0])[0])
    assert postgres.dump().issued(COPY) > 300
    postgres.start(rules, env=env)
    assert 990 < acknowledged <= postgres.commits() <= acknowledged + 3
    postgres.check_balances()
    postgres.amcheck()


def archive_this_segment(server):
    last = server.sql("SELECT pg_walfile_name(pg_switch_wal())")
    query = "SELECT last_archived_wal FROM pg_stat_archiver"
    wait_until(lambda: server.sql(query) >= last, "the archive")


def test_segments_are_recycled_archived_and_streamed(postgres):
    archive = postgres.root / "archive"
    archive.mkdir()
    hand_over(archive)
    archiving = {"archive_mode": "on", "archive_command": f"cp %p {archive}/%f"}
    postgres.start(RULES, SMALL_LOG | archiving, FORCE)
    with Postgres() as standby, Postgres() as restored:
        primary = f"host={postgres.root} port={PORT} user=postgres"
        backup = ("-d", primary, "-cfast", "-N")
        standby.client("pg_basebackup", *backup, "-D", standby.data, "-R", "-CSstandby")
        restored.client("pg_basebackup", *backup, "-D", restored.data)
        standby.start(RULES, SMALL_LOG, FORCE)
        postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        postgres.sql("SELECT pg_reload_conf()")
        for _ in range(8):
            postgres.pgbench("-c2", "-t100")
            archive_this_segment(postgres)
            postgres.sql("CHECKPOINT")
        wait_until(lambda: standby.commits() == 1600, "the standby to catch up")
        standby.check_balances()
        postgres.stop()
        standby.stop()
        assert re.search(r" [1-9]\d* recycled", postgres.log_text())
        for dump in postgres.dump(), standby.dump():
            assert step(dump)["labels"]["mode"] == "emulated" and dump.issued(COPY) > 500
            assert wal_issued(dump, "fsync", "fdatasync") < dump.issued(COPY) / 4

        (restored.data / "recovery.signal").touch()
        restored.start(settings={"restore_command": f"cp {archive}/%f %p", "hot_standby": "off"})
        assert restored.commits() == 1600
        restored.check_balances()


@pytest.mark.parametrize("journal", ["wal", "persist", "truncate"])
def test_sqlite(medium, journal):
    script = f"PRAGMA journal_mode={journal}; PRAGMA mmap_size=8000000; PRAGMA synchronous=full;"
    script += "PRAGMA wal_autocheckpoint=20; CREATE TABLE t (n INTEGER PRIMARY KEY, body);"
    script += "".join(f"REPLACE INTO t VALUES ({n % 50}, zeroblob({n}));" for n in range(300))
    result = shim.run(["sqlite3", "-bail", "db"], "pmem", cwd=medium, env=FORCE, stdin=script)
    assert result.dump.issued(COPY) > 100
    check = "PRAGMA integrity_check; SELECT sum(length(body)) FROM t"
    output = shim.bare(["sqlite3", "db", check], cwd=medium).stdout
    assert output.split() == ["ok", str(sum(range(250, 300)))]
