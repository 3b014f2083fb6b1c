"""The monitor of a run: a bar on a terminal, plain lines in the log, and checkpoints on disk."""

import logging
import os
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zipfile import BadZipFile

import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.store.record import replacing

log = logging.getLogger(__name__)

LINE_SECONDS = 10.0
CHECKPOINT_SECONDS = 60.0


class RunMonitor(Monitor):
    def __init__(
        self, time_limit: float | None = None, bar: bool = False, checkpoints: Path | None = None
    ) -> None:
        super().__init__(time_limit)
        self.shows_bar, self.checkpoints = bar, checkpoints
        self.interval = float(os.environ.get("FANTOM_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS))
        self.last_line, self.last_checkpoint = -float("inf"), self.started
        self.bar: Any = None
        self.resumes = True  # False starts afresh, and replaces each checkpoint only by a new one
        self.saved: set[str] = set()
        self.taken_up: set[str] = set()
        self.unread = set(checkpoints.glob("*.npz")) if checkpoints else set()
        self.n_found = len(self.unread)

    @property
    def resumed(self) -> bool:
        return bool(self.taken_up)

    def progress(self, stage: str, done: int, total: int) -> None:
        super().progress(stage, done, total)
        if self.shows_bar:
            self._draw(stage, done, total)
        if (now := time.monotonic()) - self.last_line > LINE_SECONDS:
            self.last_line, shown = now, {"console": not self.shows_bar}
            log.info("%s: %d of %d, %.0f s", stage, done, total, now - self.started, extra=shown)

    def _draw(self, stage: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if self.bar is None or (self.bar.desc, self.bar.total) != (stage, total):
            self.close()
            self.bar = tqdm(desc=stage, total=total, initial=done, leave=False, dynamic_ncols=True)
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def checkpoint_due(self) -> bool:
        waited = time.monotonic() - self.last_checkpoint
        return self.checkpoints is not None and waited >= self.interval

    def save_checkpoint(self, name: str, state: dict[str, np.ndarray]) -> None:
        self.last_checkpoint = time.monotonic()
        if self.checkpoints is None:
            return
        try:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            with replacing(self._file(name)) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **state)
            self.saved.add(name)
        except OSError as error:
            self.warn(f"No checkpoint could be written ({error.strerror}).")

    def load_checkpoint(self, name: str) -> dict[str, np.ndarray] | None:
        if self.checkpoints is None or not self._file(name).exists():
            return None
        if not self.resumes and name not in self.saved:
            return None
        self.unread.discard(self._file(name))
        try:
            with np.load(self._file(name), allow_pickle=False) as arrays:
                state = dict(arrays)
        except (OSError, ValueError, EOFError, BadZipFile):
            self.warn("A checkpoint could not be read, so its part of the fit started afresh.")
            return None
        self.taken_up.add(name)
        log.info("Going on from the checkpoint %r.", name, extra={"console": True})
        return state

    def refuse_checkpoint(self, name: str) -> None:
        super().refuse_checkpoint(name)
        self.taken_up.discard(name)

    def warn_of_unused_checkpoints(self) -> None:
        """Warn if the fit read none of them. One that it did read may make the others needless."""
        if self.resumes and self.unread and len(self.unread) == self.n_found:
            self.warn(
                "The checkpoint is of steps that this fit does not take, so it started afresh."
            )

    def _file(self, name: str) -> Path:
        assert self.checkpoints is not None
        return self.checkpoints / f"{quote(name, safe='')}.npz"
