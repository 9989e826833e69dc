from pathlib import Path

from support.live import Live
from support.processes import wait_until


def test_a_change_can_use_only_the_plug_ins_that_the_run_began_with(build, scratch):
    plugin = build()
    rebuilt = build("rebuilt", {'"dropped"': '"lost"'})
    other = build("other", {'.name = "every_nth"': '.name = "other"'})
    with Live(scratch, "--live", "--plugin", plugin) as live:
        for arguments, reason in {
            ("every_nth",): "name its file with --plugin",
            ("every_nth:n=0", "--plugin", plugin): "'0'",
            ("every_nth", "--plugin", rebuilt): "not the one that the run was started with",
            ("other", "--plugin", other): "cannot be added",
        }.items():
            result = live.set(*arguments, check=False)
            assert result.returncode == 125 and reason in result.stderr
        live.set("every_nth:n=3", "--plugin", plugin)
        live.do("a = create('a'); [sync(a) for _ in range(6)]")
        live.set("pass")
        dump = live.finish()
    assert (dump.issued("fsync"), dump.figures("every_nth")) == (2, {"dropped": 4})
    assert dump["policy_changes"] == 2 and dump["durability"] == "no"


def test_the_same_rules_again_do_not_clear_state_under_a_call(build, scratch):
    count_calls_under_way = """
        ++*seen;
        syncshim.sleep_until(syncshim.now() + 1000000000);
        return --*seen ? -5 : 0;
        if (++*seen"""
    plugin = build(changes={"if (++*seen": count_calls_under_way})
    with Live(scratch, "--live", "--plugin", plugin) as live:
        live.set("every_nth", "--plugin", plugin)
        live.begin("answer = sync(create('a'))")
        wait_until(lambda: "nanosleep" in Path(f"/proc/{live.pid}/wchan").read_text(), "the call")
        for rules in ("every_nth", "pass", "every_nth"):
            live.set(rules, "--plugin", plugin)
        assert live.answer() == "ok"
        live.finish()
