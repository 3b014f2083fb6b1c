"""The text of `fantom-run --help`, read from the config files without starting Hydra."""

import inspect
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import fill, indent
from typing import Any

from fantom_cli import registry
from fantom_cli.command.arguments import config_folder, split_arguments
from fantom_cli.registry import CONF, choice_file, choices, entry, first_comment, read_yaml

OPENING = """\
fantom-run finds the regimes of a time series and a causal graph for each, or ancestry in waves.

Usage: fantom-run [-m] [key=value ...]

  fantom-run                                    a simulated series, scored against its truth
  fantom-run dataset=file dataset.path=pump.csv 'dataset.exclude=[anomaly]' max_lag=2
  fantom-run dataset=file dataset.path=pump.csv check_only=true
  fantom-run dataset=file dataset.path=pump.csv model=<run folder> forecast=24
  fantom-run -m method=fantom,pcmci_plus seed=0,1,2       a sweep; repeat it to resume
"""
CLOSING = """\
  hydra.run.dir=<folder>    where the result goes (default: a new folder in outputs/runs)

  fantom-run dataset=file method=castor --help    the settings of those choices
  fantom-run --cfg job [key=value ...]            the whole configuration, without running
  fantom-run --config-dir <folder> method=<name>  a method or data set of your own
  fantom-tables <folder> ...                      compare the runs of sweeps
  fantom-import [folder ...]                      copy earlier runs into MLflow"""
GROUPS = ("dataset", "method", "hardware", "tracking")
Setting = tuple[str, str, str]  # its key, default and meaning


def help_command(arguments: Sequence[str]) -> bool:
    overrides, flags = split_arguments(arguments)
    folder = config_folder(flags)
    chosen = [line.partition("=")[::2] for line in overrides]
    details = [_choice_text(group, name, folder) for group, name in chosen if group in GROUPS]
    print("\n\n".join(details) or "\n".join([OPENING, *_overview(folder), CLOSING]))
    return True


def _overview(folder: Path | None) -> Iterator[str]:
    groups = {group: choices(group, folder) for group in GROUPS}
    width = 2 + max(len(name) for files in groups.values() for name in files)
    for group, files in groups.items():
        yield f"{group}="
        yield from (f"  {name:<{width}}{first_comment(file)}" for name, file in files.items())
    experiments = indent(fill(", ".join(choices("experiment", folder)), 98), "  ")
    yield from ("experiment=", experiments, "", "Settings and their defaults:")
    yield from _lines(shared_settings())


def _choice_text(group: Any, name: str, folder: Path | None) -> str:
    lines = list(_lines(settings_of(group, name, folder)))
    if group == "method":
        honours = sorted(entry(group, name, folder)[0].honours)
        lines.append(f"  It honours: {', '.join(honours) or 'no shared option'}.")
    about = first_comment(choice_file(group, name, folder))
    return "\n".join([f"{group}={name}: {about}", *lines])


def _lines(settings: list[Setting]) -> Iterator[str]:
    return (f"  {f'{key}={value}':<30}  {meaning}".rstrip() for key, value, meaning in settings)


def shared_settings() -> list[Setting]:
    text = (CONF / "config.yaml").read_text("utf-8")
    values = read_yaml(CONF / "config.yaml") | {"max_lag": 1}
    return _described("", {k: values[k] for k in values if k not in ("defaults", "hydra")}, text)


def settings_of(group: Any, name: str, folder: Path | None) -> list[Setting]:
    if group in ("hardware", "tracking"):
        values = read_yaml(file := choice_file(group, name, folder))
        return _described(f"{group}.", values.get(group, values), file.read_text("utf-8"))
    chosen, preset = entry(group, name, folder)
    source = ""
    for kind in chosen.settings.__mro__[-2::-1]:
        with suppress(OSError, TypeError):  # a class that was made without a file
            source += inspect.getsource(kind)
    return _described(f"{group}.", registry.default_values(chosen.settings) | preset, source)


def _described(prefix: str, values: dict[str, Any], source: str) -> list[Setting]:
    """A setting's meaning is the comment beside it, in a YAML file or a dataclass."""
    comments = dict(re.findall(r"^ *(\w+):.*? # (.*)", source, re.MULTILINE))
    typed = {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
    return [(prefix + key, value, comments.get(key, "")) for key, value in typed.items()]
