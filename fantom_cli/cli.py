"""The commands. Imports come late, so that help is instant and Ctrl-C is always answered."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence

# Imports make objects by the million and free none. Collecting at Python's 700 costs a second.
IMPORT_OBJECTS = 50_000


def main(arguments: Sequence[str] | None = None) -> int:
    """`fantom-run`. The exit code is 0, 1 for any failure, or 128 plus a signal's number."""
    if arguments is None:
        return _as_program(sys.argv[1:])
    if "--version" in arguments:
        from fantom_cli import __version__

        print(f"fantom {__version__}")
        return 0
    return _guarded(lambda: _run(list(arguments)))


def _as_program(arguments: list[str]) -> int:
    """Savings at the start and the end that suit only a process of our own."""
    from fantom_cli.pipeline.standby import head_start

    gc.set_threshold(IMPORT_OBJECTS)
    with head_start(arguments):
        code = main(arguments)
    gc.freeze()  # the interpreter would search every module for cycles on its way out
    return code


def _run(arguments: list[str]) -> bool:
    if {"-h", "--help"} & set(arguments):
        from fantom_cli.command.help import help_text

        print(help_text(arguments))
        return True
    from fantom_cli.command.launch import run_command

    return run_command(arguments)


def import_runs(arguments: Sequence[str] | None = None) -> int:
    """`fantom-import`."""
    from fantom_cli.store.importing import import_command

    return _guarded(lambda: import_command(arguments))


def _guarded(command: Callable[[], bool]) -> int:
    try:
        return 0 if command() else 1
    except KeyboardInterrupt as error:
        number = getattr(error, "number", signal.SIGINT)
        print(f"Stopped by {signal.Signals(number).name}.", file=sys.stderr)
        return 128 + number
    except Exception as error:
        from fantom_cli.command.console import printable
        from fantom_cli.command.errors import sentence

        message = sentence(error)
        if message is None or os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        print(f"Error: {printable(message)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
