"""Redis keeps its data across a rewrite of the append-only file."""

from support import shim
from support.dump import WRITES, Dump
from support.processes import wait_until
from support.server import serve


def test_aof_rewrite_under_writes(preload, scratch):
    def redis(*words, check=True):
        return shim.bare(
            ["redis-cli", "-s", scratch / "socket", *words], check=check
        ).stdout.strip()

    def running(env):
        options = "--port 0 --appendonly yes --appendfsync always --enable-debug-command yes"
        command = ["redis-server", *options.split(), "--unixsocket", scratch / "socket"]
        return serve(command, scratch / "log", env, lambda: redis("PING", check=False) == "PONG")

    with running(preload):
        redis("DEBUG", "POPULATE", 50000, "key", 100)
        redis("-r", 100, "INCR", "counter")
        redis("BGREWRITEAOF")
        redis("-r", 200, "INCR", "counter")
        wait_until(lambda: "aof_rewrite_in_progress:0" in redis("INFO"), "the rewrite")
        assert "aof_last_bgrewrite_status:ok" in redis("INFO")
        digest = redis("DEBUG", "DIGEST")
        assert redis("SAVE") == "OK"

    dump = Dump.read(scratch / "dump.json")
    assert dump.in_class("wal", "fdatasync") >= 300
    assert dump.by_role("redis-aof-rewrite", "fsync") > 0
    assert dump.in_class("data", *WRITES) > 0 and dump["unseen"] == []
    shim.bare(["redis-check-aof", scratch / "appendonlydir/appendonly.aof.manifest"])
    with running({}):
        assert redis("DBSIZE") == "50001" and redis("GET", "counter") == "300"
        assert redis("DEBUG", "DIGEST") == digest
