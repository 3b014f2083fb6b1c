"""Handing a command line to Hydra, and seeing a sweep through to its summary."""

import json
import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException

from fantom_cli.command.arguments import as_process, config_folder, split_arguments
from fantom_cli.command.choices import hidden_files
from fantom_cli.command.console import printable
from fantom_cli.command.errors import Escaping
from fantom_cli.command.signals import kill_reason, raising_on_sigterm
from fantom_cli.command.sources import PACKAGE, register_plugins
from fantom_cli.command.sweep import Sweep, SweepSetup, sweep_of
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
    for file in hidden_files(folder) if folder else ():
        text = f"{file} is not used, since the package has a {file.parent.name} of that name."
        print(f"Warning: {printable(text)}", file=sys.stderr)
    register_plugins(folder)
    take_in_old_runs()  # before a run replaces one of their records
    command = hydra.main(f"pkg://{PACKAGE}", "config", version_base="1.3")(run_task)
    if not flags and any(re.match(r"experiment=(?!null$)", line) for line in overrides):
        flags = ["--multirun"]
    with as_process(overrides + flags, {"HYDRA_FULL_ERROR": "1"}), SweepSetup.until_the_end:
        try:
            command()
        except ConfigCompositionException:
            if not any(flag.startswith(("-m", "--m")) for flag in flags):
                _refuse_a_sweep(overrides)
            raise
        finally:
            _stop_workers()


def _refuse_a_sweep(overrides: list[str]) -> None:
    for override in OverridesParser.create().parse_overrides(overrides):
        if override.is_sweep_override() and SweepSetup.current is None:
            raise InputError(
                f"{override.input_line} has several values: add -m to sweep, or write a list in "
                "brackets."
            )


def _stop_workers() -> None:
    """Joblib would keep them for the next sweep, in this one's working folder and environment."""
    if SweepSetup.current is not None and "joblib" in sys.modules:
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _after_break(sweep: Sweep, error: BaseException, arguments: Sequence[str]) -> bool:
    """A sweep that the launcher did not bring to its end."""
    if isinstance(error, KeyboardInterrupt):
        if sweep.on_slurm:
            print("The jobs go on in Slurm, until they end or scancel stops them.", file=sys.stderr)
        else:
            sweep.close_running("killed", kill_reason(error))
        sweep.report(interrupted=True)
        raise error
    if isinstance(error, BrokenProcessPool) and not os.environ.get(ISOLATE):
        print("A worker died: going on with each fit in a process of its own.", file=sys.stderr)
        sweep.close_running("failed", "A worker of the sweep died.")
        again = [*arguments, f"hydra.sweep.dir={json.dumps(str(sweep.folder), ensure_ascii=False)}"]
        with as_process([], {ISOLATE: sweep_of(sweep.jobs)["started"]}):
            return run_command(again)
    if not isinstance(error, BrokenProcessPool):
        scored = [outcome["objective"] is not None for outcome in sweep.outcomes()]
        if scored and not sweep.report() and type(error) is ValueError and not any(scored):
            return False  # Optuna has no best trial to name
        raise error
    sweep.close_running("failed", "The job's process ended without a word.")
    sweep.report()
    return False
