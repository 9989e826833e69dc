"""Follows a trace under the rules of POSIX. syncshim-audit(1) states each check and its limits."""

import errno
import os
import re
from collections.abc import Callable, Iterable

from ..traces import Call
from .findings import DIRECTORY_UNSYNCED, RENAMED_DIRTY, SYNC_RETRIED, Finding
from .tree import Entry, Node, Tree, take_touched, touch, walk

WRITES = ("write", "pwrite", "writev", "pwritev")
FILE_SYNCS = ("fsync", "fdatasync", "msync")
# With these the kernel turned the sync down or broke it off, and dropped no page.
HARMLESS_ERRORS = (errno.EINTR, errno.EINVAL, errno.EBADF, errno.ENOSYS, errno.ENOTSUP)
# Memory, and the cache that Python fills for any program that imports a module of its own.
NOT_MEANT_TO_LAST = re.compile(r"^/dev/shm/|/__pycache__/")


def _same_caller(one: Call, other: Call) -> bool:
    """Another process cannot know of a failure. But a shell script starts sync(1) for each call."""
    return one.pid == other.pid or one.role == other.role == "sync"


class Checker:
    def __init__(self, sees_all_syncs: bool) -> None:
        self.calls = 0
        self.seems_sorted = False
        self.filled_unseen = ""  # The first file that got data without a write in the trace.
        self._sees_all_syncs = sees_all_syncs
        self._tree = Tree()
        self._found: dict[tuple[str, str], Finding] = {}
        self._stopped_by_error: set[int] = set()  # Processes whose latest sync failed.
        self._handlers: dict[str, Callable[[Call], None]] = {
            **dict.fromkeys(WRITES, self._write),
            **dict.fromkeys(FILE_SYNCS, self._sync),
            **dict.fromkeys(("sync", "syncfs"), self._sync_all),
            **dict.fromkeys(("ftruncate", "fallocate"), self._resize),
            **dict.fromkeys(("create", "mkdir"), self._create),
            "open": self._open,
            "mmap": self._map,
            "rename": self._rename,
            "link": self._link,
            "unlink": self._unlink,
        }

    def check(self, calls: Iterable[Call]) -> list[Finding]:
        """Return each finding once, in the order of the trace."""
        first = latest = setback = 0
        for call in calls:
            returned = call.time_ns + call.duration_ns
            if returned < latest:
                first, setback = min(first, returned), max(setback, latest - returned)
            else:
                first, latest = first or returned, returned
            self.calls += 1
            handler = self._handlers.get(call.call)
            if handler and (call.result >= 0 or call.call in FILE_SYNCS):
                handler(call)
        self.seems_sorted = 2 * setback > latest - first  # Threads cause only small setbacks.
        self._check_remaining_names()
        return sorted(self._found.values(), key=lambda finding: finding.culprit.line)

    def _report(self, finding: Finding | None) -> None:
        if finding and not NOT_MEANT_TO_LAST.search(finding.path):
            first = self._found.setdefault((finding.kind, finding.path), finding)
            first.count += first is not finding

    # ---- Data ----

    def _open(self, call: Call) -> None:
        if "unnamed" in call.flags:
            self._tree.new_file(call.inode).begin(call)
        elif "truncate" in call.flags and call.inode:
            self._tree.node_of(call).begin(call)

    def _write(self, call: Call) -> None:
        if not call.result:
            return
        node = self._tree.node_of(call)
        if node.last_write and node.last_write.line < self._tree.all_synced_at:
            node.unsynced_writes = 0
        node.unsynced_writes += 1
        node.last_write = call
        touch(node)
        node.failed_sync = node.emptied = None

    def _resize(self, call: Call) -> None:
        node = self._tree.node_of(call)
        node.failed_sync = node.emptied = None
        if call.call == "ftruncate" and call.length == 0:
            node.begin(call)

    def _map(self, call: Call) -> None:
        """Only a new file is presumed to get data through its mapping."""
        if "writable" in call.flags:
            node = self._tree.node_of(call)
            synced_at = node.last_sync.line if node.last_sync else 0
            if node.begun_at > max(synced_at, self._tree.all_synced_at):
                node.emptied = call

    def _sync(self, call: Call) -> None:
        node = self._tree.node_of(call)
        if node.failed_sync and _same_caller(node.failed_sync, call):
            if call.call != "msync":  # The program may have stored the data again, unseen.
                missing = "writing the data again, or stopping, after the failure"
                calls = [node.failed_sync, call]
                self._report(Finding(SYNC_RETRIED, call.path, call, calls, missing))
            node.failed_sync = None
        node.names_synced_at = call.line  # Even after a failure, the call was not missing.
        if call.result >= 0:
            self._stopped_by_error.discard(call.pid)
            implied = "implied" in call.flags  # It covers only its own write.
            node.unsynced_writes = max(0, node.unsynced_writes - 1) if implied else 0
            node.last_sync, node.emptied = call, None
        elif -call.result not in HARMLESS_ERRORS:
            self._stopped_by_error.add(call.pid)
            node.failed_sync = call

    def _sync_all(self, call: Call) -> None:
        self._tree.all_synced = call

    # ---- Names ----

    def _create(self, call: Call) -> None:
        tree = self._tree
        self._drop(tree.take(call.path))
        node = Node() if call.call == "mkdir" else tree.new_file(call.inode)
        if call.call == "create":
            node.begin(call)
        tree.put(call.path, node, call)

    def _drop(self, entry: Entry | None) -> None:
        if entry:
            self._report(entry.suspicion)
            self._tree.forget_if_nameless(entry.node)

    def _unsynced_data(self, node: Node, call: Call) -> Call | None:
        """Return the call that shows that the file has data which no sync covered."""
        synced_at = self._tree.all_synced_at
        if node.unsynced_writes and node.last_write and node.last_write.line > synced_at:
            return node.last_write
        if not (node.emptied and node.emptied.line > synced_at and call.length):
            return None
        if not self._sees_all_syncs:  # What wrote the data unseen may have synced it too.
            self.filled_unseen = self.filled_unseen or call.path
            return None
        return node.emptied

    def _suspect(self, entry: Entry, path: str, call: Call) -> None:
        cause = self._unsynced_data(entry.node, call)
        if cause and not (entry.suspicion and entry.suspicion.calls[0] is cause):
            missing = f"fsync of {cause.path} before the {call.call}"
            self._report(entry.suspicion)
            entry.suspicion = Finding(RENAMED_DIRTY, path, call, [cause, call], missing)

    def _give_name(self, path: str, node: Node, call: Call) -> None:
        self._suspect(self._tree.put(path, node, call), path, call)
        for below, entry in take_touched(node, path):
            self._suspect(entry, below, call)

    def _give_up(self, entry: Entry | None, harmless: bool) -> None:
        """A program that gives up a name before any sync of it never relied on that name."""
        if entry and not (harmless and self._tree.unsynced_maker(entry)):
            self._report(entry.suspicion)

    def _rename(self, call: Call) -> None:
        tree = self._tree
        if not call.target or call.target == call.path:
            return
        node = tree.node_of(call)
        self._give_up(tree.take(call.path), harmless=True)
        replaced = tree.take(call.target)
        self._give_name(call.target, node, call)
        if replaced and "exchange" in call.flags:
            self._give_name(call.path, replaced.node, call._replace(length=None))
            replaced.suspicion = None  # If its data is still unsynced, that was just noted.
        self._drop(replaced)

    def _link(self, call: Call) -> None:
        if call.target:
            self._drop(self._tree.take(call.target))
            self._give_name(call.target, self._tree.node_of(call), call)

    def _unlink(self, call: Call) -> None:
        node = self._tree.node_of(call)
        self._give_up(self._tree.take(call.path), harmless=not node.last_sync)
        self._tree.forget_if_nameless(node)

    def _data_sync(self, node: Node) -> Call | None:
        if node.last_sync and "directory" not in node.last_sync.flags:
            return node.last_sync
        covered = node.last_write and node.last_write.line < self._tree.all_synced_at
        return self._tree.all_synced if covered else None

    def _check_remaining_names(self) -> None:
        synced_below: dict[Node, Call] = {}
        for path, entry in reversed(list(walk(self._tree.root, ""))):
            self._report(entry.suspicion)
            sync = self._data_sync(entry.node) or synced_below.get(entry.node)
            if not sync:
                continue
            synced_below[entry.directory] = sync
            maker = self._tree.unsynced_maker(entry)
            if maker and maker.pid not in self._stopped_by_error:
                missing = f"fsync of the directory {os.path.dirname(path)} after the {maker.call}"
                calls = sorted([maker, sync], key=lambda call: call.line)
                self._report(Finding(DIRECTORY_UNSYNCED, path, maker, calls, missing))
