"""A forecast: the user's rows to come put to the model, and its paths in the user's terms."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError, OpenAnswerWarning
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.explain.forecast import EXACT_CHAINS, forecast
from fantom_cli.methods.fantom.model.calendar import seconds_of
from fantom_cli.methods.fantom.model.readings import Sensor
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import constants
from fantom_cli.pipeline.interventions import require_count, stored_model, warn_of_failures
from fantom_cli.pipeline.user_terms import Prepared, prepare_frame

MOST_VALUES = 300_000  # rows times variables, each in 400 chains: 1 GB
_LONGEST_BRIDGE = 300  # rows that are run through a gap in time, by when the past has faded
_RECENT = 30  # stamps, from which a calendar's step is told


class Forecast(NamedTuple):
    table: pd.DataFrame  # as `Result.forecast` returns it
    history: Series  # as it was written, in time order
    time: np.ndarray  # (table's rows,) stamps, or without them the places after the history

    def with_stamps(self) -> pd.DataFrame:
        """As `forecast.csv` has it. A variable that is called `time` keeps that name."""
        table = self.table.reset_index(drop=True)
        table.insert(0, "time" + "_" * ("time" in table), self.time)
        return table


class _Future(NamedTuple):
    """The rows that are run. They are at the model's step, and leave no gap after the history."""

    n_rows: int
    time: np.ndarray | None  # (rows,)
    given: dict[str, np.ndarray]  # (rows,) of each input
    wanted: np.ndarray  # (user's rows,) each one's place
    labels: pd.Index | None  # the user's index
    skipped: np.ndarray | int = 0  # (rows,) before each, in gaps that are too long to run through


@limited_threads()
def forecast_of(
    result: Result,
    history: pd.DataFrame | np.ndarray | Dataset,
    future: pd.DataFrame | int,
    roles: Mapping[str, Any],
) -> Forecast:
    model, how = stored_model(result, needs_rows=True), Preparation.from_arrays(result.model)
    past = prepare_frame(result, history, **roles)
    if isinstance(future, pd.DataFrame):
        ahead = _given_rows(result, model, how, past.series, future, roles)
    elif isinstance(future, bool) or np.ndim(future):
        kind = type(future).__name__
        raise InputError(f"future must be a DataFrame or a number of rows, but its type is {kind}.")
    else:
        require_count("The number of rows to forecast", future, 1, MOST_VALUES)
        time = _continued(past.series, how, int(future))
        ahead = _Future(int(future), time, {}, np.arange(future), None)
    if ahead.n_rows * len(model.names) > MOST_VALUES:
        most = MOST_VALUES // len(model.names)
        raise InputError(f"A forecast of {len(model.names)} variables has at most {most:,} rows.")
    given = {model.names.index(n): own for n, own in ahead.given.items() if n in model.names}
    warn_of_failures(result, model, ahead.n_rows)
    _warn_of_inputs(result, model, ahead.given)
    paths = forecast(model, past.series, ahead.n_rows, given, seconds_of(ahead.time))
    columns = dict(_columns(result, _as_written(result, model, past, paths, ahead), ahead))
    time = past.series.n_rows + ahead.wanted if ahead.time is None else ahead.time[ahead.wanted]
    order = np.argsort(past.rows, kind="stable")
    stamps = past.rows[order] if past.series.time is None else past.series.time[past.rows[order]]
    written = Series(past.written.to_numpy()[order], tuple(past.written), stamps)
    return Forecast(
        pd.DataFrame(columns, time if ahead.labels is None else ahead.labels), written, time
    )


def _continued(past: Series, how: Preparation, n_rows: int) -> np.ndarray | None:
    """The stamps after the last: by months or working days if the latest went so, else by steps."""
    if past.time is None:
        return None
    recent, ahead = past.time[-_RECENT:], np.arange(1, n_rows + 1)
    if recent.dtype.kind != "M":
        return recent[-1] + ahead * (how.grid.step if how.grid else 1)
    if frequency := pd.DatetimeIndex(recent, freq="infer").freq:
        try:
            return pd.date_range(recent[-1], periods=n_rows + 1, freq=frequency)[1:].to_numpy()
        except (pd.errors.OutOfBoundsDatetime, ValueError) as error:
            raise InputError(f"The stamps of {n_rows:,} further rows are out of range.") from error
    if not how.grid or not how.grid.dated:
        return None
    return recent[-1] + np.round(ahead * how.grid.step * 1e6).astype("timedelta64[us]")


