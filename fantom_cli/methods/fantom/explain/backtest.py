"""The model run freely over rows that its weights were not fitted to, and what that allows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.fit.free_run import LONGEST_RUN, Runs, affordable
from fantom_cli.methods.fantom.fit.mechanisms import Mechanisms
from fantom_cli.methods.fantom.fit.outline import FOLDS, Recording
from fantom_cli.methods.fantom.model.trust import LEAST_COVERED, Failure

_HORIZONS = np.array([1, 2, 5, 10, 20, 50, 100, LONGEST_RUN])
_EXACT, _DRAWN = 8, 40  # chains: a reading lies among 40 others in 95% of cases
_WORK = 1e6  # features times origins times rows: about a quarter of a second
_ORIGINS, _SHORT_RUN = 20, 5
# A replay fails at so many times a constant's error, or under `LEAST_COVERED`, by so many
# standard errors.
_WORSE, _ERRORS = 1.2, 2.0
_RUNAWAY = 10 * _WORSE  # a few runs that leave for good would hide in the spread between runs
_SLIGHT = 0.01  # of a variable's deviation: where it stands still, a constant has no error at all

_BACKTEST = {"variable": "int64", "horizon": "int64", "skill": float, "covered": float}
_FREE_RUN = {"variable": "int64", "row": "int64", "value": float, "low": float, "high": float}


class Backtest(NamedTuple):
    tables: dict[str, Table]  # `backtest`, and in `free_run` one run of each variable
    failures: list[Failure]


class _Replay(NamedTuple):
    refits: Sequence[Refit]
    runs: Runs
    ends: np.ndarray  # (1 + horizons,) a horizon pools the steps since the one before
    bands: np.ndarray  # (3, steps, refits, runs) the mean, and the ends of the band


def backtest(found: Mechanisms, recording: Recording, series: Series) -> Backtest:
    """The inputs and the regimes are as they were."""
    scores: list[pd.DataFrame] = []
    shown = pd.DataFrame(columns=[*_FREE_RUN])
    for replay in _replays(found, recording):
        scores += _scores(replay, recording)
        shown = max(shown, _longest_run(replay, recording, series), key=len)
    judged = _judged(pd.concat(scores)) if scores else pd.DataFrame(columns=[*_BACKTEST, "fails"])
    tables = {
        "backtest": judged[[*_BACKTEST]].astype(_BACKTEST).round(3),
        "free_run": shown.astype(_FREE_RUN),
    }
    tables["free_run"]["row"] = series.input_rows[tables["free_run"]["row"]]
    for table in tables.values():
        table["variable"] = np.array(series.names)[table["variable"]]
    return Backtest({name: dict(tables[name].items()) for name in tables}, _failures(judged))


def _replays(found: Mechanisms, recording: Recording) -> Iterator[_Replay]:
    """Of each regime. Short runs are cheap, and say little each, so there are more of them."""
    free = [r.mechanism for r in found.refits if r.mechanism.variable not in recording.inputs]
    origins, longest = affordable(sum(len(m.weights) for m in free), _WORK, _ORIGINS)
    tiers = (_SHORT_RUN, max(origins, origins * longest // _SHORT_RUN // 8)), (longest, origins)
    for regime, places in enumerate(found.places):
        places = np.delete(places, recording.inputs)
        refits, done = [found.refits[at] for at in places[places >= 0]], 0
        reach = max([1, *(lag for refit in refits for _, lag in refit.mechanism.links)])
        for steps, count in tiers:
            if not refits or not (runs := Runs.of(recording, regime, reach, count, steps)):
                break
            if len(horizons := _HORIZONS[(done < _HORIZONS) & (len(runs.rows) >= _HORIZONS)]):
                runs = runs.first(horizons[-1])
                paths = runs.paths(refits, recording.readings, _EXACT, _DRAWN, recording.device)
                drawn = paths[..., _EXACT:]
                bands = np.array([paths[..., :_EXACT].mean(3), drawn.min(3), drawn.max(3)])
                yield _Replay(refits, runs, np.append(done, horizons), bands)
                done = horizons[-1]


def _scores(replay: _Replay, recording: Recording) -> Iterator[pd.DataFrame]:
    """The summed squared errors and the covered rows, for each variable, horizon and run."""
    (refits, runs, ends, bands), readings = replay, recording.readings
    # Runs that overlap tell less than their number.
    apart = np.minimum(1, runs.counts.sum() / ends[1:] / len(runs.folds))
    keys = {
        "horizon": ends[1:].repeat(len(runs.folds)),
        "independent": apart.repeat(len(runs.folds)),
    }
    for at, (mechanism, *_) in enumerate(refits):
        sensor, column = readings.sensors[mechanism.variable], readings.values[mechanism.variable]
        seen = readings.seen[mechanism.variable] & runs.counts
        folds = recording.folds[seen]
        parts = np.array([np.bincount(folds, column[seen], FOLDS), np.bincount(folds, None, FOLDS)])
        totals, counts = parts.sum(1, keepdims=True) - parts  # of the other folds
        # An outlier would outweigh all other readings, for the model and for its rivals alike.
        real = column[runs.rows].clip(*mechanism.span[::2])
        last = column[runs.rows[0] - 1].clip(*mechanism.span[::2])
        mean, low, high = bands[:, :, at]
        guesses = {"model": mean, "constant": (totals / counts.clip(1))[runs.folds], "last": last}
        terms = {
            name: np.square((guess - real) / sensor.deviation) + _SLIGHT**2
            for name, guess in guesses.items()
        }
        slack = 0 if sensor.is_switch else np.sqrt(3) * sensor.resolution  # half a sensor's step
        terms |= {"covered": (low - slack <= real) & (real <= high + slack), "rows": np.ones(1)}
        weights = 1.0 * (runs.inside & seen[runs.rows])
        sums = {name: np.add.reduceat(terms[name] * weights, ends[:-1]).ravel() for name in terms}
        yield pd.DataFrame({"variable": mechanism.variable} | keys | sums)[sums["rows"] > 0]


def _judged(scores: pd.DataFrame) -> pd.DataFrame:
    """For each variable and horizon: the skill, the coverage, and whether it clearly fails."""
    model, constant = np.sqrt(scores["model"]), _WORSE * np.sqrt(scores["constant"])
    scores = scores.assign(
        excess=(model - constant) / (model + constant), share=scores["covered"] / scores["rows"]
    )
    groups = scores.groupby(["variable", "horizon"])
    sums, by_run = groups.sum(), groups[["excess", "share"]]
    means = by_run.mean()
    margin = _ERRORS * by_run.std().div(np.sqrt(sums["independent"]), axis=0)
    error, covered = np.sqrt(sums["model"] / sums["constant"]), sums["covered"] / sums["rows"]
    is_worse = (means["excess"] > margin["excess"]) & (error > _WORSE) | (error > _RUNAWAY)
    is_missed = np.maximum(means["share"], covered) + margin["share"] < LEAST_COVERED
    skill = 1 - np.sqrt(sums["model"] / np.minimum(sums["constant"], sums["last"]))
    columns = {"skill": skill, "covered": covered, "error": error, "fails": is_worse | is_missed}
    return pd.DataFrame(columns).reset_index()


def _failures(judged: pd.DataFrame) -> list[Failure]:
    """Each variable's first, if it has any."""
    judged = judged.assign(trusted=judged.groupby("variable")["horizon"].shift(fill_value=0))
    firsts = judged[judged["fails"].astype(bool)].drop_duplicates("variable")
    return [
        Failure(*(line[name] for name in Failure._fields)) for line in firsts.to_dict("records")
    ]


def _longest_run(replay: _Replay, recording: Recording, series: Series) -> pd.DataFrame:
    """The last of the longest runs, whatever its error, with the sensors' artefacts put back."""
    refits, runs, _, bands = replay
    lengths = runs.inside.sum(0)
    run = np.flatnonzero(lengths == lengths.max())[-1]
    variables = np.repeat([refit.mechanism.variable for refit in refits], lengths[run])
    rows = np.tile(runs.rows[: lengths[run], run], len(refits))
    added = series.values[rows, variables] - recording.readings.values[variables, rows]
    sensors = [recording.readings.sensors[variable] for variable in variables]
    added = np.where([s.artefact.is_present for s in sensors], np.nan_to_num(added), 0)
    values = added + bands[:, : lengths[run], :, run].mT.reshape(3, -1)
    columns = variables, rows, *values.clip(*np.array([(s.lowest, s.highest) for s in sensors]).T)
    return pd.DataFrame(dict(zip(_FREE_RUN, columns, strict=True)))
