"""One of zuko's flows as the noise, conditioned on the parents as the paper's spline is."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from zuko.lazy import LazyDistribution

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.variational.shared_network import TemporalGraphNetwork

CONTEXT = 16  # numbers by which the parents, and the variable's embedding, inform the flow
# Their backward pass reads the weights after `functional_call` has put back the template's.
_INTEGRATING = ("CNF", "UNAF")


def build_flow(settings: Mapping[str, Any]) -> nn.Module:
    """`_target_` names its class, and the other keys are that class's arguments."""
    arguments = dict(settings)
    target = arguments.pop("_target_", None)
    if str(target).endswith(_INTEGRATING):
        raise InputError(f"flow cannot be {target}, whose gradient comes from its own integral.")
    try:
        kind = resolve_name(str(target))
        if isinstance(kind, type) and issubclass(kind, LazyDistribution):
            return kind(features=1, context=CONTEXT, **arguments)
    except (ImportError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"flow cannot be built from _target_={target}: {error}.") from None
    raise InputError(f"flow needs a _target_ such as zuko.flows.NSF, which {target} is not.")


class _Density(nn.Module):
    """A flow reads its weights only when it is asked for a density, so both steps are one call."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.flow = build_flow(settings)

    def forward(self, values: Tensor, context: Tensor) -> Tensor:
        return self.flow(context).log_prob(values[:, None])


class ZukoNoise(nn.Module):
    """The flows' weights are stacked by model, as the optimiser has a rate for each."""

    def __init__(self, shape: tuple[int, int, int], settings: Mapping[str, Any]) -> None:
        """`shape` is (models, lags, variables)."""
        super().__init__()
        self.network = TemporalGraphNetwork(shape, max(4 * shape[2], 64), CONTEXT)
        flows = [_Density(settings) for _ in range(shape[0])]
        stacked, _ = torch.func.stack_module_state(flows)
        self.names, self.weights = [*stacked], nn.ParameterList(stacked.values())
        self.template = flows[0].requires_grad_(False)

    def forward(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> Tensor:
        contexts = self.network.psi.last(self.network(windows, graph).flatten(1, 2))
        densities = [
            torch.func.functional_call(
                self.template,
                {name: weight[at] for name, weight in zip(self.names, self.weights, strict=True)},
                (values.flatten(), contexts[at]),
            )
            for at, values in enumerate(residuals)
        ]
        return torch.stack(densities).view_as(residuals)