def _given_rows(
    result: Result,
    model: SwitchingModel,
    how: Preparation,
    past: Series,
    future: pd.DataFrame,
    roles: Mapping[str, Any],
) -> _Future:
    future = future.rename(columns=str)
    if str(roles.get("name_column") or how.roles.get("name_column")) not in future:  # not long
        # The other variables are emptied, so that they are neither read nor taken for a clock.
        others = [name for name in result.variables if name not in how.inputs]
        future = future.assign(**dict.fromkeys(others, np.nan))
    absent = [key for key, own in roles.items() if key.endswith("_column") and own not in future]
    read = prepare_frame(result, future, **{k: v for k, v in roles.items() if k not in absent})
    series = read.series
    if series.recording is not None:
        last = series.recording[0] if past.recording is None else past.recording[-1]
        if (series.recording != last).any():
            raise InputError(
                f"The rows to come must be of one recording, the history's last: {str(last)!r}."
            )
    if missing := [name for name in how.inputs if not _has_readings(series, name)]:
        raise InputError(f"The rows to come lack the input {listing(list(map(repr, missing)))}.")
    places, skipped = np.arange(series.n_rows), np.zeros(series.n_rows)
    time = _continued(past, how, series.n_rows)
    if series.time is not None and past.time is not None and how.grid:
        places, time, skipped = _after(past, series, how.grid.step)
    given = {}
    stepped = {
        n for n, sensor in zip(model.names, model.sensors, strict=True) if len(sensor.levels)
    }
    for name in how.inputs:
        column = pd.Series(series.select([name]).values[:, 0], places).reindex(
            range(places[-1] + 1)
        )
        is_stepped = name in stepped or column.nunique() <= len(column) / 10
        given[name] = (column.ffill() if is_stepped else column.interpolate()).bfill().to_numpy()
    return _Future(places[-1] + 1, time, given, places[read.rows], read.written.index, skipped)


def _has_readings(series: Series, name: str) -> bool:
    return name in series.names and bool(np.isfinite(series.select([name]).values).any())


def _after(past: Series, future: Series, step: float) -> tuple[np.ndarray, ...]:
    """Each future row's place among rows that bridge its gaps; their stamps and `skipped`."""
    assert past.time is not None and future.time is not None
    is_dated = future.time.dtype.kind == "M"
    if is_dated != (past.time.dtype.kind == "M") or future.time[0] <= past.time[-1]:
        raise InputError(
            f"The rows to come begin at {future.time[0]}, which is not after the history's last "
            f"row, at {past.time[-1]}. If day and month were exchanged, give day_first."
        )
    unit = np.timedelta64(round(step * 1e6), "us") if is_dated else step
    steps = np.diff(np.append(past.time[-1:], future.time)) / unit
    usual = max(1.5, 1.1 * (np.diff(past.time[-_RECENT:]) / unit).max(initial=0))  # as a weekend
    opens = np.isin(np.arange(future.n_rows), (0, *future.breaks)) & (steps > usual)
    places = np.where(opens, steps.round().clip(1, _LONGEST_BRIDGE), 1).astype(int).cumsum() - 1
    following = np.searchsorted(places, rows := np.arange(places[-1] + 1))
    skipped = (opens * (steps.round() - _LONGEST_BRIDGE).clip(0)).cumsum()[following]
    return places, future.time[following] - (places[following] - rows) * unit, skipped


