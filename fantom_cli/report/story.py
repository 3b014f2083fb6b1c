"""What happened, in a few sentences: the top of the page, and of the command's summary."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.report.clock import as_dates, stamp_texts
from fantom_cli.report.splits import near_counts
from fantom_cli.report.words import counted, listed

_MOST_NAMES, _MOST_KINDS, _MOST_SWITCHES = 3, 2, 2
_CLOSE_SECOND = 0.75  # of the top score, from which the runner-up is a fair reading too
_PLAIN_SWING = 1.5  # the ratio of two deviations that a reader would see in the plot
_PLAIN_SHIFT = 0.5  # deviations between two means that a reader would see there
_SLIGHT = 0.03  # deviations of the effect for one of the cause, under which a slope says nothing
_VAGUE = 20  # rows of a switch's interval, beyond which its date alone would mislead
_JOINED_WITHIN = 10  # rows between two alarms that count as one


def tell(result: Result) -> list[str]:
    """Nothing for a method that neither explains changes nor monitors."""
    if "unfamiliar" in result.regimes:
        return _tell_alarms(result)
    if "changes" not in result.tables:
        return []
    return _tell_changes(result) + _tell_near_counts(result)


def _tell_near_counts(result: Result) -> list[str]:
    if not (near := near_counts(result)):
        return []
    others = " or ".join(filter(None, [", ".join(map(str, near[:-1])), str(near[-1])]))
    found = result.regimes["regime"].nunique()
    return [f"The count of regimes is a near thing: {others} would fit about as well as {found}."]


def _tell_changes(result: Result) -> list[str]:
    if result.regimes["regime"].nunique() == 1:
        asked = result.run.get("known_regimes") or result.run["config"].get("n_regimes")
        if asked:
            return ["The series was fitted as one regime, as asked, so no change was looked for."]
        return ["No change was found: one regime holds throughout."]
    events, pairs = result.tables["changes"], main_pairs(result)
    if not pairs:
        return ["The regimes differ, but no single variable's mechanism differs clearly."]
    sentences = _tell_pair(result, lines_of(events, *pairs[0]))
    others = (lines_of(events, *pair) for pair in pairs[1 : 1 + _MOST_SWITCHES])
    for lines in sorted(others, key=lambda lines: lines["regime"].iloc[0]):
        sentences.append(f"Also, {_opening(result, lines, 1)}")
    if (more := len(pairs) - 1 - _MOST_SWITCHES) > 0:
        sentences.append(f"changes.csv explains {counted(more, 'more switch', 'es')}.")
    return sentences


def main_pairs(result: Result) -> list[tuple[int, int]]:
    """(against, regime) of the regimes that meet in time and differ.

    The largest is first, or an earlier one nearly as large, as a fault is beside its repair.
    """
    meeting = set(map(frozenset, pairwise(result.segments["regime"].tolist())))
    tops = result.tables["changes"].drop_duplicates(["against", "regime"])
    tops = tops.sort_values("score", ascending=False, kind="stable")
    lines = tops[["against", "regime", "score"]].itertuples(index=False)
    scores = {(a, b): score for a, b, score in lines if frozenset((a, b)) in meeting}
    large = [pair for pair in scores if scores[pair] > _CLOSE_SECOND * max(scores.values())]
    first = min(large, key=max, default=None)
    return sorted(scores, key=lambda pair: pair != first)


def lines_of(table: pd.DataFrame, against: int, regime: int) -> pd.DataFrame:
    return table[(table["against"] == against) & (table["regime"] == regime)]


def alarms(result: Result) -> pd.DataFrame:
    """The stretches of unfamiliar rows, in time order: their ends, size and main suspect."""
    rows = in_time_order(result).reset_index(drop=True)
    flagged = rows[rows["unfamiliar"] == 1]
    begins = np.diff(flagged.index, prepend=-np.inf) > _JOINED_WITHIN
    if "recording" in flagged:
        begins |= (flagged["recording"] != flagged["recording"].shift()).to_numpy()
    return flagged.groupby(begins.cumsum()).agg(
        start_row=("row", "first"),
        end_row=("row", "last"),
        rows=("row", "size"),
        surprise=("surprise", "max"),
        suspect=("suspect", lambda names: names.value_counts().index[0]),
    )


def in_time_order(result: Result) -> pd.DataFrame:
    order = None if result.series is None else result.series.source_rows
    return result.regimes if order is None else result.regimes.iloc[order]


def moment(result: Result, row: int) -> str:
    """A row as its user would name it: by its stamp, without the date where all share one."""
    regimes = result.regimes
    stamps, stamp = regimes["time"], regimes["time"].iloc[row]
    if stamps.dtype.kind == "M":
        text = stamp.isoformat(" ", "milliseconds" if stamp.microsecond else "seconds")
        if stamps.min().date() == stamps.max().date():
            text = text[11:]
        elif (stamps == stamps.dt.normalize()).all():
            text = text[:10]
    else:
        text, ends = f"row {row:,}", np.array([stamp, stamps.min(), stamps.max()])
        if (dates := as_dates(ends)) is not None:
            text = f"{stamp_texts(dates[:1])[0]} UTC"
        elif not stamps.equals(regimes["row"]):
            text = f"time {stamp:.15g}"
    return text + (f" of {regimes['recording'].iloc[row]}" if "recording" in regimes else "")


def two_values(before: float, after: float) -> tuple[str, str]:
    """With three digits, or as many more as show two of their difference."""
    size = max(abs(before), abs(after))
    if not size or before == after:
        return f"{before:.3g}", f"{after:.3g}"
    first = math.floor(math.log10(size))
    last = min(first - 2, math.floor(math.log10(abs(after - before))) - 1)
    if not -5 < first < 9:
        return f"{before:.{first - last + 1}g}", f"{after:.{first - last + 1}g}"
    if smaller := min(abs(before), abs(after)):  # a value that grew a hundredfold was not 0
        last = min(last, max(first - 4, math.floor(math.log10(smaller)) - 1))
    before_text, after_text = (f"{v:z,.{max(0, -last)}f}" if v else "0" for v in (before, after))
    return before_text, after_text


def _tell_pair(result: Result, lines: pd.DataFrame) -> list[str]:
    top = lines.iloc[0]
    against, regime = top["against"], top["regime"]
    opening = _opening(result, lines, _MOST_KINDS)
    sentences = [opening[0].upper() + opening[1:]]
    switch = switch_place(result, against, regime)
    if against < regime and top["onset_row"] != result.segments["start_row"].iloc[switch]:
        onset = moment(result, top["onset_row"])
        sentences.append(f"That is the timeline's switch; the variable's own onset is at {onset}.")
    sentences += _tell_doubt(result, switch)
    scores = lines.groupby("variable", sort=False)["score"].first()
    followers = lines_of(result.tables["followers"], against, regime)
    followers = followers[followers["follows"] == scores.index[0]]
    if len(followers) > _MOST_NAMES:
        sentences.append(f"{listed(followers['variable'].tolist())} followed.")
    for delay, group in followers.groupby("delay") if len(followers) <= _MOST_NAMES else ():
        when = f"{counted(delay, 'row')} later" if delay else "within the same row"
        sentences.append(f"{listed(group['variable'].tolist())} followed {when}.")
    if others := scores.index[1:].tolist():
        close = [name for name in others if scores[name] > _CLOSE_SECOND * scores.iloc[0]]
        if close:
            sentences.append(f"{listed(close)} changed nearly as much, so the origin is in doubt.")
        if others[len(close) :]:
            sentences.append(f"{listed(others[len(close) :])} changed too, but less.")
    else:
        sentences.append("No other mechanism changed clearly.")
    if against < regime:
        sentences += _tell_return(result, lines, switch)
    return sentences


def _tell_doubt(result: Result, switch: int) -> list[str]:
    if (table := result.tables.get("boundaries")) is None:
        return []
    lines = table[table["switch_row"] == result.segments["start_row"].iloc[switch]]
    return [
        f"The data place that switch only between {moment(result, low)} and {moment(result, high)}."
        for low, high in lines[["earliest_row", "latest_row"]].to_numpy().tolist()
        if abs(high - low) > _VAGUE
    ]


def switch_place(result: Result, against: int, regime: int) -> int:
    """The place among the segments at which `regime` first follows `against`, or else begins."""
    order = result.segments["regime"].tolist()
    following = (at + 1 for at, pair in enumerate(pairwise(order)) if pair == (against, regime))
    return next(following, order.index(regime))


def _tell_return(result: Result, lines: pd.DataFrame, switch: int) -> list[str]:
    """A label can come back while the readings do not, as it is only the nearest of a few."""
    segments, (against, regime) = result.segments, lines[["against", "regime"]].iloc[0]
    order = segments["regime"]
    returns = (order == against) & (order.shift() == regime) & (segments.index > switch)
    if "recording" in segments:
        returns &= segments["recording"] == segments["recording"].shift()
    if not returns.any():
        return []
    back, times = int(returns.argmax()), int((order == regime).sum())
    when = moment(result, segments["start_row"].iloc[back])
    places = segments.index.repeat(segments["rows"])
    earlier = (places < switch) & (in_time_order(result)["regime"].to_numpy() == against)
    sentence = f"At {when} the earlier regime returned."
    for name in lines["variable"].unique():
        if left := _still_differs(result, name, earlier, places == back):
            sentence = f"From {when} the rows are nearest to the earlier regime again, but {left}."
            break
    return [sentence + f" Regime {regime} holds {times} times in all." * (times > 1)]


def _still_differs(result: Result, name: str, earlier: np.ndarray, later: np.ndarray) -> str:
    """How a variable's readings plainly differ between two sets of rows, if they do."""
    if result.series is None:
        return ""
    column = pd.Series(result.series.select([name]).values[:, 0])
    old, new = column[earlier].dropna(), column[later].dropna()
    if min(len(old), len(new)) < 2:
        return ""
    chance = 2 * math.sqrt(1 / len(old) + 1 / len(new))
    if abs(new.mean() - old.mean()) > max(_PLAIN_SHIFT, chance) * old.std():
        before, after = two_values(old.mean(), new.mean())
        return f"{name} averages {after} there, against {before} before"
    if max(old.std(), new.std()) > (_PLAIN_SWING + chance) * min(old.std(), new.std()):
        before, after = two_values(old.std(), new.std())
        return f"the usual swing of {name} is {after} there, against {before} before"
    return ""


