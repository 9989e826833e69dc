"""MariaDB's CHECK TABLE, during a run and after it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import shim
from support.dump import WRITES, Dump
from support.mariadb import MariaDB

# The InnoDB table outgrows the buffer pool, so pages are written and read back.
SCHEMA = """
CREATE DATABASE d; USE d;
CREATE TABLE inno (id INT PRIMARY KEY, n INT, pad VARCHAR(600), KEY (n)) ENGINE=InnoDB;
CREATE TABLE aria (id INT PRIMARY KEY, n INT, KEY (n)) ENGINE=Aria;
INSERT INTO inno SELECT seq, 0, REPEAT('x', 600) FROM seq_0_to_15999;
INSERT INTO aria SELECT seq, 0 FROM seq_0_to_15999;
"""
CLIENTS, UPDATES = 4, 60


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    server = MariaDB(tmp_path_factory.mktemp("m"))
    server.init()
    with server.running({}):
        server.sql(SCHEMA)
    yield server.data
    shutil.rmtree(server.root)


@pytest.fixture
def mariadb(template, scratch):
    shutil.copytree(template, scratch / "data")
    return MariaDB(scratch)


def work(server):
    def client(number):
        rows = [(number + CLIENTS * turn) * 7919 % 16000 for turn in range(UPDATES)]
        update = "UPDATE d.{} SET n = n + 1 WHERE id = {};"
        server.sql("".join(update.format(table, row) for row in rows for table in ("inno", "aria")))

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    server.sql("UPDATE d.inno SET pad = REPEAT('y', 600); ALTER TABLE d.aria FORCE")


def check(server):
    # While a purge runs, EXTENDED can warn of a missing clustered record, without the library too.
    server.sql("SET GLOBAL innodb_max_purge_lag_wait = 0")
    verdicts = server.sql("CHECK TABLE d.inno, d.aria EXTENDED").splitlines()
    assert verdicts == [f"d.{table}\tcheck\tstatus\tOK" for table in ("inno", "aria")]
    sums = server.sql("SELECT SUM(n) FROM d.inno; SELECT SUM(n) FROM d.aria").split()
    assert sums == [str(CLIENTS * UPDATES)] * 2
    assert server.sql("SELECT COUNT(*) FROM d.inno WHERE pad = REPEAT('y', 600)") == "16000"


def test_with_native_aio_off_page_writes_are_seen(mariadb, preload, scratch):
    with mariadb.running(preload, "--innodb-use-native-aio=0"):
        work(mariadb)
        check(mariadb)
    dump = Dump.read(scratch / "dump.json")
    assert dump.on_file("inno.ibd", "pwrite") > 500 and dump.in_class("wal", "fdatasync") > 0
    assert not dump.warns("io_uring") and list(dump["roles"]) == ["mariadbd"]
    with mariadb.running({}):
        check(mariadb)


def test_with_native_aio_the_dump_says_what_it_did_not_govern(mariadb, main_policy, scratch):
    with mariadb.running(shim.settings(main_policy.rules, scratch / "dump.json") | main_policy.env):
        native = mariadb.sql("SELECT @@innodb_use_native_aio") == "1"
        work(mariadb)
        check(mariadb)
    dump = Dump.read(scratch / "dump.json")
    assert not native or dump.warns("io_uring") or dump.warns("AIO")
    assert dump.on_file("inno.ibd", *WRITES) > 500
    assert dump.in_class("wal", "pwrite") > 0 and dump.on_file("inno.ibd", "fdatasync") > 0
    with mariadb.running({}):
        check(mariadb)


def test_refusing_lets_any_policy_govern_the_default_server(mariadb, scratch):
    rules = "sort@class=data"
    settings = shim.settings(rules, scratch / "dump.json") | {"SYNCSHIM_ASYNC_IO": "refuse"}
    with mariadb.running(settings):
        assert mariadb.sql("SELECT @@innodb_use_native_aio") == "0"
        work(mariadb)
        check(mariadb)
    dump = Dump.read(scratch / "dump.json")
    assert not dump["unseen"] and "untimed" not in dump and dump["durability"] == "yes"
    assert dump.on_file("inno.ibd", "pwrite") > 500 and dump["rules"][0]["rewritten"] > 500
    with mariadb.running({}):
        check(mariadb)