def _warn_of_inputs(result: Result, model: SwitchingModel, given: Mapping[str, np.ndarray]) -> None:
    if free := [repr(model.names[own]) for own in model.inputs if model.names[own] not in given]:
        message = (
            f"No values were given for the inputs ({listing(free)}), so they are forecast too, "
            "which was not backtested. Give the rows to come in place of their number."
        )
        warnings.warn(message, OpenAnswerWarning, stacklevel=5)
    ranges = {name: (value, value) for name, value in constants(result.model).items()}
    ranges |= dict(zip(model.names, model.ranges().T, strict=True))
    for name, values in given.items():
        low, high = ranges[name]
        beyond = np.abs(values - values.clip(low, high))
        if np.mean(beyond > 0) > 0.1 or beyond.max() > (high - low) / 2:
            message = (
                f"The input {name!r} leaves its fitted range ({low:.4g} to {high:.4g}) often or "
                "far, where the mechanisms are a guess."
            )
            warnings.warn(message, OpenAnswerWarning, stacklevel=5)


def _as_written(
    result: Result, model: SwitchingModel, past: Prepared, paths: np.ndarray, ahead: _Future
) -> dict[str, np.ndarray]:
    """Each column's paths (rows, chains), with totals, baselines and derived columns restored."""
    how = Preparation.from_arrays(result.model)
    found, order = {}, np.argsort(past.rows, kind="stable")
    for name, sensor, own in zip(model.names, model.sensors, paths.swapaxes(0, 1), strict=True):
        if not sensor.artefact.is_present:
            own[:, EXACT_CHAINS:] = sensor.possible(own[:, EXACT_CHAINS:])
        written = past.written[name].iloc[order]
        if name in how.baselines and name not in how.totals:
            modelled = past.series.select([name]).values[past.rows[order], 0]
            own += (written - modelled).ffill().fillna(0).iloc[-1]
        if name in how.totals:
            rates = own.clip(0) if how.totals[name].restarts else own
            # Rows that were neither read nor run count at a usual rate, which may be far off.
            last = past.rows[order][written.notna()].max(initial=0)
            unread = past.series.n_rows - 1 - last + np.reshape(ahead.skipped, (-1, 1))
            own = written.ffill().iloc[-1] + rates.cumsum(0) + unread * _rates(sensor, len(own.T))
        found[name] = own
    for name, formula in how.derived.items():
        if formula.weights and {*formula.weights} <= {*found}:
            found[name] = formula.offset + sum(w * found[s] for s, w in formula.weights.items())
    for name, value in constants(result.model).items():
        read = past.written.reindex(columns=[name])[name].iloc[order].dropna()
        found[name] = np.full(paths[:, 0].shape, [value, *read.tail(1)][-1])
    return found


def _rates(sensor: Sensor, chains: int) -> np.ndarray:
    """(chains,) the mean of a total's increases, and in the drawn chains their spread too."""
    scores = ndtri((np.arange(chains - EXACT_CHAINS) + 1 / 2) / (chains - EXACT_CHAINS))
    drawn = (sensor.mean + sensor.deviation * scores).clip(sensor.lowest, sensor.highest)
    return np.append(np.full(EXACT_CHAINS, sensor.mean), drawn)


def _columns(
    result: Result, paths: Mapping[str, np.ndarray], ahead: _Future
) -> Iterator[tuple[str, np.ndarray]]:
    how = Preparation.from_arrays(result.model)
    names = [name for name in result.variables if name not in ahead.given]
    if clash := [name for name in names for end in ("_low", "_high") if name + end in names]:
        raise InputError(f"The band of {clash[0]!r} would take another column's name: rename it.")
    for name in names:
        if name in paths:
            exact, drawn = np.split(paths[name][ahead.wanted], [EXACT_CHAINS], axis=1)
            mean, (low, high) = (
                exact.mean(1),
                np.quantile(drawn, [0.025, 0.975], 1, method="nearest"),
            )
            figures = np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])
        else:
            figures = np.full((3, len(ahead.wanted)), np.nan)
        if name in how.angles:  # the band stays round the mean, and so may pass the scale's end
            figures += how.angles[name].wrap(figures[0]) - figures[0]
        is_word = name in how.states and how.states[name].words
        for end, values in zip(("", "_low", "_high"), figures, strict=True):
            yield name + end, how.states[name].decode(values) if is_word else values
