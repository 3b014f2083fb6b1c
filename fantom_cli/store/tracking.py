"""Copying a run folder into MLflow, once the run has ended. The folder stays the record."""

import json
import logging
import math
import os
import re
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from textwrap import shorten
from typing import Any
from urllib.request import url2pathname

from fantom_cli.core.errors import InputError
from fantom_cli.store.database import ARTIFACTS, SQLITE, create_database
from fantom_cli.store.index import OUTPUTS, StoredRun
from fantom_cli.store.locks import exclusively
from fantom_cli.store.record import ATTEMPT_FILE, RUN_FILE, now, read_record

log = logging.getLogger(__name__)

STATUS = {"finished": "FINISHED", "killed": "KILLED"}  # any other ending is FAILED
SUBMITIT = "SUBMITIT_EXECUTOR"  # in a job's environment: slurm or local
CURVE_POINTS = 500
PARAM_LENGTH = 6000
NOTE_LENGTH = 4900
_NO_NEWS = ("method", "dataset", "seed")  # in a run's name
QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # MLflow's own defaults spend minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


@dataclass(frozen=True)
class Tracking:
    enabled: bool
    uri: str | None = None
    experiment: str = "fantom"

    def address(self) -> str:
        default = f"{SQLITE}{OUTPUTS / 'mlflow.db'}"
        uri = self.uri or os.environ.get("MLFLOW_TRACKING_URI") or default
        file = Path(uri.removeprefix(SQLITE))
        return f"{SQLITE}{file.expanduser().absolute()}" if uri.startswith(SQLITE) else uri

    def is_a_file(self) -> bool:
        return self.address().startswith(SQLITE)


def track(run: StoredRun, tracking: Tracking, sweep: Mapping[str, str] | None = None) -> None:
    """Log the run if asked to. A fault here is a warning, since the result is already safe.

    `sweep` is the one under way, whose parent run stays open until `track_sweep`.
    """
    # SQLite is not safe across nodes, so there the command that waits for the jobs logs them.
    if not tracking.enabled or (os.environ.get(SUBMITIT) == "slurm" and tracking.is_a_file()):
        return
    try:
        own = sweep and sweep.get("experiment") == tracking.experiment
        log_run(run, tracking, sweep if own else None)
    except Exception as error:
        log.warning(
            "MLflow did not take the run (%s). `fantom-import %s` logs it later.",
            brief(error, tracking),
            run.folder,
            extra={"console": True},
        )


@dataclass(frozen=True)
class SweepReport:
    status: str  # as a run's, such as `finished`
    counts: Mapping[str, int]  # of the jobs, by how they ended
    means: Mapping[tuple[str, str], float]  # by metric and row of its table
    files: Sequence[Path]


def track_sweep(sweep: Mapping[str, str], tracking: Tracking, report: SweepReport) -> None:
    """Close the parent of a sweep's runs, which is new if they were all fitted by others."""
    if not tracking.enabled:
        return
    try:
        uri = tracking.address()
        _import_mlflow()
        with _exclusive(uri):
            client, experiment = _connect(uri, tracking.experiment)
            parent = _sweep_parent(client, experiment, sweep, _milliseconds(sweep["started"]))
            _log_report(client, parent, report)
    except Exception as error:
        cause = brief(error, tracking)
        log.warning("MLflow did not take the summary (%s).", cause, extra={"console": True})


def _log_report(client: Any, parent: str, report: SweepReport) -> None:
    from mlflow.entities import Metric

    # A repeated sweep must not show the failures that it has made good, nor means that it has lost.
    earlier = client.get_run(parent).data.metrics
    values = {name: 0 if name.startswith("jobs/") else math.nan for name in earlier}
    values |= {f"jobs/{_metric_name(name)}": count for name, count in report.counts.items()}
    values["jobs"] = sum(report.counts.values())
    values |= {_mean_name(metric, row): mean for (metric, row), mean in report.means.items()}
    logged = _milliseconds(now())
    client.log_batch(parent, [Metric(name, value, logged, 0) for name, value in values.items()])
    for path in report.files:
        client.log_artifact(parent, str(path))
        if path.suffix == ".md":
            client.set_tag(parent, "mlflow.note.content", _description(path))
    client.set_terminated(parent, STATUS.get(report.status, "FAILED"))


