"""-O cluster=, -O file= and -O script_file=: the user's own data and scripts, in one command."""

import codecs
import os
import shutil
import signal
import sqlite3
import subprocess

import pytest

from compare.test_compare_isolation import fingerprint
from support import shim
from support.build import ROOT, TOOL
from support.postgres import Postgres, newest_bindir
from support.processes import hand_over
from syncshim import clusters, originals, room, scripts, steps, workload
from syncshim.compare import templates
from syncshim.compare.results import Variant
from syncshim.errors import UserError

SCRIPT = "-- Orders\n\\set n random(1, 9)\n/* Bob's */ INSERT INTO orders VALUES (:n, 'é\xa0');\n"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount or to chown")


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("SYNCSHIM_WORKLOADS", str(ROOT / "examples" / "workloads"))
    monkeypatch.setenv("SYNCSHIM_TOOL", str(TOOL))


def texts(value):
    found = scripts.variables(str(value))
    return [found[f"SHIM_SCRIPT_{n + 1}"] for n in range(int(found["SHIM_SCRIPTS"]))]


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + SCRIPT.replace("\n", "\r").encode("utf-16-be"),
        SCRIPT.replace("INSERT ", "INSERT\xa0").encode() + b"\x1a",
    ],
    ids=["bom", "windows", "big-endian", "pasted"],
)
def test_a_script_reads_the_same_however_it_was_saved(scratch, saved):
    (scratch / "a b.sql").write_bytes(saved)
    assert texts(scratch / "a b.sql") == [f"script1-a_b.sql@1\n{SCRIPT}"]


@pytest.mark.parametrize(
    "saved, cause",
    [
        (SCRIPT.encode("cp1252"), ":3: not UTF-8"),
        ("SELECT 1".encode("utf-16-le"), ":1: a NUL byte"),
        (b"-- nothing\n/* at\nall */;", "has no statement"),
        (b"SELECT 1;" * 20000, "larger than 120 KiB"),
    ],
    ids=["cp1252", "no mark", "empty", "large"],
)
def test_an_unusable_script_is_refused_with_the_cause(scratch, saved, cause):
    (scratch / "a.sql").write_bytes(saved)
    with pytest.raises(UserError, match=cause):
        texts(scratch / "a.sql")


def test_scripts_add_up_and_have_weights(scratch, monkeypatch):
    monkeypatch.chdir(scratch)
    for name in ("one", "two", "x,y@2"):
        (scratch / name).write_text(name)
    given = [("script_file", "one@3, two"), ("Script-File", "x,y@2"), ("script_file", "one@0")]
    value = workload.load("pgbench").gathered(given)["script_file"]
    assert texts(value) == ["script1-one@3\none", "script2-two@1\ntwo", "script3-x_y_2@1\nx,y@2"]


def test_a_file_with_its_own_use_for_an_option_keeps_it(scratch):
    (scratch / "mine.workload").write_text(
        '[workload]\nextends = pgbench\n[options]\ncluster = /gone\n[setup]\ncp "$OPT_CLUSTER" x'
    )
    mine = workload.load(str(scratch / "mine.workload")).configured({}, {})
    assert not originals.find(mine) and mine.settings == {"shared_buffers": "256MB"}


def test_a_link_that_setup_made_is_mentioned(compare):
    (compare.directory / "far").mkdir()
    setup = f'[setup]\nln -s {compare.directory}/far "$DATA/wal"\n[drive]\ntrue'
    notes = compare.variants("-w", compare.workload(setup))[0]["notes"]
    assert f"The link wal was replaced by a copy of {compare.directory}/far" in str(notes)


def test_a_modelled_disk_needs_room_on_it_and_in_memory(monkeypatch):
    with pytest.raises(UserError, match="on the modelled disk ram:size=1G: it needs 2.0 GiB"):
        templates.require_room(2 << 30, Variant("pass", disk="ram:size=1G"))
    monkeypatch.setattr(room, "free_memory", lambda: 3 << 30)
    templates.require_room(2 << 30, Variant("pass", disk="ram"))
    with pytest.raises(UserError, match="in memory, which holds the modelled disks"):
        templates.require_room(2 << 30, Variant("pass", disk="ram"), held=2 << 30)


