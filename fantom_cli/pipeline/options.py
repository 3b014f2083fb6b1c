"""The settings that every method shares, and the request that bundles them with a method."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from fantom_cli import registry
from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.knowledge import EdgeRule, Knowledge
from fantom_cli.core.method import Method, Option


@dataclass(frozen=True)
class Options:
    """The defaults stand in `conf/config.yaml`."""

    seed: int
    max_lag: int | str
    n_regimes: int | None
    known_regimes: bool
    forbid: tuple[EdgeRule, ...]
    require: tuple[EdgeRule, ...]
    instantaneous: bool
    time_limit: float | None

    def __post_init__(self) -> None:
        require_between(self, 0, 2**32 - 1, "seed")
        require_positive(self, "n_regimes", "time_limit")
        if self.max_lag != "auto" and (isinstance(self.max_lag, str) or self.max_lag < 0):
            raise InputError(
                f"max_lag must be auto or a whole number from 0, but is {self.max_lag!r}."
            )
        if self.max_lag == 0 and not self.instantaneous:
            raise InputError("max_lag=0 with instantaneous=false leaves no edge to look for.")

    @property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.forbid, self.require, self.instantaneous)

    def asked(self) -> list[Option]:
        """The options in use, which the method must honour."""
        in_use: dict[Option, object] = {
            "n_regimes": self.n_regimes,
            "known_regimes": self.known_regimes,
            "forbid": self.forbid,
            "require": self.require,
            "instantaneous": not self.instantaneous,
        }
        return [option for option, value in in_use.items() if value]


OPTION_NAMES = tuple(field.name for field in fields(Options))


def build_options(values: Mapping[str, Any]) -> Options:
    """`values` over the defaults."""
    defaults = registry.read_conf("config.yaml") | {"max_lag": 1}
    merged = {name: defaults[name] for name in OPTION_NAMES} | dict(values)
    for name in ("forbid", "require"):
        if isinstance(merged[name], Mapping):
            merged[name] = [merged[name]]
    lag = merged["max_lag"]
    if isinstance(lag, bool) or not isinstance(lag, Integral):
        merged["max_lag"] = str(lag)  # any text but "auto" is refused
    return registry.build_settings(Options, merged)


@dataclass(frozen=True)
class Request:
    """What to fit, apart from the data."""

    name: str
    method: Method
    settings: Any
    options: Options

    def config(self) -> dict[str, Any]:
        method = {"name": self.name} | registry.settings_values(self.settings)
        return {"method": method} | registry.settings_values(self.options)


def build_request(name: str, values: Mapping[str, Any]) -> Request:
    """`values` holds the shared settings and the method's own, side by side."""
    method, preset = registry.entry("method", name)
    known = [*OPTION_NAMES, *registry.default_values(method.settings)]
    if unknown := [key for key in values if key not in known]:
        raise InputError(registry.no_such_setting(unknown[0], known))
    shared = {key: value for key, value in values.items() if key in OPTION_NAMES}
    own = {key: value for key, value in values.items() if key not in OPTION_NAMES}
    settings = registry.build_settings(method.settings, preset | own)
    return Request(name, method, settings, build_options(shared))