def _mean_name(metric: str, row: str) -> str:
    """MLflow takes few signs, and reads a name as a path. A digest keeps altered names apart."""
    typed = f"{metric}/{row}".replace("=", " ")
    name = "/".join(re.sub(r"[^\w. -]", "_", part)[:100] for part in typed.split("/", 1))
    return f"mean/{name}" + f" {zlib.crc32(typed.encode()):08x}" * (name != typed)


def _description(table: Path) -> str:
    """The table's first lines, without its picture, which the run's page cannot reach."""
    text = table.read_text("utf-8").partition("\n## Plot")[0]
    if len(text) <= NOTE_LENGTH:
        return text
    kept = text[:NOTE_LENGTH].rpartition("\n")[0]
    return f"{kept}\n\nThe rest is in the artifact `{table.name}`."


def brief(error: Exception, tracking: Tracking) -> str:
    """One line without any password, in which a command that MLflow advises can be typed."""
    text = str(error).replace("<database_uri>", tracking.address())
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + shorten(re.sub(r"//[^/@\s]+@", "//", text), 1000).rstrip(".")


def log_run(
    run: StoredRun, tracking: Tracking, open_sweep: Mapping[str, str] | None = None
) -> bool:
    """False where MLflow has this run already. A sweep that reuses it lists it without files."""
    uri = tracking.address()
    _import_mlflow()
    with _exclusive(uri):
        client, experiment = _connect(uri, tracking.experiment)
        same = _search(client, experiment, "id", run.record["id"])
        whole = [other for other in same if other.info.status != "RUNNING"]
        sweeps = {other.data.tags.get("fantom.sweep") for other in whole}
        if whole and (open_sweep is None or open_sweep["id"] in sweeps):
            return False
        _log_new(client, experiment, run, open_sweep, whole[-1].info.run_id if whole else None)
        # One that was cut off while it was logged, and this run's attempts without a result.
        retried = _search(client, experiment, "key", run.record.get("key"))
        stale = {other.info.run_id for other in same if other not in whole} | {
            other.info.run_id
            for other in retried
            if other.info.status in ("FAILED", "KILLED")
            and other.info.start_time < _milliseconds(run.record["started"])
        }
        for run_id in stale:
            client.delete_run(run_id)
    return True


def _import_mlflow() -> None:
    for name, value in QUIET_MLFLOW.items():
        os.environ.setdefault(name, value)
    import mlflow  # noqa: F401


def _exclusive(uri: str) -> AbstractContextManager[Any]:
    """Processes that open a new database together break it, so they take turns."""
    if not uri.startswith(SQLITE):
        return nullcontext()
    return exclusively(Path(f"{uri.removeprefix(SQLITE)}.lock"))


def _connect(uri: str, name: str) -> tuple[Any, str]:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    artifacts = None
    if uri.startswith(SQLITE):
        database = Path(uri.removeprefix(SQLITE))
        artifacts = (database.parent / ARTIFACTS).as_uri()
        if not database.exists():
            create_database(database)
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
            client.create_experiment(name, artifacts)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another job came first
                raise
    return client, client.get_experiment_by_name(name).experiment_id


def _has_moved(location: str, beside: str) -> bool:
    """Whether the artifacts were put beside the database, when that lay in another folder."""
    then, now = (Path(url2pathname(uri.removeprefix("file:"))) for uri in (location, beside))
    is_ours = location.startswith("file:") and then.name == ARTIFACTS
    return is_ours and then.resolve() != now.resolve()


def _search(client: Any, experiment: str, tag: str, value: str | None) -> list[Any]:
    if value is None:
        return []
    if not re.fullmatch(r"[\w.+-]+", value):
        raise InputError(f"The run's {tag} {value!r} is not one that fantom wrote.")
    return list(client.search_runs([experiment], f"tags.`fantom.{tag}` = '{value}'"))