def unfinished_sqlite(directory, mode):
    """Return a database whose one committed row needs its log, or the rollback of its journal."""
    directory.mkdir()
    live = sqlite3.connect(directory.parent / "live.db", isolation_level=None)
    live.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE ledger (a)")
    live.execute("INSERT INTO ledger VALUES (7)")
    if mode == "delete":
        live.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE ledger SET a = 8")
        live.executemany("INSERT INTO ledger VALUES (zeroblob(4000))", [()] * 100)
    for part in directory.parent.glob("live.db*"):
        shutil.copy(part, directory / part.name.replace("live", "my #1?"))
    live.close()
    return directory / "my #1?.db"


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_an_sqlite_file_is_copied_with_its_log_or_journal(compare, mode):
    file = unfinished_sqlite(compare.directory / "own", mode)
    # This overflows unless the copy holds just the committed row.
    (file.parent / "a.sql").write_text(
        "SELECT abs(-9223372036854775808) WHERE (SELECT total(a) FROM ledger) != 7;\n"
        "SELECT 'rows'; INSERT INTO ledger VALUES (0) -- no semicolon"
    )
    before = fingerprint(file.parent)
    options = ("-O", f"file=own/{file.name}", "-O", "script_file=own/a.sql")
    base, _ = compare.variants("-w", "sqlite", *options)
    assert base["effective"]["journal_mode"] == mode and base["durable"] == (mode == "wal")
    assert base["per_transaction"]["syncs_asked"] >= 1
    assert fingerprint(file.parent) == before


@pytest.mark.parametrize(
    "script, more, cause",
    [
        ("ATTACH '{}' AS o; DELETE FROM o.ledger", (), "safe mode"),
        ("BEGIN; DELETE FROM ledger", (), "left a transaction"),
        ("SELECT 1", ("-o", "{}"), "only to be read"),
        ("SELECT 1", ("-O", "file=a.sql"), "is not an SQLite database"),
    ],
)
def test_sqlite_refuses_what_would_harm_or_hang(compare, script, more, cause):
    file = unfinished_sqlite(compare.directory / "own", "wal")
    (compare.directory / "a.sql").write_text(script.format(file))
    before = fingerprint(file.parent)
    options = ("-O", f"file={file}", "-O", "script_file=a.sql", *(m.format(file) for m in more))
    result = compare("-w", "sqlite", *options, check=False)
    assert result.returncode == 125 and cause in result.stderr
    assert fingerprint(file.parent) == before


def test_a_file_that_keeps_changing_is_refused(scratch, monkeypatch):
    file = unfinished_sqlite(scratch / "own", "wal")
    monkeypatch.setattr(originals, "_copy", lambda *_: os.truncate(file, file.stat().st_size + 1))
    original = originals.find(workload.load("sqlite").configured({"file": str(file)}, {}))
    with pytest.raises(UserError, match="changed while it was being copied.*backup"):
        original.copy_into(scratch, None)


@pytest.mark.full
@needs_root
def test_room_is_checked_before_the_copy(compare):
    file = unfinished_sqlite(compare.directory / "own", "delete")
    os.truncate(file, 5 << 20)
    inside = 'mount -t tmpfs -o size=8m none "$TMPDIR" && "$@"'
    command = ["unshare", "-m", "sh", "-c", inside, "sh", TOOL, "compare", "-w", "sqlite"]
    result = shim.bare([*command, "-O", f"file={file}"], env=compare.environment, check=False)
    assert result.returncode == 125 and "it needs 10.0 MiB, and there are" in result.stderr


