"""The same calls, with and without the library, give the same results, errno and files."""

import pytest
from support import shim
from support.build import program


def observe(directory, run):
    directory.mkdir()
    lines = run(directory).stdout.splitlines()
    return lines, {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def compare(command, policy, scratch):
    expected, files = observe(scratch / "bare", lambda cwd: shim.bare(command, cwd=cwd))
    assert len(expected) > 500
    for stats in (True, False):
        seen, left = observe(
            scratch / f"stats-{stats}",
            lambda cwd: shim.run(command, policy.rules, cwd=cwd, env=policy.env, stats=stats),
        )
        differences = [f"{a}\n    but: {b}" for a, b in zip(expected, seen) if a != b]
        assert not differences, "\n".join(differences[:25])
        assert len(seen) == len(expected)
        assert [name for name in files | left if files.get(name) != left.get(name)] == []


def test_calls_at_the_edges(policy, scratch):
    compare([program("hazards/edges")], policy, scratch)


@pytest.mark.parametrize("seed", range(4))
def test_random_calls(seed, policy, scratch):
    compare([program("hazards/shuffle"), seed, 1500], policy, scratch)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 150))
def test_many_random_calls(seed, policy, scratch):
    compare([program("hazards/shuffle"), seed, 5000], policy, scratch)
