import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fantom_cli.cli import main

SCRIPTED = Path(__file__).parent / "scripted"
BASE = ["method=scripted", "dataset=file", "dataset.path=series.csv", "tracking=none"]


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(120, 3))
    values[1:, 1] += 0.9 * values[:-1, 0]
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, frame):
    """An empty working folder with `series.csv`, from which the scripted method can be imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPTED)
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTED), prepend=os.pathsep)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    frame.to_csv("series.csv", index=False)
    return tmp_path


def command_line(arguments):
    typed = {argument.partition("=")[0] for argument in arguments}
    base = [line for line in BASE if line.partition("=")[0] not in typed]
    if "dataset" in typed:
        base = [line for line in base if not line.startswith("dataset")]
    return [f"--config-dir={SCRIPTED}", *base, *arguments]


@pytest.fixture
def run():
    """`fantom-run` in this process, by default with the scripted method. Gives the exit code."""
    return lambda *arguments: main(command_line(arguments))


@pytest.fixture
def sweep(run):
    return lambda *arguments: run("-m", "hydra/launcher=basic", *arguments)


@pytest.fixture
def fits():
    """The seeds that the scripted method has started on."""
    path = Path("fits.txt")
    return lambda: sorted(map(int, path.read_text().split())) if path.exists() else []


@pytest.fixture
def start():
    """`fantom-run` as a process group of its own, returned once the scripted method is waiting."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "fantom_cli.cli", *command_line(arguments)]
        with open("output.txt", "w") as output:
            process = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        started.append(process)
        deadline = time.monotonic() + 300
        while not Path("waiting").exists():
            assert process.poll() is None, Path("output.txt").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
