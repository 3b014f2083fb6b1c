"""Hydra's and OmegaConf's errors, each as one sentence."""

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from fantom_cli import registry
from fantom_cli.core.errors import FantomError


class Escaping(BaseException):
    """Carries an error past Hydra, which adds lines to a task's and swallows a callback's."""


def sentence(error: BaseException) -> str | None:
    """None for an error that no input explains, which deserves its traceback."""
    if isinstance(error, FantomError):
        return str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group} {name!r}: choose from {', '.join(sorted(error.options))}."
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
    cause = error.__cause__
    if isinstance(cause, FantomError):
        return str(cause)
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.key is not None:
        key, known = str(cause.key), map(str, cause.parent_node or ())
        known_settings = [name for name in known if name not in ("module", "hydra")]
        return registry.no_such_setting(key, known_settings, str(cause.full_key).removesuffix(key))
    lines = [str(part).strip().partition("\n")[0] for part in (error, cause) if part]
    return ": ".join(line.rstrip(".") for line in lines if line) + "."
