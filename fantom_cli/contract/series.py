"""Easy series whose answers are known."""

import numpy as np
import pandas as pd

A, B, C = "a", "b (mV)", "Ç"
SWITCH_ROW = 1003


def noise(n_rows: int, *names: str) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(1).normal(size=(n_rows, len(names))), columns=names)


def past(column: pd.Series, lag: int = 1) -> pd.Series:
    return column.shift(lag, fill_value=0.0)


def chain(n_rows: int = 400) -> pd.DataFrame:
    """A drives B at lag 1, and B drives C at lag 2."""
    frame = noise(n_rows, A, B, C)
    frame[B] += 0.8 * past(frame[A])
    frame[C] += 0.8 * past(frame[B], 2)
    return frame


def switching() -> pd.DataFrame:
    """At `SWITCH_ROW` a turns from driving b to driving c, the levels jump and a sensor sticks."""
    frame = noise(1600, "a", "b", "c", "sticks")
    late = frame.index >= SWITCH_ROW
    frame["b"] += np.where(late, 12, 0.9 * past(frame["a"]))
    frame["c"] += np.where(late, 0.9 * past(frame["a"]) - 12, 0)
    frame.loc[late, "sticks"] = 0.0
    valve = np.random.default_rng(2).integers(2, size=len(frame))
    return frame.assign(dead=3.0, valve=valve, regime=late.astype(int))


def joined() -> pd.DataFrame:
    """Across joins a seems to drive c, and across gaps b seems to. Only a to b is real."""
    lengths = [200, *[5, 6, 7] * 30]
    frame = noise(sum(lengths), "a", "b", "c")
    starts = np.cumsum(lengths)[:-1]
    joins, gaps = starts[::2], starts[1::2]
    frame.loc[joins - 1, "a"] *= 4
    frame["b"] += 0.8 * past(frame["a"])
    frame.loc[gaps - 2, "b"] *= 4
    frame.loc[joins, "c"] = frame.loc[joins - 1, "a"].to_numpy()
    frame.loc[gaps, "c"] = frame.loc[gaps - 2, "b"].to_numpy()
    frame.loc[gaps[::2] - 1, "a"] = frame.loc[gaps[1::2] - 1, "c"] = np.nan
    return frame.assign(trial=np.searchsorted(joins, frame.index, side="right"))


def looped() -> pd.DataFrame:
    """At lag 0, x and y are linked in a direction that no data can tell, and p, q, r in a cycle."""
    frame = noise(800, "x", "y", "p", "q", "r")
    frame["y"] += frame["x"]
    loop = np.linalg.inv(np.eye(3) - 0.7 * np.roll(np.eye(3), 1, axis=1))
    frame[["p", "q", "r"]] = frame[["p", "q", "r"]].to_numpy() @ loop
    return frame


def with_long_memory() -> pd.DataFrame:
    """a drives b at lag 1 and c at lag 0, and `slow` follows itself at lag 3."""
    frame = noise(600, "a", "b", "c", "slow")
    frame["b"] += 0.9 * past(frame["a"])
    frame["c"] += frame["a"]
    for row in range(3, len(frame)):
        frame.loc[row, "slow"] += 0.8 * frame.loc[row - 3, "slow"]
    return frame