def _opening(result: Result, lines: pd.DataFrame, most_kinds: int) -> str:
    top = lines.iloc[0]
    # Beside a larger change, a slope that is summed over lags says little.
    is_told = (lines["rank"] == top["rank"]) | lines["kind"].isin(["level", "noise"])
    told = lines[(lines["variable"] == top["variable"]) & is_told].itertuples()
    told = sorted(told, key=lambda line: _is_slight(result, line))[:most_kinds]
    changes, kinds = [_change(result, line) for line in told], [line.kind for line in told]
    if most_kinds > 1 and kinds[0] in ("link", "memory") and "noise" not in kinds:
        changes[1:] = _swings(result, top) or changes[1:]
    what = ", and ".join(changes)
    if top["against"] > top["regime"]:  # a brief opening is judged against what came after it
        return (
            f"in the opening rows the mechanism of {top['variable']} differed from later: {what}."
        )
    switch = switch_place(result, top["against"], top["regime"])
    when = moment(result, result.segments["start_row"].iloc[switch])
    if result.segments["regime"].iloc[switch - 1] != top["against"]:
        what = f"compared with regime {top['against']}, {what}"
    return f"at {when} the mechanism of {top['variable']} changed: {what}."


def _is_slight(result: Result, line: Any) -> bool:
    """Whether a slope hides its change, as where a cause acts on the spread, or along a U."""
    if line.kind not in ("link", "memory"):
        return False
    slope = max(abs(line.before), abs(line.after))
    if line.kind == "memory":
        return bool(slope < _SLIGHT or abs(line.after - line.before) < _SLIGHT / 3)
    if result.series is None or line.cause not in result.series.names:
        return False
    cause, effect = np.nanstd(result.series.select([line.cause, line.variable]).values, axis=0)
    return bool(slope * cause < _SLIGHT * effect)


