"""The command line, the report, the exit statuses, and what the audit says that it did not see."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from audit_support import audit, codes, found, python
from support import build, shim

FAULTY = ["sh", "-c", "echo 1 >a; mv a b"]


def test_the_text_names_the_file_the_process_the_calls_and_the_cure(scratch):
    script = "echo said; for n in 1 2 3; do echo >a; mv a 'b\033'$n; done; echo >c; sync c"
    done = shim.tool("audit", "--", "sh", "-c", script, cwd=scratch, check=False)
    assert (done.returncode, done.stderr) == (1, "said\n") and "\033" not in done.stdout
    text = done.stdout.replace(f"{scratch}", "").replace("\\x1b", "")
    assert re.fullmatch(
        r"renamed_dirty: /b1\n.*\n  Process  \d+ \(mv\)\n  Calls    write /a\n +rename /a to /b1\n"
        r"  Missing  fsync of /a before the rename\n  Likewise 2 more names.*\n\n"
        r"directory_unsynced: /c\n.*\n.*\n  Calls    create /c\n +fsync /c\n.*\n\n"
        r"4 findings in \d+ calls\.\n",
        text,
    )


def test_the_json_has_each_finding_once(scratch):
    code = "for _ in range(3): write('a'); rename('a', b'\\xff,\"\\n')\nprint(os.getpid())"
    report = audit("--", *python(code), cwd=scratch)
    (finding,) = report["findings"]
    assert (report["verdict"], report["complete"], report["exit"]) == ("findings", True, 1)
    assert (finding["path"], finding["count"]) == (f'{scratch}/\\xff,"\n', 3)
    assert finding["pid"] == int(report["stderr"])
    assert [call["call"] for call in finding["calls"]] == ["write", "rename"]


def test_findings_can_be_accepted(scratch):
    script = "mkdir d; for name in LOG d/LOG d/x BLOG; do echo >a; mv a $name; done"
    report = audit("--ignore=LOG", "--ignore=d/*", "--", "sh", "-c", script, cwd=scratch)
    assert (found(report, scratch), report["ignored"]) == (["renamed_dirty BLOG"], 3)


@pytest.mark.parametrize(
    "command, code, unseen",
    [
        (["env", "-i", shutil.which("sh"), *FAULTY[1:]], "environment", ["environment"]),
        (python("mapped('a').flush(); sync('.')"), "writable_map", ["mmap"]),
        (["sh", "-c", "kill -9 $$"], "command_failed", []),
    ],
    ids=["environment", "mapping", "killed"],
)
def test_an_incomplete_audit_says_so(scratch, command, code, unseen):
    report = audit("--", *command, cwd=scratch)
    assert (report["verdict"], report["exit"]) == ("incomplete", 0)
    assert (codes(report), report["unseen"]) == ([code], unseen)
    strict = shim.tool("audit", "--strict", "--", *command, cwd=scratch, check=False)
    assert strict.returncode == 2 and "The audit is incomplete" in strict.stdout


def test_a_finding_is_doubted_if_syncs_were_unseen(scratch):
    script = f"echo >a; env -i {shutil.which('sync')} a; mv a b; sync ."
    assert "unseen_syncs" in codes(audit("--", "sh", "-c", script, cwd=scratch))
    report = audit("--via=seccomp", "--", "sh", "-c", script, cwd=scratch)
    assert (report["findings"], codes(report)) == ([], ["seccomp_presumed"])


def test_the_supervisor_sees_synchronous_writes(scratch):
    report = audit("--via=seccomp", "--", *python("write('a', os.O_SYNC)"), cwd=scratch)
    assert report["findings"] and codes(report) == ["seccomp_presumed"]


def test_it_waits_for_a_daemon(scratch):
    script = "(while kill -0 $$; do sleep 0.05; done; echo >a; mv a b) 2>/dev/null &"
    assert found(audit("--", "sh", "-c", script, cwd=scratch), scratch) == ["renamed_dirty b"]


def test_a_signal_ends_the_command_and_the_report_follows(scratch):
    (scratch / "tmp").mkdir()
    with subprocess.Popen(
        [build.TOOL, "audit", "--", "sh", "-c", "echo >a; mv a b; echo ready; exec sleep 100"],
        cwd=scratch,
        env=shim.clean_environment() | {"TMPDIR": str(scratch / "tmp")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        text = process.communicate(timeout=60)[0]
    assert process.returncode == 1 and "renamed_dirty" in text and "status 143" in text
    assert os.listdir(scratch / "tmp") == []


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 125, "expected one trace, or --"),
        (["true"], 125, "put -- before it"),
        (["--", "no-such-program"], 127, "not found"),
        (["-p", "nop", "--", "true"], 125, "unknown policy"),
        (["--via=seccomp", "t.csv"], 125, "go with a command"),
        (["--dump=d.json", "--", "true"], 125, "goes with a trace"),
        (["missing.csv"], 125, "No such file"),
    ],
)
def test_mistakes_are_named(scratch, arguments, status, message):
    done = shim.tool("audit", *arguments, cwd=scratch, check=False)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_an_untimed_sync_is_not_an_unseen_one(scratch):
    report = audit("--via=seccomp", "--", *python("mapped('a').flush()"), cwd=scratch)
    assert found(report, scratch) == ["directory_unsynced a"]
    assert sorted(codes(report)) == ["seccomp_presumed", "seccomp_untimed"]
