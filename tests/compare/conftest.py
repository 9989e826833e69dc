import json
import os

import pytest

from support import shim
from support.build import TOOL


class Compare:
    """Runs `syncshim compare` with all its scratch files where a test can look for leftovers."""

    def __init__(self, directory):
        self.directory = directory
        self.temporary = directory / "tmp"
        self.temporary.mkdir()
        self.environment = {"TMPDIR": str(self.temporary)}

    def __call__(self, *arguments, check=True, env=None):
        environment = self.environment | (env or {})
        command = [TOOL, "compare", *arguments]
        result = shim.bare(command, cwd=self.directory, env=environment, check=check, timeout=600)
        assert os.listdir(self.temporary) == []
        assert "Traceback" not in result.stderr
        return result

    def variants(self, *arguments, **options):
        """Measure as briefly as can be, unless the arguments ask for more."""
        brief = ["--json", "-r", "1", "-t", "1", "--warmup", "0"]
        return json.loads(self(*brief, *arguments, **options).stdout)["variants"]

    def workload(self, text):
        (self.directory / "mine.workload").write_text(text)
        return "mine.workload"


@pytest.fixture
def compare(scratch):
    return Compare(scratch)
