"""The rate of the processor's counter is measured when a run starts, whatever disturbs that."""

from support import shim, strace
from support.act import act
from support.dump import Dump


def run_with_clock(injection, rules, scratch):
    settings = shim.settings(rules, "dump.json")
    prefix = strace.prefix(scratch / "strace.log", ["clock_gettime"], settings)
    command = [*prefix, f"-einject=clock_gettime:{injection}", *act("create file commit 1")]
    shim.bare(command, cwd=scratch, timeout=60)
    return Dump.read(scratch / "dump.json")


def test_slow_readings_of_the_clock_do_not_shorten_the_times(scratch):
    dump = run_with_clock("delay_enter=5ms:when=1..5", "delay:time=200ms+noop", scratch)
    assert shim.lasted(dump["calls"]["fsync"]["total_ns"], 0.2)


def test_a_run_starts_where_the_clocks_system_call_is_refused(scratch):
    assert run_with_clock("error=EPERM", "noop", scratch).asked("fsync") == 1
