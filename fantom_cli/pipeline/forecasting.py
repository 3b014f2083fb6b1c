"""A forecast: runs the model over the rows to come, and gives its paths in the user's terms."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.explain.forecast import EXACT_CHAINS, forecast
from fantom_cli.methods.fantom.model.calendar import seconds_of
from fantom_cli.methods.fantom.model.readings import Sensor
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import constants
from fantom_cli.pipeline.frames import Frame, Roles
from fantom_cli.pipeline.interventions import backtest_doubts, require_count, stored_model
from fantom_cli.pipeline.user_terms import Recording

MOST_VALUES = 300_000  # rows times variables, each in 400 chains: 1 GB
_LONGEST_BRIDGE = 300  # rows that are run through a gap in time, by when the past has faded
_RECENT = 30  # stamps, from which a calendar's step is told
_ROWS_PER_LEVEL = 10  # an input with at least so many is held over a gap, not interpolated
_OUTSIDE_SHARE = 0.1  # of an input's values beyond its fitted range, from which it is named


class Forecast(NamedTuple):
    table: pd.DataFrame  # as `Result.forecast` returns it
    doubts: list[str]
    history: Series  # as it was written, in time order
    time: np.ndarray  # (table's rows,) stamps, or without them the places after the history

    def with_stamps(self) -> pd.DataFrame:
        """As `forecast.csv` has it. A variable that is called `time` keeps that name."""
        table = self.table.reset_index(drop=True)
        table.insert(0, "time_" if "time" in table else "time", self.time)
        return table


class _Future(NamedTuple):
    """The rows that are run. They are at the model's step, and leave no gap after the history."""

    n_rows: int
    time: np.ndarray | None  # (rows,)
    given: dict[str, np.ndarray]  # (rows,) of each input
    wanted: np.ndarray  # (user's rows,) each one's place
    labels: pd.Index | None = None  # the index of the user's frame
    skipped: np.ndarray | int = 0  # (rows,) before each, in gaps that are too long to run through


