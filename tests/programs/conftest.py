import pytest
from support import shim
from support.policies import POLICIES


def _everyday_or_long(policy):
    everyday = policy.rules in ("noop", "sort") or bool(policy.env)
    return pytest.param(policy, id=str(policy), marks=() if everyday else pytest.mark.long)


@pytest.fixture(params=[_everyday_or_long(policy) for policy in POLICIES])
def main_policy(request):
    """For slow tests: the policies that could do most harm, and with --long all of them."""
    return request.param


@pytest.fixture
def preload(policy, scratch):
    """The variables for a run under each policy, whose dump is scratch/dump.json."""
    return shim.settings(policy.rules, scratch / "dump.json") | policy.env