def _change(result: Result, line: Any) -> str:
    if _is_slight(result, line):
        cause = line.cause if line.kind == "link" else "its own past"
        if bool(line.before) == bool(line.after):
            return f"it came to depend on {cause} in another way"
        return f"it {'began' if line.after else 'ceased'} to depend on {cause}"
    before, after = two_values(line.before, line.after)
    way = f"{'rose' if line.after > line.before else 'fell'} from {before} to {after}"
    if line.kind == "link":
        return f"its response to one unit of {line.cause} went from {before} to {after}"
    if line.kind == "memory":
        return f"the weight of its own past {way}"
    if line.kind == "level" and not _is_plain_mean(result, line):
        return f"its level was {after} where its causes would give {before}"
    return f"its {line.kind} {way}"


def _swings(result: Result, line: Any) -> list[str]:
    """What a changed slope did, since a slight one can set a smooth variable ringing."""
    if result.series is None:
        return []
    old, new = (np.nanstd(_readings(result, line.variable, k)) for k in (line.against, line.regime))
    if max(old, new) <= _PLAIN_SWING * min(old, new):
        return []
    before, after = two_values(old, new)
    return [f"its usual swing {'grew' if new > old else 'shrank'} from {before} to {after}"]


def _readings(result: Result, variable: str, regime: int) -> np.ndarray:
    assert result.series is not None
    return result.series.select([variable]).values[in_time_order(result)["regime"] == regime]


