"""What happened, in a few sentences: the top of the page, and of the command's summary."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.report.findings import CLOSE_SECOND, Findings, Switch
from fantom_cli.report.monitoring import tell_alarms
from fantom_cli.report.regime_counts import near_counts
from fantom_cli.report.words import counted, joined, listed, two_values

_MOST_FOLLOWERS, _MOST_KINDS, _MOST_SWITCHES = 3, 2, 3  # that are told one by one
_PLAIN_SWING = 1.5  # the ratio of two standard deviations that a reader would see in the plot
_PLAIN_SHIFT = 0.5  # standard deviations between two means that a reader would see there
_SLIGHT = 0.03  # standardised slope, under which a link acts on the spread or along a U
_VAGUE = 20  # rows of a switch's interval, beyond which its date alone would mislead


def tell(result: Result) -> list[str]:
    """The sentences. A method that neither explains changes nor monitors gets none."""
    findings = Findings.of(result, result.dataset)
    if "unfamiliar" in result.regimes:
        return tell_alarms(findings)
    if "changes" not in result.tables:
        return []
    n_regimes = result.regimes["regime"].nunique()
    if n_regimes > 1:
        sentences = _tell_switches(findings)
    elif result.run.get("known_regimes") or result.run["config"].get("n_regimes"):
        sentences = ["The series was fitted as one regime, as asked, so no change was looked for."]
    else:
        sentences = ["No change was found: one regime holds throughout."]
    if near := joined([*map(str, near_counts(result))], "or"):
        fit = f"{near} would fit about as well as {n_regimes}"
        sentences.append(f"The count of regimes is a near thing: {fit}.")
    return sentences


def is_slight(findings: Findings, line: Any) -> bool:
    """Whether a line of `changes.csv` is a slope too small to show how its link changed."""
    slope = max(abs(line.before), abs(line.after))
    if line.kind == "memory":
        return bool(slope < _SLIGHT or abs(line.after - line.before) < _SLIGHT / 3)
    if line.kind != "link" or line.cause not in findings.series.names:
        return False
    cause, effect = (
        np.nanstd(findings.series.column(name)) for name in (line.cause, line.variable)
    )
    return bool(slope * cause < _SLIGHT * effect)


def _tell_switches(findings: Findings) -> list[str]:
    if not findings.switches:
        return ["The regimes differ, but no single variable's mechanism differs clearly."]
    main, *others = findings.switches[:_MOST_SWITCHES]
    opening = _opening(findings, main, _MOST_KINDS)
    sentences = [opening[0].upper() + opening[1:], *_tell_date(findings, main)]
    sentences += _tell_other_variables(findings, main)
    if main.against < main.regime:
        sentences += _tell_return(findings, main)
    for switch in sorted(others, key=lambda switch: switch.regime):
        sentences.append(f"Also, {_opening(findings, switch, 1)}")
    if more := len(findings.switches[_MOST_SWITCHES:]):
        sentences.append(f"changes.csv explains {counted(more, 'more switch', 'es')}.")
    return sentences


def _opening(findings: Findings, switch: Switch, most_kinds: int) -> str:
    """When the likeliest origin changed, and how."""
    lines, segments = switch.changes, findings.result.segments
    name = lines["variable"].iloc[0]
    # Beside a larger change, a slope that is summed over lags says little.
    is_told = (lines["rank"] == lines["rank"].iloc[0]) | lines["kind"].isin(["level", "noise"])
    candidates = lines[(lines["variable"] == name) & is_told].itertuples()
    told = sorted(candidates, key=lambda line: is_slight(findings, line))[:most_kinds]
    clauses, kinds = [_clause(findings, line) for line in told], [line.kind for line in told]
    if most_kinds > 1 and kinds[0] in ("link", "memory") and "noise" not in kinds:
        # A small change of slope can set a smooth variable ringing.
        old, new = (_readings(findings, name, findings.labels == k).std(ddof=0) for k in switch[:2])
        if max(old, new) > _PLAIN_SWING * min(old, new):
            before, after = two_values(old, new)
            way = "grew" if new > old else "shrank"
            clauses[1:] = [f"its standard deviation {way} from {before} to {after}"]
    what = ", and ".join(clauses)
    if switch.against > switch.regime:  # a brief opening is judged against what came after it
        return f"in the opening rows the mechanism of {name} differed from later: {what}."
    if segments["regime"].iloc[switch.segment - 1] != switch.against:
        what = f"compared with regime {switch.against}, {what}"
    when = findings.moment(segments["start_row"].iloc[switch.segment])
    return f"at {when} the mechanism of {name} changed: {what}."


def _clause(findings: Findings, line: Any) -> str:
    """One line of `changes.csv` in words."""
    if is_slight(findings, line):
        cause = line.cause if line.kind == "link" else "its own past"
        if bool(line.before) == bool(line.after):
            return f"it came to depend on {cause} in another way"
        return f"it {'began' if line.after else 'ceased'} to depend on {cause}"
    before, after = two_values(line.before, line.after)
    if line.kind == "link":
        return f"its response to one unit of {line.cause} went from {before} to {after}"
    if line.kind == "level":
        # "Before" is the earlier mean only if the variable's causes stood still.
        earlier = _readings(findings, line.variable, findings.labels == line.against).mean()
        if not abs(earlier - line.before) < 0.1 * abs(line.after - line.before):
            return f"its level was {after} where its causes would give {before}"
    subject = "the weight of its own past" if line.kind == "memory" else f"its {line.kind}"
    return f"{subject} {'rose' if line.after > line.before else 'fell'} from {before} to {after}"


def _tell_date(findings: Findings, switch: Switch) -> list[str]:
    """Warns if the origin changed at another time than the switch, or if the switch is vague."""
    moment, sentences = findings.moment, []
    row = findings.result.segments["start_row"].iloc[switch.segment]
    if switch.against < switch.regime and (onset := switch.changes["onset_row"].iloc[0]) != row:
        sentences.append(
            f"That is the timeline's switch; the variable's own onset is at {moment(onset)}."
        )
    if (interval := findings.interval_of(switch)) and np.ptp(interval) > _VAGUE:
        first, last = map(moment, interval)
        sentences.append(f"The data place that switch only between {first} and {last}.")
    return sentences


def _tell_other_variables(findings: Findings, switch: Switch) -> list[str]:
    """Names those that followed the likeliest origin, and those that changed themselves."""
    scores = switch.changes.groupby("variable", sort=False)["score"].first()
    followers = switch.lines_of(findings.result.tables["followers"])
    followers, sentences = followers[followers["follows"] == scores.index[0]], []
    if len(followers) > _MOST_FOLLOWERS:
        sentences.append(f"{listed(followers['variable'].tolist())} followed.")
    else:
        for delay, group in followers.groupby("delay"):
            when = f"{counted(delay, 'row')} later" if delay else "within the same row"
            sentences.append(f"{listed(group['variable'].tolist())} followed {when}.")
    if len(scores) == 1:
        return [*sentences, "No other mechanism changed clearly."]
    is_close = scores.iloc[1:] > CLOSE_SECOND * scores.iloc[0]
    if close := is_close.index[is_close].tolist():
        sentences.append(f"{listed(close)} changed nearly as much, so the origin is in doubt.")
    if smaller := is_close.index[~is_close].tolist():
        sentences.append(f"{listed(smaller)} changed too, but less.")
    return sentences


def _tell_return(findings: Findings, switch: Switch) -> list[str]:
    """A regime's label can return while its readings do not, as it is only the nearest of a few."""
    segments = findings.result.segments
    order = segments["regime"]
    returns = (order == switch.against) & (order.shift() == switch.regime)
    returns &= segments.index > switch.segment
    if "recording" in segments:
        returns &= segments["recording"] == segments["recording"].shift()
    if not returns.any():
        return []
    back, segment_of_row = returns.argmax(), segments.index.repeat(segments["rows"])
    earlier = (segment_of_row < switch.segment) & (findings.labels == switch.against)
    when = findings.moment(segments["start_row"].iloc[back])
    sentence = f"At {when} the earlier regime returned."
    for name in switch.changes["variable"].unique():
        old, new = (_readings(findings, name, rows) for rows in (earlier, segment_of_row == back))
        if left := _plain_difference(name, old, new):
            sentence = f"From {when} the rows are nearest to the earlier regime again, but {left}."
            break
    if (times := (order == switch.regime).sum()) > 1:
        sentence += f" Regime {switch.regime} holds {times} times in all."
    return [sentence]


def _plain_difference(name: str, old: pd.Series, new: pd.Series) -> str:
    """How two sets of a variable's readings differ, if a reader would see it."""
    if min(len(old), len(new)) < 2:
        return ""
    chance = 2 * math.sqrt(1 / len(old) + 1 / len(new))
    if abs(new.mean() - old.mean()) > max(_PLAIN_SHIFT, chance) * old.std():
        before, after = two_values(old.mean(), new.mean())
        return f"{name} averages {after} there, against {before} before"
    if max(old.std(), new.std()) > (_PLAIN_SWING + chance) * min(old.std(), new.std()):
        before, after = two_values(old.std(), new.std())
        return f"the standard deviation of {name} is {after} there, against {before} before"
    return ""


def _readings(findings: Findings, name: str, is_chosen: np.ndarray) -> pd.Series:
    """Of the chosen rows. There are none if the result has lost its data."""
    values = findings.series.column(name)[is_chosen] if name in findings.series.names else []
    return pd.Series(values, dtype=float).dropna()
