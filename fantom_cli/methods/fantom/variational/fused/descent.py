"""The ramp over the fused parts. It takes the steps of `ramp.py`, with other random numbers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational import recipe
from fantom_cli.methods.fantom.variational.fused.edges import Edges, cyclicity_gradient
from fantom_cli.methods.fantom.variational.fused.networks import Networks
from fantom_cli.methods.fantom.variational.fused.spline import Splines
from fantom_cli.methods.threads import usable_cores

# In one array of a block of networks. Half to four times as many take the same time at 40 and 400
# variables, and a quarter a fifth to a half longer.
_BLOCK_VALUES = 100_000
# From so many weights, blocks are worth handing to other cores. The best count is unmeasured.
_MANY_WEIGHTS = 500_000

Jobs = Sequence[Callable[[], Any]]


def is_fused(settings: EngineSettings, device: str) -> bool:
    parts = settings.mechanism, settings.noise, settings.acyclicity
    return device == "cpu" and parts == ("per_variable", "spline", "ramp")


def fused_probabilities(
    windows: Sequence[np.ndarray], constraints: Constraints, task: Task, settings: EngineSettings
) -> np.ndarray:
    """(models, lags, cause, effect), from each model's own (rows, lags, variables)."""
    rng, n_rows = np.random.default_rng(task.seed), np.array([len(own) for own in windows])
    rows = np.concatenate(windows, dtype=np.float32).reshape(n_rows.sum(), -1)
    first_rows = n_rows.cumsum() - n_rows
    n_weights = len(windows) * constraints.allowed.size * settings.hidden
    with _running(usable_cores() if n_weights > _MANY_WEIGHTS else 1) as run:
        descent = Descent(n_rows, constraints, settings, rng, run)
        for done, values in enumerate(recipe.ramp_schedule(settings).tolist(), start=1):
            drawn = first_rows + rng.integers(n_rows, size=(settings.batch_size, len(n_rows)))
            with np.errstate(all="ignore"):  # the report names a loss that is not finite
                due = recipe.report_due(done, settings.steps)
                prior = descent.prior(values[2]) if due else None
                misfit = descent.step(rows[drawn.T], descent.edges.gumbel_noise(rng), *values)
            if prior is not None:
                recipe.report(float((misfit + prior).mean()), done, settings.steps, task.monitor)
    return descent.edges.probabilities()


def in_turn(jobs: Jobs) -> list[Any]:
    return [job() for job in jobs]


@contextmanager
def _running(workers: int) -> Iterator[Callable[[Jobs], list[Any]]]:
    """These threads sleep while they wait, and their number changes no result."""
    if workers == 1:
        yield in_turn
        return
    with ThreadPoolExecutor(workers, initializer=partial(np.seterr, all="ignore")) as pool:
        yield lambda jobs: [future.result() for future in [pool.submit(job) for job in jobs]]


class Descent:
    def __init__(
        self,
        n_rows: np.ndarray,
        constraints: Constraints,
        settings: EngineSettings,
        rng: np.random.Generator,
        run: Callable[[Jobs], list[Any]] = in_turn,
    ) -> None:
        """`n_rows` is (models,)."""
        self.n_rows, self.run = n_rows.astype(np.float32), run
        n_lags, n_variables, _ = constraints.allowed.shape
        n_inputs, hidden = n_lags * n_variables, settings.hidden
        self.edges = Edges(len(n_rows), constraints, settings.temperature)
        self.splines = Splines(len(n_rows) * n_variables, *settings.spline_shape())
        width = max(1, _BLOCK_VALUES // (hidden * max(n_inputs, settings.batch_size)))
        # A model, some of its variables, and their networks.
        self.blocks = [
            (model, slice(first, first + width), Networks(count, n_inputs, hidden, rng))
            for model in range(len(n_rows))
            for first in range(0, n_variables, width)
            for count in [min(width, n_variables - first)]
        ]

    def prior(self, sparsity: float) -> np.ndarray:
        """(models,) the graph's part of the loss."""
        return self.edges.divergence(sparsity) / self.n_rows

    def step(
        self,
        batch: np.ndarray,
        noise: np.ndarray,
        network_rate: float,
        graph_rate: float,
        sparsity: float,
        cycle_cost: float,
    ) -> np.ndarray:
        """(models,) the misfit before a step on `batch` (models, rows, lags * variables)."""
        graph = self.edges.sample(noise)
        n_models, _, _, n_variables = graph.shape
        parents = graph.reshape(n_models, -1, n_variables).mT.copy()
        forward = [partial(n.forward, batch[m], parents[m, own]) for m, own, n in self.blocks]
        targets = batch[:, :, :n_variables].mT.reshape(n_models * n_variables, -1)
        misfit, of_outputs = self._misfit(np.concatenate(self.run(forward)), targets)
        of_outputs = of_outputs.reshape(n_models, n_variables, 2, -1)

        def learn(model: int, own: slice, networks: Networks) -> np.ndarray:
            of_parents = networks.backward(of_outputs[model, own])
            networks.weights.step(network_rate)
            return of_parents

        cycles = [partial(cyclicity_gradient, graph[:, 0])] if cycle_cost else []
        gradients = self.run([*cycles, *(partial(learn, *block) for block in self.blocks)])
        of_parents = np.concatenate(gradients[len(cycles) :]).reshape(parents.shape)
        of_graph = of_parents.mT.copy().reshape(graph.shape)
        if cycle_cost:
            of_graph[:, 0] += cycle_cost * gradients[0]
        self.edges.backward(of_graph, sparsity, self.n_rows)
        self.edges.weights.step(graph_rate)
        self.splines.weights.step(network_rate)
        return misfit.reshape(n_models, -1).sum(1) / batch.shape[1]

    def _misfit(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of `targets` (networks, rows), and its mean's gradient by `outputs`."""
        squashed = np.tanh(outputs[:, 1] / recipe.LOG_SCALE_BOUND)
        log_scale = recipe.LOG_SCALE_BOUND * squashed
        precision = np.exp(-log_scale)
        residuals = (targets - outputs[:, 0]) * precision
        misfit, slope = self.splines.misfit(residuals)
        of_outputs = [-slope * precision, (1 - slope * residuals) * (1 - squashed * squashed)]
        return misfit + log_scale, np.stack(of_outputs, axis=1) / targets.shape[1]