@pytest.fixture(scope="module")
def shop():
    """A cluster that crashed, in Debian's layout, whose superuser is not called postgres."""
    with Postgres() as cluster:
        root, etc = cluster.root, cluster.root / "etc/15/main"
        (etc / "conf.d").mkdir(parents=True)
        (root / "space").mkdir()
        hand_over(root)
        cluster.init("--wal-segsize=1", "-X", root / "wal", "-U", "alice", "-E", "UTF8")
        with (cluster.data / "postgresql.auto.conf").open("a") as automatic:
            automatic.write("max_prepared_transactions = 1\n")
        cluster.start()
        (root / "make.sql").write_text(
            f"""CREATE TABLESPACE space LOCATION '{root}/space';
            CHECKPOINT; CREATE ROLE clerk LOGIN; CREATE DATABASE "Shop" OWNER clerk;
            SELECT pg_create_physical_replication_slot('standby', true);
            \\c Shop
            CREATE TABLE orders (n int, what text CHECK (length(what) = 2),
                who name DEFAULT user CHECK (who = 'clerk')) TABLESPACE space;
            CREATE TABLE ledger (a text); GRANT ALL ON orders TO clerk;
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER peer FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{root}');
            CREATE USER MAPPING FOR PUBLIC SERVER peer; CREATE FOREIGN TABLE far () SERVER peer;
            BEGIN; LOCK orders; PREPARE TRANSACTION 'forgotten';"""
        )
        cluster.client("psql", "-XUalice", "-vON_ERROR_STOP=1", "-f", root / "make.sql")
        with pytest.raises(UserError) as running:
            clusters.require_stopped(clusters.Cluster(cluster.data, "", None))
        cluster.refusal = str(running.value)
        cluster.stop(signal.SIGQUIT)
        (cluster.data / "pg_wal").unlink()
        (cluster.data / "pg_wal").symlink_to("../wal")
        (cluster.data / "postgresql.conf").unlink()
        (etc / "postgresql.conf").write_text(
            f"data_directory = '{cluster.data}'\ninclude_dir 'conf.d' # more\nhba_file = '/gone'"
        )
        (etc / "conf.d/own.conf").write_text(
            "max_wal_size = 77MB\nshared_buffers = 9MB\narchive_mode = on\narchive_command = false"
        )
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", "4321", root], check=True)
        yield cluster


@pytest.mark.full
def test_a_running_cluster_is_refused_with_the_way_to_a_copy(shop):
    assert f"pg_basebackup -c fast -h {shop.root} -p 5432 -D COPY" in shop.refusal


@pytest.mark.full
def test_either_of_debians_directories_names_the_cluster(shop, monkeypatch):
    monkeypatch.setenv("PG_CLUSTER_CONF_ROOT", str(shop.root / "etc"))
    found = clusters.locate(f"{shop.data}/")
    assert found == clusters.locate(f"{shop.root}/etc/15/main")
    assert found.configuration == shop.root / "etc/15/main/postgresql.conf"
    with pytest.raises(UserError, match=f"not a PostgreSQL cluster.*did you mean {shop.data}"):
        clusters.locate(str(shop.root))


def on_shop(shop, compare):
    (compare.directory / "a.sql").write_text(SCRIPT.replace("\n", "\r\n"), encoding="utf-16")
    (compare.directory / "a.sql").chmod(0o600)
    place = os.path.relpath(shop.root / "etc/15/main", compare.directory)
    return ["-O", f"cluster={place}", "-O", "database=Shop", "-O", "clients=1"]


@pytest.mark.full
def test_a_cluster_is_measured_with_its_own_user_scripts_and_settings(compare, shop):
    (compare.directory / "b.sql").write_text("SELECT 5 AS n \\gset\nUPDATE orders SET n = :n")
    (compare.directory / "c.sql").write_text("DO $$ BEGIN RAISE serialization_failure; END $$")
    before = fingerprint(shop.root)
    options = ("-O", "user=clerk", "-O", "script_file=a.sql@2", "-O", "script_file=b.sql,c.sql")
    base, noop = compare.variants("-w", "pgbench", *on_shop(shop, compare), *options)
    assert (base["durable"], noop["durable"]) == (True, False)
    assert base["effective"]["max_wal_size"] == "77MB"
    assert base["effective"]["shared_buffers"] == "9MB"
    assert "-f script1-a.sql@2 -f script2-b.sql@1" in base["load_command"]
    assert "The link pg_wal was replaced" in str(base["notes"])
    assert "without its own archive_command, postgres_fdw." in str(base["notes"])
    assert "prepared transactions were rolled back" in str(base["notes"])
    assert "Only the others are counted" in str(base["notes"] + noop["notes"])
    assert "not checked" not in str(base["notes"])
    assert fingerprint(shop.root) == before


