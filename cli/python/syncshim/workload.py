"""Reads workload files, as syncshim-workload(5) describes them."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import clusters, installation, scripts, textfiles
from .errors import UserError, suggest

SUFFIX = ".workload"
STEPS = (
    *("common", "setup", "start", "prime", "drive", "results", "effective", "stop", "check"),
    *("functions", "counters", "commit", "committed"),
)
FIRST_IN_EVERY_STEP = ("functions", "common")
TABLES = ("workload", "needs", "options", "settings", "durable", "inputs")
INPUTS = ("postgresql", "sqlite", "scripts")
DATABASES = INPUTS[:2]
SWITCHES = ("unprivileged", "checkpoints")
PRELOAD, SECCOMP = FRONT_ENDS = ("preload", "seccomp")
HEADER_KEYS = ("version", "summary", "extends", "via", *SWITCHES)
LARGEST_TEXT = 127 << 10  # Linux takes no argument or variable above 128 KiB.
LONGEST_FAMILY = 100

_SECTION = re.compile(r"\s*\[\s*([\w-]+)\s*\]\s*(#.*)?")
_COMMENT = re.compile(r"(^|\s)#.*")
_QUOTED = re.compile(r"""(["'])(.*?)\1\s*(#.*)?""")
_NUMBER = re.compile(r"[0-9]+")
_INHERITED = re.compile(r"(?m)^[ \t]*@inherited$")


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str = ""
    unprivileged: bool = False
    needs: dict[str, str] = field(default_factory=dict)  # program -> Debian package
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    durable: dict[str, str] = field(default_factory=dict)  # setting -> its safe values
    steps: dict[str, str] = field(default_factory=dict)
    checkpoints: bool = False  # A run without one has missed its point.
    inputs: dict[str, str] = field(default_factory=dict)  # One of INPUTS -> its option
    sample_settings: frozenset[str] = frozenset()  # Those that the user's own database replaces.
    staged: str = ""  # A copy of that database, with which [setup] begins.
    via: str = PRELOAD

    def given(self, kind: str) -> str:
        """Return the value of the option that names an input of this kind."""
        return self.options.get(self.inputs.get(kind, ""), "")

    def title(self) -> str:
        """Return the summary, unless the user's own data or scripts make that untrue."""
        data, load = self.given("postgresql") or self.given("sqlite"), self.given("scripts")
        parts = [f"on a copy of {data}"] * bool(data)
        parts += [f"with the scripts {', '.join(load.splitlines())}"] * bool(load)
        return " ".join([self.name, *parts]) if parts else self.summary

    def gathered(self, options: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Return the options of a command line. The last value counts, but scripts add up."""
        found: dict[str, str] = {}
        for spelling, value in options:
            adds = (name := option_name(spelling)) == self.inputs.get("scripts")
            key = name if name in self.options else spelling
            found[key] = f"{found[key]}\n{value}" if adds and found.get(key) else value
        return found

    def configured(self, options: Mapping[str, str], settings: Mapping[str, str]) -> "Workload":
        """Return a copy with the user's options and database settings laid over the file's."""
        merged = dict(self.options)
        for spelling, value in options.items():
            name = option_name(spelling)
            if name not in merged:
                raise UserError(f"{self.name} has no option '{spelling}'; {suggest(name, merged)}")
            if _NUMBER.fullmatch(merged[name]) and not _NUMBER.fullmatch(value):
                raise UserError(f"option {name} takes a whole number, not '{value}'")
            merged[name] = value
        for name, value in settings.items():
            if "\n" in name + value:
                raise UserError(f"the setting {name} holds a line break")
        own_data = any(merged.get(self.inputs.get(kind, "")) for kind in DATABASES)
        kept = {
            k: v for k, v in self.settings.items() if not own_data or k not in self.sample_settings
        }
        found = replace(
            self,
            options=merged,
            settings={**kept, **settings},
            sample_settings=self.sample_settings.difference(settings),
        )
        for name, value in found.variables().items():
            if _size(name + value) > LARGEST_TEXT:
                raise UserError(f"{self.name}: ${name[:80]} would be larger than 127 KiB")
        return found

    def unsafe_settings(self, effective: Mapping[str, str] | None = None) -> list[str]:
        """Return the settings under which the database itself may lose a commit.

        `effective` are those that it reports, which count above those that it was given.
        """
        safe = {option_name(name): values.lower().split() for name, values in self.durable.items()}
        known = {option_name(k): v for k, v in (self.settings | dict(effective or {})).items()}
        return [f"{k}={v}" for k, v in known.items() if k in safe and v.lower() not in safe[k]]

    def script(self, step: str) -> str:
        """Return a step as a whole POSIX shell script. It holds no text from the command line."""
        prelude = Path(__file__).with_name("prelude.sh").read_text(encoding="utf-8")
        body = self.steps.get(step, "")
        first = [self.steps.get(name, "") for name in FIRST_IN_EVERY_STEP]
        if any("python_clients" in text for text in (*first, body)):
            program = Path(__file__).with_name("clients.py").read_text(encoding="utf-8")
            prelude += f'python_clients() {{ "$1" -c {shlex.quote(program)} "$2"; }}\n'
        if step == "setup":
            program = Path(__file__).with_name("detach.py").read_text(encoding="utf-8")
            detach = shlex.join([sys.executable, "-ISc", program])
            prelude += f'_data=$DATA\ndetach_data() {{ {detach} "$_data" >>"$_notes"; }}\n'
            prelude += '[ -z "${SHIM_STAGED:-}" ] || cp -aT "$SHIM_STAGED" "$DATA"\n'
            body = f"(eval {shlex.quote(body)})\ndetach_data"  # The step may end with exit.
        return "\n".join((prelude, *first, body, ""))

    def variables(self) -> dict[str, str]:
        """Return the environment variables that carry the options and settings to a script."""
        variables = {f"OPT_{name.upper()}": value for name, value in self.options.items()}
        variables["SETTINGS"] = "\n".join(f"{k}={v}" for k, v in self.settings.items())
        variables["SHIM_VIA"] = self.via
        if given := self.given("scripts"):
            variables |= scripts.variables(given)
        if given := self.given("postgresql"):
            variables["CLUSTER_VERSION"] = clusters.locate(given).version
        if given := self.given("sqlite"):
            variables["FILE_NAME"] = Path(given).name
        if self.staged:
            variables["SHIM_STAGED"] = self.staged
        return variables


@dataclass
class _Section:
    name: str
    lines: list[tuple[int, str]] = field(default_factory=list)


def _size(text: str) -> int:
    """Return the bytes that `text` takes on its way to the shell."""
    try:
        return len(os.fsencode(text))
    except UnicodeEncodeError as error:
        letter = f"U+{ord(text[error.start]):04X}"
        raise UserError(f"the workload holds {letter}, which needs a UTF-8 locale") from None


def option_name(spelling: str) -> str:
    return spelling.lower().replace("-", "_")


def shipped() -> list[str]:
    return sorted(path.stem for path in installation.workloads().glob(f"*{SUFFIX}"))


def load(name: str) -> Workload:
    """Read a shipped workload by its name, or any workload file by its path."""
    found = _read(_find(name, Path(), ()), ())
    for step in found.steps.keys() - FIRST_IN_EVERY_STEP:
        if _size(found.script(step)) > LARGEST_TEXT:
            raise UserError(f"{name}: [{step}] and [common] are larger than 100 KiB together")
    return found


def _find(name: str, beside: Path, children: tuple[Path, ...]) -> Path:
    candidates = [beside / name]
    if "/" not in name:
        # A file may extend its neighbour; on the command line a bare name is a shipped one first.
        places = [beside, installation.workloads()]
        named = [place / f"{name}{SUFFIX}" for place in (places if children else places[::-1])]
        candidates = named + candidates
    found = [path for path in candidates if path.exists() and not path.is_dir()]
    for path in found:
        if path.resolve() not in children:
            return path
    if found:
        raise UserError(f"workload '{name}' extends itself")
    raise UserError(f"no workload or file '{name}'; {suggest(name, shipped())}")


def _lines(path: Path) -> list[str]:
    # Blanks after a backslash, or no-break spaces pasted from a web page, would change a command.
    text = textfiles.read(path, "a workload file").replace("\N{NO-BREAK SPACE}", " ")
    return [line.rstrip() for line in text.split("\n")]


def _sections(path: Path) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    current = None
    for number, line in enumerate(_lines(path), 1):
        if header := _SECTION.fullmatch(line):
            name = header[1].lower()
            if name not in TABLES + STEPS:
                hint = suggest(name, TABLES + STEPS)
                raise UserError(f"{path}:{number}: unknown section [{name}]; {hint}")
            if name in sections:
                raise UserError(f"{path}:{number}: a second [{name}] section")
            current = sections[name] = _Section(name)
        elif line.strip().lower() in (s for n in STEPS + TABLES for s in (f"[{n}", f"{n}]")):
            raise UserError(f"{path}:{number}: a section's name needs both brackets")
        elif current:
            current.lines.append((number, line))
        elif _COMMENT.sub("", line).strip():
            raise UserError(f"{path}:{number}: text before the first section, such as [workload]")
    return sections


def _pairs(path: Path, section: _Section | None) -> Iterator[tuple[str, str, str]]:
    """Yield the place, name and value of each line of a table."""
    if not section:
        return
    seen = set()
    for number, line in section.lines:
        if not _COMMENT.sub("", line).strip():
            continue
        place = f"{path}:{number}"
        name, equals, value = line.partition("=")
        name = name.strip()
        if not equals or not re.fullmatch(r"[^\s#]+", name):
            raise UserError(f"{place}: expected 'name = value' in [{section.name}]")
        if section.name in ("workload", "options"):
            name = option_name(name)
            if not re.fullmatch(r"[a-z0-9_]+", name):
                raise UserError(f"{place}: '{name}' may hold only letters, digits, _ and -")
        if name in seen:
            raise UserError(f"{place}: '{name}' is set twice")
        seen.add(name)
        quoted = _QUOTED.fullmatch(value.strip())
        yield place, name, quoted[2] if quoted else _COMMENT.sub("", value).strip()


def _header(path: Path, section: _Section | None, children: tuple[Path, ...]) -> Workload:
    """Return what the [workload] section says, laid over the workload that it extends."""
    base = Workload(path.stem)
    values = {}
    for place, key, value in _pairs(path, section):
        if key not in HEADER_KEYS:
            raise UserError(f"{place}: unknown key '{key}'; {suggest(key, HEADER_KEYS)}")
        if key == "version" and value != "1":
            raise UserError(f"{place}: this syncshim reads version 1, not '{value}'")
        if key in SWITCHES and value.lower() not in ("yes", "no"):
            raise UserError(f"{place}: {key} is yes or no, not '{value}'")
        if key == "via" and value.lower() not in FRONT_ENDS:
            raise UserError(f"{place}: via is preload or seccomp, not '{value}'")
        if key == "extends":
            family = (*children, path.resolve())
            if len(family) > LONGEST_FAMILY:
                raise UserError(f"{children[0]}: more than {LONGEST_FAMILY} levels of 'extends'")
            try:
                parent = _find(value, path.parent, family)
            except (UserError, OSError) as error:
                raise UserError(f"{place}: {error}") from None
            base = _read(parent, family)
        values[key] = value
    switches = {key: values[key].lower() == "yes" for key in SWITCHES if key in values}
    return replace(
        base,
        name=path.stem,
        summary=" ".join(values.get("summary", base.summary).split()),
        unprivileged=switches.get("unprivileged", base.unprivileged),
        checkpoints=switches.get("checkpoints", base.checkpoints),
        via=values.get("via", base.via).lower(),
    )


def _step(path: Path, section: _Section) -> str:
    """Return a step's text, once the shell has found no mistake in it."""
    text = textwrap.dedent("\n".join(line for _, line in section.lines))
    parse_only = ["/bin/sh", "-n"]
    verdict = subprocess.run(parse_only, input=text.encode(), capture_output=True, check=False)
    if verdict.returncode:
        said = verdict.stderr.decode(errors="replace").strip()
        match = re.search(r"(\d+): (.*)", said)
        number, _ = section.lines[min(int(match[1]), len(section.lines)) - 1 if match else 0]
        cause = match[2] if match else said
        raise UserError(f"{path}:{number}: [{section.name}] is not valid shell: {cause}")
    return text.strip("\n")


def _inherited(base: Workload, own: Mapping[str, str]) -> dict[str, str]:
    """Return the steps of `base`, allowing for two that were written for its own [drive]."""
    steps = dict(base.steps)
    if "drive" not in own:
        return steps
    steps.pop("prime", None)
    # A connection's own settings are gone by the time that [effective] asks.
    words = set(re.findall(r"\w+", option_name(own["drive"])))
    for name in map(option_name, base.durable):
        if {name, f"__{name}"} & words and "effective" in steps:
            steps["effective"] = f"echo 'doubt [drive] may change {name}'\n{steps['effective']}"
    return steps


def _inputs(path: Path, section: _Section | None, options: Mapping[str, str]) -> dict[str, str]:
    inputs = {}
    for place, kind, option in _pairs(path, section):
        if kind not in INPUTS:
            raise UserError(f"{place}: unknown input '{kind}'; {suggest(kind, INPUTS)}")
        if option_name(option) not in options:
            raise UserError(f"{place}: '{option}' is not in [options]")
        inputs[kind] = option_name(option)
    return inputs


def _read(path: Path, children: tuple[Path, ...]) -> Workload:
    sections = _sections(path)
    base = _header(path, sections.get("workload"), children)

    def table(name: str) -> dict[str, str]:
        return {key: value for _, key, value in _pairs(path, sections.get(name))}

    own = {name: _step(path, sections[name]) for name in STEPS if name in sections}
    steps = _inherited(base, own)
    for name, text in own.items():
        steps[name] = base.steps.get(name, ":").join(_INHERITED.split(text))
    steps = {name: text for name, text in steps.items() if text}
    if "drive" not in steps:
        raise UserError(f"{path}: no [drive] section, so there is nothing to measure")
    options = base.options | table("options")
    inputs = _inputs(path, sections.get("inputs"), options)
    # A file that declares such an option again, and reads it itself, has its own use for it.
    taken = {name for name in table("options") if f"OPT_{name.upper()}" in "".join(own.values())}
    samples = base.sample_settings.difference(table("settings"))
    return replace(
        base,
        needs=base.needs | table("needs"),
        options=options,
        inputs={kind: name for kind, name in base.inputs.items() if name not in taken} | inputs,
        sample_settings=frozenset(table("settings")) if inputs.keys() & DATABASES else samples,
        settings=base.settings | table("settings"),
        durable=base.durable | table("durable"),
        steps=steps,
    )
