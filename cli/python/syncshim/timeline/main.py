"""The command line."""

from pathlib import Path

from .. import terminal
from ..commandline import Parser
from ..saving import Destination, check_distinct
from .calls import Calls
from .events import as_events

DESCRIPTION = """\
Shows when the calls of a trace were slow. 'syncshim run -t TRACE.csv' writes a trace. FILE.html is
one page with charts of latency over time, by class of file and by role. FILE.json is in the Trace
Event format, which Perfetto opens, with a track for each process."""


def main(arguments: list[str]) -> int:
    parser = Parser("syncshim timeline", "%(prog)s TRACE.csv -o FILE", DESCRIPTION)
    parser.add_argument("trace", type=Path, metavar="TRACE.csv", help="the trace, or - for stdin")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="FILE.html or FILE.json; may be repeated",
    )
    options = parser.parse_args(arguments)
    if options.trace == Path("-"):
        options.trace = Path("/dev/stdin")
    suffixes = [path.suffix.lower() for path in options.output]
    for path, suffix in zip(options.output, suffixes):
        if suffix not in (".html", ".htm", ".json"):
            parser.error(f"the name {path} must end in .html for a page, or .json for Perfetto")
    if set(suffixes) != {".json"}:
        from .page import as_page  # Only the page needs jinja2.
    destinations = [Destination(path) for path in options.output]
    check_distinct(destinations, [options.trace])

    calls = Calls(options.trace)
    if not calls:
        terminal.say(f"syncshim: warning: {options.trace} has no calls")
    if calls.has_rounded_times():
        terminal.say(
            f"syncshim: warning: the times in {options.trace} have lost their decimals, so calls "
            "are out of place. Use the trace as syncshim wrote it"
        )
    for destination, suffix in zip(destinations, suffixes):
        destination.write_pieces(as_events(calls) if suffix == ".json" else [as_page(calls)])
    return 0
