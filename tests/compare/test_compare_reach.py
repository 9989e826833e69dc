"""--via, --class and --refuse-async: how the calls of every variant are caught."""

import json
import subprocess

import pytest

# It makes ten commits, and is linked so that no preloaded library can see them.
STATIC = """
#include <fcntl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int fd = open(argv[argc - 1], O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 10; i++)
        if (write(fd, "x", 1) != 1 || fsync(fd))
            return 1;
}
"""
WORKLOAD = """
[workload]
via = seccomp
[drive]
shim {} "$DATA/ledger"
[results]
echo transactions 10
[effective]
echo version 1
"""


@pytest.fixture
def static(scratch):
    program = scratch / "static"
    subprocess.run(["cc", "-static", "-xc", "-o", program, "-"], input=STATIC.encode(), check=True)
    return program


def test_a_workload_chooses_seccomp_and_the_flag_overrides_it(compare, static):
    workload = compare.workload(WORKLOAD.format(static))
    rules = ("-p", "pass", "-p", "noop@class=wal", "--class", "wal=*/ledger")
    base, noop = compare.variants("-w", workload, *rules, "-o", "r.json")
    assert (base["durable"], noop["durable"]) == (True, False)
    assert [each["per_transaction"]["syncs_issued"] for each in (base, noop)] == [1, 0]
    assert "bytes_written" not in base["per_transaction"]
    saved = json.loads((compare.directory / "r.json").read_text())
    assert (saved["via"], saved["classes"]) == ("seccomp", "wal=*/ledger")
    assert compare("--load", "r.json").stdout.startswith("mine via seccomp: ")

    base, _ = compare.variants("-w", workload, "--via", "preload")
    assert "I/O partly unseen" in base["flags"]


def test_a_command_is_reached_by_seccomp(compare, static):
    rules = ("-p", "pass", "-p", "noop@class=wal", "--class", "wal=*/ledger")
    variants = compare.variants("--via", "seccomp", *rules, "--", static, "ledger")
    assert [each["per_transaction"]["syncs_issued"] for each in variants] == [10, 0]


def test_every_variant_is_refused_asynchronous_io(compare):
    workload = compare.workload("[drive]\nshim sh -c '[ \"$SYNCSHIM_ASYNC_IO\" = refuse ]'")
    for subject in (("-w", workload), ("--", "sh", "-c", '[ "$SYNCSHIM_ASYNC_IO" = refuse ]')):
        compare.variants("--refuse-async", "-o", "r.json", *subject)
        assert "Every variant was refused io_uring" in compare("--load", "r.json").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--via", "seccomp", "-p", "sort"), "governs only syncs, and sort"),
        (("--refuse-async", "-p", "bare"), "bare has no library to refuse"),
        (("--class", "log=*"), "log"),
    ],
)
def test_what_cannot_be_served_is_refused_before_the_setup(compare, arguments, cause):
    workload = compare.workload(f"[setup]\n: >{compare.directory}/began\n[drive]\ntrue")
    result = compare("-w", workload, *arguments, check=False)
    assert result.returncode == 125
    assert cause in result.stderr
    assert not (compare.directory / "began").exists()


@pytest.mark.parametrize("steps", ["[drive]\n{}", "[functions]\nload() {{ {}; }}\n[drive]\nload"])
def test_a_python_client_that_fails_gives_its_reason(compare, steps):
    workload = compare.workload(steps.format("python_clients python3 'def connect(): 1 / 0'"))
    base, _ = compare.variants("-w", workload, check=False)
    assert "a client failed: ZeroDivisionError" in base["failure"]
    assert "Traceback" not in base["failure"]


@pytest.mark.parametrize("command", ["""echo '{"calls": 1}'""", "yes [ | head -n 200000"])
def test_a_step_that_overwrites_the_dump_costs_only_the_counts(compare, command):
    workload = compare.workload(f'[drive]\n{command} >"$SHIM_STATS"')
    base, _ = compare.variants("-w", workload)
    assert "I/O partly unseen" in base["flags"]
