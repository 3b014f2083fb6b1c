"""The model run freely over rows that its weights were not fitted to, and what that allows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.fit.free_run import LONGEST_RUN, Runs
from fantom_cli.methods.fantom.fit.outline import FOLDS, Recording
from fantom_cli.methods.fantom.model.trust import LEAST_COVERED, Failure
from fantom_cli.methods.fantom.structure.mechanisms import Mechanisms

_HORIZONS = np.array([1, 2, 5, 10, 20, 50, 100, LONGEST_RUN])
_EXACT, _DRAWN = 8, 40  # chains: a reading lies among 40 others in 95% of cases
_WORK = 2e6  # features times origins times rows, about half a second
_ORIGINS, _SHORT_RUN = (12, 30), 5
# A replay fails at so many times a constant's error, or under `LEAST_COVERED`, by so many
# standard errors.
_WORSE, _ERRORS = 1.2, 2.0


class Backtest(NamedTuple):
    tables: dict[str, Table]  # `backtest`, and in `free_run` one run of each variable
    failures: list[Failure]


def backtest(found: Mechanisms, recording: Recording, names: Sequence[str]) -> Backtest:
    """The inputs and the regimes are as they were. A horizon pools the rows since the one before."""
    free = [own for own in found.refits if own.mechanism.variable not in recording.inputs]
    affordable = _WORK / max(1, sum(len(own.mechanism.weights) for own in free))
    origins = int(np.clip(affordable / LONGEST_RUN, *_ORIGINS))
    longest = int(np.clip(affordable / origins, 4 * _SHORT_RUN, LONGEST_RUN))
    scores, shown = [], pd.DataFrame(columns=["variable", "row", "value", "low", "high"])
    for regime, places in enumerate(found.places):
        refits = [
            found.refits[at] for v, at in enumerate(places) if at >= 0 and v not in recording.inputs
        ]
        reach = max((lag for own in refits for _, lag in own.mechanism.links), default=1)
        done = 0  # Short runs are cheap, and say little each, so there are more of them.
        for steps, count in (
            (_SHORT_RUN, origins * longest // _SHORT_RUN // 4),
            (longest, origins),
        ):
            runs = Runs.of(recording, regime, max(1, reach), count, steps) if refits else None
            if (
                runs
                and (horizons := _HORIZONS[(done < _HORIZONS) & (len(runs.rows) >= _HORIZONS)]).size
            ):
                paths = runs.paths(refits, recording.readings, _EXACT, _DRAWN, recording.device)
                drawn = paths[..., _EXACT:]
                told = np.array([paths[..., :_EXACT].mean(3), drawn.min(3), drawn.max(3)])
                scores += _scores(told, np.append(done, horizons), refits, runs, recording)
                shown, done = max(shown, _longest_run(told, refits, runs), key=len), horizons[-1]
    table = _judged(pd.concat(scores)) if scores else pd.DataFrame(columns=[*_COLUMNS, "fails"])
    failures = []
    for variable, own in table.groupby("variable"):
        if own["fails"].any():
            first = own.iloc[at := int(own["fails"].argmax())]
            trusted = int(own["horizon"].iloc[at - 1]) if at else 0
            failures.append(
                Failure(variable, int(first["horizon"]), trusted, first["error"], first["covered"])
            )
    tables = {
        "backtest": table[_COLUMNS]
        .astype({"horizon": "int64", "skill": float, "covered": float})
        .round(3),
        "free_run": shown.astype({"row": "int64", "value": float, "low": float, "high": float}),
    }
    named = {
        name: dict(own.assign(variable=np.array(names)[own["variable"].astype(int)]).items())
        for name, own in tables.items()
    }
    return Backtest(named, failures)


_COLUMNS = ["variable", "horizon", "skill", "covered"]


def _scores(
    told: np.ndarray, ends: np.ndarray, refits: Sequence[Refit], runs: Runs, recording: Recording
) -> Iterator[pd.DataFrame]:
    """Sums for each variable, horizon and run, from the mean and the band (3, steps, refits, runs)."""
    readings, firsts, horizons = recording.readings, ends[:-1], ends[1:]
    for at, variable in enumerate(own.mechanism.variable for own in refits):
        sensor, column = readings.sensors[variable], readings.values[variable]
        seen = readings.seen[variable] & runs.counts
        parts = np.array(
            [np.bincount(recording.folds[seen], w, FOLDS) for w in (column[seen], None)]
        )
        others = parts.sum(1, keepdims=True) - parts
        constant = (others[0] / others[1].clip(1))[runs.folds]
        # A wild reading would outweigh all others, for the model and for its rivals alike.
        least, _, most = refits[at].mechanism.span
        real, (mean, low, high) = column[runs.rows].clip(least, most), told[:, :, at]
        misses = {
            "model": mean,
            "constant": constant,
            "last": column[runs.rows[0] - 1].clip(least, most),
        }
        sums = {name: np.square((own - real) / sensor.deviation) for name, own in misses.items()}
        slack = np.sqrt(3) * sensor.resolution * (not sensor.is_switch)  # half of a sensor's step
        sums |= {"covered": (low - slack <= real) & (real <= high + slack), "rows": 1.0}
        counts = (runs.inside & seen[runs.rows])[: horizons[-1]]
        sums = {
            name: np.add.reduceat(
                np.broadcast_to(own, real.shape)[: horizons[-1]] * 1.0 * counts, firsts
            ).ravel()
            for name, own in sums.items()
        }
        # Runs that overlap tell less than their number.
        apart = np.minimum(1, runs.counts.sum() / horizons / len(runs.folds))
        where = {"horizon": horizons, "independent": apart}
        where = {name: own.repeat(len(runs.folds)) for name, own in where.items()}
        yield pd.DataFrame({"variable": variable} | where | sums).query("rows > 0")


def _judged(scores: pd.DataFrame) -> pd.DataFrame:
    """A line for each variable and horizon."""
    model, constant = np.sqrt(scores["model"]), _WORSE * np.sqrt(scores["constant"])
    scores = scores.assign(
        excess=(model - constant) / (model + constant + 1e-12),
        share=scores["covered"] / scores["rows"],
    )
    groups = scores.groupby(["variable", "horizon"])
    table, means, spread = (
        groups.sum(),
        groups[["excess", "share"]].mean(),
        groups[["excess", "share"]].std(),
    )
    margin = _ERRORS * spread.div(np.sqrt(table["independent"]), axis=0)
    tiny = 1e-12 * table["rows"]
    error = np.sqrt((table["model"] + tiny) / (table["constant"] + tiny))
    covered = table["covered"] / table["rows"]
    is_worse = (means["excess"] > margin["excess"]) & (error > _WORSE)
    is_missed = np.maximum(means["share"], covered) + margin["share"] < LEAST_COVERED
    # A few runs that leave for good would hide in the spread between runs.
    has_run_away = error > 10 * _WORSE
    rival = np.minimum(table["constant"], table["last"])
    skill = 1 - np.sqrt((table["model"] + tiny) / (rival + tiny))
    columns = {"skill": skill, "covered": covered, "error": error}
    return pd.DataFrame(columns | {"fails": is_worse | is_missed | has_run_away}).reset_index()


def _longest_run(told: np.ndarray, refits: Sequence[Refit], runs: Runs) -> pd.DataFrame:
    """The last of the longest, and not the best."""
    lengths = runs.inside.sum(0)
    run = np.flatnonzero(lengths == lengths.max())[-1]
    values = told[:, : lengths[run], :, run].mT.reshape(3, -1)
    variables = np.repeat([own.mechanism.variable for own in refits], lengths[run])
    rows = np.tile(runs.rows[: lengths[run], run], len(refits))
    return pd.DataFrame(
        {"variable": variables, "row": rows} | dict(zip(("value", "low", "high"), values))
    )
