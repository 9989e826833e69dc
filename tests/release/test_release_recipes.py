"""Runs docs/recipes.md as it is written.

Recipes that change the system run in a guest in which the Debian package is installed. The guest
sees this machine's files under a layer in memory, so it changes none of them.
"""

import csv
import json
import os
import re
import shlex

import pytest
from support import guest as guests
from support import shim
from support.build import BUILD, ROOT
from support.dump import SYNCS, Dump
from support.processes import kill_tree

pytestmark = pytest.mark.long

# systemd must be a first process. It gets a target that starts nothing, and an empty Redis.
BOOT_SYSTEMD = r"""
rm -rf /var/lib/redis/*
printf '[Unit]\nDefaultDependencies=no\n' >/etc/systemd/system/empty.target
mkdir -p /etc/systemd/system/redis-server.service.d
printf '[Unit]\nDefaultDependencies=no\n[Service]\nTimeoutStartSec=600\n' \
    >/etc/systemd/system/redis-server.service.d/alone.conf
mkdir -p /run/generators
container=other SYSTEMD_GENERATOR_PATH=/run/generators setsid unshare -fp --mount-proc \
    /lib/systemd/systemd --unit=empty.target >/dev/null 2>&1 &
until [ -S /run/systemd/private ]; do kill -0 $!; sleep 1; done
cat /proc/$!/task/$!/children
"""

MAKE_IMAGE = r"""
mkdir -p /etc/containers
printf '[storage]\ndriver="vfs"\nrunroot="/run/c"\ngraphroot="/run/images"\n' \
    >/etc/containers/storage.conf
printf '[engine]\ncgroup_manager="cgroupfs"\nevents_logger="none"\n' \
    >/etc/containers/containers.conf
printf '[containers]\ndefault_ulimits=[]\n' >>/etc/containers/containers.conf
tar -chf /run/image.tar /usr/bin/sqlite3 $(ldd /usr/bin/sqlite3 | grep -o '/[^ ]*')
podman import /run/image.tar localhost/sqlite
"""


def recipe(heading):
    text = (ROOT / "docs/recipes.md").read_text()
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S))


@pytest.fixture(scope="module")
def guest(package, workshop):
    (workshop / "guest").mkdir()
    with guests.running(workshop / "guest") as machine:
        machine.must("mount -t cgroup2 cgroup /sys/fs/cgroup; mkdir /run/work")
        machine.must(f"dpkg --no-triggers --install {shlex.quote(str(package))}")
        yield machine


def dump_in(guest, path):
    return Dump(json.loads(guest.must(f"until [ -s {path} ]; do sleep 1; done; cat {path}")))


def test_pg_ctlcluster(guest):
    assert "Rule noop@class=wal" in guest.must(recipe("pg_ctlcluster"))
    dump = dump_in(guest, "/var/log/postgresql/trial.json")
    assert dump.by_role("backend", *SYNCS) + dump.by_role("walwriter", *SYNCS) > 0
    assert dump["rules"][0]["rewritten"] == dump.in_class("wal", *SYNCS) > 0


def test_systemd(guest):
    init = guest.must(BOOT_SYSTEMD).strip()
    output = guest.must(f"nsenter -t {init} -m -p sh -ec {shlex.quote(recipe('systemd units'))}")
    assert "so far" in output
    dump = dump_in(guest, "/var/log/redis/syncshim.json")
    assert dump["rules"][0]["rewritten"] == dump.asked(*SYNCS) > 0


def test_containers(guest):
    guest.must(MAKE_IMAGE)
    guest.must("cd /run/work; IMAGE=localhost/sqlite\n" + recipe("Containers"))
    dump = dump_in(guest, "/run/work/out/run.json")
    assert dump.asked(*SYNCS) > 0 == dump.issued(*SYNCS)


def test_a_test_suite(guest):
    makefile = r"check:\n\tsqlite3 suite.db \"DROP TABLE IF EXISTS t; CREATE TABLE t (a)\"\n"
    script = f'cd /run/work; printf "{makefile}" >Makefile\n' + recipe("Speeding up a test suite")
    output = guest.must(f"strace -f -o /run/syncs -e fsync,fdatasync sh -ec {shlex.quote(script)}")
    assert re.search(r"Rule noop: \d+ files, [1-9]\d* calls rewritten", output)
    assert "sync(" not in guest.must("cat /run/syncs")


@pytest.mark.skipif(os.geteuid() != 0, reason="--cuts all needs root")
@pytest.mark.parametrize(("left_out", "statuses"), [("", ["0", "0"]), ("sync . && ", ["1", "1"])])
def test_an_engines_syncs(scratch, left_out, statuses):
    script = recipe("Testing your own engine's syncs").replace(left_out, "")
    noting = f'syncshim() {{ "{BUILD}/syncshim" "$@"; echo $? >>{scratch}/statuses; }}\n'
    shim.bare(["sh", "-c", noting + script], env={"TMPDIR": str(scratch)})
    assert (scratch / "statuses").read_text().split() == statuses


def test_a_disk_that_turns_slow(postgres, scratch):
    shim.bare(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", scratch])
    (tool,) = scratch.glob("**/bin/syncshim")
    with (postgres.data / "postgresql.conf").open("a") as settings:
        settings.write(f"listen_addresses = ''\nunix_socket_directories = '{postgres.root}'\n")
    script = recipe("A disk that turns slow")
    script = re.sub(r"(sleep|--time) (\d+)", lambda m: f"{m[1]} {int(m[2]) // 20}", script)
    env = {"PATH": f"{tool.parent}:{postgres.bindir}:/usr/bin:/bin"}
    try:
        postgres.client("/bin/sh", "-ec", script, env=env)
    finally:
        for left in postgres.data.glob("postmaster.pid"):
            kill_tree(int(left.read_text().split()[0]))
    with (postgres.root / "trace.csv").open() as trace:
        assert any(shim.lasted(row["duration"], 0.05) for row in csv.DictReader(trace))
    assert "<svg" in (postgres.root / "trace.html").read_text()
