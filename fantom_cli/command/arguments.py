"""The command line, in the form that Hydra's grammar needs.

Hydra is imported late, since `--help` passes through here.
"""

import argparse
import glob
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from fantom_cli.core.errors import InputError

Overrides = tuple[str, ...]  # of one job, as they would be typed

_PLAIN = re.compile(r"[\w./-]*", re.ASCII)  # a value that needs no quotes
SWITCHES = ("-m", "--multirun", "-r", "--run", "--resolve", "-sc", "--shell-completion")


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides, and the flags with their values. `+experiment=` means `experiment=`."""
    overrides, flags = [], []
    for before, word in pairwise(["", *arguments]):
        is_switch = any(switch.startswith(before) for switch in SWITCHES)  # or its abbreviation
        if word.startswith("-") or (before.startswith("-") and "=" not in before and not is_switch):
            flags.append(re.sub("(?<==)~(?=/)", lambda _: str(Path.home()), word))
        else:
            word = re.sub(r"^\+experiment=", "experiment=", word)
            overrides.append(add_or_set(_with_quoted_paths(word)))
    return overrides, flags


def add_or_set(override: str) -> str:
    """Hydra refuses `+` on a key that exists, as every setting of a plug-in does by its default."""
    return re.sub(r"^\+(?=(method|dataset)\.)", "++", override)


def config_folder(flags: Sequence[str]) -> Path | None:
    """The folder of the user's own methods, data sets and experiments."""
    parser = argparse.ArgumentParser("fantom-run", add_help=False)
    parser.add_argument("--config-dir", "-cd", type=lambda name: Path(name).expanduser())
    parser.add_argument("--cfg", "-c")  # or it would pass for an abbreviation of -cd
    folder = parser.parse_known_args(flags)[0].config_dir
    if folder and not folder.is_dir():
        raise InputError(f"--config-dir is {str(folder)!r}, which is no folder.")
    return folder


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def without(overrides: Overrides, *keys: str) -> Overrides:
    return tuple(line for line in overrides if key_of(line) not in keys)


def quoted(text: str) -> str:
    """As a value that Hydra neither interpolates, nor reads as a number, a list or a keyword."""
    from hydra.core.override_parser.types import Quote, QuotedString

    is_keyword = text.lower() in ("true", "false", "null", "inf", "nan")
    if text.isascii() and text.isidentifier() and not is_keyword:
        return text
    return QuotedString(text.replace("${", r"\${"), Quote.double).with_quotes()


def _with_quoted_paths(override: str) -> str:
    """One path, several between commas, a list in brackets, or for `dataset.path` a pattern."""
    key, _, value = override.partition("=")
    if _PLAIN.fullmatch(value):
        return override
    if at_home := re.fullmatch(r"""(['"])(~/[^'"]*)\1""", value):
        return f"{key}={_quoted_path(at_home[2])}"
    if _exists(value):
        return f"{key}={_quoted_path(value)}"
    is_list = value.startswith("[") and value.endswith("]")
    parts = (value[1:-1] if is_list else value).split(",")
    if key.lstrip("+") == "dataset.path" and not re.match(r"""\[?['"$]""", value):
        parts = [path for part in parts for path in _matches(part)]
    if all(map(_exists, parts)):
        paths = ",".join(map(_quoted_path, parts))
        return f"{key}=[{paths}]" if is_list else f"{key}={paths}"
    is_one_text = "," not in value and not value.startswith(("'", '"', "[", "{", "$"))
    return f"{key}={_quoted_path(value)}" if is_one_text and not _parses(override) else override


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def _matches(text: str) -> list[str]:
    pattern = re.sub(r"^glob\((.*)\)$", r"\1", text)
    if _exists(text) or (pattern == text and not {"*", "?"} & {*text}):
        return [text]
    if not (found := glob.glob(os.path.expanduser(pattern), recursive=True)):
        raise InputError(f"No file matches {pattern!r}, the pattern in dataset.path.")
    return sorted(found)


def _parses(override: str) -> bool:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True


def _quoted_path(path: str) -> str:
    """With `~` expanded, which a shell leaves after `=`."""
    if _PLAIN.fullmatch(path):  # it may be a number too, as in seed=0,1 beside folders 0 and 1
        return path
    text = quoted(os.path.expanduser(path))
    return text if _exists(path) else text.replace(r"\${", "${")  # which Hydra interpolates
