"""Locks between processes, also in a folder without `flock`, as on many clusters' mounts."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from fantom_cli.core.errors import FitError

PATIENCE_SECONDS = 600


def has_flock(folder: Path) -> bool:
    """Whether a lock in this folder ends with the process that holds it."""
    folder.mkdir(parents=True, exist_ok=True)
    return sys.platform == "win32" or _takes_flock(folder.absolute())


@cache
def _takes_flock(folder: Path) -> bool:
    import fcntl

    with tempfile.NamedTemporaryFile(dir=folder, prefix=".probe-") as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def lock_at(path: Path) -> BaseFileLock:
    """Without `flock` the lock is a file's existence, under a name that `flock` never leaves."""
    return FileLock(path) if has_flock(path.parent) else SoftFileLock(f"{path}-held")


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """For brief work, since a process that is killed in it may leave the lock behind."""
    try:
        held = (lock := lock_at(path)).acquire(PATIENCE_SECONDS)
    except Timeout:
        raise FitError(
            f"{lock.lock_file} was held for {PATIENCE_SECONDS} s: if no run uses it, delete it."
        ) from None
    with held:
        yield
