"""Other ways to sync and other ways to open: each is governed and counted."""

import pytest
from support import shim, strace
from support.build import program
from support.routes import WITNESSED, kernel_syncs

# The name under which each scenario of sync_routes.c is counted.
SYNC_ROUTES = {
    "fsync": "fsync",
    "fdatasync": "fdatasync",
    "syncfs": "syncfs",
    "sync": "sync",
    "msync": "msync",
    "msync_after_mremap": "msync",
    "sync_file_range": "sync_file_range",
    "aio_fsync": "fsync",
    "aio_fdatasync": "fdatasync",
    "syscall_fsync": "fsync",
    "syscall_fdatasync": "fdatasync",
    "syscall_syncfs": "syncfs",
    "syscall_sync": "sync",
    "syscall_msync": "msync",
    "syscall_sync_file_range": "sync_file_range",
    "shm_open": "fsync",
    "rwf_sync": "fsync",
    "rwf_dsync": "fdatasync",
    "syscall_rwf_dsync": "fdatasync",
}
OPEN_FLAGS = {"none": "fsync", "O_SYNC": "fsync", "O_DSYNC": "fdatasync"}


def syncs_by_route(stdout):
    return {route: int(count) for route, count in map(str.split, stdout.splitlines())}


def test_every_sync_route_is_listed():
    assert shim.bare([program("hazards/sync_routes")]).stdout.split() == list(SYNC_ROUTES)


@pytest.mark.parametrize("route", SYNC_ROUTES)
def test_sync_route_is_counted_once(route, policy, scratch):
    command = [program("hazards/sync_routes"), route]
    dump = shim.run(command, policy.rules, cwd=scratch, env=policy.env).dump
    assert dump.asked(SYNC_ROUTES[route]) == 1
    assert dump.asked(*strace.SYNCS) == 1


@pytest.mark.parametrize("stats", [True, False], ids=["stats", "no-stats"])
@pytest.mark.parametrize("route", SYNC_ROUTES)
def test_noop_stops_the_sync_that_pass_lets_through(route, stats, scratch):
    command = [program("hazards/sync_routes"), route]
    passed = shim.run(command, "pass", cwd=scratch, strace=WITNESSED, stats=stats)
    assert len(kernel_syncs(passed.syscalls)) == 1
    assert (
        kernel_syncs(shim.run(command, "noop", cwd=scratch, strace=WITNESSED, stats=stats).syscalls)
        == []
    )


@pytest.mark.parametrize("flags", OPEN_FLAGS)
def test_open_route_is_counted_under_its_path(flags, under, scratch):
    result = under([program("hazards/open_routes"), flags])
    expected = syncs_by_route(result.stdout)
    counted = dict.fromkeys(expected, 0)
    for row in result.dump["files"]:
        route = row["path"].removeprefix(f"{scratch}/").split("/")[0]
        for call in ("fsync", "fdatasync"):
            if count := row["calls"].get(call, {}).get("count", 0):
                counted[route] += count
                assert call == (OPEN_FLAGS[flags] if expected[route] == 2 else "fsync"), route
    assert len(expected) >= 29
    assert counted == expected


@pytest.mark.parametrize("stats", [True, False], ids=["stats", "no-stats"])
@pytest.mark.parametrize("rules", ["noop", "noop@class=other,temp"])
@pytest.mark.parametrize("flags", OPEN_FLAGS)
def test_noop_leaves_no_open_route_synchronous(flags, rules, stats, scratch):
    command = [program("hazards/open_routes"), flags]
    assert (
        kernel_syncs(shim.run(command, rules, cwd=scratch, strace=WITNESSED, stats=stats).syscalls)
        == []
    )


@pytest.mark.parametrize("flags", ["O_SYNC", "O_DSYNC"])
def test_only_a_weakening_policy_weakens_a_synchronous_open(flags, policy, scratch):
    command = [program("hazards/open_routes"), flags]
    result = shim.run(command, policy.rules, cwd=scratch, env=policy.env, strace=WITNESSED)
    assert result.dump["durable"] == policy.durable
    for route, syncs in syncs_by_route(result.stdout).items():
        if syncs == 1:
            continue
        calls = [
            c
            for c in kernel_syncs(result.syscalls)
            if f"/{route}/" in c.line and c.name != "sync_file_range"
        ]
        kept_open_flag = any(call.name.startswith("open") for call in calls)
        if policy.durable:
            assert kept_open_flag or len(calls) >= syncs, route
        elif not policy.env:  # Emulated pmem keeps the syncs that cover a change of size.
            assert calls == [], route


@pytest.mark.parametrize("route", ["fsync", "fdatasync", "msync", "aio_fsync", "rwf_dsync"])
def test_durable_is_claimed_only_where_a_sync_reaches_the_kernel(route, policy, scratch):
    command = [program("hazards/sync_routes"), route]
    result = shim.run(command, policy.rules, cwd=scratch, env=policy.env, strace=WITNESSED)
    assert result.dump["durable"] == policy.durable
    if policy.durable:
        assert [call for call in kernel_syncs(result.syscalls) if call.name != "sync_file_range"]
