"""Processes, threads, signals and kills that meet inside sort."""

import pytest
from puppet import figures

from support import build, model, shim

CHAINS = [
    "sort",
    "sort:buffer=64K",
    "sort:order=random",
    "sort@*.dat; pass",
    "sort+pace:rate=2G+chunked:size=64K",
    "chunked:size=64K+sort+writebehind:every=16K",
    "sort+noop",
]


@pytest.mark.parametrize("kill", [False, True], ids=["calm", "killed"])
@pytest.mark.parametrize("direct", [False, True], ids=["buffered", "direct"])
@pytest.mark.parametrize("chain", CHAINS)
def test_the_model(scratch, chain, direct, kill):
    result = model.run(scratch, chain, CHAINS.index(chain), kill=kill, direct=direct, steps=6000)
    assert figures(result.dump)["writes_held"] > 200


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 128))
def test_the_model_at_length(scratch, seed):
    model.run(scratch, CHAINS[seed % 7], seed, kill=True, direct=seed % 4 == 0, steps=100_000)


@pytest.mark.parametrize("stride", [37, pytest.param(1, marks=pytest.mark.long)])
@pytest.mark.parametrize("action", ["first_write", "write", "sync", "truncate"])
def test_a_kill_at_any_instruction(scratch, action, stride):
    # A string instruction would take one step for each byte.
    env = {"GLIBC_TUNABLES": "glibc.cpu.x86_rep_movsb_threshold=1000000", "LD_BIND_NOW": "1"}
    command: shim.Command = [build.program("sort/step_kill"), action, stride]
    # With no page to spare, a slot that a kill had leaked would show as a full buffer.
    result = shim.run(command, "sort:buffer=16K", cwd=scratch, env=env, timeout=3600)
    assert int(result.stdout) > 10
    counted = figures(result.dump)
    assert counted["writes_held"] > 0 and counted["flush_buffer"] == 0


@pytest.mark.parametrize(
    "scenario", ["shared_position", "signal_handler", "cancellation", "descriptors_come_and_go"]
)
def test_race(scratch, scenario):
    result = shim.run([build.program("sort/races"), scenario], "sort", cwd=scratch)
    assert figures(result.dump)["writes_held"] > 50
