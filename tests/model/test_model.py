"""Several processes use the same files, and every byte is compared with a model."""

import itertools
import subprocess

import pytest

from support import build, model, shim
from support.dump import Dump


@pytest.mark.parametrize("direct", [False, True], ids=["buffered", "direct"])
def test_the_kernel_agrees_with_the_model(scratch, direct):
    model.run(scratch, None, seed=1, kill=True, direct=direct, steps=3000)


def test_every_policy_agrees_with_the_model(scratch, policy):
    model.run(scratch, policy.rules, seed=2, kill=True, steps=2000, env=policy.env)


@pytest.mark.parametrize("last", ["pass", "sort:buffer=1M", "pmem"])
def test_it_agrees_while_the_rules_change_in_a_tight_loop(scratch, last):
    before = ("noop+", "chunked+", "delay:time=1us,seed={}+", "prealloc:size=64K+", "writebehind+")
    changes = [*(steps + last for steps in before), "fdatasync@file1*; " + last, last]
    run = [build.TOOL, "run", "--live", "-o", "dump.json", "-p", last]
    command = [*run, build.program("model/model"), 3, 3000, model.PROCESSES, "kill"]
    env = shim.clean_environment() | {"PMEM_IS_PMEM_FORCE": "1"}
    with subprocess.Popen(list(map(str, command)), cwd=scratch, env=env) as process:
        for n, rules in enumerate(itertools.cycle(changes)):
            shim.tool("set", process.pid, rules.format(n), check=False)  # Fails at both ends.
            if process.poll() is not None:
                break
    assert process.returncode == 0
    model.check_files(scratch)
    dump = Dump.read(scratch / "dump.json")
    assert dump["policy_changes"] > 0 and "stale_rules" not in dump.codes()
