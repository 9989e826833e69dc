"""Data stays right, and the dump warns, when a process does rare things to itself."""

import pytest
from support import shim
from support.act import act
from support.build import program

EMULATED = {"PMEM_IS_PMEM_FORCE": "1"}
WARNINGS = {
    "unshared_by_unshare": {"split_descriptors"},
    "unshared_by_number": {"split_descriptors"},
    "unshared_by_close_range": {"split_descriptors"},
    "shared_with_a_clone": {"split_descriptors"},
    "unshared_alone": set(),
    "truncated_at_the_limit": set(),
    "spawned_without_library": {"environment"},
    "vforked_without_library": {"environment"},
    "stdout_received": set(),
    "ended_by_number": set(),
    "writable_by_mprotect": {"writable_map"},
}


@pytest.mark.parametrize("rules", ["pass", "sort@*", "pmem"])
@pytest.mark.parametrize("route", WARNINGS)
def test_route(route, rules, scratch):
    command = [program("hazards/process_routes"), route]
    for stats in (False, True):
        run = shim.run(command, rules, cwd=scratch, env=EMULATED, stats=stats)
        assert (scratch / "db-wal").read_bytes()[:4] == b"page"
    assert set(run.dump.codes()) & set().union(*WARNINGS.values()) == WARNINGS[route]


def test_a_rule_follows_the_file_once_descriptors_are_unshared(scratch):
    command = [program("hazards/process_routes"), "unshared_by_unshare"]
    dump = shim.run(command, "noop@other", cwd=scratch).dump
    assert (dump.asked("fsync"), dump.issued("fsync")) == (2, 1)


def test_sort_says_that_a_static_child_stopped_it(scratch):
    command = act("create file fork exec", *act("", build="act_static"), "join")
    assert shim.run(command, "sort", cwd=scratch).dump.warns("sort stopped")


def test_a_stripped_copy_does_not_clear_a_program_of_liburing(scratch):
    stripped, whole = scratch / "stripped", program("hazards/linked_ring")
    shim.bare(["strip", "-o", stripped, whole])  # It keeps the build id.
    script = f"{stripped} file_first; {whole} file_first; {whole} file_first"
    result = shim.run(
        ["sh", "-c", f"{script}; {stripped} file_first; :"], cwd=scratch, strace=["openat"]
    )
    # The shell, the stripped program once, and the other each time.
    assert sum("/proc/self/exe" in call.text for call in result.syscalls) == 4
    assert "io_uring" in result.dump["unseen"]


@pytest.mark.parametrize("rules", ["pass", "sort"])
@pytest.mark.parametrize(
    "name, order", [("linked_ring", "file_first"), ("stripped_ring", "ring_first")]
)
def test_a_statically_linked_liburing(name, order, rules, scratch):
    command = [program(f"hazards/{name}"), order]
    if shim.bare(command, cwd=scratch, check=False).returncode == 77:
        pytest.skip("this kernel does not offer io_uring")
    shim.run(command, rules, cwd=scratch, stats=False)
    dump = shim.run(command, rules, cwd=scratch).dump
    assert (dump["durability"], dump["unseen"]) == ("unknown", ["io_uring"])
