"""PostgreSQL's own regression suite passes unchanged, and leaves a sound database."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from support import shim
from support.build import BUILD
from support.postgres import Postgres, newest_bindir
from support.processes import hand_over


@pytest.fixture(scope="module")
def suite():
    """The suite's directory, and that of the server's programs that go with it."""
    major = newest_bindir().parent.name
    with tempfile.TemporaryDirectory(prefix="syncshim-regress-") as name:
        cache = BUILD / "downloads" / f"postgresql-{major}"
        shim.bare([Path(__file__).with_name("fetch-regress"), major, cache, name], timeout=900)
        hand_over(Path(name))
        yield Path(name, "regress"), Path(name, "usr/lib/postgresql", major, "bin")


def test_regression_suite(main_policy, suite):
    inputs, bindir = suite
    with Postgres(bindir=bindir) as server:
        server.init()
        server.start(main_policy.rules, {"max_connections": 40, "jit": "off"}, main_policy.env)
        run = server.spawn(
            "../lib/pgxs/src/test/regress/pg_regress",
            *(f"--bindir={bindir}", f"--inputdir={inputs}", f"--dlpath={inputs}"),
            f"--schedule={inputs}/parallel_schedule",
            stdout=subprocess.PIPE,
            text=True,
        )
        output = run.communicate()[0]
        differences = server.root / "regression.diffs"
        assert run.returncode == 0, differences.read_text() if differences.exists() else output
        assert output.count(" ok ") > 200
        server.stop()
        assert server.dump().in_class("data", "pwrite", "pwritev") > 1000
        server.client("pg_checksums", "--check", "-D", server.data)
