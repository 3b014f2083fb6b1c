import json
from functools import cache
from pathlib import Path

import pytest

from fantom_cli.data.synthetic import SyntheticSettings, generate
from fantom_cli.store import index
from fantom_cli.store.identity import data_hash, run_key
from fantom_cli.store.record import new_record


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


def key_of(run):
    if run.job["dataset"] != "synthetic":
        return run.key
    return run_key(run.config, _drawn(json.dumps(run.config["dataset"]), run.config["seed"]), "")


@cache
def _drawn(dataset, seed):
    values = {key: value for key, value in json.loads(dataset).items() if key != "name"}
    return data_hash(generate(SyntheticSettings(**values), seed))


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
