"""The newest PostgreSQL, from conda-forge, with direct I/O and each method of asynchronous I/O."""

from pathlib import Path

import pytest
from support import conda
from support.postgres import Postgres


@pytest.fixture(scope="module")
def bindir():
    yield from conda.programs("postgresql>=18", "SYNCSHIM_TEST_NEWEST_PGBIN")


@pytest.fixture(scope="module")
def template(bindir):
    with Postgres(bindir=bindir) as cluster:
        cluster.init("--wal-segsize=1")
        cluster.start(settings={"fsync": "off"})
        cluster.client("pgbench", "-iq")
        cluster.stop()
        yield cluster


@pytest.mark.parametrize(
    "method, direct",
    [
        ("worker", ""),
        ("worker", "data,wal,wal_init"),
        ("io_uring", "data"),
        pytest.param("io_uring", "", marks=pytest.mark.long),
        pytest.param("sync", "", marks=pytest.mark.long),
        pytest.param("sync", "data,wal,wal_init", marks=pytest.mark.long),
    ],
)
def test_pgbench_then_a_kill(method, direct, main_policy, template):
    switch = Path("/proc/sys/kernel/io_uring_disabled")
    if method == "io_uring" and switch.exists() and switch.read_text().strip() != "0":
        pytest.skip("this kernel has io_uring switched off")
    settings = {"io_method": method, "debug_io_direct": direct, "shared_buffers": "2MB"}
    with Postgres(bindir=template.bindir) as server:
        server.copy_from(template)
        server.start(main_policy.rules, settings | {"max_wal_size": "4MB"}, main_policy.env)
        server.pgbench("-c4", "-t100")
        server.check_balances()  # Reads back, by the method under test, what was just written.
        server.kill()
        dump = server.dump()
        assert dump.in_class("data", "pwrite", "pwritev") > 100
        assert dump.warns("io_uring") == (method == "io_uring")
        if counted := dump.figures("sort"):
            assert (counted["writes_held"] == 0) == (method == "io_uring")

        server.start()
        assert server.commits() == 400
        server.check_balances()
        server.amcheck()
