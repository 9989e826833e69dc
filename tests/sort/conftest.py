import pytest
from puppet import Puppet


@pytest.fixture
def start(scratch):
    """Starts puppets, and kills them afterwards."""
    started = []

    def start_one(policy="sort"):
        started.append(Puppet(scratch, policy))
        return started[-1]

    yield start_one
    for each in started:
        each.kill()
