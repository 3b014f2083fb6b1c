"""An MLflow experiment, and how runs and sweeps appear in it. Importing this loads MLflow."""

import json
import logging
import math
import os
import re
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import read_csv
from fantom_cli.store.folder import owned_files
from fantom_cli.store.index import INDEX, StoredRun
from fantom_cli.store.locks import exclusively
from fantom_cli.store.record import ATTEMPT_FILE, RUN_FILE, main_record, now, replacing

log = logging.getLogger(__name__)

Sweep = Mapping[str, str]  # its id, its command, when it started, and a job's swept values

ARTIFACTS = "mlflow-artifacts"
STATUS = {"finished": "FINISHED", "killed": "KILLED"}  # any other ending is FAILED
TAGS = ("id", "key", "status", "reason", "method", "dataset", "device", "data_hash")
CURVE_POINTS = 500
NAME_LENGTH, TAG_LENGTH, PARAM_LENGTH = 250, 4900, 6000  # within MLflow's limits


def create_database(path: Path) -> None:
    """Built aside, because a process that is killed halfway leaves one that never opens again."""
    pool = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"
    before = os.environ.get(pool)
    os.environ[pool] = "NullPool"  # keeps no connection, as Windows renames no open file
    try:
        with replacing(path) as draft:
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    finally:
        os.environ.pop(pool)
        os.environ.update({} if before is None else {pool: before})


class Experiment:
    """The experiment `name` at `uri`, made if it is missing. `database` is a SQLite uri's file."""

    def __init__(self, uri: str, name: str, database: Path | None) -> None:
        if database and not database.exists():
            create_database(database)
        artifacts = database.with_name(ARTIFACTS) if database else None
        client: Any = MlflowClient(uri)
        found = client.get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            raise InputError(
                f"The experiment {name!r} was deleted. Choose another, or first restore it: "
                f"MLFLOW_TRACKING_URI={shlex.quote(uri)} mlflow experiments restore "
                f"-x {found.experiment_id}"
            )
        if found and artifacts and _has_moved(found.artifact_location, artifacts):
            # MLflow stores absolute locations, and has no call that changes one.
            aside = f"{name} (before move {found.experiment_id})"
            client.rename_experiment(found.experiment_id, aside)
            advice = "MLflow's folder has moved, so its runs are now in %r, without their files. "
            log.warning(advice + "`fantom-import` logs them whole.", aside, extra={"console": True})
            found = None
        if found is None:
            try:
                client.create_experiment(name, artifacts.as_uri() if artifacts else None)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another job came first
                    raise
            found = client.get_experiment_by_name(name)
        self.client, self.id = client, found.experiment_id

    def log_run(self, run: StoredRun, sweep: Sweep | None = None) -> bool:
        """False where MLflow has the run. A `sweep` that reuses it lists it without files."""
        copies = self._search("id", run.record["id"])
        whole = [copy for copy in copies if copy.info.status != "RUNNING"]
        listed_in = {copy.data.tags.get("fantom.sweep") for copy in whole}
        if whole and (sweep is None or sweep["id"] in listed_in):
            return False
        self._create_run(run, sweep, whole[-1].info.run_id if whole else None)
        # It replaces a copy that was cut off while it was logged, and attempts without a result.
        stale = {copy.info.run_id for copy in copies if copy not in whole}
        started = _milliseconds(run.record["started"])
        for attempt in self._search("key", run.record.get("key")):
            if attempt.info.status in ("FAILED", "KILLED") and attempt.info.start_time < started:
                stale.add(attempt.info.run_id)
        for run_id in stale:
            self.client.delete_run(run_id)
        return True

    def _create_run(self, run: StoredRun, open_sweep: Sweep | None, original: str | None) -> None:
        client, record = self.client, run.record
        tags = {f"fantom.{tag}": str(record[tag])[:TAG_LENGTH] for tag in TAGS if record.get(tag)}
        tags["fantom.folder"] = str(run.folder.absolute())
        if original:
            tags["fantom.reused"] = original
        name = f"{record['method']} on {record['dataset']}, seed {record['config']['seed']}"
        if sweep := open_sweep or record.get("sweep"):
            parent = self._parent({"started": record["started"], **sweep})
            tags |= {"fantom.sweep": sweep["id"], "mlflow.parentRunId": parent}
            if open_sweep:
                client.update_run(parent, "RUNNING")
            for word in sweep.get("job", "").split():
                if word.partition("=")[0] not in ("method", "dataset", "seed"):
                    name += f" {word}"
        config = record["config"]
        if config.get("max_lag") == "auto" and record.get("max_lag") is not None:
            config = config | {"max_lag": record["max_lag"], "max_lag_is_auto": True}
        params = [Param(key, value[:PARAM_LENGTH]) for key, value in _flat(config)]
        started = _milliseconds(record["started"])
        ended = _milliseconds(record.get("ended") or record["started"])
        metrics = [Metric(_legal(key), value, ended, step) for key, value, step in _points(run)]
        run_id = client.create_run(self.id, started, tags, name[:NAME_LENGTH]).info.run_id
        try:
            client.log_batch(run_id, metrics, params)
            for file in () if original else _artifacts(run):
                client.log_artifact(run_id, str(run.folder / file), os.path.dirname(file) or None)
            client.set_terminated(run_id, STATUS.get(run.status, "FAILED"), ended)
        except Exception:
            client.delete_run(run_id)
            raise

    def close_sweep(
        self,
        sweep: Sweep,
        status: str,
        counts: Mapping[str, int],
        means: Mapping[tuple[str, str], float],
        files: Sequence[Path],
    ) -> None:
        """`counts` are of the jobs by how they ended, and `means` by metric and the table's row."""
        client, parent = self.client, self._parent(sweep)
        # A repeated sweep must not show failures that it has made good, nor means that it has lost.
        earlier = client.get_run(parent).data.metrics
        values = {name: 0 if name.startswith("jobs/") else math.nan for name in earlier}
        values |= {f"jobs/{_legal(name)}": count for name, count in counts.items()}
        values["jobs"] = sum(counts.values())
        values |= {_mean_name(metric, row): mean for (metric, row), mean in means.items()}
        logged = _milliseconds(now())
        client.log_batch(parent, [Metric(name, value, logged, 0) for name, value in values.items()])
        for path in files:
            client.log_artifact(parent, str(path))
            if path.suffix == ".md":
                client.set_tag(parent, "mlflow.note.content", _description(path))
        client.set_terminated(parent, STATUS.get(status, "FAILED"))

    def _parent(self, sweep: Sweep) -> str:
        """The run under which MLflow's page nests a sweep. A repeated command finds the same."""
        with exclusively(INDEX / "sweep-parent.lock"):
            if found := self._search("parent_of", sweep["id"]):
                return found[0].info.run_id
            tags, name = {"fantom.parent_of": sweep["id"]}, f"sweep {sweep['command']}"
            started = _milliseconds(sweep["started"])
            parent = self.client.create_run(self.id, started, tags, name[:NAME_LENGTH]).info.run_id
            # What was typed fills the parent's columns, above its runs' values.
            typed = dict(re.findall(r"(?:^| )\+*(\w+(?:\.\w+)*)=(\S+)", sweep["command"]))
            params = [Param(key, value[:PARAM_LENGTH]) for key, value in typed.items()]
            self.client.log_batch(parent, params=params)
            self.client.set_terminated(parent)  # an imported sweep is over
            return parent

    def _search(self, tag: str, value: str | None) -> list[Any]:
        if value is None:
            return []
        if not re.fullmatch(r"[\w.+-]+", value):
            raise InputError(f"The run's {tag} {value!r} is not one that fantom wrote.")
        return list(self.client.search_runs([self.id], f"tags.`fantom.{tag}` = '{value}'"))


