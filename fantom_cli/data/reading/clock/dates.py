"""Calendar dates as people spell them, under each order of day, month and year that fits."""

import re
import unicodedata
from datetime import date

import numpy as np
import pandas as pd

ORDERS = ("dmy", "mdy", "ymd", "dm", "md", "my", "ym")  # of equally good ones, the first is taken
LATEST_SHORT_YEAR = 2049
NO_YEAR = -1
_FIELD_NAMES = {"d": "day", "m": "month", "y": "year"}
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
_UNREAD = (0, 0, 0)


def date_readings(texts: pd.Series, day_first: bool | None) -> dict[str, np.ndarray]:
    """Days, NaT where unread, under a description of each order that some cell leaves open."""
    codes, distinct = pd.factorize(texts)
    cells = [_fields_by_order(text) for text in distinct.tolist()]
    orders = [order for order in ORDERS if any(len(cell) > 1 and order in cell for cell in cells)]
    if day_first is not None and {"dm", "md"} <= {order[:2] for order in orders}:
        orders = [order for order in orders if order.startswith("dm" if day_first else "md")]
    readings = {}
    for order in orders or [""]:
        fields = [cell.get(order) or next(iter(cell.values()), _UNREAD) for cell in cells]
        years, months, days = np.array(fields).reshape(-1, 3)[codes].T
        readings["-".join(_FIELD_NAMES[field] for field in order)] = to_days(years, months, days)
    return readings


def _fields_by_order(text: str) -> dict[str, Fields]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    if period := _period_start(plain):
        return {"ymd": period}
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", plain)
    month = next((token for token in reversed(tokens) if token in _MONTHS), None)
    parts = [token for token in tokens if token.isdigit() or token == month]
    # Beside a whole date, other words are a weekday and the like. Without one, they are a label.
    whole = len(parts) == 3 and (month or any(len(part) == 4 for part in parts))
    if len(tokens) - len(parts) > (4 if whole else 1 if month and len(parts) == 2 else 0):
        return {}
    found = {order: _assign(parts, order) for order in ORDERS}
    return {order: fields for order, fields in found.items() if fields}


def _period_start(text: str) -> Fields | None:
    """Of 2024-Q1, Q1 2024, 2024M01 and 2024-W05, and the date in 20240131."""
    text = re.sub(r"^([qw]\d\d?)\W*(\d{4})$", r"\2\1", text.strip())
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)[t\W_]*", text):
        return int(compact[1]), int(compact[2]), int(compact[3])
    if not (found := re.fullmatch(r"([12]\d{3})\W*([qmw])(\d\d?)", text)):
        return None
    year, number = int(found[1]), int(found[3])
    if found[2] != "w":
        return year, number if found[2] == "m" else 3 * number - 2, 1
    monday = date.fromordinal(date.fromisocalendar(year, 1, 1).toordinal() + 7 * (number - 1))
    return monday.year, monday.month, monday.day


def _assign(parts: list[str], order: str) -> Fields | None:
    """None where the parts' shapes rule the order out. Their sizes are judged later."""
    if len(parts) != len(order):
        return None
    fields = {"y": NO_YEAR, "d": 1}
    for field, part in zip(order, parts, strict=True):
        if part.isdigit() and len(part) in ((2, 4) if field == "y" else (1, 2)):
            fields[field] = int(part)
        elif field == "m" and part in _MONTHS:
            fields[field] = _MONTHS[part]
        else:
            return None
    return fields["y"], fields["m"], fields["d"]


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
    """From 1901, turning at each new year. One with a 29 February becomes a leap year."""
    turns = (np.unwrap(months, period=12) - months) // 12
    turns -= turns.min()
    leap = turns[(months == 2) & (days == 29)]
    return 1901 + turns + ((3 - leap[0]) % 4 if len(leap) else 0)
