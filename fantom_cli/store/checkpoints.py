"""Where a run keeps its checkpoints, which only the code that wrote them may take up again."""

import shutil
from contextlib import suppress
from pathlib import Path

from fantom_cli.store.code import Code
from fantom_cli.store.identity import code_key
from fantom_cli.store.index import CHECKPOINTS


def checkpoint_folder(key: str, code: Code) -> tuple[Path, bool]:
    """The folder for this run and method's code, and whether only other code has left one."""
    own = CHECKPOINTS / f"{key}-{code_key(code)}"
    with suppress(OSError):  # where `legacy` has left those of an earlier release
        (CHECKPOINTS / key).rename(own)
    return own, not own.exists() and any(CHECKPOINTS.glob(f"{key}-*"))


def discard_checkpoints(key: str) -> None:
    """Those of any code, once the run has a result. Until then an edit may yet be undone."""
    for folder in list(CHECKPOINTS.glob(f"{key}*")):
        shutil.rmtree(folder, ignore_errors=True)
