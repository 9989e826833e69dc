"""A scratch PostgreSQL, for root and for ordinary users."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import shim
from .build import LIBRARY
from .dump import Dump
from .processes import hand_over, kill_tree, unprivileged, wait_until

PORT = 5432  # Only names the socket, which is in the cluster's own directory.

_SETTINGS: dict[str, object] = {
    "listen_addresses": "",
    "shared_buffers": "16MB",
    "max_connections": "30",
    "dynamic_shared_memory_type": "mmap",  # A killed server then leaves nothing in /dev/shm.
}


def newest_bindir() -> Path:
    """$SYNCSHIM_TEST_PGBIN, or else the newest of Debian's servers."""
    if chosen := os.environ.get("SYNCSHIM_TEST_PGBIN"):
        return Path(chosen)
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        raise FileNotFoundError("no PostgreSQL server: install the package postgresql")
    return max(servers, key=lambda path: float(path.parts[-3])).parent


class Postgres:
    """A cluster in a directory of its own, which close() or the end of a with block removes."""

    def __init__(self, parent: Path | None = None, bindir: Path | None = None) -> None:
        self.bindir = bindir or newest_bindir()
        self.root = Path(tempfile.mkdtemp(prefix="syncshim-pg-", dir=parent))
        self.data = self.root / "data"
        self.log = self.root / "server.log"
        self.stats = self.root / "dump.json"
        self.process: subprocess.Popen[bytes] | None = None
        self._under_library = False
        hand_over(self.root)

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self.process:
                self.stop(signal.SIGQUIT)
        finally:
            shutil.rmtree(self.root)

    def spawn(
        self, name: str, *arguments: object, env: Mapping[str, str] | None = None, **options: Any
    ) -> "subprocess.Popen[Any]":
        """Start one of PostgreSQL's programs as the cluster's owner, pointed at this server."""
        address = {"PGHOST": str(self.root), "PGPORT": str(PORT), "HOME": str(self.root)}
        login = {"PGUSER": "postgres", "PGDATABASE": "postgres", "LC_ALL": "C"}
        options = {"stdin": subprocess.DEVNULL, **unprivileged(), **options}
        return subprocess.Popen(
            [str(self.bindir / name), *map(str, arguments)],
            cwd=self.root,
            env=shim.clean_environment() | address | login | dict(env or {}),
            **options,
        )

    def client(self, name: str, *arguments: object, env: Mapping[str, str] | None = None) -> str:
        """Run one of PostgreSQL's programs, which must succeed, and return its output."""
        pipe = subprocess.PIPE
        process = self.spawn(name, *arguments, env=env, stdout=pipe, stderr=pipe, text=True)
        stdout, stderr = process.communicate()
        if process.returncode != 0:
            raise AssertionError(f"{name} failed:\n{stdout}{stderr}\n{self.log_text()[-2000:]}")
        return str(stdout)

    def init(self, *options: object) -> None:
        """initdb, with data checksums."""
        self.client("initdb", "-D", self.data, "-Upostgres", "-Atrust", "-k", "-N", *options)

    def copy_from(self, other: "Postgres") -> None:
        """Begin with the data of a stopped cluster, which is much quicker than init()."""
        shutil.copytree(other.data, self.data)
        hand_over(self.data)

    def preload(self, policy: str, stats: bool = True) -> dict[str, str]:
        """The variables for a run, with a copy of the library that the cluster's owner can read."""
        library = self.root / LIBRARY.name
        if not library.exists():
            shutil.copy(LIBRARY, library)
        return shim.settings(policy, self.stats if stats else None, library)

    def start(
        self,
        policy: str | None = None,
        settings: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        stats: bool = True,
    ) -> None:
        """Start the server, without the library if policy is None, and wait out any recovery."""
        self._under_library = policy is not None
        variables = {} if policy is None else self.preload(policy, stats)
        if self._under_library:
            self.stats.unlink(missing_ok=True)
        options = [f"--{key}={value}" for key, value in {**_SETTINGS, **(settings or {})}.items()]
        with self.log.open("ab") as log:
            self.process = self.spawn(
                "postgres",
                *("-D", self.data, "-k", self.root, *options),
                env=variables | dict(env or {}),
                stdout=log,
                stderr=log,
            )
        wait_until(self._ready, "PostgreSQL to accept connections")

    def _ready(self) -> bool:
        assert self.process and self.process.poll() is None, f"it ended:\n{self.log_text()}"
        return bool(self.spawn("pg_isready", "-q").wait() == 0)

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """A fast shutdown, which must succeed, or another kind by its signal."""
        assert self.process
        self.process.send_signal(how)
        try:
            status = self.process.wait(120)
        except subprocess.TimeoutExpired:
            self.kill()
            raise
        self.process = None
        assert status == 0 or how == signal.SIGQUIT, f"status {status}:\n{self.log_text()}"

    def kill(self) -> None:
        """SIGKILL the whole server. start() then recovers it."""
        assert self.process
        process, self.process = self.process, None
        kill_tree(process.pid)
        process.wait()
        if self._under_library:
            # Nobody was left to write the dump and remove the run's segment.
            shim.tool("stats", process.pid, check=False)

    def dump(self) -> Dump:
        """The statistics of the last run under the library, once it has ended."""
        return Dump.read(self.stats)

    def log_text(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def sql(self, statement: str) -> str:
        return self.client("psql", "-XAtq", "-vON_ERROR_STOP=1", "-c", statement).strip()

    def pgbench(self, *arguments: object) -> str:
        """Run pgbench without its opening vacuum, which would empty the history table."""
        return self.client("pgbench", "-n", *arguments)

    def commits(self) -> int:
        """How many pgbench transactions the database holds."""
        return int(self.sql("SELECT count(*) FROM pgbench_history"))

    def check_balances(self) -> None:
        """Each pgbench transaction adds the same amount to all four tables."""
        columns = {"accounts": "abalance", "tellers": "tbalance", "branches": "bbalance"}
        sums = {
            table: self.sql(f"SELECT coalesce(sum({column}), 0) FROM pgbench_{table}")
            for table, column in (columns | {"history": "delta"}).items()
        }
        assert len(set(sums.values())) == 1, f"the balances differ: {sums}"

    def amcheck(self) -> None:
        self.client("pg_amcheck", "--install-missing", "--heapallindexed", "postgres")
