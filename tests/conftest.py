import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from fantom_cli.cli import main

# Tests run side by side on small problems, where more threads only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
gc.set_threshold(200_000)  # as the command does: collecting would take a tenth of the time

SCRIPTED = Path(__file__).parent / "scripted"
BASE = ["method=scripted", "dataset=file", "dataset.path=series.csv", "tracking=none"]


@pytest.fixture
def reference_dir():
    if not os.environ.get("FANTOM_REFERENCE_DIR"):
        pytest.skip("FANTOM_REFERENCE_DIR is not set")
    return Path(os.environ["FANTOM_REFERENCE_DIR"]).resolve()


@pytest.fixture
def frame():
    import numpy as np  # only now, when the count of threads is set
    import pandas as pd

    values = np.random.default_rng(0).normal(size=(120, 3))
    values[1:, 1] += 0.9 * values[:-1, 0]
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.fixture
def skab_file(tmp_path):
    """Simulated rows in the layout of SKAB's valve2/0.csv. The flow is low from row 560 to 949."""
    import numpy as np
    import pandas as pd

    from fantom_cli.data.skab import SENSORS

    table = pd.DataFrame(np.random.default_rng(0).laplace(size=(1125, 8)), columns=SENSORS)
    table.insert(0, "datetime", pd.date_range("2020-03-09 15:56:30", periods=1125, freq="s"))
    table["anomaly"] = table.index.isin(range(560, 950)).astype(float)
    table["Volume Flow RateRMS"] += 32 - 5 * table["anomaly"]
    (path := tmp_path / "skab" / "valve2" / "0.csv").parent.mkdir(parents=True)
    table.to_csv(path, sep=";", index=False)
    return path


@pytest.fixture
def workspace(tmp_path, monkeypatch, frame):
    """An empty working folder with `series.csv`, from which the scripted method can be imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPTED)
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTED), prepend=os.pathsep)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    frame.to_csv("series.csv", index=False)
    return tmp_path


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing is most of the time of a small run, and has its own tests."""
    monkeypatch.setattr("fantom_cli.store.folder._write_views", lambda *_: None)
    monkeypatch.setattr("fantom_cli.comparison.table.SweepTable.has_plot", False)
    monkeypatch.setenv("NO_REPORTS_UNDER", str(os.getpid()))  # see the scripted method


def command_line(arguments):
    typed = {argument.partition("=")[0] for argument in arguments}
    base = [line for line in BASE if line.partition("=")[0] not in typed]
    if "dataset" in typed:
        base = [line for line in base if not line.startswith("dataset")]
    return [f"--config-dir={SCRIPTED}", *base, *arguments]


@pytest.fixture
def run(workspace):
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
def start(workspace):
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
