"""Simulated systems as the posterior learns from them: the search's evidence, and the truth."""

import numpy as np
import torch

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import Bank, Offer
from fantom_cli.methods.fantom.graph.evidence import evidence, mechanisms
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt, eventful, horizon
from fantom_cli.methods.fantom.graph.search import Search
from fantom_cli.methods.fantom.prior.system import System
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.fourier import spectral_lines

_LAGGED_ONLY = 0.05  # of the systems with no link within a row, which are searched knowing that


@torch.inference_mode()
def example(system: System, seed: int) -> dict[str, np.ndarray]:
    """`pairs` and `nodes` are the evidence. `truth` (cause, effect, 9) is the link, its five lags,
    the hidden cause, and on the diagonal whether the variable is driven, and noisy."""
    n_rows, d = system.values.shape
    series = Series(system.values, tuple(map(str, range(d))), breaks=tuple(system.breaks.tolist()))
    usable = np.setdiff1d(np.arange(1, n_rows), system.breaks)
    rows = [usable[system.regimes[usable] == own] for own in np.unique(system.regimes[usable])]
    rows = [eventful(series, own, EngineSettings.max_rows) for own in rows]
    allowed = np.ones((horizon(n_rows) + 1, d, d), bool)
    allowed[..., list(system.inputs)] &= np.eye(d, dtype=bool)[:, list(system.inputs)]
    is_told = np.random.default_rng(seed).random() < _LAGGED_ONLY
    allowed[0] &= ~np.eye(d, dtype=bool) & (not is_told or np.any(system.lags[0] == 1))
    excerpt = Excerpt.of(series, rows, max(NEAR_LAGS, len(allowed)))
    offer = Offer(allowed, spectral_lines(series).every, (), seed, "cpu")
    bank = Bank(excerpt, excerpt.fitted, offer)
    search = Search({(bank, v): () for v in range(d)}, np.zeros((d, d), bool))
    for _ in search.climb():
        pass
    found = mechanisms(bank, [search.best[bank, v].terms for v in range(d)])
    pairs, nodes = (own.numpy() for own in evidence(bank, found, search))
    lags = _defined(system.lags, bank, found.kept.any(1).numpy())
    truth = [system.links, *lags, system.hidden, *map(np.diag, (system.driven, system.noisy))]
    return {"pairs": pairs, "nodes": nodes, "truth": np.stack(truth, 2).astype(np.float16)}


def _defined(lags: np.ndarray, bank: Bank, kept: np.ndarray) -> np.ndarray:
    """Where a link's `lags` are not defined, they are those that the search `kept`."""
    effects, terms = np.nonzero(kept & (bank.is_line | bank.curves.numpy().astype(bool)))
    slots = np.zeros(lags.shape, bool)
    slots[bank.lags[terms].clip(max=NEAR_LAGS + 1), bank.sources[terms], effects] = True
    is_told = slots.any(0) | np.eye(bank.n_variables, dtype=bool)
    return np.where(np.isnan(lags) & is_told, slots, lags)
