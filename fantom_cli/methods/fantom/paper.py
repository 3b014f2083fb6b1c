"""`method=fantom_paper`: the engine with the published parts and heteroscedastic settings."""

from dataclasses import dataclass, replace

from fantom_cli.methods.fantom import default
from fantom_cli.methods.fantom.settings import (
    Acyclicity,
    EngineSettings,
    Mechanism,
    Noise,
    RegimeSearch,
)

TUNES = {"sparsity": (2.0, 5.0, 20.0, 50.0, 100.0)}


@dataclass(frozen=True)
class PaperSettings(EngineSettings):
    regime_search: RegimeSearch = "time_prior"
    mechanism: Mechanism = "shared"
    noise: Noise = "conditional_spline"
    acyclicity: Acyclicity = "lagrangian"
    refine: bool = False

    hidden: int = 32
    batch_size: int = 256
    learning_rate: float = 0.005
    temperature: float = 0.25
    sparsity: float = 50.0
    rounds: int = 3
    sparsity_warmup: float = 0.5


METHOD = replace(
    default.METHOD, settings=PaperSettings, honours=default.PUBLISHED_OPTIONS, tunes=TUNES
)
