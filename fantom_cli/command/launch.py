"""Handing a command line to Hydra, and seeing a sweep through to its summary."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException

from fantom_cli import registry
from fantom_cli.command.arguments import config_folder, quoted, split_arguments
from fantom_cli.command.console import warn
from fantom_cli.command.endings import Escaping, ending, raising_on_sigterm
from fantom_cli.command.sources import PACKAGE, register_plugins
from fantom_cli.command.sweep import Sweep, SweepSetup
from fantom_cli.command.task import run_task
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.fitting import ISOLATE
from fantom_cli.store.index import take_in_old_runs


def run_command(arguments: Sequence[str]) -> bool:
    """True if every run that was asked for has its result."""
    SweepSetup.current = None
    try:
        with raising_on_sigterm():
            _launch(arguments)
    except Escaping as carrier:
        raise carrier.args[0] from carrier.args[0].__cause__
    except BaseException as error:
        if SweepSetup.current is None:
            raise
        return _after_break(SweepSetup.current, error, arguments)
    return SweepSetup.current is None or SweepSetup.current.report()


def _launch(arguments: Sequence[str]) -> None:
    overrides, flags = split_arguments(arguments)
    folder = config_folder(flags)
    if folder:
        _warn_of_hidden_files(folder)
    register_plugins(folder)
    take_in_old_runs()  # before a run replaces one of their records
    command = hydra.main(f"pkg://{PACKAGE}", "config", version_base="1.3")(run_task)
    if not flags and any(re.match(r"experiment=(?!null$)", line) for line in overrides):
        flags = ["--multirun"]
    with _as_process(overrides + flags, {"HYDRA_FULL_ERROR": "1"}):
        try:
            command()
        except ConfigCompositionException:
            if not any(flag.startswith(("-m", "--m")) for flag in flags):
                _refuse_a_sweep(overrides)
            raise
        finally:
            if SweepSetup.current:
                SweepSetup.current.cleanup.close()


def _warn_of_hidden_files(folder: Path) -> None:
    for group in ("method", "dataset"):
        for file in sorted(folder.glob(f"{group}/*.yaml")):
            if registry.choice_file(group, file.stem, folder).read_bytes() != file.read_bytes():
                warn(f"{file} is not used, since the package has a {group} of that name.")


def _refuse_a_sweep(overrides: list[str]) -> None:
    for override in OverridesParser.create().parse_overrides(overrides):
        if override.is_sweep_override() and SweepSetup.current is None:
            raise InputError(
                f"{override.input_line} has several values: add -m to sweep, or write a list in "
                "brackets."
            )


@contextmanager
def _as_process(arguments: list[str], environment: dict[str, str]) -> Iterator[None]:
    """Lend the process to Hydra, and give it back unchanged to a caller in Python.

    Hydra reads `sys.argv`, and sets the environment and the root logger for good.
    """
    argv, before, root = sys.argv, dict(os.environ), logging.getLogger()
    handlers, level = root.handlers[:], root.level
    sys.argv = ["fantom-run", *arguments]
    os.environ.update(environment)
    try:
        yield
    finally:
        sys.argv = argv
        for handler in set(root.handlers) - set(handlers):
            handler.close()
        root.handlers[:] = handlers
        root.setLevel(level)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _after_break(sweep: Sweep, error: BaseException, arguments: Sequence[str]) -> bool:
    """A sweep that the launcher did not bring to its end."""
    if isinstance(error, KeyboardInterrupt):
        if sweep.on_slurm:
            print("The jobs go on in Slurm, until they end or scancel stops them.", file=sys.stderr)
        else:
            sweep.close_running(**ending(error))
        sweep.report(interrupted=True)
        raise error
    if isinstance(error, BrokenProcessPool) and not os.environ.get(ISOLATE):
        print("A worker died: going on with each fit in a process of its own.", file=sys.stderr)
        sweep.close_running("failed", "A worker of the sweep died.")
        again = [*arguments, f"hydra.sweep.dir={quoted(str(sweep.folder))}"]
        with _as_process([], {ISOLATE: sweep.about["started"]}):
            return run_command(again)
    if not isinstance(error, BrokenProcessPool):
        scored = [outcome.objective is not None for outcome in sweep.outcomes()]
        if scored and not sweep.report() and type(error) is ValueError and not any(scored):
            return False  # Optuna has no best trial to name
        raise error
    sweep.close_running()
    sweep.report()
    return False
