"""One method's answer to one question, under a time limit, and kept for the next call."""

import argparse
import hashlib
import json
import sys
import time
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from loky import get_reusable_executor

from fantom_cli import discover, registry
from fantom_cli.command.job import ending
from fantom_cli.core.method import Method
from fantom_cli.result import Result
from fantom_cli.store.record import write_json
from real_data.questions import Question

Outcome = dict[str, Any]  # a run's status, and its figures or its reason


@dataclass(frozen=True)
class Entrant:
    name: str
    method: Method
    preset: dict[str, Any]
    code: str


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    case: Path  # its truth
    question: Question

    @property
    def data(self) -> Path:
        return self.case.with_suffix(".csv.gz")

    @property
    def place(self) -> str:
        """Among the stored outcomes."""
        name = f"{self.case.stem}.{self.question.name}"
        return "/".join([self.entrant.name, *self.case.parts[-3:-1], name])

    @property
    def key(self) -> str:
        settings = json.dumps([self.entrant.code, self.entrant.preset]).encode()
        files = self.case.read_bytes() + self.data.read_bytes()
        return hashlib.sha256(settings + files).hexdigest()


def answer(run: Run) -> Outcome:
    """In the worker."""

    def fit(frame: pd.DataFrame, **given: Any) -> Result:
        settings = run.entrant.preset | given
        return discover(frame, run.entrant.method, "auto", progress=False, **settings)

    try:
        truth = json.loads(run.case.read_text("utf-8"))
        return {"status": "finished", "scores": run.question.ask(fit, pd.read_csv(run.data), truth)}
    except Exception as error:
        return dict(ending(error))


def answer_in_time(run: Run, limit: float) -> Outcome:
    """One worker serves many runs, so each library is loaded once. It is killed at the limit."""
    worker = get_reusable_executor(max_workers=1, timeout=None)
    worker.submit(registry.name_of, run.entrant.method).result()  # its start-up is not counted
    started = time.monotonic()
    try:
        outcome = worker.submit(answer, run).result(limit)
    except TimeoutError:
        worker.shutdown(kill_workers=True)
        outcome = {"status": "timed_out", "reason": f"The limit of {limit:g} s passed."}
    except BrokenProcessPool:
        outcome = {"status": "failed", "reason": "Its process died."}
    except KeyboardInterrupt:
        worker.shutdown(kill_workers=True)
        raise
    return outcome | {"seconds": round(time.monotonic() - started, 1), "limit": limit}


def settle(run: Run, options: argparse.Namespace) -> Outcome:
    """As in a sweep: a result stands, a time-out until the limit grows, and a fault is retried."""
    path, key = options.into / "runs" / f"{run.place}.json", run.key
    stored = json.loads(path.read_text("utf-8")) if path.exists() else {"status": "not_run"}
    if options.no_fit:
        return stored | {"outdated": stored.get("key", key) != key}
    stands = stored["status"] in ("finished", "not_converged") or (
        stored["status"] == "timed_out" and stored["limit"] >= options.time_limit
    )
    if stands and stored["key"] == key:
        return stored
    outcome = answer_in_time(run, options.time_limit) | {"key": key}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(outcome, path)
    said = " ".join(f"{score:.1f}" for score in outcome.get("scores", ())) or outcome["reason"]
    print(f"{run.place}: {outcome['status']} in {outcome['seconds']} s: {said}", file=sys.stderr)
    return outcome