def _log_new(
    client: Any,
    experiment: str,
    run: StoredRun,
    open_sweep: Mapping[str, str] | None,
    original: str | None,
) -> None:
    from mlflow.entities import Metric, Param

    record, started = run.record, _milliseconds(run.record["started"])
    ended = _milliseconds(record.get("ended") or record["started"])
    names = ("id", "key", "status", "reason", "method", "dataset", "device", "data_hash")
    tags = {f"fantom.{name}": str(record[name])[:5000] for name in names if record.get(name)}
    tags["fantom.folder"] = str(run.folder.absolute())
    tags |= {"fantom.reused": original} if original else {}
    if sweep := open_sweep or record.get("sweep"):
        tags["fantom.sweep"] = sweep["id"]
        since = _milliseconds(sweep.get("started", record["started"]))
        parent = tags["mlflow.parentRunId"] = _sweep_parent(client, experiment, sweep, since)
        if open_sweep:
            client.update_run(parent, "RUNNING")
    title = f"{record['method']} on {record['dataset']}, seed {record['config']['seed']}"
    told = (sweep or {}).get("job", "").split()
    title += "".join(f" {word}" for word in told if word.partition("=")[0] not in _NO_NEWS)
    config = record["config"]
    if config.get("max_lag") == "auto" and record.get("max_lag") is not None:
        config = config | {"max_lag": record["max_lag"], "max_lag_is_auto": True}
    params = [Param(key, value[:PARAM_LENGTH]) for key, value in _flat(config)]
    points = [(name, value, 0) for name, value in run.metrics.items()] + _curves(run)
    metrics = [Metric(_metric_name(name), value, ended, step) for name, value, step in points]
    run_id = client.create_run(experiment, started, tags, title[:250]).info.run_id
    try:
        client.log_batch(run_id, metrics, params)
        for name in () if original else _artifacts(run):
            client.log_artifact(run_id, str(run.folder / name), os.path.dirname(name) or None)
        client.set_terminated(run_id, STATUS.get(run.status, "FAILED"), ended)
    except Exception:
        client.delete_run(run_id)
        raise


def _sweep_parent(client: Any, experiment: str, sweep: Mapping[str, str], started: int) -> str:
    """The run under which MLflow's page nests a sweep. A repeated command finds the same one."""
    from mlflow.entities import Param

    with exclusively(OUTPUTS / "index" / "sweep-parent.lock"):
        if found := _search(client, experiment, "parent_of", sweep["id"]):
            return found[0].info.run_id
        tags = {"fantom.parent_of": sweep["id"]}
        parent = client.create_run(experiment, started, tags, f"sweep {sweep['command']}"[:250])
        # What was typed fills the parent's columns, above its runs' own values.
        typed = dict(re.findall(r"(?:^| )\+*(\w+(?:\.\w+)*)=(\S+)", sweep["command"]))
        params = [Param(key, value[:PARAM_LENGTH]) for key, value in typed.items()]
        client.log_batch(parent.info.run_id, params=params)
        client.set_terminated(parent.info.run_id)  # an imported sweep is over
        return parent.info.run_id


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """`method.name` is logged as `method`, as it is typed. Deeper keys are users' own names."""
    for key, value in config.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{prefix}{key}".removesuffix(".name"), text


def _curves(run: StoredRun) -> list[tuple[str, float, int]]:
    from fantom_cli.store.csv_text import read_csv

    kinds = run.record.get("columns", {}).get("curves")
    if run.status != "finished" or kinds is None:
        return []
    points = []
    for name, curve in read_csv(run.folder / "curves.csv", kinds).groupby("curve"):
        thinned = curve.iloc[:: -(-len(curve) // CURVE_POINTS)].dropna()
        points += [(f"curve/{name}", row.value, int(row.step)) for row in thinned.itertuples()]
    return points


def _artifacts(run: StoredRun) -> list[str]:
    from fantom_cli.store.folder import owned_files

    main = (read_record(run.folder / RUN_FILE) or {}).get("id") == run.record["id"]
    names = [RUN_FILE, *owned_files(run.folder)] if main else [ATTEMPT_FILE]
    return [name for name in [*names, "fantom.log"] if (run.folder / name).is_file()]


def _metric_name(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def _milliseconds(stamp: str) -> int:
    return round(datetime.fromisoformat(stamp).timestamp() * 1000)
