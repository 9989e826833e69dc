"""What the kernel does around a write still happens when a policy takes the write over."""

import pytest
from support import shim
from support.build import program

each_scenario = pytest.mark.parametrize(
    "name", ["file_size_limit", "unreadable_buffer", "sealed", "modification_time", "execute"]
)


@each_scenario
def test_scenario_holds_on_bare_libc(name, scratch):
    assert shim.bare([program("hazards/limits"), name], cwd=scratch).stderr == ""


@each_scenario
def test_scenario_holds_under_the_library(name, under, policy, request):
    if name == "unreadable_buffer" and "pmem" in policy.rules:
        reason = "a memcpy gives SIGSEGV, not EFAULT: see CAVEATS in syncshim-pmem(7)"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert under([program("hazards/limits"), name]).stderr == ""