def _has_moved(location: str, artifacts: Path) -> bool:
    """Whether the artifacts were put beside the database, when that lay in another folder."""
    then = Path(url2pathname(location.removeprefix("file:")))
    is_ours = location.startswith("file:") and then.name == ARTIFACTS
    return is_ours and then.resolve() != artifacts.resolve()


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """`method.name` is logged as `method`, as it is typed. Deeper keys are users' own names."""
    for key, value in config.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flat(value, f"{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}".removesuffix(".name"), text


def _points(run: StoredRun) -> Iterator[tuple[str, float, int]]:
    """The name, value and step of each metric, and of the training curves' thinned points."""
    yield from ((name, value, 0) for name, value in run.metrics.items())
    if run.status == "finished" and (kinds := run.record.get("columns", {}).get("curves")):
        for name, curve in read_csv(run.folder / "curves.csv", kinds).groupby("curve"):
            for point in curve.iloc[:: math.ceil(len(curve) / CURVE_POINTS)].dropna().itertuples():
                yield f"curve/{name}", point.value, int(point.step)


def _artifacts(run: StoredRun) -> list[str]:
    main = main_record(run.folder).get("id") == run.record["id"]
    names = [RUN_FILE, *owned_files(run.folder)] if main else [ATTEMPT_FILE]
    return [name for name in [*names, "fantom.log"] if (run.folder / name).is_file()]


def _mean_name(metric: str, row: str) -> str:
    """MLflow takes few signs, and reads a name as a path. A digest keeps altered names apart."""
    typed = f"{metric}/{row}".replace("=", " ")
    name = "/".join(re.sub(r"[^\w. -]", "_", part)[:100] for part in typed.split("/", 1))
    return f"mean/{name}" if name == typed else f"mean/{name} {zlib.crc32(typed.encode()):08x}"


def _description(table: Path) -> str:
    """The table's first lines, without its picture, which the run's page cannot reach."""
    text = table.read_text("utf-8").partition("\n## Plot")[0]
    if len(text) <= TAG_LENGTH:
        return text
    kept = text[:TAG_LENGTH].rpartition("\n")[0]
    return f"{kept}\n\nThe rest is in the artifact `{table.name}`."


def _legal(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def _milliseconds(stamp: str) -> int:
    return round(datetime.fromisoformat(stamp).timestamp() * 1000)
