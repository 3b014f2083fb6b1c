"""Selection on Gram matrices, against regressions that are refitted at every step."""

import math

import numpy as np
import pytest
import torch

from fantom_cli.methods.fantom.graph.stepwise import eliminated, forward, solved

N_ROWS, N_COLUMNS, PRICE = 200, 8, 3.0


def regression(seed):
    """(columns + 1, rows) correlated columns, and last a target that follows them weakly."""
    rng = np.random.default_rng(seed)
    design = (np.eye(N_COLUMNS) + rng.normal(0, 0.3, (8, 8))) @ rng.normal(size=(8, N_ROWS))
    design /= design.std(1, keepdims=True)
    return np.vstack([design, rng.normal(0, 0.25, N_COLUMNS) @ design + rng.normal(size=N_ROWS)])


def grams(tables):
    return torch.tensor(np.array([table @ table.T for table in tables]), dtype=torch.float32)


def squares(table, terms):
    weights = np.linalg.lstsq(table[terms].T, table[-1])[0]
    return np.square(table[-1] - weights @ table[terms]).sum()


def test_solving_is_least_squares():
    tables = [regression(seed) for seed in range(3)]
    expected = [np.linalg.lstsq(table[:-1].T, table[-1])[0] for table in tables]
    np.testing.assert_allclose(solved(grams(tables)), expected, atol=1e-3)


@pytest.mark.parametrize("crowd", [0, N_COLUMNS])
def test_elimination_equals_refitting_after_each_drop(crowd):
    tables = [regression(seed) for seed in range(10)]
    prices, n_rows = torch.full((10, N_COLUMNS), PRICE), torch.full((10,), N_ROWS)
    masks, found, _ = eliminated(grams(tables), prices, n_rows, crowd)
    assert 0.2 < masks.float().mean() < 0.8
    for table, is_kept, weights in zip(tables, masks, found, strict=True):
        kept = list(range(N_COLUMNS))
        variance = squares(table, kept) / (N_ROWS - N_COLUMNS)
        while kept:
            left = {at: squares(table, [other for other in kept if other != at]) for at in kept}
            gain = (min(left.values()) - squares(table, kept)) / variance / 2
            if gain > PRICE - (math.log(len(kept)) if crowd else 0):
                break
            kept.remove(min(left, key=left.get))
        assert is_kept.nonzero()[:, 0].tolist() == kept
        expected = np.linalg.lstsq(table[kept].T, table[-1])[0]
        np.testing.assert_allclose(weights[kept], expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_forward_selection_equals_trying_every_column(seed):
    table, expected = regression(seed), []
    while len(expected) < N_COLUMNS:
        left = {at: squares(table, [*expected, at]) for at in {*range(N_COLUMNS)} - {*expected}}
        explained = 1 - min(left.values()) / squares(table, expected)
        if explained * (N_ROWS - len(expected)) / 2 < PRICE:
            break
        expected.append(min(left, key=left.get))
    (gram,) = grams([np.insert(table, N_COLUMNS, 0, axis=0)])
    given = gram[:-1, :-1], gram[-1:, :-1], gram[-1:, -1], torch.tensor(PRICE)
    chosen, t = forward(*given, torch.tensor([N_ROWS]), N_COLUMNS)
    assert chosen.tolist() == [[*expected, N_COLUMNS]]
    for at in {*range(N_COLUMNS)} - {*expected}:
        explained = 1 - squares(table, [*expected, at]) / squares(table, expected)
        assert t[0, at] ** 2 == pytest.approx(explained * (N_ROWS - len(expected)), abs=0.01)
