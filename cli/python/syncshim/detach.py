"""Cuts every tie between a copied data directory and the place that it was copied from.

The text of this file is part of each [setup] step, so that it runs as the step's user and on the
step's machine. It therefore imports nothing from the package.
"""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

NO_DATA = {f"/dev/{name}" for name in "null zero full random urandom stdout stderr".split()}


class Tied(Exception):
    """The directory leads somewhere that cannot be copied."""


FAILURES = (Tied, OSError, ValueError, RecursionError, subprocess.CalledProcessError)
MOST_NOTES = 10


def entries(top: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield everything from `top` down, without following a link."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending += path.iterdir()
        except FileNotFoundError:  # A server of this step may be running.
            continue
        yield path, status


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def copy(source: Path, place: Path) -> None:
    place.unlink(missing_ok=True)
    subprocess.run(["cp", "-aT", "--reflink=auto", "--", source, place], check=True)


def bring_in(link: Path, target: Path, data: Path) -> str:
    """Put a copy of `target` in the place of `link`, and return a sentence that says so."""
    name = os.path.relpath(link, data)
    leads = f"the link {name} leads to {target}"
    if not os.path.exists(target):
        raise Tied(f"{leads}, where nothing can be read; remove it, or copy with cp -aL")
    if target in data.parents:
        raise Tied(f"{leads}, which holds the data directory itself")
    if not target.is_dir() and not target.is_file():
        raise Tied(f"{leads}, which is neither a file nor a directory")
    copy(target, link)
    for suffix in ("-wal", "-journal"):  # SQLite keeps these beside the target of a link.
        if os.path.isfile(f"{target}{suffix}"):
            copy(real(Path(f"{target}{suffix}")), Path(f"{link}{suffix}"))
    return f"The link {name} was replaced by a copy of {target}, on the same disk as the data."


def own_symbolic_links(data: Path, origin: Path) -> Iterator[str]:
    """Leave only relative links that stay inside, so that a copy of `data` stands alone too."""
    copies = {data: data, origin: data}
    pending = [(data, origin)]
    while pending:
        place, source = pending.pop()
        for link in [path for path, status in entries(place) if stat.S_ISLNK(status.st_mode)]:
            if not link.is_symlink() or os.readlink(link) in NO_DATA:
                continue
            target = real(source / link.relative_to(place))
            known = next((each for each in (target, *target.parents) if each in copies), None)
            if not known:
                yield bring_in(link, target, data)
                copies[target] = link
                pending.append((link, target))
                continue
            inside = os.path.relpath(copies[known] / target.relative_to(known), link.parent)
            if os.readlink(link) != inside:
                link.unlink()
                link.symlink_to(inside)


def own_inodes(data: Path) -> None:
    """Copy each file that also has a name outside."""
    names: dict[tuple[int, int, int], list[Path]] = defaultdict(list)
    for path, status in entries(data):
        if stat.S_ISBLK(status.st_mode):
            raise Tied(f"{path.relative_to(data)} is a block device")
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            names[status.st_dev, status.st_ino, status.st_nlink].append(path)
    for (_, _, count), paths in names.items():
        if len(paths) < count:
            fresh = paths[0].with_name(f".syncshim-{os.getpid()}")
            shutil.copy2(paths[0], fresh)
            for path in paths:
                path.unlink()
                os.link(fresh, path)
            fresh.unlink()


def lines_of(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines()


def link_tablespaces(listing: Path, data: Path) -> None:
    """PostgreSQL's recovery would make these links itself, to the original's tablespaces."""
    for line in lines_of(listing):
        number, _, place = line.partition(" ")
        link = listing.with_name("pg_tblspc") / str(int(number))
        if not os.path.lexists(link):
            link.symlink_to(re.sub(r"\\(.)", r"\1", place))
    listing.unlink()


def link_innodb_table(pointer: Path, data: Path) -> None:
    """An .isl file holds the path of a table that was made with DATA DIRECTORY."""
    home, text = pointer.parent.parent, os.fsdecode(pointer.read_bytes()).strip()
    if not text.endswith(".ibd"):
        return
    # A clean shutdown removes ibtmp1. After any other, the redo log holds the path too.
    if (home / "ibtmp1").exists() and not real(home / text).is_relative_to(data):
        raise Tied(
            f"{pointer.relative_to(data)} names {text}, and the server was not shut down, "
            "so recovery would write to that file"
        )
    if not os.path.lexists(pointer.with_suffix(".ibd")):
        pointer.with_suffix(".ibd").symlink_to(home / text)
    pointer.unlink()


def link_binary_logs(index: Path, data: Path) -> None:
    """MariaDB recovers from, and purges, the logs that an index lists."""
    if not index.with_name("mysql").is_dir():
        return
    kept = []
    for line in filter(None, lines_of(index)):
        log = index.parent / line
        here = index.with_name(log.name)
        if log.exists() and not os.path.lexists(here):
            here.symlink_to(log)
        if here.exists():
            kept.append(f"./{log.name}\n")
    index.write_bytes(os.fsencode("".join(kept)))


def link_rocksdb_logs(options: Path, data: Path) -> None:
    """ldb, and any program that loads these options, would use the directories that they name."""
    lines = lines_of(options)
    for number, line in enumerate(lines):
        name, _, value = line.strip().partition("=")
        place = real(options.parent / re.sub(r"\\(.)", r"\1", value))
        if name in ("wal_dir", "db_log_dir") and not place.is_relative_to(data):
            lines[number] = f"  {name}="
            for log in place.glob("[0-9]*.log") if name == "wal_dir" else ():
                if not os.path.lexists(options.with_name(log.name)):
                    options.with_name(log.name).symlink_to(log)
    if lines != lines_of(options):
        options.write_bytes(os.fsencode("\n".join([*lines, ""])))


def drop_data_directory(configuration: Path, data: Path) -> None:
    """Whatever directory PostgreSQL is started in, it moves to the one that this setting names."""
    above = (each for each in configuration.parents if each.is_relative_to(data))
    if any((each / "PG_VERSION").exists() for each in above):
        old = configuration.read_bytes()
        if (new := re.sub(rb"(?im)^(?=[ \t]*data_directory\b)", b"#", old)) != old:
            configuration.write_bytes(new)


# Files in which a database keeps a path. What a path stands for becomes a link, and then a copy.
POINTERS = {
    r".*\.conf": drop_data_directory,
    r"tablespace_map": link_tablespaces,
    r".*\.isl": link_innodb_table,
    r".*\.index": link_binary_logs,
    r"OPTIONS-[0-9]+": link_rocksdb_logs,
}


def detach(given: Path, origin: Path) -> list[str]:
    """Return a note for each link that was copied. Relative links start from `origin`."""
    data, notes = real(given.parent) / given.name, []
    if data.is_symlink():
        notes.append(bring_in(data, origin, data))
    notes += own_symbolic_links(data, origin)
    own_inodes(data)  # Before any file is rewritten.
    for path in [path for path, _ in entries(data)]:
        for pattern, cut in POINTERS.items():
            if re.fullmatch(pattern, path.name) and path.is_file():
                cut(path, data)
    notes += own_symbolic_links(data, data)
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more links were replaced by copies."]
    return notes


if __name__ == "__main__":
    try:
        for note in detach(Path(sys.argv[1]), real(Path(sys.argv[1]))):
            sys.stdout.buffer.write(os.fsencode(note.replace("\n", " ") + "\n"))
    except FAILURES as error:
        sys.exit(f"the data cannot be cut off from its original: {error}")