@pytest.mark.full
def test_a_missing_amcheck_costs_only_the_check(compare, shop):
    programs = compare.directory / "bin"
    programs.mkdir()
    for name in ("postgres", "initdb", "pgbench", "psql", "pg_controldata", "pg_waldump"):
        (programs / name).symlink_to(newest_bindir() / name)
    options = ("-O", f"bindir={programs}", "-O", "scale=1")
    base, _ = compare.variants("-w", "pgbench", *on_shop(shop, compare), *options)
    assert base["metrics"] and "were not checked" in str(base["notes"])
    assert "none of yours" in str(base["notes"])


@pytest.mark.full
def test_a_wrong_database_is_refused_with_the_choices(compare, shop):
    result = compare("-w", "pgbench", *on_shop(shop, compare), "-O", "database=shop", check=False)
    assert "no database 'shop' to connect with; it has Shop,postgres" in result.stderr
    assert "LOG:" not in result.stderr


@pytest.mark.full
def test_a_recovery_that_would_create_the_originals_tablespace_is_refused(compare):
    with Postgres() as cluster:
        (cluster.root / "space").mkdir()
        hand_over(cluster.root)
        cluster.init("--wal-segsize=1")
        cluster.start()
        for statement in (
            "CREATE TABLE filler AS SELECT generate_series(1, 50000)",
            f"CREATE TABLESPACE space LOCATION '{cluster.root}/space'",
            "CREATE TABLE orders TABLESPACE space AS SELECT 1",
        ):
            cluster.client("psql", "-Xc", statement)
        cluster.stop(signal.SIGQUIT)
        before = fingerprint(cluster.root)
        result = compare("-w", "pgbench", "-O", f"cluster={cluster.data}", check=False)
        assert f"would create the tablespace {cluster.root}/space again" in result.stderr
        assert fingerprint(cluster.root) == before


def test_a_missing_included_file_is_named_with_the_file_that_wants_it(scratch):
    (scratch / "postgresql.conf").write_text("include_if_exists 'a'\r\ninclude_dir 'conf.d'\r\n")
    with pytest.raises(UserError, match=r"postgresql.conf includes .*conf.d, which does not exist"):
        clusters.settings(clusters.Cluster(scratch, "15", scratch / "postgresql.conf"))


def test_a_cluster_needs_the_programs_of_its_own_version(compare):
    (compare.directory / "old/global").mkdir(parents=True)
    (compare.directory / "old/global/pg_control").touch()
    (compare.directory / "old/PG_VERSION").write_text("99\n")
    result = compare("-w", "pgbench", "-O", "cluster=old", check=False)
    assert result.returncode == 125 and "apt-get install postgresql-99" in result.stderr


@pytest.mark.full
def test_a_staged_cluster_commits_scripts_and_reaches_no_foreign_server(scratch, shop):
    (scratch / "a.sql").write_text(SCRIPT)
    options = {"cluster": f"{shop.root}/etc/15/main", "database": "Shop", "user": "clerk"}
    subject = workload.load("pgbench").configured(options | {"script_file": f"{scratch}/a.sql"}, {})
    subject.steps["five"] = f"({subject.steps['commit']}\n) | grep -m5 -x '[0-9]*'"
    subject.steps["far"] = "admin sql -c 'SELECT FROM far'"
    account, earlier = steps.account_for(subject), steps.children()
    steps.adopt_orphans()
    with (
        originals.staged(subject, 1 << 30) as staged,
        steps.scratch(None, account) as data,
        steps.scratch(None, account) as run,
    ):
        runner = steps.Runner(staged, data, run, account)
        try:
            runner.step("setup")
            runner.step("start")
            assert runner.step("five") == "1\n2\n3\n4\n5\n"
            assert runner.step("committed").startswith("1\n2\n3\n4\n5\n")
            with pytest.raises(steps.StepFailed, match="has no handler"):
                runner.step("far")
        finally:
            steps.end_descendants(earlier)


def test_the_title_does_not_claim_the_standard_load_for_ones_own(scratch):
    script = scratch / "a.sql"
    script.write_text("SELECT 1;")
    subject = workload.load("pgbench")
    own = subject.configured({"script_file": str(script)}, {})
    assert subject.title() == subject.summary
    assert own.title() == f"pgbench with the scripts {script}"
