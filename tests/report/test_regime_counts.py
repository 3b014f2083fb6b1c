import numpy as np
import pandas as pd
import pytest

from fantom_cli.report.page import render_page
from fantom_cli.report.regime_counts import counts_table
from tests.evaluation.builders import make_result, noise
from tests.report.test_page import Page


def counted(scores, chosen):
    result = make_result(noise(100, "a"), np.repeat([0, 1], 50), has_graph=False, config={})
    table = pd.DataFrame({"n_regimes": range(1, len(scores) + 1), "score": scores, "segments": 1})
    table = table.assign(evidence=scores, chosen=table["n_regimes"] == chosen)
    result.tables = {"regime_counts": table}
    return result


def test_a_state_keeps_its_colour_when_an_earlier_one_splits():
    result = counted([0, 9, 5], chosen=2)
    segments = [(1, 0, 100), (2, 0, 50), (2, 1, 50), (3, 0, 40), (3, 1, 10), (3, 2, 50)]
    table = pd.DataFrame(segments, columns=["n_regimes", "state", "rows"])
    result.tables["regime_partitions"] = table
    _, two, three = counts_table(result)["strip"]
    assert two == [(0, 200), (1, 200)]
    assert three == [(0, 160), (2, 40), (1, 200)]


@pytest.mark.parametrize(
    ("scores", "chosen", "words"),
    [
        ([0, -30, -70], 1, "falls 30 nats short"),
        ([0, 12, -5], 2, "favour 2 regimes"),
        ([0, 100, 95], 2, "close: 2 regimes have the most evidence, and 3 reach 95%"),
        ([0, 40, 100], 3, "clear: 3 regimes have the most evidence, and 2 reach 40%"),
        ([0, -30], 2, "favours 1. This page shows 2"),
    ],
)
def test_the_page_says_how_clear_the_count_was(scores, chosen, words):
    text = Page(render_page(counted(scores, chosen), None)).text("counts")
    assert words in text and ("No partition pays" in text) == (chosen == 1)
