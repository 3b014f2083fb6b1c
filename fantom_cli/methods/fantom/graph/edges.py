"""From the searches to every regime's edges, through the learned posterior."""

from typing import NamedTuple

import numpy as np
import torch

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.graph.bank import Background, Bank
from fantom_cli.methods.fantom.graph.batches import Node
from fantom_cli.methods.fantom.graph.evidence import Statistics, evidence, mechanisms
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
    statistics: dict[Bank, Statistics]

    def is_clear(self, node: Node) -> np.ndarray:
        """(columns,) whether the node's mean has each term beyond doubt."""
        return np.abs(self._kept_t(node)) > _CLEAR_SLOPE

    def background(self, node: Node) -> Background:
        return node.bank.background(self._kept_t(node))

    def _kept_t(self, node: Node) -> np.ndarray:
        found = self.statistics[node.bank]
        return (found.t[node.variable, 0] * found.kept[node.variable, 0]).cpu().numpy()


def inferred(searches: RegimeSearches) -> Inferred:
    """Applies the posterior to each bank. An effect takes its beliefs from the bank of its node."""
    task, threshold = searches.task, searches.settings.threshold
    network = posterior.load(searches.settings.posterior, task.device)
    statistics: dict[Bank, Statistics] = {}

    def read(group: Group) -> tuple[Bank, Beliefs]:
        bank = searches.banks[group]
        terms = [searches.terms(Node(bank, variable), group) for variable in searches.variables]
        statistics[bank] = found = mechanisms(bank, terms)
        pairs, nodes = evidence(bank, found, searches.searches[group[0]])
        return bank, _beliefs(network(pairs[None].float(), nodes[None].float()), bank, found)

    used = {node.bank for nodes in searches.nodes for node in nodes}
    groups = [group for group, bank in searches.banks.items() if bank in used]
    by_bank, beliefs = dict(side_by_side(read, groups, task.monitor, "weighing the edges")), []
    for nodes in searches.nodes:
        columns = [[field[..., variable] for field in by_bank[bank]] for bank, variable in nodes]
        beliefs.append(Beliefs(*(np.stack(field, -1) for field in zip(*columns, strict=True))))
    # A hidden cause is listed as an edge at lag 0, so it goes where those are ruled out.
    has_lag_0 = task.knowledge.instantaneous
    drawn = beliefs if has_lag_0 else [b._replace(hidden=0 * b.hidden) for b in beliefs]
    listed = (_edges(belief, searches.known, threshold) for belief in drawn)
    kinds, scores, of_edges, acting = map(np.array, zip(*listed, strict=True))
    longest = np.flatnonzero(kinds.any((0, 2, 3))).max(initial=1)
    lags = slice(1 + (longest if task.open_lag else task.max_lag))
    graphs = RegimeGraphs(kinds[:, lags], scores[:, lags], threshold, edge_scores=of_edges[:, lags])
    return Inferred(searches, graphs, acting, beliefs, statistics)


def _beliefs(odds: posterior.Odds, bank: Bank, found: Statistics) -> Beliefs:
    """The probabilities, given what the user allows and that a flat column has no links."""
    allowed = bank.offer.allowed & bank.live & bank.live[:, None]
    is_open = torch.as_tensor(allowed.any(0), device=odds.states.device)
    legal = torch.stack([is_open | True, is_open, is_open.T, is_open & is_open.T], 2)
    states = odds.states[0].double().masked_fill(~legal, -torch.inf).softmax(2).cpu().numpy()
    slots, hidden, flaws = (logits[0].double().sigmoid().cpu().numpy() for logits in odds[1:])
    # The last slot stands for the longer delays that the mechanism has, or else the likeliest.
    lags = np.zeros(allowed.shape)
    effects, terms = np.nonzero(found.kept.any(1)[:, bank.far].cpu().numpy())
    at = bank.lags[bank.far][terms], bank.sources[bank.far][terms], effects
    lags[at] = found.t[:, :, bank.far].abs().amax(1).cpu().numpy()[effects, terms]
    lags[bank.delays, *np.indices(hidden.shape)] += 1e-9
    lags *= slots[..., -1] / lags.max(0)
    lags[: NEAR_LAGS + 1] = slots[..., :-1].transpose(2, 0, 1)
    diagonal = np.eye(len(hidden), dtype=bool)
    arrows, linked = np.where(diagonal, 1, states[..., 1] + states[..., 3]), 1 - states[..., 0]
    hidden = hidden * np.outer(bank.live, bank.live)
    return Beliefs(arrows, linked * ~diagonal, lags * allowed, hidden, flaws.T)


def _edges(beliefs: Beliefs, known: Constraints, threshold: float) -> tuple[np.ndarray, ...]:
    """The kinds, the arrows' scores, the edges' scores, and what acts: (lags, cause, effect)."""
    arrows, linked, lags, hidden, _ = beliefs
    linked, hidden = np.minimum(linked, linked.T), np.minimum(hidden, hidden.T)
    is_required = known.required.any(0) | known.required_at_some_lag
    arrows, diagonal = np.where(is_required, 1, arrows), np.eye(len(arrows), dtype=bool)
    is_open = (linked > threshold) & (np.maximum(arrows, arrows.T) < _DECIDED * linked)
    is_open &= known.allowed[0] | known.allowed[0].T
    untied = arrows + 1e-12 * np.tri(len(arrows))
    faces = is_open & (untied > untied.T)  # the likelier direction of an open link

    def by_lag(lags: np.ndarray, links: np.ndarray) -> np.ndarray:
        """A link acts at some lag, so its likeliest one has all of its probability."""
        carries = (np.arange(len(lags))[:, None, None] == lags.argmax(0)) & (lags > 0) & ~diagonal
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
