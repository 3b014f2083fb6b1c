from types import SimpleNamespace

import pandas as pd
import pytest

from fantom_cli.report.splits import clarity, strips
from fantom_cli.report.style import regime_colour


def test_a_state_keeps_its_colour_when_an_earlier_one_splits():
    segments = [(1, 0, 100), (2, 0, 50), (2, 1, 50), (3, 0, 40), (3, 1, 10), (3, 2, 50)]
    table = pd.DataFrame(segments, columns=["n_regimes", "state", "rows"])
    result = SimpleNamespace(
        tables={"regime_partitions": table}, segments=pd.DataFrame({"regime": [0, 1]})
    )
    first, second, third = map(regime_colour, range(3))
    assert strips(result)[2] == [(first, 200), (second, 200)]
    assert strips(result)[3] == [(first, 160), (third, 40), (second, 200)]


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([0, -30, -70], "falls 30 nats short"),
        ([0, 12, -5], "favour 2 regimes"),
        ([0, 100, 95], "close: 2 regimes have the most evidence, and 3 reach 95%"),
        ([0, 40, 100], "clear: 3 regimes have the most evidence, and 2 reach 40%"),
    ],
)
def test_the_page_says_how_clear_the_count_was(scores, words):
    table = pd.DataFrame({"n_regimes": [1, 2, 3], "score": scores})
    table["chosen"] = table["score"] == max(scores)
    assert words in clarity(SimpleNamespace(tables={"regime_counts": table}, run={"config": {}}))


def test_a_count_that_overruled_the_search_is_not_called_the_best():
    table = pd.DataFrame({"n_regimes": [1, 2], "score": [0, -30], "chosen": [False, True]})
    told = clarity(SimpleNamespace(tables={"regime_counts": table}, run={"config": {}}))
    assert "favours 1. This page shows 2" in told and "No partition pays" not in told
