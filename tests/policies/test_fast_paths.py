"""Each fast path really runs. callgrind is the witness, so the library needs no counter for it."""

from collections import Counter

import pytest
from support import build, shim

pytestmark = pytest.mark.full

ROUNDS = 100
FORCE = {"PMEM_IS_PMEM_FORCE": "1"}


def steady_functions(scratch, rules, stats=False, env=None):
    """How many times a round calls each function, where a round is pwrite, fdatasync and pread."""
    valgrind = ["valgrind", "--tool=callgrind", "--compress-strings=no", "--callgrind-out-file=out"]
    variables = shim.settings(rules, scratch / "dump.json" if stats else None) | FORCE | (env or {})
    words = ["env", *(f"{name}={value}" for name, value in variables.items())]
    command = [*valgrind, "--trace-children=yes", *words, build.program("policies/steady"), ROUNDS]
    shim.bare(command, cwd=scratch)
    calls = Counter()
    for line in (scratch / "out").read_text().splitlines():
        if line.startswith("cfn="):
            function = line[4:].split("'")[0].split(".")[0]  # without its depth, or gcc's suffix
        elif line.startswith("calls="):
            calls[function] += int(line[6:].split()[0])
    return +Counter({function: round(count / ROUNDS) for function, count in calls.items()})


def test_pmem_takes_its_shortcuts(scratch):
    long_way = {"pmem_on_write", "pmem_on_sync", "chain_run"}
    for stats in False, True:
        calls = steady_functions(scratch, "pmem", stats)
        assert (calls["pmem_pwrite_at_once"], calls["pmem_sync_at_once"]) == (1, 1)
        assert (calls["pmem_memcpy_nodrain"], calls["pmem_drain"]) == (1, 2)
        assert not long_way & set(calls)
    assert long_way <= set(steady_functions(scratch, "pmem", env={"SYNCSHIM_TRACE": "trace.csv"}))


def test_reads_pass_sort_by_while_it_holds_nothing(scratch):
    calls = steady_functions(scratch, "sort")
    assert (calls["sort_write"], calls["submit_transfer"], calls["sort_read"]) == (1, 1, 0)
    assert steady_functions(scratch, "sort+fail:p=0,calls=read")["sort_read"] == 1


def test_the_wrappers_only_forward_under_pass(scratch):
    engine = {"submit", "submit_transfer", "submit_unchanged", "kernel_call", "count_call"}
    calls = steady_functions(scratch, "pass")
    assert (calls["pwrite"], calls["fdatasync"], calls["pread"]) == (2, 2, 2)  # ours and libc's
    assert not engine & set(calls)
    assert engine & set(steady_functions(scratch, "pass", stats=True))


def test_noop_handles_only_the_sync_and_counts_nothing(scratch):
    calls = steady_functions(scratch, "noop")
    assert (calls["fdatasync"], calls["chain_run"]) == (1, 1)  # libc's is not called
    assert not {"submit_transfer", "count_call"} & set(calls)
    assert "count_call" in steady_functions(scratch, "noop", stats=True)
