"""The text of `fantom-run --help`, read from the config files without starting Hydra."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill, indent
from typing import Any

import yaml

from fantom_cli.command.arguments import config_folder, split_arguments
from fantom_cli.command.choices import CONF, choice, choice_files, first_comment

OPENING = """\
fantom-run finds the regimes of a time series and a causal graph for each, or ancestry in waves.

Usage: fantom-run [-m] [key=value ...]

  fantom-run                                    a simulated series, scored against its truth
  fantom-run dataset=file dataset.path=pump.csv 'dataset.exclude=[anomaly]' max_lag=2
  fantom-run dataset=file dataset.path=pump.csv check_only=true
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


def help_text(arguments: Sequence[str]) -> str:
    overrides, flags = split_arguments(arguments)
    folder = config_folder(flags)
    chosen = [line.partition("=")[::2] for line in overrides]
    details = [_settings(group, name, folder) for group, name in chosen if group in GROUPS[:2]]
    return "\n\n".join(details) or "\n".join([OPENING, *_overview(folder), CLOSING])


def _overview(folder: Path | None) -> Iterator[str]:
    groups = {group: choice_files(group, folder) for group in GROUPS}
    width = 2 + max(len(name) for files in groups.values() for name in files)
    for group, files in groups.items():
        yield f"{group}="
        yield from (f"  {name:<{width}}{first_comment(file)}" for name, file in files.items())
    experiments = indent(fill(", ".join(choice_files("experiment", folder)), 98), "  ")
    yield from ("experiment=", experiments, "", "Settings and their defaults:")
    text = (CONF / "config.yaml").read_text("utf-8")
    comments = dict(re.findall(r"^(\w+):.*? # (.*)", text, re.MULTILINE))  # which YAML drops
    for key, value in (yaml.safe_load(text) | {"max_lag": 1}).items():
        if key not in ("defaults", "hydra"):
            shown = f"{key}={value if isinstance(value, str) else json.dumps(value)}"
            yield f"  {shown:<26}{comments.get(key, '')}".rstrip()


def _settings(group: Any, name: str, folder: Path | None) -> str:
    from fantom_cli import registry

    chosen, preset = choice(group, name, folder)
    values = registry.default_values(chosen.settings) | preset
    lines = [f"  {group}.{key}={json.dumps(value)}" for key, value in values.items()]
    if group == "method":
        lines.append(f"  It honours: {', '.join(sorted(chosen.honours)) or 'no shared option'}.")
    about = first_comment(choice_files(group, folder)[name])
    return "\n".join([f"{group}={name}: {about}", *lines])
