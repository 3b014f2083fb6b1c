"""A method for tests of the machinery around methods. It notes each fit in `fits.txt`."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fantom_cli.core.errors import NotConverged
from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Method

# The fixture `no_reports` cannot reach the processes that its test starts.
if os.environ.get("NO_REPORTS_UNDER") not in (None, str(os.getpid())):
    from fantom_cli.comparison.table import SweepTable
    from fantom_cli.store import folder

    SweepTable.has_plot = False
    folder._write_views = lambda *_: None


@dataclass(frozen=True)
class Settings:
    act: str = "fit"
    act_on_seed: int | None = None
    level: float = 1.0


def wait_for_release(task):
    """Checkpoints, and then stands still until a file `release` exists."""
    if task.monitor.load_checkpoint("wait") is None:
        task.monitor.save_checkpoint("wait", {"step": np.array(1)})
    Path("waiting").write_text(str(os.getpid()))
    while not Path("release").exists():
        task.monitor.progress("waiting", 0, 1)
        time.sleep(0.05)


def misbehave(act, task):
    if act == "wait":
        wait_for_release(task)
    elif act == "hang":
        Path("waiting").write_text(str(os.getpid()))
        ctypes.PyDLL(None).sleep(120)  # in C, holding the interpreter's lock
    elif act == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif act == "diverge":
        raise NotConverged("The loss kept rising.")
    elif act == "fail":
        raise np.linalg.LinAlgError("Singular matrix")


def fit(series, task, settings):
    act = settings.act if settings.act_on_seed in (None, task.seed) else "fit"
    with open("fits.txt", "a") as file:
        file.write(f"{task.seed}\n")
    misbehave(act, task)
    task.monitor.warn("A scripted warning.")
    for loss in (3.0, 2.0, 1.5):
        task.monitor.record("loss", loss)

    n = series.n_variables
    scores = np.full((3, task.max_lag + 1, n, n), 0.1)
    scores[:, 0, range(n), range(n)] = np.nan
    if act == "empty":
        scores[:, 1, 0, 1] = 0.25
    else:
        scores[2, 1, 0, 1] = scores[0, 0, 1, 2] = 0.9
    if act == "cycle":
        scores[0, 0, 2, 0] = scores[0, 0, 0, 1] = 0.8
    # The regimes come as 2 and then 0, and no row takes regime 1.
    labels = np.where(np.arange(series.n_rows) < series.n_rows // 2, 2, 0)
    labels[: task.max_lag] = -1
    return Fit(
        RegimeGraphs(np.where(scores > 0.5, Kind.DIRECTED, Kind.NONE), scores, threshold=0.5),
        "a scripted number",
        labels,
        np.full(series.n_rows, 0.75),
        tables={"visits": {"regime": [0, 1, 2], "word": ["second", "unused", "first"]}},
        metrics={"closeness": -((settings.level - 3) ** 2), "not_a_number": float("nan")},
        model={"regime_numbers": np.arange(3)},
        notes=("A scripted finding.",),
    )


METHOD = Method(
    Settings, fit, honours=frozenset({"forbid", "require"}), tunes={"level": (1.0, 2.0, 3.0, 4.0)}
)
