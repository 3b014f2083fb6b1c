"""The files of `conf/` and of a user's `--config-dir`, read without starting Hydra."""

import re
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from fantom_cli.core.errors import InputError

CONF = Path(str(resources.files("fantom_cli.conf")))


def choice_files(group: str, folder: Path | None = None) -> dict[str, Path]:
    """By name. As in a run, `conf/` wins over the user's `folder`."""
    files = (file for root in (folder, CONF) if root for file in root.glob(f"{group}/*.yaml"))
    return dict(sorted({file.stem: file for file in files}.items()))


def hidden_files(folder: Path) -> list[Path]:
    """The user's methods and data sets that another of the same name in `conf/` wins over."""
    return [
        file
        for group in ("method", "dataset")
        for file in sorted(folder.glob(f"{group}/*.yaml"))
        if (ours := CONF / group / file.name).exists() and ours.read_bytes() != file.read_bytes()
    ]


def first_comment(file: Path) -> str:
    return next(iter(re.findall(r"^# ([^@].*)", file.read_text("utf-8"), re.MULTILINE)), "")


def choice_file(group: str, name: str, folder: Path | None) -> Path:
    files = choice_files(group, folder)
    if name not in files:
        raise InputError(f"There is no {group} {name!r}: choose from {', '.join(files)}.")
    return files[name]


def choice(group: Any, name: str, folder: Path | None) -> tuple[Any, dict[str, Any]]:
    """As `registry.entry`, among the user's choices too."""
    from fantom_cli import registry

    preset = _preset(choice_files(group, folder), choice_file(group, name, folder))
    if folder:
        registry.make_importable(folder)
    return registry.exported(group, str(preset.pop("module", None))), preset


def module_of(group: str, name: str, folder: Path | None) -> str:
    return str(_preset(choice_files(group, folder), choice_file(group, name, folder)).get("module"))


def _preset(files: dict[str, Path], file: Path) -> dict[str, Any]:
    """A user's file may build on others of its group, which it lists under `defaults`."""
    own = yaml.safe_load(file.read_text("utf-8")) or {}
    if not isinstance(own, dict):
        raise InputError(f"{file} must hold lines such as 'module: mine'.")
    bases = [_preset(files, files[n]) for n in map(str, own.pop("defaults", ())) if n in files]
    return {key: value for part in (*bases, own) for key, value in part.items()}
