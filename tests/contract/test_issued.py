"""What the dump calls issued is what strace sees reach the kernel."""

from collections import Counter

import pytest
from support import shim, strace
from support.act import act
from support.build import program
from support.dump import WRITES

# The dump's name for each system call.
NAMES = {
    **{name: name for name in (*strace.SYNCS, "write", "writev", "pwritev", "pwritev2")},
    "pwrite64": "pwrite",
    "fadvise64": "posix_fadvise",
}
OPENS = ("openat", "?open")


def assert_issued_is_witnessed(command, policy, scratch):
    result = shim.run(command, policy.rules, cwd=scratch, env=policy.env, strace=[*NAMES, *OPENS])
    synchronous = {call.opened for call in result.syscalls if "O_DSYNC" in call.text}
    calls = [call for call in result.syscalls if call.name in NAMES]
    calls = [call for call in calls if not call.path or call.path.startswith(str(scratch))]
    witnessed = Counter(NAMES[call.name] for call in calls)
    # A write to a file that the kernel has open with O_DSYNC is a sync as well.
    witnessed.update(
        "fdatasync" for c in calls if NAMES[c.name] in WRITES and c.path in synchronous
    )
    assert witnessed
    assert +Counter({name: result.dump.issued(name) for name in NAMES.values()}) == witnessed
    written = sum(call.result or 0 for call in calls if NAMES[call.name] in WRITES)
    assert result.dump.issued(*WRITES, field="bytes") == written


def test_a_process_tree(policy, scratch):
    script = (
        "create a commit 5 write 3 fork commit 2 create b write 2 kill join commit 1 open . fsync 1"
    )
    assert_issued_is_witnessed(act(script), policy, scratch)


@pytest.mark.parametrize(
    "route", ["fdatasync", "msync", "syncfs", "sync_file_range", "aio_fsync", "syscall_fsync"]
)
def test_a_route(route, policy, scratch):
    assert_issued_is_witnessed([program("hazards/sync_routes"), route], policy, scratch)


def test_synchronous_descriptors(policy, scratch):
    assert_issued_is_witnessed([program("hazards/open_routes"), "O_DSYNC"], policy, scratch)


@pytest.mark.parametrize(
    "rules, expected",
    [
        ("pass", "fsync()"),
        ("fdatasync", "fdatasync()"),
        ("fadvise", "fadvise64(0, 0, POSIX_FADV_DONTNEED)"),
        ("sync_file_range", "sync_file_range(0, 0, SYNC_FILE_RANGE_WRITE)"),
        (
            "sync_file_range:wait=1",
            "sync_file_range(0, 0, "
            "SYNC_FILE_RANGE_WAIT_BEFORE|SYNC_FILE_RANGE_WRITE|SYNC_FILE_RANGE_WAIT_AFTER)",
        ),
    ],
)
def test_what_an_fsync_becomes(rules, expected, scratch):
    calls = shim.run(act("create file fsync 1"), rules, cwd=scratch, strace=NAMES).syscalls
    seen = [f"{call.name}({', '.join(call.args[1:])})" for call in calls if "/file" in call.path]
    assert seen[1:] == [expected]


@pytest.mark.parametrize(
    "rules, issued", [("noop", 0), ("pass", 1), ("sync_file_range", 1), ("fadvise", 1)]
)
def test_only_noop_rewrites_the_programs_own_hint(rules, issued, scratch):
    dump = shim.run([program("hazards/sync_routes"), "sync_file_range"], rules, cwd=scratch).dump
    assert (dump.issued("sync_file_range"), dump.issued("posix_fadvise")) == (issued, 0)


@pytest.mark.parametrize("rules, issued", [("noop@file", 1), ("pass@file; noop", 0)])
@pytest.mark.parametrize("call", ["sync", "syncfs"])
def test_sync_and_syncfs_follow_the_first_rule_without_a_selector(call, rules, issued, scratch):
    result = shim.run([program("hazards/sync_routes"), call], rules, cwd=scratch, strace=[call])
    assert len(result.syscalls) == issued
