"""From the searches to every regime's edges, through the learned posterior."""

from typing import NamedTuple

import numpy as np
import torch

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.graph.bank import Bank
from fantom_cli.methods.fantom.graph.evidence import Mechanisms, evidence, mechanisms
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS
from fantom_cli.methods.fantom.graph.sharing import Group, RegimeSearches
from fantom_cli.methods.fantom.workers import side_by_side

MEANING = "the posterior probability of the edge, learned from simulated systems"
_CLEAR_SLOPE = 4.5  # standard errors
_DECIDED = 0.75  # of a link's probability, that one direction must hold


class Beliefs(NamedTuple):
    """Probabilities, each with the effect on its last axis."""

    arrows: np.ndarray  # (cause, effect) at any lag, and 1 on the diagonal
    linked: np.ndarray  # (cause, effect) in either direction
    lags: np.ndarray  # (lags, cause, effect) given the arrow
    hidden: np.ndarray  # (cause, effect)
    flaws: np.ndarray  # (2, variables) a driver of many variables, and a noisy sensor


class Inferred(NamedTuple):
    searches: RegimeSearches
    graphs: RegimeGraphs
    acting: np.ndarray  # (regimes, all lags, cause, effect): open edges face their likelier way
    beliefs: list[Beliefs]  # by regime
    mechanisms: dict[Bank, Mechanisms]

    def is_clear(self, bank: Bank, variable: int) -> np.ndarray:
        """(columns,) whether its mean has each beyond doubt."""
        return np.abs(self._kept_t(bank, variable)) > _CLEAR_SLOPE

    def background(self, bank: Bank, variable: int) -> tuple[int, tuple[float, ...]]:
        """Its number of slow cosines, and its cycles."""
        return bank.background(self._kept_t(bank, variable))

    def _kept_t(self, bank: Bank, variable: int) -> np.ndarray:
        own = self.mechanisms[bank]
        return (own.t[variable, 0] * own.kept[variable, 0]).cpu().numpy()


def inferred(searches: RegimeSearches) -> Inferred:
    task, threshold = searches.task, searches.settings.threshold
    network = posterior.load(searches.settings.posterior, task.device)

    def read(group: Group) -> tuple[Mechanisms, Beliefs]:
        bank = searches.banks[group]
        found = mechanisms(bank, [searches.terms(bank, v, group) for v in searches.variables])
        seen = evidence(bank, found, searches.searches[group[0]])
        return found, _beliefs(network(*(own[None].float() for own in seen)), bank, found)

    used = {bank for own in searches.nodes for bank, _ in own}
    groups = [group for group, bank in searches.banks.items() if bank in used]
    read_out = side_by_side(read, groups, task.monitor, "weighing the edges")
    by_bank = {searches.banks[group]: own for group, own in zip(groups, read_out, strict=True)}
    beliefs = [
        Beliefs(*(np.stack([by_bank[b][1][k][..., v] for b, v in own], -1) for k in range(5)))
        for own in searches.nodes
    ]
    if not task.knowledge.instantaneous:  # a hidden cause is listed as an edge at lag 0
        drawn = [own._replace(hidden=0 * own.hidden) for own in beliefs]
    else:
        drawn = beliefs
    listed = (_edges(own, searches.known, threshold) for own in drawn)
    kinds, scores, of_edges, acting = map(np.array, zip(*listed, strict=True))
    is_listed = kinds.any((0, 2, 3))
    max_lag = max(1, np.flatnonzero(is_listed).max(initial=0)) if task.open_lag else task.max_lag
    kinds, scores, of_edges = (own[:, : max_lag + 1] for own in (kinds, scores, of_edges))
    graphs = RegimeGraphs(kinds, scores, threshold, edge_scores=of_edges)
    return Inferred(searches, graphs, acting, beliefs, {b: own[0] for b, own in by_bank.items()})


def _beliefs(odds: posterior.Odds, bank: Bank, found: Mechanisms) -> Beliefs:
    """Given what the user allows, and that a flat column has no links."""
    allowed = bank.offer.allowed & bank.live & bank.live[:, None]
    is_open = torch.as_tensor(allowed.any(0), device=odds.states.device)
    legal = torch.stack([is_open | True, is_open, is_open.T, is_open & is_open.T], 2)
    states = odds.states[0].double().masked_fill(~legal, -torch.inf).softmax(2).cpu().numpy()
    slots, hidden, flaws = (own[0].double().sigmoid().cpu().numpy() for own in odds[1:])
    # The last slot stands for the longer delays that the mechanism has, or else the likeliest.
    lags = np.zeros(allowed.shape)
    effects, terms = np.nonzero(found.kept.any(1)[:, bank.far].cpu().numpy())
    at = bank.lags[bank.far][terms], bank.sources[bank.far][terms], effects
    lags[at] = found.t[:, :, bank.far].abs().amax(1).cpu().numpy()[effects, terms]
    np.put_along_axis(
        lags, bank.delays[None], 1e-9 + np.take_along_axis(lags, bank.delays[None], 0), 0
    )
    lags *= slots[..., -1] / lags.max(0)
    lags[: NEAR_LAGS + 1] = slots[..., :-1].transpose(2, 0, 1)
    own = np.eye(len(hidden), dtype=bool)
    arrows, linked = np.where(own, 1, states[..., 1] + states[..., 3]), 1 - states[..., 0]
    hidden = hidden * np.outer(bank.live, bank.live)
    return Beliefs(arrows, linked * ~own, lags * allowed, hidden, flaws.T)


def _edges(beliefs: Beliefs, known: Constraints, threshold: float) -> tuple[np.ndarray, ...]:
    """Each (lags, cause, effect): the kinds, the arrows' scores, the edges' own, and what acts."""
    arrows, linked, lags, hidden, _ = beliefs
    linked, hidden = np.minimum(linked, linked.T), np.minimum(hidden, hidden.T)
    is_required = known.required.any(0) | known.required_at_some_lag
    arrows, own = np.where(is_required, 1, arrows), np.eye(len(arrows), dtype=bool)
    is_open = (linked > threshold) & (np.maximum(arrows, arrows.T) < _DECIDED * linked)
    is_open &= known.allowed[0] | known.allowed[0].T
    faces = is_open & (arrows + 1e-12 * np.tri(len(own)) > arrows.T + 1e-12 * np.tri(len(own)).T)

    def by_lag(lags: np.ndarray, links: np.ndarray) -> np.ndarray:
        """A link acts at some lag, so its likeliest one has all of its probability."""
        carries = (np.arange(len(lags))[:, None, None] == lags.argmax(0)) & (lags > 0) & ~own
        return np.where(known.required, 1, links * np.where(carries, 1, lags))

    links = np.where(is_open, linked * faces, arrows)
    wanted = by_lag(lags, links)
    loops = (wanted[0] > threshold) & ~known.chosen(wanted[None], threshold)[0, 0]
    lags = np.concatenate([lags[:1] * ~loops, lags[1:]])
    acting = known.chosen(by_lag(lags, links)[None], threshold)[0]
    kinds, scores = acting * ~is_open * int(Kind.DIRECTED), by_lag(lags, arrows)
    is_shared = (hidden > threshold) & ~kinds[0].astype(bool) & ~kinds[0].T.astype(bool) & ~is_open
    kinds[0] += np.triu(is_open * int(Kind.UNDIRECTED) + is_shared * int(Kind.BIDIRECTED), 1)
    of_edges = scores.copy()
    of_edges[0] = np.where(is_open, linked, np.where(is_shared, hidden, scores[0]))
    return kinds, np.where(known.allowed, scores, np.nan), of_edges, acting
