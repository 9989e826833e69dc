"""The guest's first file system: busybox, modules, and an init that ends in a shell for us."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .host import host_program
from .kernel import Kernel
from .shell import gather_files

MODULES = [
    "virtio_pci",
    "virtio_rng",
    "virtio_console",
    "virtio_blk",
    "9pnet_virtio",
    "9p",
    "overlay",
    "ext4",
]
# ext4 asks for its checksum by name at mount time, so no dependency lists it.
CHECKSUM_MODULES = ["crc32c_generic"]

# The guest's root is the host's, read-only, under a layer in memory: it runs the user's own
# programs and can change none of the user's files. The final shell's descriptor 3 is the witness.
INIT = """#!/busybox sh
set -e
umask 022
/busybox mkdir -p /bin /dev /sys /host /layer /new
for applet in cat insmod ln mkdir mount sleep; do /busybox ln -s /busybox /bin/$applet; done
mount -t devtmpfs dev /dev
exec >/dev/console 2>&1
mount -t sysfs sys /sys
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs -o mode=755 layer /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work root /new
until [ -e /dev/vport*p1 ] && [ -e /dev/vport*p2 ]; do sleep 0.05; done
port=$(echo /dev/vport*p1)
mount -t proc proc /new/proc
mount --move /sys /new/sys
mount --move /dev /new/dev
mount -t tmpfs -o mode=755 run /new/run
mkdir /new/dev/shm /new/run/syncshim
mount -t tmpfs shm /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
/busybox ip link set lo up
/busybox cp /busybox /files/* /new/run/syncshim/
exec <>"/new$port" >&0 3>"/new${port%1}2"
exec /busybox switch_root /new /bin/sh -s
"""


def build_initramfs(
    kernel: Kernel,
    modules: list[str],
    library: Path,
    tool: Path,
    directory: Path,
    plugins: Sequence[Path] = (),
) -> Path:
    """Return an archive that loads the modules, and has copies of ours that any user can read."""
    busybox = host_program("busybox")
    tree = directory / "initramfs"
    (tree / "modules").mkdir(parents=True)
    for number, (name, data) in enumerate(kernel.load_order(CHECKSUM_MODULES + modules).items()):
        (tree / "modules" / f"{number:02}-{name}.ko").write_bytes(data)
    gather_files(library, tool, plugins, tree / "files")
    shutil.copy(busybox, tree / "busybox")
    # Debian has a static and a dynamic busybox, and only one of them can be installed.
    linked = subprocess.run(["ldd", busybox], capture_output=True, text=True, check=False).stdout
    for needed in re.findall(r"\s/(\S+) \(0x", linked):
        (tree / needed).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{needed}", tree / needed)
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    archive = directory / "initramfs.cpio"
    with archive.open("wb") as output:
        command = [busybox, "cpio", "-o", "-H", "newc"]
        subprocess.run(
            command,
            cwd=tree,
            input=names.encode(),
            stdout=output,
            stderr=subprocess.PIPE,
            check=True,
        )
    shutil.rmtree(tree)
    return archive
