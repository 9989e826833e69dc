"""Fixtures for every area."""

import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.policies import POLICIES
from support.postgres import Postgres


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture
def scratch():
    """A directory that goes when the test ends. Unlike tmp_path, other users can enter it and
    its name is short enough for a socket."""
    path = Path(tempfile.mkdtemp(prefix="syncshim-test-")).resolve()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(params=POLICIES, ids=str)
def policy(request):
    """Repeats a test for each policy."""
    return request.param


@pytest.fixture(scope="session")
def pgbench_template():
    with Postgres() as template:
        template.init("--wal-segsize=1")
        template.start(settings={"fsync": "off", "min_wal_size": "2MB", "max_wal_size": "4MB"})
        template.client("pgbench", "-iq")
        template.stop()
        yield template


@pytest.fixture
def postgres(pgbench_template):
    """A stopped cluster with checksums, 1 MiB WAL segments and pgbench's tables at scale 1."""
    with Postgres() as cluster:
        cluster.copy_from(pgbench_template)
        yield cluster