def _is_plain_mean(result: Result, line: Any) -> bool:
    """Whether the level that its causes give is about the one that it had, as they stood still."""
    if result.series is None:
        return False
    earlier = np.nanmean(_readings(result, line.variable, line.against))
    return bool(abs(earlier - line.before) < 0.1 * abs(line.after - line.before))


def _tell_alarms(result: Result) -> list[str]:
    return [*_tell_silence(result), *_tell_strangeness(result)]


def _tell_silence(result: Result) -> list[str]:
    """Of the sensors that were not read in the last rows, for long enough to raise an alarm."""
    rows, series = in_time_order(result), result.series
    if series is None or (suspect := rows["suspect"].iloc[-1]) not in series.names:
        return []
    unread = pd.DataFrame(series.values[::-1], columns=series.names).isna().cumprod().sum()
    if not unread[suspect]:
        return []
    silent = unread[unread >= unread[suspect]]
    when = moment(result, rows["row"].iloc[-silent.min()])
    who = "Every sensor" if len(silent) == len(unread) else listed(silent.index.tolist())
    return [f"{who} fell silent: there is no reading from {when} on."]


def _tell_strangeness(result: Result) -> list[str]:
    found, n_rows = alarms(result), len(result.regimes)
    if found.empty:
        return [f"All {counted(n_rows, 'row')} look like a regime that the model knows."]
    flagged, longest = int(found["rows"].sum()), found.loc[found["rows"].idxmax()]
    start, end = (moment(result, longest[name]) for name in ("start_row", "end_row"))
    chance = n_rows * 10 ** -result.run["alarm_threshold"]
    sentences = [
        f"{flagged:,} of {counted(n_rows, 'row')} {'is' if flagged == 1 else 'are'} unlike every "
        f"known regime; healthy data would give about {chance:,.{int(chance < 10)}f}.",
        f"The {'longest of ' + counted(len(found), 'alarm') if len(found) > 1 else 'alarm'} "
        + (f"lasts from {start} to {end}" if start != end else f"is at {start}")
        + f", with {longest['suspect']} most to blame.",
    ]
    last = in_time_order(result).iloc[-1]
    if last["unfamiliar"]:
        return [*sentences, f"At the last row an alarm still stands, on {last['suspect']}."]
    return [*sentences, f"Rows after {moment(result, found['end_row'].iloc[-1])} look familiar."]
