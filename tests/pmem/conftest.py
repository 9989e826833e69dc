import tempfile
from pathlib import Path

import pytest


@pytest.fixture(params=["disk", "tmpfs"])
def medium(request):
    """A scratch directory on each kind of file system, since each gets its space differently."""
    parent = "/dev/shm" if request.param == "tmpfs" else None
    with tempfile.TemporaryDirectory(prefix="syncshim-test-", dir=parent) as name:
        yield Path(name)
