"""What the library cannot see gets a warning, never a silent baseline."""

import os
import shutil

import pytest
from support import shim
from support.act import act
from support.build import LIBRARY, TOOL, program

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make such a file")


def doctor(*command, cwd):
    result = shim.tool("doctor", "--", *command, cwd=cwd, check=False)
    return result.returncode, (result.stdout + result.stderr).lower()


@pytest.mark.parametrize("route", ["io_uring", "aio"])
def test_io_that_goes_round_the_library(route, under, scratch):
    command = [program("hazards/bypass"), route]
    if shim.bare(command, cwd=scratch, check=False).returncode == 77:
        pytest.skip(f"this kernel does not offer {route}")
    assert under(command).dump.warns(route)


def test_a_run_that_was_all_seen_has_no_warning(scratch):
    assert shim.run(act("create file commit 3"), "noop", cwd=scratch).dump["warnings"] == []


def test_a_rule_that_matched_nothing(scratch):
    dump = shim.run(act("create file commit 1"), "noop@pg_wall", cwd=scratch).dump
    assert dump.warns("noop@pg_wall")


def test_a_rule_that_rewrote_nothing(scratch):
    dump = shim.run(act("create file write 1"), "noop@file", cwd=scratch).dump
    assert dump.warns("noop@file")


def test_a_launcher_inside_the_run_clears_the_environment(under):
    dump = under(act("create file commit 1 exec env -i", *act("open file commit 5"))).dump
    assert dump.asked("fsync") == 1
    assert dump.warns("environment") or dump.warns("LD_PRELOAD")


def test_a_static_program_inside_the_run(under):
    static = act("open file commit 5", build="act_static")
    dump = under(act("create file commit 1 fork exec", *static, "join")).dump
    assert dump.asked("fsync") == 1
    assert dump.warns("static")


def test_run_warns_of_a_static_program(scratch):
    command = act("create file commit 1", build="act_static")
    assert "static" in shim.tool("run", "-p", "noop", "--", *command, cwd=scratch).stderr


def test_doctor_passes_an_ordinary_program(scratch):
    assert doctor(*act("create file commit 1"), cwd=scratch)[0] == 0


def test_doctor_names_a_static_program(scratch):
    status, text = doctor(*act("", build="act_static"), cwd=scratch)
    assert status != 0 and "statically" in text


def test_doctor_names_a_go_program(scratch):
    status, text = doctor("shfmt", "--version", cwd=scratch)
    assert status != 0 and "written in go" in text


@needs_root
def test_doctor_names_a_setuid_program(tmp_path):
    copy = shutil.copy("/bin/true", tmp_path / "program")
    os.chown(copy, 65534, 65534)
    os.chmod(copy, 0o4755)
    status, text = doctor("./program", cwd=tmp_path)
    assert status != 0 and ("setuid" in text or "set-user-id" in text)


@needs_root
def test_doctor_names_a_program_with_capabilities(scratch):
    """They take preloads away from every user but root."""
    shim.bare(["setcap", "cap_ipc_lock+ep", shutil.copy("/bin/true", scratch / "program")])
    shutil.copy(LIBRARY, scratch)
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    command = [*as_nobody, shutil.copy(TOOL, scratch), "doctor", "--", "./program"]
    result = shim.bare(command, cwd=scratch, check=False)
    assert result.returncode != 0 and "capabilit" in result.stdout
