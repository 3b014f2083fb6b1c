"""Takes written time stamps apart, into the date, the time of day and the zone."""

import re
import unicodedata
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

HOUR, DAY = 3_600, 86_400
SAMPLE_CELLS = 100  # the opening cells, from which a column's spelling is judged
LATEST_SHORT_YEAR = 2049
NO_YEAR = -1
IN_UTC = "The time stamps change their offset from UTC, so times are given in UTC."

_STAMP = (
    r"^(?:(?P<days>\d+) ?(?:d|days?),? ?|(?P<before>.*?\D))??"
    r"(?P<hours>\d{1,5}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?:(?P<half>[AaPp])\.? ?[Mm]\b\.?)?"
    r" ?(?P<zone>(?:Z|UTC|GMT|[A-Z]{1,3}[TZ])\b)? ?(?P<offset>[-+]\d\d?(?::?\d\d)?)?"
    r"(?P<after>[^:(]*)(?:\(.*\))?$"
)
_DATE = r"^(\d{8}|\d+[./-]\w+[./-]\d+)[ T_]+"
# Each pattern is rewritten, in this order, into a spelling that _STAMP matches.
_REWRITES = {
    "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]": " ",
    r"(/\d{4}):": r"\1 ",  # a web server's log
    r"^(\d{4})[:_](\d\d)[:_](\d\d)[ :_]": r"\1-\2-\3 ",  # a camera's stamp
    r"^(\d{8}|\d+[.-]\d+[.-]\d+)[.-](\d\d[.:-]?\d\d)": r"\1 \2",  # a file's name
    r"^(\d+)[.:](\d\d:\d\d:\d\d)$": r"\1d \2",  # days in a duration
    r"(:\d\d) \(([A-Z]{3,4})\)$": r"\1 \2",  # a zone in brackets
    r"(:\d\d) (?:-|to) .*:\d\d.*": r"\1",  # an interval counts at its start
    _DATE + r"(\d\d?)[.h_-]?(\d\d)(Z?)$": r"\1 \2:\3\4",  # 14h30
    _DATE + r"(\d\d?)[.h_-]?(\d\d)[._-]?(\d\d)(\.\d+)?(Z?)$": r"\1 \2:\3:\4\5\6",  # 14.30.00
    _DATE + r"(\d\d?)(Z?)$": r"\1 \2:00\3",  # the hour alone
}
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "WEST": 1, "CET": 1, "MEZ": 1},
    **{"CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "ACST": 9.5, "ACDT": 10.5, "AEST": 10},
    **{"AEDT": 11, "NZST": 12, "NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4},
    **{"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
}
_ORDERS = (  # of equally good ones, the first is taken
    *("day-month-year", "month-day-year", "year-month-day"),
    *("day-month", "month-day", "month-year", "year-month"),
)
_MONTH_NAMES = (  # English, German, French, Spanish, Italian, Portuguese and Dutch
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}

Fields = tuple[int, int, int]  # year, month, day


class Parts(NamedTuple):
    """A column of stamps, taken apart. Each array has an entry for each row."""

    dates: pd.Series  # the text around the time, or the whole of a stamp that has no time
    seconds: np.ndarray  # NaN where a stamp has no time
    has_seconds: bool  # without them, 05:32 may be minutes and seconds
    has_fraction: bool
    twelve_hours: bool  # there is no AM or PM, and no hour above 12
    zones: pd.Series  # a name, an offset or nothing


def split_stamps(text: pd.Series) -> Parts:
    opening = text.head(SAMPLE_CELLS).tolist()
    for pattern, plain in _REWRITES.items():
        if any(re.search(pattern, cell) for cell in opening):
            text = text.str.replace(pattern, plain, regex=True)
            opening = text.head(SAMPLE_CELLS).tolist()
    found = text.astype(pd.ArrowDtype(pa.string())).str.extract(_STAMP)
    timed, found = found["hours"].notna().to_numpy(), found.fillna("")
    days, hours, minutes, seconds = (
        ("0" + digits).astype("double[pyarrow]").to_numpy(dtype=float)
        for digits in (found.days, found.hours, found.minutes, found.seconds + "." + found.fraction)
    )
    marked = (found.half != "").to_numpy(dtype=bool)
    afternoon = found.half.isin(["p", "P"]).to_numpy(dtype=bool)
    hours = np.where(marked, hours % 12 + 12 * afternoon, hours)
    return Parts(
        dates=(found.before + " " + found.after).astype("string").where(timed, text).str.strip(),
        seconds=np.where(timed, DAY * days + HOUR * hours + 60 * minutes + seconds, np.nan),
        has_seconds=(found.seconds != "").any(),
        has_fraction=(found.fraction != "").any(),
        twelve_hours=timed.any() and not marked.any() and hours.max() <= 12,
        zones=found.offset.where(found.offset != "", found.zone),
    )


def zone_shift(zones: pd.Series) -> tuple[np.ndarray | float, tuple[str, ...]]:
    """Each row's seconds ahead of UTC, and a warning. One zone throughout shifts nothing."""
    codes, distinct = pd.factorize(zones)
    hours = {zone: _hours_ahead(zone) for zone in distinct if zone}
    if len(hours) > 1 and (unknown := [zone for zone in hours if hours[zone] is None]):
        return 0.0, (f"The time zone {unknown[0]} is not known, so times are taken as written.",)
    if len(set(hours.values())) <= 1:
        return 0.0, ()
    return HOUR * np.array([hours.get(zone, 0) for zone in distinct], float)[codes], (IN_UTC,)


def _hours_ahead(zone: str) -> float | None:
    if offset := re.fullmatch(r"([-+])(\d\d??):?(\d\d)?", zone):
        return int(offset[1] + "1") * (int(offset[2]) + int(offset[3] or 0) / 60)
    return _ZONE_HOURS.get(zone)


def date_readings(texts: pd.Series, day_first: bool | None = None) -> dict[str, np.ndarray]:
    """The days under each order of fields that some cell leaves open, with NaT where unread.

    A cell that fits one order only is read in that one. If all cells do, the only key is "".
    """
    codes, distinct = pd.factorize(texts)
    cells = [_fields_by_order(text) for text in distinct.tolist()]
    orders = [order for order in _ORDERS if any(len(cell) > 1 and order in cell for cell in cells)]
    if day_first is not None and differ_in_day_first(orders):
        wanted = "day-month" if day_first else "month-day"
        orders = [order for order in orders if order.startswith(wanted)]
    readings = {}
    for order in orders or [""]:
        fields = [cell.get(order) or next(iter(cell.values()), (0, 0, 0)) for cell in cells]
        readings[order] = to_days(*np.array(fields).reshape(-1, 3)[codes].T)
    return readings


def differ_in_day_first(orders: list[str]) -> bool:
    return {"day-month", "month-day"} <= {order.removesuffix("-year") for order in orders}


def _fields_by_order(text: str) -> dict[str, Fields]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    if period := _period_start(unaccented):
        return {"year-month-day": period}
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", unaccented)
    month = next((token for token in reversed(tokens) if token in _MONTHS), None)
    parts = [token for token in tokens if token.isdigit() or token == month]
    # Beside a whole date, other words are a weekday and the like. Without one, they are a label.
    whole = len(parts) == 3 and (month or any(len(part) == 4 for part in parts))
    if len(tokens) - len(parts) > (4 if whole else 1 if month and len(parts) == 2 else 0):
        return {}
    return {order: fields for order in _ORDERS if (fields := _assign(parts, order.split("-")))}


def _period_start(text: str) -> Fields | None:
    """The first day of 2024-Q1, Q1 2024, 2024M01, 2024-W05 or 20240131."""
    text = re.sub(r"^([qw]\d\d?)\W*(\d{4})$", r"\2\1", text.strip())
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)[t\W_]*", text):
        return int(compact[1]), int(compact[2]), int(compact[3])
    if not (found := re.fullmatch(r"([12]\d{3})\W*([qmw])(\d\d?)", text)):
        return None
    year, number = int(found[1]), int(found[3])
    if found[2] == "w":
        return (date.fromisocalendar(year, 1, 1) + timedelta(weeks=number - 1)).timetuple()[:3]
    return year, number if found[2] == "m" else 3 * number - 2, 1


def _assign(parts: list[str], order: list[str]) -> Fields | None:
    """None where the parts' shapes rule the order out. `to_days` judges their sizes."""
    if len(parts) != len(order):
        return None
    fields = {"year": NO_YEAR, "day": 1}
    for field, part in zip(order, parts, strict=True):
        if part.isdigit() and len(part) in ((2, 4) if field == "year" else (1, 2)):
            fields[field] = int(part)
        elif field == "month" and part in _MONTHS:
            fields[field] = _MONTHS[part]
        else:
            return None
    return fields["year"], fields["month"], fields["day"]


def to_days(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """NaT for a day that does not exist. A year may have two digits, or be NO_YEAR."""
    valid = (months >= 1) & (months <= 12) & (days >= 1)
    years = years.copy()
    if (short := valid & (years >= 0) & (years < 100)).any():
        years[short] = _with_century(years[short])
    if (absent := valid & (years == NO_YEAR)).any():
        years[absent] = _stand_in_years(months[absent], days[absent])
    month = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = month.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    return np.where(valid & (dates.astype("datetime64[M]") == month), dates, np.datetime64("NaT"))


def _with_century(years: np.ndarray) -> np.ndarray:
    """The shortest span that holds them all: 63 to 74 stay together, and so do 98 to 03."""
    distinct = np.unique(years)
    if len(distinct) == 100:
        years = np.unwrap(years, period=100)
    else:
        first = distinct[np.diff(distinct, prepend=distinct[-1] - 100).argmax()]
        years = first + (years - first) % 100
    return years + (LATEST_SHORT_YEAR - years.max()) // 100 * 100


def _stand_in_years(months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Years counted from 1901, or from a later one that puts a 29 February in a leap year."""
    passed = (np.unwrap(months, period=12) - months) // 12
    passed -= passed.min()
    leap = passed[(months == 2) & (days == 29)]
    return 1901 + passed + ((3 - leap[0]) % 4 if len(leap) else 0)
