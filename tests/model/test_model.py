"""Several processes use the same files, and every byte is compared with a model."""

import pytest

from support import model


@pytest.mark.parametrize("direct", [False, True], ids=["buffered", "direct"])
def test_the_kernel_agrees_with_the_model(scratch, direct):
    model.run(scratch, None, seed=1, kill=True, direct=direct, steps=3000)


def test_every_policy_agrees_with_the_model(scratch, policy):
    model.run(scratch, policy.rules, seed=2, kill=True, steps=2000, env=policy.env)
