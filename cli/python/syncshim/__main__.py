"""Hands `python3 -m syncshim COMMAND` to that command's `main(arguments) -> status`."""

import importlib
import signal
import sys

from . import terminal
from .errors import STOP_SIGNALS, UserError

COMMANDS = ("audit", "compare", "crashtest", "disk", "timeline")
OWN_ERROR = 125


def interrupt(number: int, _frame: object) -> None:
    """Unwind on the first signal only, so that a second Ctrl-C cannot cut the clean-up short."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt(number)


def fail(message: str) -> int:
    terminal.say(f"syncshim: {message}")
    return OWN_ERROR


def main(arguments: list[str]) -> int:
    terminal.occupy_closed_streams()
    if not arguments or arguments[0] not in COMMANDS:
        return fail(f"expected one of the commands {', '.join(COMMANDS)}")
    for stop in STOP_SIGNALS:
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # nohup
            signal.signal(stop, interrupt)
    try:
        command = importlib.import_module(f"syncshim.{arguments[0]}.main")
        return int(command.main(arguments[1:]))
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module == "syncshim":
            raise
        return fail(f"{arguments[0]} needs the Python module {module}: install python3-{module}")
    except (UserError, OSError) as error:
        return fail(str(error))
    except MemoryError:
        return fail("out of memory")
    except KeyboardInterrupt as stop:
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
