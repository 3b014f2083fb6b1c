"""Hydra's and OmegaConf's errors, each as one sentence."""

import re

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fantom_cli import registry
from fantom_cli.core.errors import FantomError

MISSING = re.compile("Could not find '(.*)/(.*)'")


class Escaping(BaseException):
    """Carries an error past Hydra, which adds lines to a task's and swallows a callback's."""


def sentence(error: BaseException) -> str | None:
    """None for an error that no input explains, which deserves its traceback."""
    if isinstance(error, FantomError):
        return str(error)
    if isinstance(error, MissingConfigException) and (lost := MISSING.search(str(error))):
        options = ", ".join(re.findall(r"^\t([\w.-]+)$", str(error), re.MULTILINE))
        return f"There is no {lost[1]} {lost[2]!r}{f': choose from {options}' if options else ''}."
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}: write key=value, and put a name with spaces or signs "
            """in inner quotes, as in 'dataset.exclude=["a b"]'."""
        )
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError):
        return _composition_sentence(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    return None


def _composition_sentence(error: BaseException) -> str:
    text, cause = str(error), error.__cause__
    if isinstance(cause, FantomError):
        return str(cause)
    if ambiguous := re.match("Ambiguous value for argument '(.*)'", text):
        return f"{ambiguous[1]} has several values: add -m to sweep, or write a list in brackets."
    if (key := re.match("Could not override '(.*)'\\.\n", text)) and cause is not None:
        prefix = str(getattr(cause, "full_key", "")).removesuffix(str(getattr(cause, "key", "")))
        known = [str(name) for name in getattr(cause, "parent_node", None) or ()]
        known = [name for name in known if name not in ("module", "hydra")]
        return registry.no_such_setting(key[1].removeprefix(prefix), known, prefix)
    lines = [str(part).strip().partition("\n")[0] for part in (error, cause) if part]
    return ": ".join(line.rstrip(".") for line in lines if line) + "."
