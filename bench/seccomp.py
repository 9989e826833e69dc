#!/usr/bin/python3
"""What --via seccomp costs: a call against strace's injection, and etcd against bare. Two minutes.

It needs Debian's strace and etcd-server. Put --directory on the disk that etcd would use.
"""

import base64
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from http.client import HTTPResponse
from pathlib import Path

import harness
from support import shim
from support.build import TOOL
from support.processes import wait_until

CALLS = 20_000
DELAY_MS, DELAYED_THREADS = 200, 8
ETCD_SECONDS = 2
# etcd wants a socket's name to look like an address. These are files in its directory.
CLIENT, PEER = "127.0.0.1:0", "127.0.0.2:0"

STRACE = ["strace", "-f", "-o/dev/null", "-etrace=fdatasync", "-einject=fdatasync:retval=0"]


def supervised(rules: str) -> list[str]:
    return [str(TOOL), "run", "--via", "seccomp", "-q", "-p", rules, "--"]


def time_calls(scratch: Path, prefix: list[str], *arguments: int) -> dict[str, float]:
    command: shim.Command = [*prefix, harness.program("seccomp"), *arguments]
    return harness.figures(shim.bare(command, cwd=scratch).stdout)


def put_for_a_while(link: socket.socket) -> float:
    """One client, so that every put waits for a sync of its own and nothing hides our cost."""
    value = base64.b64encode(bytes(256)).decode()
    began, puts = time.monotonic(), 0
    while time.monotonic() - began < ETCD_SECONDS:
        body = json.dumps({"key": base64.b64encode(b"%d" % puts).decode(), "value": value})
        head = f"POST /v3/kv/put HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        link.sendall(f"{head}\r\n\r\n{body}".encode())
        with HTTPResponse(link) as reply:
            reply.begin()
            text = reply.read()
        if reply.status != 200:
            sys.exit(f"etcd refused a put: {text!r}")
        puts += 1
    return puts / (time.monotonic() - began)


def etcd_puts(scratch: Path, prefix: list[str]) -> float:
    flags = [f"--{kind}-client-urls=unix://{CLIENT}" for kind in ("listen", "advertise")]
    flags += [f"--{kind}-peer-urls=unix://{PEER}" for kind in ("listen", "initial-advertise")]
    flags += [f"--initial-cluster=default=unix://{PEER}"]
    flags += ["--heartbeat-interval=10", "--election-timeout=100"]
    with tempfile.TemporaryDirectory(dir=scratch) as name, socket.socket(socket.AF_UNIX) as link:
        log = Path(name, "log")
        with log.open("w") as output:
            server = subprocess.Popen(
                [*prefix, "etcd", *flags], cwd=name, env=shim.clean_environment(), stderr=output
            )
        try:
            wait_until(lambda: server.poll() is not None or "serving " in log.read_text(), "etcd")
            if server.poll() is not None:
                sys.exit(log.read_text())
            link.connect(f"{name}/{CLIENT}")
            return put_for_a_while(link)
        finally:
            link.close()
            server.terminate()
            server.wait()


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    for program, package in (("strace", "strace"), ("etcd", "etcd-server")):
        if not shutil.which(program):
            sys.exit(f"{program} is missing: install {package}")
    table = harness.Table()
    with tempfile.TemporaryDirectory(dir=options.directory) as name:
        scratch = Path(name)
        slow = supervised(f"delay:time={DELAY_MS}ms+noop@path=*/slow; noop")
        variants = {
            "strace": partial(time_calls, scratch, STRACE, CALLS),
            "noop": partial(time_calls, scratch, supervised("noop"), CALLS),
            "full": partial(time_calls, scratch, supervised("fail:p=0+noop"), CALLS),
            "beside delays": partial(time_calls, scratch, slow, CALLS, DELAYED_THREADS),
        }
        samples = harness.interleave(variants, options.rounds, "calls")
        times = harness.column(samples, "us")
        table.compare("`fdatasync` under `noop`", times, "noop", "strace", "µs", at_most=0.5)
        # Only noop at the head of a chain has a shortcut. Any other policy borrows the file.
        table.compare("`fdatasync` under `fail:p=0+noop`", times, "full", "strace", "µs")
        label = f"`noop`, while {DELAYED_THREADS} threads are each delayed by {DELAY_MS} ms"
        table.compare(label, times, "beside delays", "noop", "µs")
        slowest = max(each["slowest_ms"] for each in samples["beside delays"])
        limit = DELAY_MS // 4
        table.check("The slowest such call", f"{slowest:.1f} ms", f"< {limit} ms", slowest < limit)

        servers = {
            "bare": partial(etcd_puts, scratch, []),
            "pass": partial(etcd_puts, scratch, supervised("pass")),
        }
        puts = harness.interleave(servers, options.rounds, "etcd")
        table.compare("etcd under `pass`", puts, "pass", "bare", "puts/s", at_least=0.85)
    table.show()


if __name__ == "__main__":
    main()
