"""However a child is started, and whichever process ends last, there is one exact dump."""

import pytest
from support import shim
from support.build import program

WAYS = (
    "system popen posix_spawn vfork daemon daemon_slow _Fork syscall clone handler "
    "failed_exec fexecve pthread_exit atexit quick_exit zombie"
).split()


@pytest.mark.parametrize("way", WAYS)
def test_scenario_holds_on_bare_libc(way, scratch):
    assert shim.bare([program("hazards/children"), way], cwd=scratch).stderr == ""


@pytest.mark.parametrize("way", WAYS)
def test_the_childs_calls_are_in_the_dump(way, under):
    result = under([program("hazards/children"), way])
    assert (result.stderr, result.dump.on_file("file", "fsync")) == ("", 3)
    assert way in ("system", "popen", "daemon") or result.dump["processes"] == 2
