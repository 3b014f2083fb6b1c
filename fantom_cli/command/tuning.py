"""Tuning each method on some of a sweep's data, with an equal budget, to report on the rest."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fantom_cli.command.config import Job, Tuning
from fantom_cli.command.grids import Overrides, key_of, without
from fantom_cli.comparison.scores import LOWER_IS_BETTER
from fantom_cli.comparison.trials import CASE_KEYS, TUNING, as_label
from fantom_cli.core.errors import InputError
from fantom_cli.core.extras import needs

LAGS = (1, 2, 3, 5, 10)  # for a method that does not find its own delays
RANDOM_TRIALS = 4  # before the Parzen estimator takes over; its usual 10 would be the whole budget

Read = Callable[[Overrides], Job]
Send = Callable[[Sequence[Overrides]], Sequence[float | None]]


class _Search:
    """Of one row of the table. The first trial has the method's defaults."""

    def __init__(self, runs: list[Overrides], read: Read) -> None:
        with needs("optuna", "tuning.split"):
            import optuna
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        job = read(runs[0])
        self.unit, self.job, self.runs = _unit(runs, job), job, runs
        self.sign = -1 if job.handling.objective.endswith(LOWER_IS_BETTER) else 1
        method = job.request.method
        space = {f"method.{name}": values for name, values in method.tunes.items()}
        self.space = {key: own for key, own in space.items() if key not in map(key_of, runs[0])}
        if space and "delays" not in method.honours and job.request.options.max_lag == "auto":
            self.space["max_lag"] = LAGS
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=0)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.scores: dict[Overrides, tuple[int, float]] = {}  # the runs scored, and their mean

    def split(self, share: float) -> tuple[list[Overrides], list[Overrides]]:
        """The runs to tune on, from evenly spaced cases, and the others."""
        units = [tuple(line for line in run if key_of(line) in self.unit) for run in self.runs]
        distinct = [*dict.fromkeys(units)]
        count = int(np.clip(round(share * len(distinct)), 1, len(distinct) - 1))
        chosen = {distinct[at * len(distinct) // count] for at in range(count)}
        pairs = [*zip(self.runs, units, strict=True)]
        return [r for r, unit in pairs if unit in chosen], [r for r, u in pairs if u not in chosen]

    def ask(self) -> tuple[Any, Overrides]:
        if not self.scores:
            return None, ()
        trial = self.study.ask()
        places = {key: trial.suggest_int(key, 0, len(own) - 1) for key, own in self.space.items()}
        return trial, tuple(f"{key}={as_label(self.space[key][at])}" for key, at in places.items())

    def tell(self, trial: Any, settings: Overrides, values: Sequence[float | None]) -> None:
        """Settings that fail on more cases than others lose."""
        finished = [value for value in values if value is not None]
        score = len(finished), self.sign * fmean(finished or [0])
        count, mean = self.scores.setdefault(settings, score)
        if trial is not None:
            self.study.tell(trial, mean if count == max(self.scores.values())[0] else -np.inf)

    def best(self) -> Overrides:
        if self.scores and not max(self.scores.values())[0]:
            name, objective = self.job.request.name, self.job.handling.objective
            raise InputError(f"{name} cannot be tuned, as none of its trials gave {objective}.")
        return max(self.scores, key=self.scores.__getitem__, default=())


def tuned(runs: Sequence[Overrides], tuning: Tuning, read: Read, send: Send) -> list[Overrides]:
    """The runs outside the tuning split, each with its method's best settings."""
    rows: dict[Overrides, list[Overrides]] = {}
    for run in runs:
        in_suite = "dataset.case" in map(key_of, run)
        rows.setdefault(without(run, "seed", *CASE_KEYS[: 1 if in_suite else 2]), []).append(run)
    assert tuning.split
    searches = [_Search(own, read) for own in rows.values()]
    splits = {search: search.split(tuning.split) for search in searches}
    for _ in range(tuning.trials):
        asked = {search: search.ask() for search in searches if search.space}
        tried = {
            search: [_with(run, (*settings, f"+{TUNING}=true")) for run in splits[search][0]]
            for search, (_, settings) in asked.items()
            if settings not in search.scores
        }
        batch = [run for own in tried.values() for run in own]
        values = dict(zip(batch, send(batch) if batch else (), strict=True))
        for search, (trial, settings) in asked.items():
            search.tell(trial, settings, [values[run] for run in tried.get(search, ())])
    return [_with(run, search.best()) for search in searches for run in splits[search][1]]


def _with(run: Overrides, settings: Overrides) -> Overrides:
    return (*without(run, *map(key_of, settings)), *settings)


def _unit(runs: list[Overrides], job: Job) -> tuple[str, ...]:
    """The keys that give other data. Seeds do so only where the data are simulated."""
    for keys in [CASE_KEYS, *[("seed",)] * job.source.simulated]:
        if len({tuple(line for line in run if key_of(line) in keys) for run in runs}) > 1:
            return keys
    raise InputError("tuning.split needs two cases or files, or two seeds of simulated data.")
