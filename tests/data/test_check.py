import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.check import check_series


def noise(rows=500, columns=4):
    return np.random.default_rng(0).normal(size=(rows, columns))


def check(values, max_lag=1):
    return check_series(Series(values, tuple("abcdefgh"[: values.shape[1]])), max_lag)


def test_healthy_columns_raise_nothing_even_with_an_outlying_row():
    values = noise()
    values[100] = 99_999
    assert check(values).warnings == ()


def test_flat_stuck_and_discrete_columns_are_named():
    values = noise()
    values[:, 0], values[250:, 1], values[:, 2] = 0.1, 3.0, values[:, 2] > 0
    values[::2, 0] = np.nan  # a flat column costs no rows, as it is left out
    found = check(values)
    assert found.flat == ("a",) and "at most 10 values: c." in found.warnings[1]
    assert "b (250 rows)" in found.warnings[2] and len(found.warnings) == 3


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_copies_and_an_average_reference_are_named(scale):
    values = noise(columns=6)
    values[:, :4] -= values[:, :4].mean(axis=1, keepdims=True)
    values[:, 5] = -0.5 * scale * (values[:, 4] + 3)
    copies, sums = check(values).warnings
    assert ": f repeats e." in copies and ": d follows from (a, b, c)." in sums


def test_lost_rows_are_reported_by_column():
    values = noise()
    values[100:105, 0] = values[300:302, 2] = np.nan
    (warning,) = check(values, max_lag=2).warnings
    assert "5 in a, 2 in c" in warning and "11 of 500 rows" in warning


def test_a_method_that_fits_gaps_loses_no_rows_to_them():
    values = noise()
    values[np.arange(500) % 5 > 0, 0] = np.nan
    found = check_series(Series(values, tuple("abcd")), 1, fits_gaps=True)
    assert "400 in a" in found.warnings[0] and "lost" not in found.warnings[0]
    values[20:] = np.nan
    with pytest.raises(InputError, match="no column has more than 20 values"):
        check_series(Series(values, tuple("abcd")), 1, fits_gaps=True)


@pytest.mark.parametrize(
    ("values", "max_lag", "cause"),
    [
        (noise(5), 1, "Too few rows"),
        (noise(40), 20, "Too few rows"),
        (np.where(np.arange(500)[:, None] % 2, noise(), np.nan), 1, "250 in a"),
        (np.ones((50, 2)), 1, "constant"),
        (noise(), 101, "max_lag"),
        (noise() * 1e200, 1, "too large"),
        (noise() * [1, 1e-300, 1, 1], 1, "'b' varies by only .* too small"),
        (noise() * 1e-170, 1, "'a' varies by only .* too small"),
    ],
)
def test_refusals(values, max_lag, cause):
    with pytest.raises(InputError, match=cause):
        check(values, max_lag)


def test_the_limits_lie_above_what_users_bring():
    assert check_series(Series(noise(3000, 400), tuple(map(str, range(400)))), 1).warnings == ()
    with pytest.raises(InputError, match="2,001 variables"):
        check_series(Series(noise(40, 2001), tuple(map(str, range(2001)))), 1)