@limited_threads()
def forecast_of(
    result: Result, history: Frame | Dataset, future: pd.DataFrame | int, roles: Roles
) -> Forecast:
    model, past = stored_model(result, needs_rows=True), Recording(result, history, roles)
    if isinstance(future, pd.DataFrame):
        ahead = _given_rows(model, past, future, roles)
    elif isinstance(future, bool) or np.ndim(future):
        kind = type(future).__name__
        raise InputError(f"future must be a DataFrame or a number of rows, but its type is {kind}.")
    else:
        require_count("The number of rows to forecast", future, 1, MOST_VALUES)
        ahead = _Future(int(future), _next_stamps(past, int(future)), {}, np.arange(future))
    if ahead.n_rows > (most := MOST_VALUES // len(model.names)):
        raise InputError(f"A forecast of {len(model.names)} variables has at most {most:,} rows.")
    names = [name for name in result.variables if name not in ahead.given]
    if clash := [name for name in names if {f"{name}_low", f"{name}_high"} & {*names}]:
        raise InputError(f"The band of {clash[0]!r} would take another column's name: rename it.")

    given = {at: ahead.given[name] for at, name in enumerate(model.names) if name in ahead.given}
    paths = forecast(model, past.series, ahead.n_rows, given, seconds_of(ahead.time))
    written = past.written.set_axis(past.rows).sort_index(kind="stable")
    restored = _as_written(model, past, written, paths, ahead.skipped)
    unknown = np.full(paths[:, 0].shape, np.nan)
    columns: dict[str, np.ndarray] = {}
    for name in names:
        columns |= _band(past, name, restored.get(name, unknown)[ahead.wanted])
    time = past.series.n_rows + ahead.wanted if ahead.time is None else ahead.time[ahead.wanted]
    stamps = (
        written.index.to_numpy() if past.series.time is None else past.series.time[written.index]
    )
    table = pd.DataFrame(columns, time if ahead.labels is None else ahead.labels)
    doubts = [*backtest_doubts(result, model, ahead.n_rows), *_doubts(result, model, ahead.given)]
    return Forecast(table, doubts, Series(written.to_numpy(), tuple(written), stamps), time)


def _next_stamps(past: Recording, n_rows: int) -> np.ndarray | None:
    """By months or working days if the latest stamps went so, and else by the model's step."""
    if past.series.time is None:
        return None
    recent, ahead, grid = past.series.time[-_RECENT:], np.arange(1, n_rows + 1), past.how.grid
    if recent.dtype.kind != "M":
        return recent[-1] + ahead * (grid.step if grid else 1)
    if frequency := pd.DatetimeIndex(recent, freq="infer").freq:
        try:
            return pd.date_range(recent[-1], periods=n_rows + 1, freq=frequency)[1:].to_numpy()
        except (pd.errors.OutOfBoundsDatetime, ValueError) as error:
            raise InputError(f"The stamps of {n_rows:,} further rows are out of range.") from error
    return recent[-1] + grid.duration(ahead * grid.step) if grid and grid.dated else None


def _given_rows(
    model: SwitchingModel, past: Recording, future: pd.DataFrame, roles: Roles
) -> _Future:
    how, future = past.how, future.rename(columns=str)
    if str(roles.get("name_column") or how.roles.get("name_column")) not in future:  # not long
        # The other variables are emptied, so that they are neither read nor taken for a clock.
        future = future.assign(**{n: np.nan for n in past.fitted.variables if n not in how.inputs})
    roles = {k: v for k, v in roles.items() if not k.endswith("_column") or v in future}
    plan = Recording(past.fitted, future, roles)
    if (ids := plan.series.recording) is not None:
        last = ids[0] if past.series.recording is None else past.series.recording[-1]
        if (ids != last).any():
            raise InputError(
                f"The rows to come must be of one recording, the history's last: {str(last)!r}."
            )
    inputs = pd.DataFrame(plan.series.values, columns=plan.series.names).reindex(columns=how.inputs)
    if missing := [repr(name) for name in inputs if inputs[name].isna().all()]:
        raise InputError(f"The rows to come lack the input {listing(missing)}.")
    if plan.series.time is not None and past.series.time is not None and how.grid:
        places, time, skipped = _bridged(past.series.time, plan.series, how.grid.step)
    else:
        places, time, skipped = np.arange(len(inputs)), _next_stamps(past, len(inputs)), 0
    sensors, given = dict(zip(model.names, model.sensors, strict=True)), {}
    for name, column in inputs.set_axis(places).reindex(range(places[-1] + 1)).items():
        has_levels = name in sensors and len(sensors[name].levels)
        steps = has_levels or column.nunique() <= len(column) / _ROWS_PER_LEVEL
        given[name] = (column.ffill() if steps else column.interpolate()).bfill().to_numpy()
    return _Future(places[-1] + 1, time, given, places[plan.rows], plan.written.index, skipped)


def _bridged(
    past: np.ndarray, future: Series, step: float
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | int]:
    """Fills the gaps in time after the stamps `past` and within `future` with rows to be run.

    Returns each given row's place among all rows, and the `time` and `skipped` of all rows.
    """
    assert future.time is not None
    is_dated = future.time.dtype.kind == "M"
    if is_dated != (past.dtype.kind == "M") or future.time[0] <= past[-1]:
        raise InputError(
            f"The rows to come begin at {future.time[0]}, which is not after the history's last "
            f"row, at {past[-1]}. If day and month were exchanged, give day_first."
        )
    unit = np.timedelta64(round(step * 1e6), "us") if is_dated else step
    steps = np.diff(np.append(past[-1:], future.time)) / unit
    usual = max(1.5, 1.1 * (np.diff(past[-_RECENT:]) / unit).max(initial=0))  # a weekend is no gap
    is_gap = np.isin(np.arange(future.n_rows), (0, *future.breaks)) & (steps > usual)
    steps = np.where(is_gap, steps.round(), 1)
    places = steps.clip(1, _LONGEST_BRIDGE).astype(int).cumsum() - 1
    following = np.searchsorted(places, rows := np.arange(places[-1] + 1))
    skipped = (steps - _LONGEST_BRIDGE).clip(0).cumsum()[following]
    return places, future.time[following] - (places[following] - rows) * unit, skipped


def _doubts(
    result: Result, model: SwitchingModel, given: Mapping[str, np.ndarray]
) -> Iterator[str]:
    """About inputs that were given no values, or values unlike those of the fit."""
    if free := [repr(model.names[at]) for at in model.inputs if model.names[at] not in given]:
        yield (
            f"No values were given for the inputs ({listing(free)}), so they are forecast too, "
            "which was not backtested. Give the rows to come in place of their number."
        )
    ranges = {name: (value, value) for name, value in constants(result.model).items()}
    ranges |= dict(zip(model.names, model.ranges().T, strict=True))
    for name, values in given.items():
        low, high = ranges[name]
        beyond = np.abs(values - values.clip(low, high))
        if np.mean(beyond > 0) > _OUTSIDE_SHARE or beyond.max() > (high - low) / 2:
            yield (
                f"The input {name!r} leaves its fitted range ({low:.4g} to {high:.4g}) often or "
                "far, where the mechanisms are a guess."
            )


def _as_written(
    model: SwitchingModel,
    past: Recording,
    written: pd.DataFrame,
    paths: np.ndarray,
    skipped: np.ndarray | int,
) -> dict[str, np.ndarray]:
    """Each column's paths (rows, chains), with totals, baselines and derived columns restored.

    `written` is the history in time order, indexed by the rows of `past.series`.
    """
    how, found = past.how, {}
    for name, sensor, path in zip(model.names, model.sensors, paths.swapaxes(0, 1), strict=True):
        if not sensor.artefact.is_present:
            path[:, EXACT_CHAINS:] = sensor.possible(path[:, EXACT_CHAINS:])
        if name in how.totals:
            rates = path.clip(0) if how.totals[name].restarts else path
            # Rows that were neither read nor run count at a usual rate, which may be far off.
            last_read = written[name].last_valid_index() or 0
            unread = past.series.n_rows - 1 - last_read + np.reshape(skipped, (-1, 1))
            start = written[name].ffill().iloc[-1] + unread * _usual_rates(sensor, path.shape[1])
            path = start + rates.cumsum(0)
        elif name in how.baselines:
            offsets = written[name] - past.series.column(name)[written.index]
            path += offsets.ffill().fillna(0).iloc[-1]
        found[name] = path
    for name, formula in how.derived.items():
        if formula.weights and {*formula.weights} <= {*found}:
            found[name] = formula.offset + sum(w * found[n] for n, w in formula.weights.items())
    latest = written.ffill().iloc[-1].dropna()
    for name, value in constants(past.fitted.model).items():
        found[name] = np.full(paths[:, 0].shape, latest.get(name, value))
    return found


def _usual_rates(sensor: Sensor, chains: int) -> np.ndarray:
    """(chains,) the mean of a total's increases, and in the drawn chains their normal quantiles."""
    scores = ndtri((np.arange(chains - EXACT_CHAINS) + 1 / 2) / (chains - EXACT_CHAINS))
    drawn = (sensor.mean + sensor.deviation * scores).clip(sensor.lowest, sensor.highest)
    return np.append(np.full(EXACT_CHAINS, sensor.mean), drawn)


def _band(past: Recording, name: str, paths: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of one variable, from its `paths` (rows, chains): the mean and the 95% band."""
    how, mean = past.how, paths[:, :EXACT_CHAINS].mean(1)
    low, high = np.quantile(paths[:, EXACT_CHAINS:], [0.025, 0.975], 1, method="nearest")
    figures = np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])
    if name in how.angles:  # the band stays round the mean, and so may pass the scale's end
        figures += how.angles[name].wrap(mean) - mean
    if how.words(name):
        figures = how.states[name].decode(figures)
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
