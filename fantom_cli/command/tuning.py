"""Tuning each method on some of a sweep's data, with an equal budget, to report on the rest."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from fantom_cli.command.arguments import Overrides, key_of, without
from fantom_cli.command.config import Job, Tuning
from fantom_cli.comparison.scores import LOWER_IS_BETTER
from fantom_cli.comparison.trials import CASE_KEYS, TUNING, as_label
from fantom_cli.core.errors import InputError
from fantom_cli.core.extras import needs

LAGS = (1, 2, 3, 5, 10)  # for a method that does not find its own delays
RANDOM_TRIALS = 4  # before the Parzen estimator takes over; its usual 10 would be the whole budget

Read = Callable[[Overrides], Job]
Send = Callable[[Sequence[Overrides]], Mapping[Overrides, float | None]]


class _Search:
    """The search for the settings of one row of the table. Its first trial has the defaults."""

    def __init__(self, runs: list[Overrides], job: Job, share: float) -> None:
        with needs("optuna", "tuning.split"):
            import optuna
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.job = job
        self.tuning_runs, self.reported_runs = _split(runs, job, share)
        self.sign = -1 if job.handling.objective.endswith(LOWER_IS_BETTER) else 1
        method = job.request.method
        space = {f"method.{name}": values for name, values in method.tunes.items()}
        self.space = {key: space[key] for key in space if key not in map(key_of, runs[0])}
        if space and "delays" not in method.honours and job.request.options.max_lag == "auto":
            self.space["max_lag"] = LAGS
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=0)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.scores: dict[Overrides, tuple[int, float]] = {}  # the runs scored, and their mean

    def ask(self) -> tuple[Any, Overrides]:
        if not self.scores:
            return None, ()
        trial = self.study.ask()
        return trial, tuple(
            f"{key}={as_label(values[trial.suggest_int(key, 0, len(values) - 1)])}"
            for key, values in self.space.items()
        )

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
    searches = [_Search(row, read(row[0]), tuning.split) for row in rows.values()]
    for _ in range(tuning.trials):
        asked = {search: search.ask() for search in searches if search.space}
        tried = {
            search: [_with(run, (*settings, f"+{TUNING}=true")) for run in search.tuning_runs]
            for search, (_, settings) in asked.items()
            if settings not in search.scores
        }
        objectives = send([run for batch in tried.values() for run in batch]) if tried else {}
        for search, (trial, settings) in asked.items():
            search.tell(trial, settings, [objectives[run] for run in tried.get(search, ())])
    return [_with(run, search.best()) for search in searches for run in search.reported_runs]


def _with(run: Overrides, settings: Overrides) -> Overrides:
    return (*without(run, *map(key_of, settings)), *settings)


def _split(runs: list[Overrides], job: Job, share: float) -> tuple[list[Overrides], ...]:
    """The runs to tune on, from evenly spaced cases, and the others.

    Seeds count as cases where the data are simulated, and there are no others.
    """
    for keys in [CASE_KEYS, ("seed",)] if job.source.simulated else [CASE_KEYS]:
        case = {run: tuple(line for line in run if key_of(line) in keys) for run in runs}
        if len(cases := list(dict.fromkeys(case.values()))) > 1:
            count = int(np.clip(round(share * len(cases)), 1, len(cases) - 1))
            chosen = {cases[place * len(cases) // count] for place in range(count)}
            tuning_runs = [run for run in runs if case[run] in chosen]
            return tuning_runs, [run for run in runs if case[run] not in chosen]
    raise InputError("tuning.split needs two cases or files, or two seeds of simulated data.")
