"""Finds the parts of a PostgreSQL cluster, and whether a server is using it. It only reads."""

import contextlib
import functools
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from .errors import UserError

CONFIGURATION = "postgresql.conf"
OLDEST = 12
DEEPEST_INCLUDE = 10  # As in PostgreSQL.
MOST_FILES = 1000

_SETTING = re.compile(r"\s*(\w+)\s*=?\s*(?:'((?:[^'\\]|\\.|'')*)'|([^\s#']+))")


@dataclass(frozen=True)
class Cluster:
    data: Path
    version: str
    configuration: Path | None


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def _setting(line: str) -> tuple[str, str]:
    if not (match := _SETTING.match(line)):
        return "", ""
    return match[1].lower(), match[3] or re.sub(r"[\\'](.)", r"\1", match[2])


def _lines(path: Path, read: list[Path], depth: int = 0) -> Iterator[str]:
    """Yield a configuration's lines, with those of its included files in their places."""
    read.append(path)
    if depth > DEEPEST_INCLUDE or len(read) > MOST_FILES:
        raise UserError(f"{path} is included too deeply or too often")
    for line in _text(path).split("\n"):
        name, value = _setting(line)
        named = path.parent / value
        if name in ("include", "include_dir") and not named.exists():
            raise UserError(
                f"{path} includes {named}, which does not exist: put it there, or remove that line"
            )
        if name == "include_dir":
            for each in sorted(named.iterdir()):
                if each.suffix == ".conf" and not each.name.startswith(".") and each.is_file():
                    yield from _lines(each, read, depth + 1)
        elif name not in ("include", "include_if_exists"):
            yield line
        elif named.exists():
            yield from _lines(named, read, depth + 1)


def _data_of(configuration: Path) -> Path | None:
    value = dict(map(_setting, _lines(configuration, []))).get("data_directory")
    return (configuration.parent / value).resolve() if value else None


def _configuration_of(data: Path) -> Path | None:
    """Prefer the file that the server last started with, or that Debian's tools would give it."""
    options = data / "postmaster.opts"
    started = _text(options) if options.is_file() else ""
    last = [Path(name) for name in re.findall(r'config[-_]file=(/[^"]*)"', started)[-1:]]
    debian = Path(os.environ.get("PG_CLUSTER_CONF_ROOT") or "/etc/postgresql")
    for path in (*last, *sorted(debian.glob(f"*/*/{CONFIGURATION}"))):
        with contextlib.suppress(OSError, UserError):
            if _data_of(path) == data:
                return path
    # A copy of the data still names the file with which its original started.
    return next((path for path in (data / CONFIGURATION, *last) if os.path.isfile(path)), None)


def _locate(given: Path) -> Cluster:
    names = os.listdir(given)
    data, configuration = given, None
    if "PG_VERSION" in names:
        configuration = _configuration_of(data)
    elif CONFIGURATION in names and (named := _data_of(given / CONFIGURATION)):
        data, configuration = named, given / CONFIGURATION
    else:
        below = sorted((*given.glob("*/global/pg_control"), *given.glob("*/*/global/pg_control")))
        hint = f"; did you mean {below[0].parents[1]}?" if below else ""
        raise UserError(
            f"{given} is not a PostgreSQL cluster: it has no PG_VERSION, and no "
            f"{CONFIGURATION} that names a data_directory{hint}"
        )
    version = _text(data / "PG_VERSION").strip()
    if not version.isdecimal() or int(version) < OLDEST:
        raise UserError(f"{data} is of PostgreSQL {version:.20}, and {OLDEST} is the oldest here")
    if not (data / "global/pg_control").is_file():
        raise UserError(f"{data} is not a whole cluster: it has no global/pg_control")
    return Cluster(data, version, configuration)


@functools.cache
def locate(given: str) -> Cluster:
    """`given` is the directory of the data or, as on Debian, that of the configuration."""
    with reading(given):
        return _locate(Path(os.path.realpath(os.path.expanduser(given))))


@contextlib.contextmanager
def reading(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "; run this as its owner, or as root" if isinstance(error, PermissionError) else ""
        raise UserError(f"cannot read {error.filename or what}: {error.strerror}{advice}") from None


def settings(cluster: Cluster) -> dict[str, bytes]:
    """Return configuration files, by name, that need no file outside the data."""
    files = {CONFIGURATION: cluster.configuration}
    if (automatic := cluster.data / "postgresql.auto.conf").exists():
        files[automatic.name] = automatic
    return {
        name: b"".join(
            os.fsencode(f"{line}\n")
            for line in (_lines(path, []) if path else ())
            if _setting(line)[0] != "data_directory"
        )
        for name, path in files.items()
    }


def _server(data: Path) -> int | None:
    """Find a server by its directory: postmaster.pid may be a copy's, or a container's."""
    lock = data / "postmaster.pid"
    pid, place, *_ = [*(_text(lock).split("\n") if lock.exists() else ()), "", ""]
    for process in psutil.process_iter(["name"]):
        if process.info["name"] in ("postgres", "postmaster"):
            try:
                if data.samefile(f"/proc/{process.pid}/cwd"):
                    return int(process.pid)
            except PermissionError:
                if str(process.pid) == pid and Path(place).resolve() == data:
                    return int(process.pid)
            except OSError:
                continue
    return None


def require_stopped(cluster: Cluster) -> None:
    if not (pid := _server(cluster.data)):
        return
    address = ""
    with contextlib.suppress(OSError, ValueError):
        _, _, _, port, sockets, *_ = _text(cluster.data / "postmaster.pid").split("\n")
        address = shlex.join([*(("-h", sockets) if sockets else ()), "-p", port, "-D"])
    settings_too = ""
    if (file := cluster.configuration) and not file.is_relative_to(cluster.data):
        settings_too = f", copy the files of {file.parent} into COPY"
    mapped = any((cluster.data / "pg_tblspc").iterdir())
    raise UserError(
        f"the cluster in {cluster.data} is running, as process {pid}. Stop it, or make a copy with "
        f"`pg_basebackup -c fast {address or '-D'} COPY`"
        f"{' and a -T OLD=NEW for each tablespace' * mapped}{settings_too}, "
        "and give -O cluster=COPY"
    )
