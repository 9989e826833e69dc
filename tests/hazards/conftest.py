import pytest
from support import shim


@pytest.fixture
def under(policy, scratch):
    """Runs a command under each policy, and returns the run with statistics.

    Without statistics the library takes other paths, so the command must pass that way too.
    """

    def run(command, env=None, **options):
        env = policy.env | (env or {})
        quiet = scratch / "without-statistics"
        quiet.mkdir(exist_ok=True)
        shim.run(command, policy.rules, cwd=quiet, env=env, stats=False, **options)
        return shim.run(command, policy.rules, cwd=scratch, env=env, **options)

    return run
