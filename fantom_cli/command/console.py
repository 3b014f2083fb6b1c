"""What a person sees on the terminal: the log, and each error as one sentence."""

import logging
import sys

from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from fantom_cli import registry
from fantom_cli.core.errors import FantomError

SHOWN = {"console": True}  # the `extra` of a log record that is shown in a sweep too
# Hydra's launchers and sweepers that come with an extra.
EXTRAS = {
    "submitit_slurm": "hydra-submitit-launcher",
    "submitit_local": "hydra-submitit-launcher",
    "optuna": "hydra-optuna-sweeper",
}


def in_sweep() -> bool:
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


class ConsoleHandler(logging.StreamHandler):
    """Bare messages without tracebacks. A record with `console=False` goes to the file alone.

    A sweep's jobs share the screen, so they show their progress and outcome, after their number.
    """

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "console", not in_sweep()):
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        job = f"#{HydraConfig.get().job.num} " if in_sweep() else ""
        level = "Warning: " if record.levelno == logging.WARNING else ""
        return job + level + printable(record.getMessage())


def printable(text: str) -> str:
    """Column names reach the terminal, and must not steer it."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def warn(text: str) -> None:
    """Where Hydra has not set up the log, or has closed it."""
    print(f"Warning: {printable(text)}", file=sys.stderr)


def sentence(error: BaseException) -> str | None:
    """The error as one sentence. None if no input explains it, so that it keeps its traceback."""
    if isinstance(error, FantomError):
        return str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if library := EXTRAS.get(name):
            return f"{group}={name} needs a further library: pip install {library}"
        return f"There is no {group} {name!r}: choose from {', '.join(sorted(error.options))}."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}: write key=value, and put a name with spaces or signs "
            """in inner quotes, as in 'dataset.exclude=["a b"]'."""
        )
    is_yamls = type(error).__module__.startswith("yaml.")  # OmegaConf lets its parser's through
    if is_yamls or isinstance(error, HydraException | OmegaConfBaseException):
        return _composition_sentence(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    return None


def _composition_sentence(error: BaseException) -> str:
    cause = error.__cause__
    if isinstance(cause, FantomError):
        return str(cause)
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.key is not None:
        key, known = str(cause.key), map(str, cause.parent_node or ())
        known_settings = [name for name in known if name not in ("module", "hydra")]
        return registry.no_such_setting(key, known_settings, str(cause.full_key).removesuffix(key))
    lines = [str(part).strip().partition("\n")[0] for part in (error, cause) if part]
    return ": ".join(line.rstrip(".") for line in lines if line) + "."
