"""The user's own classes, databases of any name, and rules that miss most of the syncs."""

import struct

import pytest
from support import shim, strace
from support.act import act
from support.build import TOOL
from support.dump import Dump


def classes_in(dump):
    return {row["path"].rsplit("/", 1)[1]: row["class"] for row in dump["files"]}


@pytest.mark.parametrize(
    "classes, name, expected",
    [
        ("wal=*.redo", "db/a.redo", "wal"),
        (" WAL = *.x , *.redo ;\r\n", "db/a.redo", "wal"),
        ("temp=a.*;wal=*.redo", "db/a.redo", "temp"),
        ("data=db", "db/000004.log", "data"),
        ("other=*.wal", "db/a.wal", "other"),
        ("data=link", "link/a.wal", "data"),
        ("data=db", "link/a", "data"),
        (r"wal=a\;b", "db/a;b", "wal"),
        ("wal=*.redo", "db/a.ibd", "data"),
        ("", "db/2024.log", "other"),
    ],
)
def test_the_users_classes_come_first(classes, name, expected, scratch):
    (scratch / "db").mkdir()
    (scratch / "link").symlink_to("db")
    command = act(f"create {name} commit 1 open db fsync 1")
    dump = shim.run(command, cwd=scratch, env={"SYNCSHIM_CLASSES": classes}).dump
    assert classes_in(dump) == {name.split("/")[1]: expected, "db": "dir"}


def test_a_rule_follows_the_class_in_a_child_and_without_statistics(scratch):
    command = ["sh", "-c", '"$@"; :', "sh", *act("create a.redo commit 3 create b commit 2")]
    options = {"env": {"SYNCSHIM_CLASSES": "wal=*.redo"}, "stats": False, "strace": strace.SYNCS}
    assert len(shim.run(command, "noop@class=wal", cwd=scratch, **options).syscalls) == 2


def test_the_flags_come_in_order_and_before_the_variable(scratch):
    command = [TOOL, "run", "-o", "dump.json", "--class", "wal=a", "--class=data=a,b", "--"]
    command += act("create a create b create c")
    shim.bare(command, cwd=scratch, env={"SYNCSHIM_CLASSES": "temp=[abc]"})
    assert classes_in(Dump.read(scratch / "dump.json")) == {"a": "wal", "b": "data", "c": "temp"}


@pytest.mark.parametrize(
    "classes, words",
    [
        ("*.redo", "is not CLASS=GLOB"),
        ("wall=a", "did you mean 'wal'?"),
        ("dir=a", "'dir' is no class of files"),
        ("wal=", "a glob is missing"),
        ("wal=a,data=b", "part classes with ';'"),
        ("wal=[a", "without its ']'"),
        ("wal=../a", "give an absolute path"),
        pytest.param("wal=" + "a," * 9000, "16 KiB", id="long"),
    ],
)
def test_a_mistake_stops_the_program(classes, words, scratch):
    command, options = ["touch", "ran"], {"cwd": scratch, "check": False}
    by_variable = shim.run(command, env={"SYNCSHIM_CLASSES": classes}, **options)
    by_flag = shim.tool("run", "--class", classes, "--", *command, **options)
    for result in by_variable, by_flag:
        assert result.returncode == 125 and words in result.stderr
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize(
    "header, classes, expected",
    [
        (struct.pack("<Q4sQ", 99, b"DUCK", 64), "", "data"),
        (struct.pack("<Q4sQ", 99, b"DUCK", 64), "other=any", "other"),
        (b"A WOODEN DUCK"[1:] + b" is no database", "", "other"),
    ],
)
def test_duckdb_is_told_by_its_header(header, classes, expected, scratch):
    (scratch / "page").write_bytes(header.ljust(4096, b"\0"))
    command = ["dd", "if=page", "of=any", "bs=4096", "conv=fsync"]
    dump = shim.run(command, cwd=scratch, env={"SYNCSHIM_CLASSES": classes}).dump
    assert dump.in_class(expected, "fsync") == 1


@pytest.mark.full
def test_bbolt_is_told_by_its_header(scratch):
    """etcd's store is a bbolt file, and the supervisor sees only the name that a link leads to."""
    (scratch / "member/snap").mkdir(parents=True)
    (scratch / "member/snap/db").symlink_to(scratch / "any")
    script = """
        peer=unix://127.0.0.2:0 client=unix://127.0.0.1:0
        etcd --data-dir=. --initial-cluster=default=$peer \\
            --listen-peer-urls=$peer --initial-advertise-peer-urls=$peer \\
            --listen-client-urls=$client --advertise-client-urls=$client 2>log &
        until grep -qs 'serving .*client' log; do kill -0 $! || exit; sleep 0.1; done
        kill $!; wait"""
    shim.tool("run", "--via=seccomp", "-o", "dump.json", "--", "sh", "-c", script, cwd=scratch)
    classes = classes_in(Dump.read(scratch / "dump.json"))
    assert classes["any"] == "data" and "wal" in classes.values()


@pytest.mark.parametrize(
    "rules, script, blamed",
    [
        ("noop@class=wal", "create a-wal commit 3 create redo commit 20", "other"),
        ("noop@class=wal", "create redo commit 20", "other"),
        ("noop@class=wal", "create binlog.000001 commit 21 create redo commit 20", "other"),
        ("noop@class=wal", "create a-wal commit 60 create redo commit 20", None),
        ("noop@class=data", "create a.ibd commit 3 create a-wal commit 20", "wal"),
        ("noop@class=wal", "create a-wal commit 30 create a.ibd commit 20", None),
        ("noop@class=wal", "create a-wal commit 1 create redo commit 9", None),
        ("noop@class=wal; pass", "create a-wal commit 3 create redo commit 20", None),
        ("noop@a-wal", "create a-wal commit 3 create redo commit 20", None),
        ("fdatasync@class=data", "create a.ibd commit 3 create a-wal commit 20", None),
        ("noatime@class=wal", "create a-wal commit 3 create redo commit 20", None),
    ],
)
def test_a_class_rule_that_misses_most_syncs_says_so(rules, script, blamed, scratch):
    dump = shim.run(act(script), rules, cwd=scratch).dump
    found = [each for each in dump["diagnostics"] if each["code"] == "syncs_ungoverned"]
    assert [(each["subject"], each["count"]) for each in found] == (
        [(blamed, 20)] if blamed else []
    )
    assert dump.warns("--class") == (blamed == "other")
