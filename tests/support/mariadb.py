"""A scratch MariaDB, on a socket in its own directory."""

import contextlib
import getpass
import subprocess
from collections.abc import Mapping
from pathlib import Path

from . import shim
from .server import serve


class MariaDB:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.data = root / "data"
        self._socket = f"--socket={root}/socket"
        self._options = [
            *("--no-defaults", f"--datadir={self.data}", f"--tmpdir={root}"),
            *("--innodb-log-file-size=8M", "--innodb-buffer-pool-size=8M"),
        ]

    def init(self) -> None:
        login = "--auth-root-authentication-method=normal"
        shim.bare(["mariadb-install-db", *self._options, "--skip-test-db", login])

    def running(
        self, env: Mapping[str, str], *options: str
    ) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
        command = ["/usr/sbin/mariadbd", *self._options, self._socket, "--skip-networking"]
        command += [f"--user={getpass.getuser()}", *options]
        return serve(command, self.root / "server.log", env, self._ready)

    def _client(self, statements: str, check: bool) -> shim.Result:
        command = ["mariadb", "--no-defaults", self._socket, "--user=root", "--batch", "-N"]
        return shim.bare(command, stdin=statements, check=check)

    def _ready(self) -> bool:
        return self._client("SELECT 1", check=False).returncode == 0

    def sql(self, statements: str) -> str:
        return self._client(statements, check=True).stdout.strip()
