"""The structural model of Eq. 1, for several regimes or restarts along one leading axis."""

from torch import Tensor, nn

from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.conditional_flow import ConditionalSplineNoise
from fantom_cli.methods.fantom.variational.noise import GaussianNoise, SplineNoise
from fantom_cli.methods.fantom.variational.per_variable_network import PerVariableNetwork
from fantom_cli.methods.fantom.variational.posterior import GraphPosterior
from fantom_cli.methods.fantom.variational.shared_network import SharedNetwork
from fantom_cli.methods.fantom.variational.zuko_noise import ZukoNoise


class StructuralModel(nn.Module):
    def __init__(self, n_models: int, constraints: Constraints, settings: EngineSettings) -> None:
        super().__init__()
        n_lags, n_variables, _ = constraints.allowed.shape
        self.posterior = GraphPosterior(n_models, constraints)
        network = SharedNetwork if settings.mechanism == "shared" else PerVariableNetwork
        self.mechanism = network(n_models, n_lags, n_variables, settings.hidden)
        self.noise = _noise(n_models, n_lags, n_variables, settings)

    def learned(self) -> dict[str, nn.Parameter]:
        """The weights that training moves. The first axis of each is the model's."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def log_density(self, windows: Tensor, graph: Tensor) -> Tensor:
        """(models, variables, rows), of each variable given its parents in `graph`.

        `windows` is (models, rows, lags, variables) and `graph` (models, lags, cause, effect).
        """
        location, log_scale = self.mechanism(windows, graph)
        residuals = (windows[:, :, 0].mT - location) * (-log_scale).exp()
        return self.noise(residuals, windows, graph) - log_scale


def _noise(n_models: int, n_lags: int, n_variables: int, settings: EngineSettings) -> nn.Module:
    if settings.flow is not None:
        return ZukoNoise((n_models, n_lags, n_variables), settings.flow)
    if settings.noise == "gaussian":
        return GaussianNoise()
    bins, bound = settings.spline_shape()
    if settings.noise in ("spline", "affine_spline"):
        return SplineNoise(n_models, n_variables, bins, bound, settings.noise == "affine_spline")
    first_lag = 1 if settings.noise == "lagged_spline" else 0
    return ConditionalSplineNoise((n_models, n_lags, n_variables), bins, bound, first_lag)
