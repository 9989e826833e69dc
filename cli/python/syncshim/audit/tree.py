"""The files and names that a trace speaks of, and what is still unsynced about each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..traces import Call
from .findings import Finding


@dataclass(eq=False, slots=True)
class Node:
    """A file or a directory. Only a directory has entries."""

    inode: str = ""
    names: int = 0
    unsynced_writes: int = 0
    last_write: Call | None = None
    emptied: Call | None = None  # It was made or truncated, and no call has given it data since.
    begun_at: int = 0  # The line at which it was made or truncated.
    last_sync: Call | None = None
    failed_sync: Call | None = None  # Nothing was written since.
    entries: dict[str, "Entry"] = field(default_factory=dict)
    names_synced_at: int = 0  # A line of the trace.
    latest_name: "Entry | None" = None
    # The entries that were written or named since it last moved, or that lead to such entries.
    touched: dict[str, None] = field(default_factory=dict)

    def begin(self, call: Call) -> None:
        self.unsynced_writes, self.failed_sync = 0, None
        self.emptied, self.begun_at = call, call.line


@dataclass(eq=False, slots=True)
class Entry:
    """One name in a directory."""

    node: Node
    directory: Node
    name: str
    made_by: Call | None = None  # None if it is older than the trace.
    suspicion: Finding | None = None  # It stands unless the name turns out to be a passing one.


class Tree:
    def __init__(self) -> None:
        self.root = Node()
        self.all_synced: Call | None = None  # The latest sync() or syncfs().
        self._by_inode: dict[str, Node] = {}
        self._unnumbered: set[Node] = set()  # Made by a call that was recorded before it ran.

    @property
    def all_synced_at(self) -> int:
        return self.all_synced.line if self.all_synced else 0

    def directory(self, path: str) -> Node:
        node = self.root
        for name in filter(None, path.split("/")):
            if name not in node.entries:
                child = Node(names=1)
                child.latest_name = node.entries[name] = Entry(child, node, name)
            node = node.entries[name].node
        return node

    def place(self, path: str) -> tuple[Node, str]:
        parent, _, name = path.rpartition("/")
        return self.directory(parent), name

    def new_file(self, inode: str) -> Node:
        """Its number may have been that of a file which is gone."""
        node = Node(inode)
        if inode:
            self._by_inode[inode] = node
        else:
            self._unnumbered.add(node)
        return node

    def node_of(self, call: Call) -> Node:
        """A file is known by its inode, since it can have several names or none."""
        if "directory" in call.flags or not call.inode:
            return self.directory(call.path)
        node = self._by_inode.get(call.inode)
        if node and not self._unnumbered:
            return node
        directory, name = self.place(call.path)
        entry = directory.entries.get(name)
        if entry and entry.node in self._unnumbered:
            self._unnumbered.remove(entry.node)
            entry.node.inode = call.inode
            node = self._by_inode[call.inode] = entry.node
        return node or self.new_file(call.inode)

    def put(self, path: str, node: Node, call: Call) -> Entry:
        directory, name = self.place(path)
        entry = node.latest_name = directory.entries[name] = Entry(node, directory, name, call)
        touch(node)
        directory.failed_sync = None
        node.names += 1
        return entry

    def take(self, path: str) -> Entry | None:
        directory, name = self.place(path)
        entry = directory.entries.pop(name, None)
        directory.touched.pop(name, None)
        directory.failed_sync = None
        if entry:
            entry.node.names -= 1
        return entry

    def forget_if_nameless(self, node: Node) -> None:
        if node.names <= 0:
            self._unnumbered.discard(node)
            if self._by_inode.get(node.inode) is node:
                del self._by_inode[node.inode]

    def unsynced_maker(self, entry: Entry) -> Call | None:
        """Return the call that made the name, if no sync has covered it since."""
        synced_at = max(entry.directory.names_synced_at, self.all_synced_at)
        return entry.made_by if entry.made_by and entry.made_by.line > synced_at else None


def touch(node: Node) -> None:
    while (entry := node.latest_name) and entry.name not in entry.directory.touched:
        if entry.directory.entries.get(entry.name) is not entry:
            return
        entry.directory.touched[entry.name] = None
        node = entry.directory


def take_touched(top: Node, path: str) -> Iterator[tuple[str, Entry]]:
    """Yield what changed below a directory, so that moving a large one often stays cheap."""
    stack = [(path, top)]
    while stack:
        parent, directory = stack.pop()
        names, directory.touched = directory.touched, {}
        for name in names:
            entry = directory.entries[name]
            yield f"{parent}/{name}", entry
            stack.append((f"{parent}/{name}", entry.node))


def walk(top: Node, path: str) -> Iterator[tuple[str, Entry]]:
    """Yield everything below a directory, each directory before its contents."""
    stack, seen = [(path, top)], {top}
    while stack:
        parent, directory = stack.pop()
        for name, entry in directory.entries.items():
            yield f"{parent}/{name}", entry
            if entry.node.entries and entry.node not in seen:  # A damaged trace may hold a loop.
                seen.add(entry.node)
                stack.append((f"{parent}/{name}", entry.node))
