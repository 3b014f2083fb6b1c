"""The alarms and the health of a recording that a saved model labelled, and their sentences."""

import numpy as np
import pandas as pd

from fantom_cli.report.findings import Findings
from fantom_cli.report.words import counted, listed

SHOCK_ROWS = 3  # up to which an alarm is only a shock
_JOINED_WITHIN = 10  # rows between two flagged ones of the same alarm
_HEALTH_WINDOWS, _LEAST_WINDOW = 30, 10  # windows in a recording; rows in a window


def is_flagged(findings: Findings) -> np.ndarray:
    """(rows,) in time order."""
    return (findings.rows["unfamiliar"] == 1).to_numpy(bool)


def alarms(findings: Findings) -> pd.DataFrame:
    """The stretches of flagged rows, in time order: their ends, size and main suspect."""
    flagged = findings.rows[is_flagged(findings)]
    begins = np.diff(flagged.index, prepend=-np.inf) > _JOINED_WITHIN
    if "recording" in flagged:
        begins |= (flagged["recording"] != flagged["recording"].shift()).to_numpy()
    table = flagged.groupby(begins.cumsum()).agg(
        start_row=("row", "first"),
        end_row=("row", "last"),
        rows=("row", "size"),
        surprise=("surprise", "max"),
        suspect=("suspect", lambda names: names.value_counts().index[0]),
    )
    return table.reset_index(names="number")


def health_window(n_rows: int) -> int:
    """The rows over which the health index is taken, rounded to one digit."""
    return max(_LEAST_WINDOW, int(float(f"{n_rows / _HEALTH_WINDOWS:.1g}")))


def health_index(findings: Findings) -> np.ndarray:
    """(rows,) in time order: the percentage of the latest rows that were not flagged."""
    flags = pd.Series(is_flagged(findings))
    return 100 * (1 - flags.rolling(health_window(len(flags)), min_periods=1).mean().to_numpy())


def tell_alarms(findings: Findings) -> list[str]:
    """How many rows were flagged, the longest alarm, and whether one still stands."""
    found, n_rows, last = alarms(findings), len(findings.rows), findings.rows.iloc[-1]
    sentences = _tell_silence(findings, last["suspect"])
    if found.empty:
        return [
            *sentences,
            f"All {counted(n_rows, 'row')} look like a regime that the model knows.",
        ]
    flagged, longest = int(found["rows"].sum()), found.loc[found["rows"].idxmax()]
    chance = n_rows * 10 ** -findings.result.run["alarm_threshold"]
    sentences.append(
        f"{flagged:,} of {counted(n_rows, 'row')} {'is' if flagged == 1 else 'are'} unlike every "
        f"known regime; by chance, about {chance:,.{1 if chance < 10 else 0}f} would be."
    )
    start, end = findings.moment(longest["start_row"]), findings.moment(longest["end_row"])
    which = f"longest of {counted(len(found), 'alarm')}" if len(found) > 1 else "alarm"
    when = f"lasts from {start} to {end}" if start != end else f"is at {start}"
    sentences.append(f"The {which} {when}, with {longest['suspect']} most to blame.")
    if last["unfamiliar"]:
        return [*sentences, f"At the last row an alarm still stands, on {last['suspect']}."]
    return [*sentences, f"Rows after {findings.moment(found['end_row'].iloc[-1])} look familiar."]


def _tell_silence(findings: Findings, suspect: str) -> list[str]:
    """Names the sensors that have been unread at least as long as the last row's suspect."""
    series = findings.series
    if suspect not in series.names:
        return []
    unread = pd.DataFrame(series.values[::-1], columns=series.names).isna().cumprod().sum()
    if not unread[suspect]:
        return []
    silent = unread[unread >= unread[suspect]]
    when = findings.moment(findings.rows["row"].iloc[-silent.min()])
    who = "Every sensor" if len(silent) == len(unread) else listed(silent.index.tolist())
    return [f"{who} fell silent: there is no reading from {when} on."]
