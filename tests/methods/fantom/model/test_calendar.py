"""The calendar's signals, against pandas."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli.methods.fantom.model.calendar import (
    DAILY,
    WEEKDAYS,
    WEEKEND,
    YEARLY,
    Calendar,
    calendar_signal,
    seconds_of,
)


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_the_signals_are_the_stamps_hour_and_weekday_even_before_1970(unit):
    stamps = pd.date_range("1969-12-10", periods=900, freq="77min", unit=unit)
    seconds, angle = seconds_of(stamps.to_numpy()), (stamps.hour + stamps.minute / 60) * np.pi / 12
    true = [wave(k * angle) for k in range(1, 12) for wave in (np.sin, np.cos)]
    true += [*(stamps.day_of_week == day for day in range(7)), stamps.day_of_week >= 5]
    found = [calendar_signal(signal, seconds) for signal in (*DAILY, *WEEKDAYS, WEEKEND)]
    np.testing.assert_allclose(found, np.array(true, dtype=float), atol=1e-9)


def test_the_season_keeps_its_date_over_the_years():
    seconds = seconds_of(pd.date_range("1950", "2050", freq="YS").to_numpy())
    np.testing.assert_allclose(calendar_signal(YEARLY[1], seconds), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("step", "rows", "daily", "weeks", "yearly"),
    [
        ("h", 48, 0, False, 0),
        ("h", 500, 22, True, 0),
        ("6h", 40, 2, False, 0),
        ("D", 999, 0, True, 6),
    ],
)
def test_it_offers_the_cycles_that_repeat_and_are_not_aliased(step, rows, daily, weeks, yearly):
    calendar = Calendar.of(seconds_of(pd.date_range("2024", periods=rows, freq=step).to_numpy()))
    found = len(calendar.harmonics(DAILY)), calendar.has_weeks, len(calendar.harmonics(YEARLY))
    assert found == (daily, weeks, yearly)
    assert calendar.explains(1 / 24, rows) == (daily == 22)
