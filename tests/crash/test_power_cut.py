"""The instrument itself: what a cut drops, and what it keeps."""

import pytest

from support.guest import running
from syncshim.crashtest.disk import MOUNT_POINT, make_image, plain_disk, volatile_disk


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    # A long name with a comma: too long for a socket's address, and special to QEMU's options.
    with running(tmp_path_factory.mktemp("a, " + "b" * 100)) as started:
        yield started


def test_a_cut_keeps_only_what_was_flushed(guest):
    image = guest.directory / "disk.img"
    make_image(image, 64 << 20)
    names = "synced on_the_device in_the_page_cache"

    def overwrite(name, flags):
        guest.must(f"yes new | dd of={MOUNT_POINT}/{name} bs=4k count=1 iflag=fullblock {flags}")

    with plain_disk(guest, image):
        guest.must(f"cd {MOUNT_POINT}; for name in {names}; do yes old | head -c 4k >$name; done")
    with volatile_disk(guest, image) as disk:
        # ext4's own commit, every five seconds, would flush the cache.
        guest.must(f"mount -o remount,commit=3600 {MOUNT_POINT}")
        overwrite("synced", "conv=notrunc,fdatasync")
        overwrite("on_the_device", "conv=notrunc oflag=direct")
        overwrite("in_the_page_cache", "conv=notrunc")
        assert guest.must(f"cd {MOUNT_POINT}; head -qn1 {names}").split() == ["new"] * 3
        with guest.frozen():
            disk.cut_power()
    with plain_disk(guest, image):
        assert guest.must(f"cd {MOUNT_POINT}; head -qn1 {names}").split() == ["new", "old", "old"]


def test_nothing_in_memory_outlasts_a_disk(guest):
    image = guest.directory / "memory.img"
    make_image(image, 64 << 20)
    leftovers = "ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm; grep -lx sleep /proc/*/comm || true"
    with plain_disk(guest, image):
        guest.must("touch /dev/shm/segment; ipcmk -M 4096; setsid -f sleep 9999")
        guest.must("until grep -qx sleep /proc/*/comm; do :; done")
        assert len(guest.must(leftovers).splitlines()) == 3
    assert guest.must(leftovers) == ""


def test_the_guest_reads_the_hosts_files_and_cannot_change_them(guest, scratch):
    file = scratch / "file"
    file.write_text("host")
    assert guest.must(f"cat {file}; echo guest >{file}") == "host"
    assert file.read_text() == "host"


def test_arguments_stay_text(guest):
    text = "it's $(reboot) `x` \"\\\n}\n; exit é"
    assert guest.run(["printf", "%s", text]).output == text


def test_a_command_that_hangs_is_ended(guest):
    assert guest.run(["sleep", "9999"], timeout=0.2).status == 124
