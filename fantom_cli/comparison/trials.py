"""The jobs of sweeps, read from their summaries. A run's folder adds to that, if it is at hand."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fantom_cli import registry
from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import unescape
from fantom_cli.store.identity import INCIDENTAL
from fantom_cli.store.index import StoredRun
from fantom_cli.store.record import Record, records_in

SUMMARY = "sweep_summary"
JOB_COLUMNS = ("job", "overrides", "status", "reused", "reason", "folder")
# A value may hold spaces, so it runs up to the next key that stands outside quotes.
OVERRIDE = re.compile(
    r"""[+~]*([\w.@/-]+)(?:=((?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.)*?))?"""
    r"(?= [+~]*[\w.@/-]+=| ~|$)"
)
CASE_KEYS = ("dataset.case", "dataset.path")  # the first that a run has names its case
TUNING = "_tuning"  # among the overrides of a run that only served to choose settings
UNKNOWN = "default"  # a setting that was not typed, of a run whose record is gone


class Trial(NamedTuple):
    settings: dict[str, str]  # without the seed, and those that leave the answer as it is
    seed: str
    status: str
    reason: str
    metrics: dict[str, float]
    record: Record  # empty where the run's folder is gone
    started: str
    objective: str  # if one was typed
    case: str = ""  # where a row holds several

    def in_suite(self) -> "Trial":
        """With its case taken out of its settings, so that one row gathers all cases."""
        for key in CASE_KEYS:
            if self.settings.get(key, "") not in ("", "null", UNKNOWN):
                return self._replace(settings=self.settings | {key: "all"}, case=self.settings[key])
        return self


def summaries_in(folder: Path) -> list[Path]:
    """Of the sweep in `folder`, or else of those in its subfolders."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    pattern = f"{SUMMARY}*.csv"
    if found := sorted(folder.glob(pattern)) or sorted(folder.glob(f"*/{pattern}")):
        return found
    raise InputError(f"{folder} holds no {SUMMARY}.csv, which a sweep writes when it ends.")


def read_trials(summaries: Sequence[Path]) -> tuple[list[Trial], list[Trial]]:
    """Those to report, and those that served the tuning.

    Each of the first has every setting that any of them was given, so that they can be compared.
    """
    listed = [trial for path in summaries for trial in _read(path) if trial.status != "checked"]
    trials = [trial for trial in listed if TUNING not in trial.settings]
    keys = dict.fromkeys(["method", *(key for trial in trials for key in trial.settings)])
    # A job that ended before it had a record shares that of another seed.
    records = {str(trial.settings): trial.record for trial in trials if trial.record}

    def setting(trial: Trial, key: str) -> str:
        record = trial.record or records.get(str(trial.settings), {})
        return trial.settings.get(key) or _recorded(record, key)

    # Two methods may have a setting of one name, such as `alpha`, that means different things.
    typed = {(setting(trial, "method"), key) for trial in trials for key in trial.settings}

    def completed(trial: Trial) -> Trial:
        method = setting(trial, "method")
        foreign = [key for key in keys if key.startswith("method.") and (method, key) not in typed]
        settings = {key: "" if key in foreign else setting(trial, key) for key in keys}
        return trial._replace(settings=settings)

    return list(map(completed, trials)), [run for run in listed if TUNING in run.settings]


def read_overrides(line: str) -> dict[str, str]:
    return {key: as_label(value) for key, value in OVERRIDE.findall(line)}


def as_label(value: Any) -> str:
    """One spelling for a value, whether it was typed or recorded."""
    if isinstance(value, list):
        return f"[{','.join(map(as_label, value))}]"
    text = str(value)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    if text.lower() in ("true", "false", "none", "null"):
        return text.lower() if value is not None else "null"
    if re.fullmatch(r"-?\d*\.\d*(e[+-]?\d+)?|-?\d+e[+-]?\d+", text):
        with suppress(ValueError):
            return repr(float(text)).removesuffix(".0")
    return text


def _read(path: Path) -> Iterator[Trial]:
    try:
        table = pd.read_csv(path, dtype=str, na_filter=False).rename(columns=unescape)
        jobs = table[list(JOB_COLUMNS)].map(unescape).to_dict("records")
        scores = table.drop(columns=list(JOB_COLUMNS)).to_numpy().tolist()
        names = table.columns.drop(list(JOB_COLUMNS))
        numbers = [{n: float(v) for n, v in zip(names, line, strict=True) if v} for line in scores]
    except (KeyError, ValueError):
        raise InputError(f"{path} is not a summary as a sweep writes it.") from None
    defaults = registry.read_conf("config.yaml")
    written = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
    for job, metrics in zip(jobs, numbers, strict=True):
        typed = read_overrides(job["overrides"])
        metrics = metrics if job["status"] == "finished" else {}
        record = _record(path, job, metrics)
        seed = typed.pop("seed", None) or str(record.get("config", defaults)["seed"])
        yield Trial(
            {k: v for k, v in typed.items() if k.partition(".")[0] not in INCIDENTAL},
            seed,
            job["status"],
            job["reason"],
            metrics,
            record,
            record.get("started", written),
            typed.get("objective", ""),
        )


def _record(summary: Path, job: Mapping[str, str], metrics: Mapping[str, float]) -> Record:
    """`folder` is relative to where the sweep was typed, which is some folder above it."""
    above = summary.resolve().parents
    folders = [above[0] / Path(job["folder"]).name, *(root / job["folder"] for root in above)]
    for folder in folders:
        for record in records_in(folder):
            # The metrics must match, since a later sweep may have put another run there.
            with suppress(OSError, ValueError):
                run = StoredRun(folder, record)
                if run.status == job["status"] and run.metrics == metrics:
                    return record
    return {}


def _recorded(record: Record, key: str) -> str:
    """Empty for a setting that the run does not have, such as another method's."""
    if not record:
        return UNKNOWN
    value = record["config"]
    for part in key.split("."):
        if not isinstance(value, dict) or part not in value:
            return ""
        value = value[part]
    return as_label(value["name"] if key in ("method", "dataset") else value)
