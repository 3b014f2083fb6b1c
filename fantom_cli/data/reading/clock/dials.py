"""The time of day or the duration in a stamp, its zone, and the turns of a clock with no date."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fantom_cli.data.reading.clock.steps import Trend, steps_within

HOUR, DAY = 3_600, 86_400
_STAMP = (
    r"^(?:(?P<days>\d+) ?(?:d|days?),? ?|(?P<before>.*?\D))??"
    r"(?P<hours>\d{1,5}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?:(?P<half>[AaPp])\.? ?[Mm]\b\.?)?"
    r" ?(?P<zone>(?:Z|UTC|GMT|[A-Z]{1,3}[TZ])\b)? ?(?P<offset>[-+]\d\d?(?::?\d\d)?)?"
    r"(?P<after>[^:(]*)(?:\(.*\))?$"
)
# After a date, a time may be written without colons: 14.30.00, 14-30, 14h30, 143000 or just 14.
_NO_COLONS = (
    r"^(\d{8}|\d+[./-]\w+[./-]\d+)[ T_]+(\d\d?)(?:[.h_-]?(\d\d))?(?:[._-]?(\d\d))?(\.\d+)?(Z?)$"
)
_RESPELT = {
    r"(/\d{4}):": r"\1 ",  # a web server's log
    r"^(\d{4})[:_](\d\d)[:_](\d\d)[ :_]": r"\1-\2-\3 ",  # a camera's
    r"^(\d{8}|\d+[.-]\d+[.-]\d+)[.-](\d\d[.:-]?\d\d)": r"\1 \2",  # a file's name
    r"^(\d+)[.:](\d\d:\d\d:\d\d)$": r"\1d \2",  # days in a duration
    r"(:\d\d) \(([A-Z]{3,4})\)$": r"\1 \2",
    r"(:\d\d) (?:-|to) .*:\d\d.*": r"\1",  # an interval counts at its start
}
_ZONE_HOURS = {
    **dict.fromkeys(("Z", "UTC", "GMT", "WET"), 0.0),
    **dict.fromkeys(("BST", "WEST", "CET", "MEZ"), 1.0),
    **dict.fromkeys(("CEST", "MESZ", "EET"), 2.0),
    **{"EEST": 3, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5},
    **{"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
}
IN_UTC = "The time stamps change their offset from UTC, so times are given in UTC."


@dataclass(frozen=True)
class Dial:
    """Stamps taken apart. Each array has an entry for each row."""

    dates: pd.Series  # the text around the time; all of a stamp that has none
    seconds: np.ndarray  # NaN where a stamp has no time
    has_seconds: bool  # else 05:32 may be minutes and seconds
    has_fraction: bool
    twelve_hours: bool  # no AM or PM, and no hour that a 12-hour clock lacks
    shift: np.ndarray | float  # seconds ahead of UTC, where that changes
    warnings: tuple[str, ...]


def split_stamps(text: pd.Series) -> Dial:
    text = text.str.replace("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ", regex=True)
    for spelling, plain in _RESPELT.items():
        if text.head(100).str.count(spelling).any():
            text = text.str.replace(spelling, plain, regex=True)
    if text.head(100).str.fullmatch(_NO_COLONS).any():
        text = text.str.replace(_NO_COLONS, r"\1 \2:\3:\4\5\6", regex=True)
        text = text.str.replace("::", ":00:").str.replace(r":(Z?)$", r":00\1", regex=True)
    found = pc.extract_regex(pa.array(text, pa.large_string()), _STAMP)

    def part(name: str) -> pd.Series:
        return pd.Series(pc.struct_field(found, name).fill_null(""), text.index, dtype="string")

    def number(digits: pd.Series) -> np.ndarray:
        return pc.cast(pa.array("0" + digits), pa.float64()).to_numpy()

    timed = found.is_valid().to_numpy(zero_copy_only=False)
    hours, half, fraction = number(part("hours")), part("half").str.lower(), part("fraction")
    marked = (half != "").to_numpy(dtype=bool)
    twelve = timed.any() and not marked.any() and hours[timed].max() <= 12
    hours = np.where(marked, hours % 12 + 12 * (half == "p").to_numpy(dtype=bool), hours)
    seconds = DAY * number(part("days")) + HOUR * hours + 60 * number(part("minutes"))
    seconds += number(part("seconds") + "." + fraction)
    return Dial(
        (part("before") + " " + part("after")).where(timed, text).str.strip(),
        np.where(timed, seconds, np.nan),
        bool((part("seconds") != "").any()),
        bool((fraction != "").any()),
        bool(twelve),
        *_zone_shift(part("zone"), part("offset")),
    )


def _zone_shift(names: pd.Series, offsets: pd.Series) -> tuple[np.ndarray | float, tuple[str, ...]]:
    codes, zones = pd.factorize(offsets.where(offsets != "", names))
    hours = {zone: _hours_ahead(zone) for zone in zones if zone}
    if unknown := [zone for zone, ahead in hours.items() if ahead is None and len(hours) > 1]:
        return 0.0, (f"The time zone {unknown[0]} is not known, so times are taken as written.",)
    if len(set(hours.values())) <= 1:
        return 0.0, ()
    return HOUR * np.array([hours.get(zone, 0) for zone in zones], dtype=float)[codes], (IN_UTC,)


def _hours_ahead(zone: str) -> float | None:
    if zone[0] not in "+-":
        return _ZONE_HOURS.get(zone)
    digits = zone[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return (hours + minutes / 60) * (-1 if zone[0] == "-" else 1)


def clock_readings(dial: Dial, groups: np.ndarray) -> dict[str, np.ndarray]:
    """Seconds, for stamps without a date, under a description of each way to read them."""
    seconds, readings = dial.seconds, {}
    longest = np.nanmax(seconds)
    if dial.has_seconds or not dial.has_fraction:
        unit = "" if dial.has_seconds else "hours:minutes"
        readings[unit] = seconds
        if longest <= DAY:
            readings["a 24-hour clock"] = unwound(seconds, DAY, groups)
        if dial.twelve_hours:
            readings["a 12-hour clock"] = unwound(seconds, DAY / 2, groups)
    if not dial.has_seconds and (dial.has_fraction or longest < 60 * HOUR):
        shorter = seconds // 60 + seconds % 60
        readings["minutes:seconds"] = shorter
        readings["minutes:seconds, turning each hour"] = unwound(shorter, HOUR, groups)
    return readings


def unwound(seconds: np.ndarray, period: float, groups: np.ndarray) -> np.ndarray:
    """A clock's readings, run on past each turn, in the direction that most steps take."""
    trend = Trend.of(steps_within(seconds, groups))
    direction = 1 if trend.forward >= trend.back else -1
    steps = pd.Series(seconds).groupby(groups).ffill().groupby(groups).diff()
    turns = (direction * steps <= -period / 2).groupby(groups).cumsum().to_numpy()
    return seconds + direction * period * (turns - (turns.max() if direction < 0 else 0))


def with_afternoons(seconds: np.ndarray, dates: pd.Series, groups: np.ndarray) -> np.ndarray:
    """A 12-hour clock beside dates: the afternoon starts where it goes back within a day."""
    on_dial = pd.Series(seconds % (DAY / 2))
    days = [groups, pd.factorize(dates)[0]]
    afternoon = (on_dial.groupby(days).diff() < 0).groupby(days).cummax()
    if not afternoon[days[1] == 0].any() and afternoon.any():  # the first day began after noon
        afternoon[days[1] == 0] = True
    return (on_dial + afternoon * DAY / 2).to_numpy()
