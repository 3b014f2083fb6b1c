"""The commands. Imports come late, so that help is instant and Ctrl-C is always answered."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from fantom_cli.core.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # at Python's 700, the imports alone take a second longer


def main(arguments: Sequence[str] | None = None) -> int:
    """`fantom-run`. The exit code is 0, 1 for any failure, or 128 plus a signal's number."""
    if arguments is None:  # the process is the command's own
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # and the last collection would free nothing that matters
        arguments = sys.argv[1:]
    if "--version" in arguments:
        print(f"fantom {__version__}")
        return 0
    if {"-h", "--help"} & set(arguments):
        return _guarded("command.help:help_command", arguments)
    return _guarded("command.launch:run_command", arguments)


def import_runs(arguments: Sequence[str] | None = None) -> int:
    """`fantom-import`."""
    return _guarded("store.tracking:import_command", arguments)


def make_tables(arguments: Sequence[str] | None = None) -> int:
    """`fantom-tables`. The exit code is 1 if a run failed, but the tables are still written."""
    return _guarded("command.tables:tables_command", arguments)


def _guarded(command: str, arguments: Sequence[str] | None) -> int:
    """`command` names a function of the arguments, which says whether it succeeded."""
    try:
        words = list(sys.argv[1:] if arguments is None else arguments)
        return 0 if resolve_name(f"fantom_cli.{command}")(words) else 1
    except KeyboardInterrupt as error:
        number = getattr(error, "number", signal.SIGINT)
        print(f"Stopped by {signal.Signals(number).name}.", file=sys.stderr)
        return 128 + number
    except Exception as error:
        from fantom_cli.command.console import printable, sentence

        message = sentence(error)
        if message is None or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        print(f"Error: {printable(message)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
