"""pgbench-standby: two servers, each with its own policy, counts and say in durability."""

import csv

import pytest

pytestmark = pytest.mark.full

SMALL = ("-w", "pgbench-standby", "-O", "scale=1", "-O", "clients=1", "-s", "shared_buffers=16MB")


@pytest.mark.parametrize("governed", [pytest.param("primary", marks=pytest.mark.long), "standby"])
def test_only_the_governed_server_follows_the_policy(compare, governed):
    outputs = ("--report", "r.html", "--csv", "r.csv", "-o", "r.json")
    base, noop = compare.variants(*SMALL, "-O", f"governed={governed}", *outputs)
    assert (base["durable"], noop["durable"]) == (True, False)
    assert noop["risks"] == [f"the {governed} may lose a commit that it has confirmed"]
    for server in ("primary", "standby"):
        assert base["servers"][server]["syncs_issued"] > 0.5
        assert noop["servers"][server]["syncs_asked"] > 0.5
        assert (noop["servers"][server]["syncs_issued"] == 0) == (server == governed)
    assert "walreceiver" in base["runs"][0]["servers"]["standby"]["sync_ns_by_role"]
    assert "walreceiver" not in base["runs"][0]["servers"]["primary"]["sync_ns_by_role"]

    assert (compare.directory / "r.html").read_text().count("standby</td>") == 2
    rows = list(csv.DictReader((compare.directory / "r.csv").read_text().splitlines()))
    assert float(rows[1][f"{governed}_syncs_issued_per_tx"]) == 0
    table = [line.split()[:3] for line in compare("--load", "r.json").stdout.splitlines()]
    assert ["noop", governed, "noop"] in table


def test_a_commit_that_does_not_wait_for_the_standbys_disk_is_not_durable(compare):
    rival = "synchronous_commit=on; synchronous_standby_names="
    options = ("-s", "synchronous_commit=remote_write", "--rival", rival, "--no-check")
    written, alone = compare.variants(*SMALL, *options)
    assert written["risks"] == ["the database runs with synchronous_commit=remote_write"]
    assert alone["risks"] == ["commits do not wait for the standby"]
