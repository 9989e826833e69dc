"""The library builds without warnings for musl and for aarch64, and works there."""

import errno
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import libc_functions, shim, strace
from support.build import BUILD, ROOT
from support.dump import Dump
from support.policies import POLICIES
from support.routes import WITNESSED, kernel_syncs

PROGRAMS = (
    "act descriptors edges open_routes pointers probe shuffle side_routes sync_routes threads"
).split()
each_policy = pytest.mark.parametrize(
    "rules", [policy.rules for policy in POLICIES if "pmem" not in policy.rules]
)


@dataclass
class Port:
    name: str
    compiler: str
    setup: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()

    @property
    def directory(self):
        return BUILD / self.name

    def build(self):
        if not (self.directory / "build.ninja").exists():
            setup = ["meson", "setup", self.directory, ROOT, "-Dtool=false", "-Dwerror=true"]
            shim.bare([*setup, *self.setup], env={} if self.setup else {"CC": self.compiler})
        shim.bare(["ninja", "--quiet", "-C", self.directory], timeout=900)
        for name in PROGRAMS:
            sources = [ROOT / f"tests/hazards/{stem}.c" for stem in (name, "scenario")]
            shim.bare([self.compiler, "-D_GNU_SOURCE", "-o", self.directory / name, *sources])
        for name in ("plugin", "neighbour"):
            output = ["-o", self.directory / f"lib{name}.so", ROOT / "tests/hazards/plugin.c"]
            shim.bare(
                [self.compiler, "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", *output]
            )

    def run(self, rules, cwd, name, *arguments, witness=False, check=True):
        """Without the library if rules is None. Each run gets a new directory below cwd."""
        cwd /= str(len(list(cwd.iterdir())))
        cwd.mkdir()
        env = {}
        if rules is not None:
            env = shim.settings(rules, cwd / "dump.json", self.directory / "libsyncshim.so")
        if self.emulator and env:
            env["QEMU_SET_ENV"] = "LD_PRELOAD=" + env.pop("LD_PRELOAD")
        env["PLUGIN"] = str(self.directory / "libplugin.so")
        command = [*self.emulator, self.directory / name, *arguments]
        if witness:
            command, env = [*strace.prefix(cwd / "strace.log", WITNESSED, env), *command], {}
        result = shim.bare(command, cwd=cwd, env=env, check=check)
        result.written = Dump.read(cwd / "dump.json") if (cwd / "dump.json").exists() else None
        result.syscalls = strace.parse(cwd / "strace.log") if witness else []
        return result

    def scenarios(self, name, cwd):
        """Those that pass here without the library: qemu-user lacks some calls, and cannot exec."""
        listed = self.run(None, cwd, name).stdout.split()
        # It starts this machine's shell, which cannot load a library built for another platform.
        listed = [scenario for scenario in listed if scenario != "stale_pclose"]
        usable = [s for s in listed if self.run(None, cwd, name, s, check=False).returncode == 0]
        assert len(usable) >= len(listed) * 2 // 3, set(listed) - set(usable)
        return usable


PORTS = [
    Port("musl", "musl-gcc"),
    Port(
        "aarch64",
        "aarch64-linux-gnu-gcc",
        ("--cross-file", str(Path(__file__).with_name("aarch64.ini"))),
        ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"),
    ),
]


@pytest.fixture(scope="module", params=PORTS, ids=[port.name for port in PORTS])
def port(request):
    request.param.build()
    return request.param


@each_policy
def test_counts_are_exact_across_processes(rules, port, tmp_path):
    script = "create file commit 1 fork commit 2 join fork commit 4 kill join commit 8 _exit 0"
    dump = port.run(rules, tmp_path, "act", *script.split()).dump
    assert (dump.on_file("file", "fsync"), dump["processes"]) == (15, 3)


@each_policy
@pytest.mark.parametrize("command", ["edges", "shuffle 1 1500"])
def test_the_program_cannot_tell(command, rules, port, tmp_path):
    expected, seen = (port.run(r, tmp_path, *command.split()).stdout for r in (None, rules))
    pairs = zip(expected.splitlines(), seen.splitlines(), strict=True)
    differences = [pair for pair in pairs if pair[0] != pair[1]]
    if port.emulator:
        # qemu-user has no pwritev2, so there RWF_DSYNC fails unless a policy takes it off.
        missing = f"RWF_DSYNC) = -1, errno {errno.EOPNOTSUPP}"
        differences = [pair for pair in differences if not pair[0].endswith(missing)]
    assert expected and differences[:10] == []


@pytest.mark.parametrize("name", ["descriptors", "threads"])
def test_hazards(name, port, tmp_path):
    for scenario in port.scenarios(name, tmp_path):
        assert port.run("noop", tmp_path, name, scenario).returncode == 0


def test_side_routes(port, tmp_path):
    for route in port.scenarios("side_routes", tmp_path):
        unseen = port.run("sort", tmp_path, "side_routes", route).dump["unseen"]
        assert ("direct_binding" in unseen) == route.startswith("bound_"), route


def test_bad_pointers(port, tmp_path, pytestconfig):
    if port.emulator and not pytestconfig.getoption("--long"):
        pytest.skip("its 300 forks are slow under qemu-user, so it needs --long")
    expected, seen = (port.run(r, tmp_path, "pointers").stdout for r in (None, "sort"))
    pairs = zip(expected.splitlines(), seen.splitlines(), strict=True)
    missing = f"errno {errno.ENOSYS}"  # qemu-user lacks some calls
    assert f"errno {errno.EFAULT}" in expected
    assert [pair for pair in pairs if pair[0] != pair[1] and not pair[0].endswith(missing)] == []


def test_a_search_for_liburing_finds_nothing(port, tmp_path):
    """The first three digits are for weak references, which musl binds whatever their version."""
    expected, seen = (port.run(r, tmp_path, "probe").stdout for r in (None, "noop"))
    first = 3 if port.name == "musl" else 0
    assert seen[first:] == expected[first:] != ""


def test_the_exports_are_those_listed(port):
    listed = libc_functions.read_list(ROOT / "tests/hazards/libc-functions.txt")
    exported = libc_functions.all_exports(port.directory / "libsyncshim.so") - {"_init", "_fini"}
    assert exported == listed.exports("musl" if port.name == "musl" else "glibc")


def test_noop_lets_no_sync_reach_the_kernel(port, tmp_path):
    commands = [("sync_routes", route) for route in port.scenarios("sync_routes", tmp_path)]
    for command in (*commands, ("open_routes", "O_SYNC"), ("open_routes", "O_DSYNC")):
        assert kernel_syncs(port.run("pass", tmp_path, *command, witness=True).syscalls), command
        assert not kernel_syncs(
            port.run("noop", tmp_path, *command, witness=True).syscalls
        ), command


@pytest.mark.parametrize("rules, cause", [("nop", "noop"), ("pmem", "libpmem")])
def test_a_bad_setting_and_pmem_without_its_library_are_refused(rules, cause, port, tmp_path):
    result = port.run(rules, tmp_path, "act", "say", "main", check=False)
    assert (result.returncode, result.stdout) == (125, "") and cause in result.stderr
