"""What a run counts, and how it ends when a step, a server or the machine misbehaves."""

import json
import os
import subprocess

import psutil
import pytest

from support import shim
from support.build import TOOL
from syncshim import steps, workload
from syncshim.compare.measurements import parse_results
from syncshim.errors import UserError

BRIEF = ("-q", "--json", "-o", "/dev/null", "--warmup", "0")
# Each server makes as many synced writes as it is asked for.
SERVERS = """
[common]
ask() { echo "$2" >"$RUN/$1.ask"; read -r _ <"$RUN/$1.done"; }
[start]
for name in first second; do
    mkfifo "$RUN/$name.ask" "$RUN/$name.done"
    serve sh -c 'while read -r n <"$RUN/$0.ask"; do
        dd if=/dev/zero of="$DATA/$0" count="$n" oflag=dsync status=none; echo >"$RUN/$0.done"
    done' "$name"
    cp "$RUN/server.pid" "$RUN/$name.pid"
    ask "$name" 1
done
[drive]
ask first 2; ask second 3
"""


def test_every_server_and_every_program_is_counted(compare):
    programs = 'for n in 10 20; do shim dd if=/dev/zero of="$DATA/f" count=$n oflag=dsync; done'
    name = compare.workload(SERVERS + programs)
    for variant in compare.variants("-w", name, "-p", "noop@first", "-p", "noop@second"):
        assert variant["per_transaction"]["syncs_asked"] == 35
        assert "rewrote nothing" not in str(variant["flags"] + variant["notes"])


@pytest.mark.parametrize("victim", ["first", "second"])
def test_a_server_that_dies_fails_its_variant(compare, victim):
    kill = f"""[ "$SHIM_POLICY" = noop ] || exit 0
cp "$RUN/{victim}.pid" "$RUN/server.pid"; kill -KILL "$(cat "$RUN/server.pid")"
while server_running; do sleep 0.01; done"""
    base, noop = compare.variants("-w", compare.workload(SERVERS + kill), check=False)
    assert (base["failure"], noop["failure"]) == ("", "a server ended during the run")


def test_a_server_may_be_stopped_on_purpose(compare):
    assert compare.variants("-w", compare.workload(SERVERS + "stop_server TERM"))[0]["runs"]


def test_a_run_that_should_have_had_a_checkpoint_is_flagged(compare):
    name = compare.workload(
        "[workload]\ncheckpoints = yes\n[drive]\ntrue\n[results]\n"
        'printf "transactions 1\\nseconds 2\\ncheckpoint $(setting at) 9\\n"'
    )
    found = compare.variants("-w", name, "--vary", "at=1,3")
    assert ["no checkpoint" in variant["flags"] for variant in found] == [False, True]


def test_percentiles_within_a_bucket_are_interpolated_and_say_so():
    run = parse_results("transactions 65\nbucket 1000 2000 64\nlatency 5 1", 1, 1)
    assert (run.latency_ms["p50"], run.latency_ms["max"]) == (1.5, 2)
    assert sum(count for _, count in run.histogram) == 65 and "buckets" in run.notes[0]


@pytest.mark.parametrize("line", ["seconds 1e-320", "latency 1e308 1", "transactions 1e300"])
def test_an_absurd_result_fails_the_run(line):
    with pytest.raises(steps.StepFailed):
        parse_results(f"transactions 1\n{line}", 1, 1)


def test_what_a_command_prints_is_not_file_io(compare):
    script = "printf 1234 >file; head -c 3000000 /dev/zero; echo words >&2"
    base, _ = compare.variants("--", "sh", "-c", script)
    assert base["per_transaction"]["bytes_written"] == 4


def test_each_run_reads_the_same_file_and_a_pipe_is_named(compare):
    (compare.directory / "input").write_text("line\n")
    command = [TOOL, "compare", *BRIEF, "-r", "2", "--", "sh", "-c", "cat >>seen"]
    redirect = ["sh", "-c", '"$@" <input', "sh"]
    assert "Standard input" not in shim.bare(redirect + command, cwd=compare.directory).stdout
    assert (compare.directory / "seen").read_text() == "line\n" * 4
    assert "Standard input" in shim.bare(command, cwd=compare.directory, stdin="line").stdout
    assert "Standard input" not in shim.bare(command, cwd=compare.directory).stdout


