"""The text of `fantom-run --help`, read from `conf/` without starting Hydra."""

import json
from collections.abc import Iterator, Sequence
from importlib import resources
from textwrap import wrap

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
  fantom-import [folder ...]                      copy earlier runs into MLflow"""
GROUPS = ("dataset", "method", "hardware", "tracking")


def help_text(arguments: Sequence[str]) -> str:
    chosen = [argument.partition("=")[::2] for argument in arguments]
    details = [_settings(group, name) for group, name in chosen if group in ("dataset", "method")]
    if details:
        return "\n\n".join(details)
    lines = [OPENING]
    for group in GROUPS:
        lines += [f"{group}=", *(f"  {name:<16}{text}" for name, text in _choices(group))]
    experiments = ", ".join(name for name, _ in _choices("experiment"))
    if experiments:
        lines += ["experiment=", *_wrapped(experiments)]
    return "\n".join([*lines, "", "Settings and their defaults:", *_top_level(), CLOSING])


def _wrapped(text: str) -> list[str]:
    return wrap(text, 100, initial_indent="  ", subsequent_indent="  ")


def _choices(group: str) -> Iterator[tuple[str, str]]:
    """Each file's name, and its first comment."""
    folder = resources.files("fantom_cli.conf").joinpath(group)
    for file in sorted(folder.iterdir() if folder.is_dir() else (), key=lambda file: file.name):
        if file.name.endswith(".yaml"):
            lines = file.read_text("utf-8").splitlines()
            comments = (line[2:] for line in lines if line[:2] == "# " and line[2:3] != "@")
            yield file.name.removesuffix(".yaml"), next(comments, "")


def _top_level() -> Iterator[str]:
    text = resources.files("fantom_cli.conf").joinpath("config.yaml").read_text("utf-8")
    for line in text.split("\n\n")[1].splitlines():
        setting, _, comment = line.partition(" # ")
        key, _, value = setting.partition(": ")
        shown = f"{key}={'1' if value.startswith('$') else value}"
        yield f"  {shown:<26}{comment}".rstrip()


def _settings(group: str, name: str) -> str:
    from fantom_cli import registry

    chosen, preset = registry.entry("method" if group == "method" else "dataset", name)
    values = registry.default_values(chosen.settings) | preset
    lines = [f"  {group}.{key}={json.dumps(value)}" for key, value in values.items()]
    if group == "method":
        lines.append(f"  It honours: {', '.join(sorted(chosen.honours)) or 'no shared option'}.")
    return "\n".join([f"{group}={name}: {dict(_choices(group))[name]}", *lines])
