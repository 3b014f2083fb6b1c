"""Finds methods and data sets through their YAML files, and builds their settings.

The files lie in `conf/`, or in the `folder` that a user gives as `--config-dir`. They are read
without Hydra or NumPy, so that `--help` is quick.
"""

import dataclasses
import re
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from functools import cache
from importlib import import_module, resources
from pathlib import Path
from textwrap import shorten
from traceback import extract_tb
from typing import Any, Literal

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from fantom_cli.core.errors import InputError

Group = Literal["method", "dataset"]
CONF = Path(str(resources.files("fantom_cli.conf")))


def choices(group: str, folder: Path | None = None) -> dict[str, Path]:
    """The file of each name. As in a run, `conf/` wins over the user's `folder`."""
    files = (file for root in (folder, CONF) if root for file in root.glob(f"{group}/*.yaml"))
    return dict(sorted({file.stem: file for file in files}.items()))


def choice_file(group: str, name: str, folder: Path | None = None) -> Path:
    if name not in (files := choices(group, folder)):
        raise InputError(f"There is no {group} {name!r}: choose from {', '.join(files)}.")
    return files[name]


def first_comment(file: Path) -> str:
    return next(iter(re.findall(r"^# ([^@].*)", file.read_text("utf-8"), re.MULTILINE)), "")


def read_conf(*path: str) -> dict[str, Any]:
    return read_yaml(CONF.joinpath(*path))


def read_yaml(file: Path) -> dict[str, Any]:
    """Interpolations stay as they were written."""
    if not isinstance(content := _parsed(file.read_text("utf-8")), dict):
        raise InputError(f"{file} must hold lines such as 'module: mine'.")
    return deepcopy(content)


@cache
def _parsed(text: str) -> Any:
    return yaml.safe_load(text) or {}  # not OmegaConf, since `discover` runs without Hydra


def entry(group: Group, name: str, folder: Path | None = None) -> tuple[Any, dict[str, Any]]:
    """The `Method` or `Source` behind a choice, and the settings that its file presets."""
    preset = _preset(group, name, folder)
    if folder:
        make_importable(folder)
    return exported(group, str(preset.pop("module", None))), preset


def _preset(group: Group, name: str, folder: Path | None) -> dict[str, Any]:
    """A user's file may build on others of its group, which it lists under `defaults`."""
    values = read_yaml(choice_file(group, name, folder))
    inherited: dict[str, Any] = {}
    for base in map(str, values.pop("defaults", ())):
        if base in choices(group, folder):
            inherited |= _preset(group, base, folder)
    return inherited | values


def make_importable(folder: Path) -> None:
    """Put the folder last on `sys.path`, so that no file of the user's hides a library."""
    if (path := str(folder.absolute())) not in sys.path:
        sys.path.append(path)


def exported(group: Group, module: str) -> Any:
    """The `Method` or `Source` that a module exposes."""
    from fantom_cli.core.dataset import Source
    from fantom_cli.core.method import Method

    name, kind = ("METHOD", Method) if group == "method" else ("SOURCE", Source)
    opening = f"{group}.module is {module!r}, which"
    try:
        loaded = import_module(module)
    except Exception as error:
        raise InputError(f"{opening} cannot be imported ({_where_and_why(error)}).") from error
    chosen: Any = getattr(loaded, name, None)
    if not all(hasattr(chosen, field.name) for field in dataclasses.fields(kind)):
        file = getattr(loaded, "__file__", None) or module
        raise InputError(f"{opening} is no {group}: {file} needs {name} = {kind.__name__}(...).")
    require_dataclass(chosen.settings, f"{module}.{name}")
    return chosen


def _where_and_why(error: Exception) -> str:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f"{frames[0].filename}, line {frames[0].lineno}: {cause}" if frames else cause


def require_dataclass(settings: object, owner: str) -> None:
    if not (isinstance(settings, type) and dataclasses.is_dataclass(settings)):
        raise InputError(f"The settings of {owner} must be a dataclass itself, not {settings!r}.")


def name_of(method: Any) -> str:
    """What a run records for a method that came as an object. A user's cannot pass for ours."""
    names = choices("method")
    if method.settings.__module__.startswith(f"{__package__}."):
        ours = [name for name in names if entry("method", name) == (method, {})]
        if ours:
            return min(ours, key=len)
    function = getattr(method.fit, "func", method.fit)  # the one inside a partial
    name = getattr(function, "__module__", "__main__")
    if name == "__main__":
        name = getattr(function, "__name__", type(function).__name__)
    return f"own {name}" if name in names else name


def default_values(kind: type) -> dict[str, Any]:
    """Every field of a settings dataclass with its default, or None where it has none."""
    values = {}
    for field in dataclasses.fields(kind):
        value = field.default_factory() if callable(field.default_factory) else field.default
        values[field.name] = None if value is dataclasses.MISSING else value
    return to_jsonable_python(values)


def settings_values(settings: Any) -> dict[str, Any]:
    """A settings dataclass as the plain values that JSON holds."""
    return to_jsonable_python(dataclasses.asdict(settings), inf_nan_mode="strings")


def build_settings(kind: type, values: Mapping[str, Any], prefix: str = "") -> Any:
    """An instance of the dataclass `kind`, or one sentence on the first value that is wrong."""
    known = [field.name for field in dataclasses.fields(kind)]
    for key in values:
        if key not in known:
            raise InputError(no_such_setting(key, known, prefix))
    try:
        return _adapter(kind).validate_python([dict(values)])[0]
    except ValidationError as error:
        raise _first_problem(error, prefix) from None


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    # A column may be called 2020. Pydantic takes a config for a dataclass only through a container.
    config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")
    return TypeAdapter(list[kind], config=config)  # type: ignore[valid-type]


def no_such_setting(key: str, known: Sequence[str], prefix: str = "") -> str:
    if close := get_close_matches(key, known, n=1):
        return f"There is no setting {prefix}{key}: did you mean {prefix}{close[0]}?"
    return f"There is no setting {prefix}{key}: choose from {', '.join(known) or 'none'}."


def _first_problem(error: ValidationError, prefix: str) -> InputError:
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return cause
    name = prefix + "".join(map(str, first["loc"][1:2]))
    given = shorten(repr(first["input"]), 80, placeholder=" ...")
    if first["type"] == "missing":
        return InputError(f"{name} must be given.")
    if first["type"] == "unexpected_keyword_argument":
        return InputError(f"{name} has the unknown key {first['loc'][-1]!r}.")
    if first["type"] in ("tuple_type", "list_type"):
        return InputError(f"{name} is {given}: it should be a list, in square brackets.")
    problem = first["msg"][0].lower() + first["msg"][1:]
    return InputError(f"{name} is {given}: {problem}.")
