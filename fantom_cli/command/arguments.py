"""The command line, as Hydra needs it.

Hydra has no public way to be handed arguments or to parse them: it reads `sys.argv`, wants the
overrides in one stretch, and sets the environment and the root logger for good.
"""

import argparse
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from fantom_cli.command.paths import with_quoted_paths
from fantom_cli.core.errors import InputError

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
            overrides.append(add_or_set(with_quoted_paths(word)))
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


@contextmanager
def as_process(arguments: list[str], environment: dict[str, str]) -> Iterator[None]:
    """Lend the process to Hydra, and give it back unchanged to a caller in Python."""
    argv, before, root = sys.argv, dict(os.environ), logging.getLogger()
    handlers, level = root.handlers[:], root.level
    sys.argv = ["fantom-run", *arguments]
    os.environ.update(environment)
    try:
        yield
    finally:
        sys.argv = argv
        for handler in set(root.handlers) - set(handlers):
            handler.close()
        root.handlers[:] = handlers
        root.setLevel(level)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
