import itertools
import re
import subprocess

import pytest
from support import shim

pytestmark = pytest.mark.full

CHANGES = (
    "delay:time=1ms,seed={n}@class=wal; {rest}",
    "noop@class=wal; {rest}",
    "fdatasync@role=checkpointer; chunked@class=wal; {rest}",
    "{rest}",
)


@pytest.mark.parametrize("rest", ["pass", "sort@class=data"])
def test_pgbench_goes_on_while_the_rules_change_in_a_tight_loop(postgres, rest):
    postgres.start(rest, {"max_wal_size": "2MB", "min_wal_size": "2MB"}, {"SYNCSHIM_LIVE": "1"})
    pid = postgres.process.pid
    bench = postgres.spawn("pgbench", "-n", "-c4", "-t100", stdout=subprocess.PIPE, text=True)
    for n, rules in enumerate(itertools.cycle(CHANGES), 1):
        shim.tool("set", pid, rules.format(n=n % 256, rest=rest))
        if bench.poll() is not None:
            break
    assert re.search(r"processed: 400/400", bench.communicate()[0]) and bench.returncode == 0

    shim.tool("set", pid, f"delay:time=200ms@class=wal; {rest}")
    before, after = postgres.sql(
        "SELECT extract(epoch FROM clock_timestamp()); BEGIN; CREATE TABLE t (); COMMIT; "
        "SELECT extract(epoch FROM clock_timestamp())"
    ).split()
    assert float(after) - float(before) >= 0.2
    shim.tool("set", pid, rest)
    postgres.stop()
    dump = postgres.dump()
    assert dump["policy_changes"] == n + 2 and dump["durability"] == "no"
    assert dump.issued("fdatasync") < dump.asked("fdatasync") and "stale_rules" not in dump.codes()
    assert any(
        shim.lasted(c["duration_ns"], 0.2) for c in dump["slowest"] if "/pg_wal/" in c["path"]
    )

    postgres.start()
    assert postgres.commits() == 400
    postgres.check_balances()
