import numpy as np
import pandas as pd
import pytest

from fantom_cli.data.frame import dataset_from_frame

N = 400
SCATTERED = np.random.default_rng(1).random(N) < 0.04
SUSTAINED = np.arange(N) // 40 % 4 == 1


def read(level, spread, value, rows, digits=3, **options):
    column = np.random.default_rng(0).normal(level, spread, N).round(digits)
    dataset = dataset_from_frame(pd.DataFrame({"x": np.where(rows, value, column)}), **options)
    return np.isnan(dataset.data.values[:, 0]), " ".join(dataset.warnings)


@pytest.mark.parametrize(
    "code",
    [-9999, -999, -99.9, 999.9, 9999, -999.25, -32768, 65535, 9.96921e36, np.float32(-999.9)],
)
@pytest.mark.parametrize("rows", [SCATTERED, SUSTAINED, np.arange(N) == 7])
def test_a_well_known_code_is_missing_however_it_is_spread(code, rows):
    missing, said = read(20, 3, float(code), rows)
    assert np.array_equal(missing, rows) and "'x'" in said and "dataset.missing" in said


@pytest.mark.parametrize(("level", "value", "digits"), [(230, 0, 3), (20, -1, 0), (20, 85, 1)])
def test_one_value_far_outside_is_missing_if_scattered_and_a_state_if_sustained(
    level, value, digits
):
    assert np.array_equal(read(level, 1.5, value, SCATTERED, digits)[0], SCATTERED)
    assert not read(level, 1.5, value, SUSTAINED, digits)[0].any()


@pytest.mark.parametrize(
    ("level", "spread", "value", "rows", "digits"),
    [
        (1000, 10, 999, SCATTERED, 0),  # a pressure passes through 999
        (3, 1, 0, SCATTERED, 3),  # just under the rest
        (3, 0.2, 1, SCATTERED, 0),  # a coarse sensor's next level but one
        (0, 0, 1, SCATTERED, 0),  # a rare event
        (0, 0, 999, SUSTAINED, 0),  # off and on
        (5, 1, 99.9, SUSTAINED, 1),  # a processor at full load
        (500, 20, 0, np.arange(N) % 7 == 0, 0),  # closed on Sundays
    ],
)
def test_a_plausible_value_stays(level, spread, value, rows, digits):
    missing, said = read(level, spread, value, rows, digits)
    assert not missing.any() and not said


def test_the_setting_replaces_the_guess():
    assert not read(20, 3, -9999, SCATTERED, missing=[])[0].any()
    assert not read(20, 3, -9999, SCATTERED, missing=[0])[0].any()
    assert np.array_equal(read(20, 3, 17, SUSTAINED, missing=17)[0], SUSTAINED)
    frame = pd.DataFrame({"x": ["1.5", "Err", "-1", "4"]})
    values = dataset_from_frame(frame, missing=["ERR", -1]).data.values[:, 0]
    assert np.array_equal(values, [1.5, np.nan, np.nan, 4], equal_nan=True)


def test_two_codes_in_one_column_and_a_column_of_nothing_else():
    x = np.r_[np.random.default_rng(0).normal(size=50), -9999, -6999, 7999]
    dataset = dataset_from_frame(pd.DataFrame({"x": x, "unused": -9999}))
    assert dataset.data.names == ("x",) and np.isnan(dataset.data.values).sum() == 3
