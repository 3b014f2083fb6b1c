"""Turns a simulated system into a training example: the search's evidence, and the truth."""

import numpy as np
import torch

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import Bank, Offer
from fantom_cli.methods.fantom.graph.batches import Node
from fantom_cli.methods.fantom.graph.evidence import evidence, mechanisms
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt, eventful, horizon
from fantom_cli.methods.fantom.graph.search import Search
from fantom_cli.methods.fantom.prior.system import System
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.fourier import spectral_lines

_LAGGED_ONLY = 0.05  # this share of the systems without a link at lag 0 is searched without lag 0


@torch.inference_mode()
def example(system: System, seed: int) -> dict[str, np.ndarray]:
    """`pairs` and `nodes` are the evidence, and `truth` is (cause, effect, 9).

    The last axis holds `System`'s `links`, five `lags`, `hidden`, `driven` and `noisy`. The last
    two lie on the diagonal.
    """
    n_rows, d = system.values.shape
    series = Series(system.values, tuple(map(str, range(d))), breaks=tuple(system.breaks.tolist()))
    usable = np.setdiff1d(np.arange(1, n_rows), system.breaks)
    rows = [usable[system.regimes[usable] == k] for k in np.unique(system.regimes[usable])]
    rows = [eventful(series, regime, EngineSettings.max_rows) for regime in rows]
    allowed = np.ones((horizon(n_rows) + 1, d, d), bool)
    allowed[..., list(system.inputs)] &= np.eye(d, dtype=bool)[:, list(system.inputs)]
    np.fill_diagonal(allowed[0], False)
    if np.random.default_rng(seed).random() < _LAGGED_ONLY and not np.any(system.lags[0] == 1):
        allowed[0] = False
    excerpt = Excerpt.of(series, rows, max(NEAR_LAGS, len(allowed)))
    offer = Offer(allowed, spectral_lines(series).every, (), seed, "cpu")
    bank = Bank(excerpt, excerpt.fitted, offer)
    search = Search({Node(bank, v): () for v in range(d)}, np.zeros((d, d), bool))
    for _ in search.climb():
        pass
    found = mechanisms(bank, [search.best[Node(bank, v)].terms for v in range(d)])
    pairs, nodes = (part.numpy() for part in evidence(bank, found, search))
    lags = _defined(system.lags, bank, found.kept.any(1).numpy())
    truth = [system.links, *lags, system.hidden, *map(np.diag, (system.driven, system.noisy))]
    return {"pairs": pairs, "nodes": nodes, "truth": np.stack(truth, 2).astype(np.float16)}


def _defined(lags: np.ndarray, bank: Bank, kept: np.ndarray) -> np.ndarray:
    """Fills a link's undefined `lags` with those of the terms that the search `kept`."""
    effects, terms = np.nonzero(kept & (bank.is_line | bank.curves.numpy().astype(bool)))
    slots = np.zeros(lags.shape, bool)
    slots[bank.lags[terms].clip(max=NEAR_LAGS + 1), bank.sources[terms], effects] = True
    is_found = slots.any(0) | np.eye(bank.n_variables, dtype=bool)
    return np.where(np.isnan(lags) & is_found, slots, lags)