@pytest.mark.full
def test_a_hung_step_ends_with_all_its_processes_and_keeps_the_earlier_runs(compare):
    pids = compare.directory / "pids"
    name = compare.workload(
        f"""[drive]
[ "$SHIM_POLICY" = noop ] || exit 0
[ -e {pids} ] || exec touch {pids}
trap '' TERM
setsid sleep 600 & echo $! $$ >{pids}
yes"""
    )
    base, noop = compare.variants("-w", name, "-r", 2, "--timeout", 2, check=False)
    assert (len(base["runs"]), len(noop["runs"])) == (2, 1)
    assert noop["failure"].startswith("[drive] did not end in 2 s; --timeout")
    assert [psutil.pid_exists(int(pid)) for pid in pids.read_text().split()] == [False, False]


@pytest.mark.parametrize(
    "arguments", [("-w", "mine.workload"), ("--", "sleep", "600")], ids=["common", "command"]
)
def test_the_time_limit_holds_outside_the_steps_too(compare, arguments):
    compare.workload("[common]\nsleep 600\n[drive]\ntrue")
    result = compare(*BRIEF, "--timeout", "0.2", *arguments, check=False)
    assert "did not end in 0.2 s" in result.stdout + result.stderr


def test_endless_results_are_cut_off(scratch, monkeypatch):
    monkeypatch.setattr(steps, "LARGEST_OUTPUT", 1 << 20)
    runner = steps.Runner(workload.Workload("mine", steps={"results": "yes"}), scratch, scratch)
    with pytest.raises(steps.StepFailed, match="printed more than 1 MiB"):
        runner.step("results")


def test_a_helper_may_print_after_its_step_has_ended(compare):
    name = compare.workload(
        """[start]
mkfifo "$RUN/go" "$RUN/done"
{ read -r _ <"$RUN/go"; head -c 2000000 /dev/zero; echo >"$RUN/done"; } &
[drive]
echo >"$RUN/go"; read -r _ <"$RUN/done"
"""
    )
    assert compare.variants("-w", name, "--timeout", 30)[0]["runs"]


def test_a_full_temporary_directory_loses_no_counts_and_leaks_no_memory(compare):
    if subprocess.run(["unshare", "-mi", "true"], check=False).returncode:
        pytest.skip("needs mount and IPC namespaces")
    inside = 'mount -t tmpfs -o size=16m none "$TMPDIR" && "$@" && sed 1d /proc/sysvipc/shm >&2'
    fill = 'sync .; cat /dev/zero >"$SYNCSHIM_STATS.filler"; true'
    command = ["unshare", "-mi", "sh", "-c", inside, "sh", TOOL, "compare", *BRIEF, "-r", 1]
    result = shim.bare(
        [*command, "--", "sh", "-c", fill], cwd=compare.directory, env=compare.environment
    )
    assert result.stderr == ""
    for variant in json.loads(result.stdout)["variants"]:
        assert variant["per_transaction"]["syncs_asked"] == 1


def test_a_disk_that_fills_between_runs_keeps_them_in_the_table(compare):
    if subprocess.run(["unshare", "-m", "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    name = compare.workload(
        f"""[setup]\nhead -c 2M /dev/zero >"$DATA/f"
[drive]\necho >>{compare.directory}/runs
[stop]
[ "$(wc -l <{compare.directory}/runs)" = 2 ] || exit 0
rm "$DATA/f"; cat /dev/zero >"$DATA/../filler" || :"""
    )
    inside = 'mount -t tmpfs -o size=16m none "$TMPDIR" && "$@"'
    command = ["unshare", "-m", "sh", "-c", inside, "sh", TOOL, "compare", *BRIEF, "-w", name]
    result = shim.bare(command, cwd=compare.directory, env=compare.environment, check=False)
    assert result.returncode == 125 and "No space left" in result.stderr
    assert all(variant["metrics"] for variant in json.loads(result.stdout)["variants"])


def test_a_workload_past_a_limit_is_refused(scratch, monkeypatch):
    monkeypatch.setenv("SYNCSHIM_WORKLOADS", str(scratch))
    monkeypatch.setattr("syncshim.textfiles.PIPE_SECONDS", 0.1)
    (scratch / "0.workload").write_text("[drive]\ntrue")
    for level in range(1, 102):
        (scratch / f"{level}.workload").write_text(f"[workload]\nextends = {level - 1}")
    assert workload.load("100").steps == {"drive": "true"}
    (scratch / "step.workload").write_text("[drive]\n" + "true\n" * 30000)
    (scratch / "option.workload").write_text(f"[options]\nx = {'x' * 140000}\n[drive]\ntrue")
    os.mkfifo(scratch / "pipe.workload")
    for name, message in {
        "101": "more than 100 levels",
        "step": "larger than 100 KiB",
        "option": "larger than 127 KiB",
        "pipe": "did not end",
        "/dev/zero": "larger than 1 MiB",
    }.items():
        with pytest.raises(UserError, match=message):
            workload.load(name).configured({}, {})
