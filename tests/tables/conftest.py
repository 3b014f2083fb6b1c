import json
from pathlib import Path

import pytest

from fantom_cli import registry
from fantom_cli.store import index
from fantom_cli.store.identity import run_key, simulated_hash
from fantom_cli.store.record import new_record


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def key_of(run):
    drawn = simulated_hash(registry.entry("dataset", run.job["dataset"])[0], run.config)
    return run_key(run.config, drawn, "") if drawn else run.key


@pytest.fixture
def record():
    """Leaves the record of a run with the given ending, as if it had been fitted."""

    def write(run, status="finished", reason="", code=None, **metrics):
        folder = Path("outputs/runs") / f"{run.key}-{status}"
        folder.mkdir(parents=True)
        content = new_record(run.config) | {"status": status, "reason": reason}
        content |= {"key": key_of(run), "code": code or run.code}
        (folder / "run.json").write_text(json.dumps(content))
        if status == "finished":
            (folder / "metrics.json").write_text(json.dumps(metrics))
            (folder / "edges.csv").touch()
            (folder / "regimes.csv").touch()
        index.remember(run.config, folder)

    return write
