"""Without a trace, pwrite and the syncs take a shortcut, which must decide as the chain does."""

import pytest
from pmem_support import FORCE, SYNCS, WRITES, marks, python, reached
from support import build, model, shim

STEADY = """
fd = create(); link("f.dat", "alias"); aligned = memoryview(mmap.mmap(-1, 2 * PAGE))
def again(flags, name="f.dat"):
    other = open(name, flags); fstat(other); commit(fd, 2); mark()
    return other
def attempt(other, buffer, at):
    address = buffer and ctypes.byref(ctypes.c_char.from_buffer(buffer))
    ctypes.set_errno(0)
    print(libc.pwrite(other, address, len(buffer or "x"), ctypes.c_long(at)), ctypes.get_errno())
    print(libc.fdatasync(other), ctypes.get_errno(), lseek(fd, 0, SEEK_END))
commit(fd, 2); mark()
"""

# None writes at offset 0, where the library looks for SQLite's header and takes no shortcut.
CASES = {
    "plain": "attempt(fd, aligned, PAGE)",
    "read-only": "attempt(again(O_RDONLY), aligned, PAGE)",
    "append": "attempt(again(O_RDWR | O_APPEND), aligned, PAGE)",
    "another rule": "attempt(again(O_RDWR, 'alias'), aligned, PAGE)",
    "past the end": "attempt(fd, aligned, 15 * PAGE)",
    "negative": "attempt(fd, aligned, -1); attempt(fd, aligned, -PAGE)",
    "no buffer": "attempt(fd, None, PAGE)",
    "direct": "direct = again(O_RDWR | O_DIRECT); "
    "[attempt(direct, aligned, at) for at in (PAGE, 1)]",
    "O_DSYNC": "attempt(again(O_WRONLY | O_DSYNC), aligned, PAGE)",
    "O_SYNC after growth": "other = again(O_RDWR | O_SYNC); pwrite(fd, page, 16 * PAGE); "
    "fdatasync(fd); pwrite(other, page, PAGE)",
    "limit": "resource.setrlimit(resource.RLIMIT_FSIZE, (2 * PAGE, -1)); "
    "attempt(fd, aligned, PAGE); "
    "resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))",
    "truncated": "in_child(lambda: ftruncate(fd, 0)); attempt(fd, aligned, PAGE)",
}


@pytest.mark.parametrize("env", [FORCE, {}], ids=["emulated", "mapped"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_same_calls_reach_the_kernel(scratch, case, env):
    def outcome(**output):
        (scratch / "alias").unlink(missing_ok=True)
        witnessed = [*WRITES, *SYNCS, "getsid"]
        command = python(STEADY + case)
        result = shim.run(command, "pmem@*.dat", cwd=scratch, env=env, strace=witnessed, **output)
        return result.stdout, reached(result, WRITES + SYNCS)

    bare = shim.bare(python(STEADY + case), cwd=scratch).stdout
    long_way = outcome(trace=True)
    assert outcome(stats=False) == outcome(stats=True) == long_way
    assert long_way[0] == bare


def test_the_steady_state_makes_no_system_call(medium):
    code = "fd = create(); commit(fd); mark(); commit(fd, 100); mark()"
    result = shim.run(python(code), "pmem", cwd=medium, env=FORCE, stats=False, strace=["all"])
    first, second = marks(result)
    assert result.syscalls[first + 1 : second] == []


@pytest.mark.parametrize(
    "scenario",
    ["truncation", "eviction", "handler_unlinks", "handler_truncates", "handler_forks", "cancel"],
)
def test_races(medium, scenario):
    command: shim.Command = [build.program("pmem/races"), scenario]
    shim.run(command, "pmem:cache=16M", cwd=medium, env=FORCE, stats=False)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_model(medium, seed):
    model.run(medium, "pmem", seed, kill=seed == 2, env=FORCE | {"SYNCSHIM_STATS": ""})
