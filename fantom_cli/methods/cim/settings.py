"""The settings of CIM and of its baselines."""

from dataclasses import dataclass
from typing import Literal

from fantom_cli.core.errors import InputError, require_between


@dataclass(frozen=True)
class SearchSettings:
    alpha: float = 0.01  # a p-value of at least this counts as independence
    test: Literal["gcm", "fisherz", "rcit", "kci", "chisq", "gsq"] = "gcm"  # or causal-learn's
    regressor: Literal["linear", "spline", "trees"] = "spline"  # of gcm: linear, spline or trees
    ties: Literal["average", "random"] = "average"  # in rank; random is the author's way
    max_conditioning: int | None = None  # the largest set; None: within 250,000 tests a size
    earlier_waves: bool = False  # also condition on waves before both variables
    bootstraps: int = 0  # resamples of the subjects, the same for every method
    merged_check: bool = True  # search again with the last two waves merged

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must be above 0 and below 1, but is {self.alpha}.")
        require_between(self, 0, 1000, "max_conditioning", "bootstraps")
        for name in ("regressor", "ties"):
            if self.test != "gcm" and getattr(self, name) != getattr(SearchSettings, name):
                raise InputError(f"{name} is a setting of test=gcm, but test is {self.test}.")


@dataclass(frozen=True)
class CimSettings(SearchSettings):
    reference_compatible: bool = False  # leave out the tails that the author's code skips


@dataclass(frozen=True)
class BaselineSettings(SearchSettings):
    wave_arrowheads: bool = True  # False uses the waves for the skeleton only


@dataclass(frozen=True)
class DsepSettings(BaselineSettings):
    max_dsep_size: int | None = 2  # the most variables drawn from Possible-D-Sep for one test

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, 0, 1000, "max_dsep_size")
