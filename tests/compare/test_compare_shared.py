"""The modules that compare and crashtest share."""

from support import shim
from syncshim import dumps, saving


def test_warnings_are_told_apart_as_the_library_words_them(scratch):
    rules = "noop@nothing; Delay:time=1us + noop@idle; pass"
    script = "echo >idle; echo | tee streamed twice; env -i /bin/true"
    dump = shim.run(["sh", "-c", script], rules, cwd=scratch).dump
    kinds = [(dumps.is_about_a_rule(w), dumps.is_about_stdio(w)) for w in dump["warnings"]]
    assert kinds == [(True, False), (True, False), (False, False), (False, True)], dump["warnings"]
    assert dumps.without_count(dump["warnings"][-1]).endswith("though its syncs are.")
    for rule in dump["rules"]:
        assert dumps.policies_in(rule["rule"]) == {step["policy"] for step in rule["steps"]}
    assert [dumps.only_counts(rule["rule"]) for rule in dump["rules"]] == [False, False, True]


def test_every_save_through_a_descriptors_link_reaches_the_same_file(scratch):
    with (scratch / "out.json").open("w") as file:
        link = scratch / "link"
        link.symlink_to(f"/proc/self/fd/{file.fileno()}")
        saving.check_replaceable(link)
        for cut in (b"1", b"2", b"3"):
            saving.replace(link, cut)
    assert sorted(path.name for path in scratch.iterdir()) == ["link", "out.json"]
    assert (scratch / "out.json").read_text() == "3"
