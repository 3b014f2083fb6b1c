"""The settings that every method shares, and the request that bundles them with a method."""

from collections.abc import Collection, Mapping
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
        names: list[Option] = ["n_regimes", "known_regimes", "forbid", "require"]
        in_use = [name for name in names if getattr(self, name)]
        return in_use if self.instantaneous else [*in_use, "instantaneous"]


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


def build_request(
    method: str | Method, values: Mapping[str, Any], taken: Collection[str] = ()
) -> Request:
    """`values` holds the shared settings and the method's, side by side.

    No setting of a user's `Method` may have a shared setting's name, or one that is `taken`.
    """
    if isinstance(method, str):
        name, (method, preset) = method, registry.entry("method", method)
    elif isinstance(method, Method):
        registry.require_dataclass(method.settings, "the method")
        name, preset = registry.name_of(method), {}
        taken = {"name", *OPTION_NAMES, *taken}
        if clash := [field.name for field in fields(method.settings) if field.name in taken]:
            raise InputError(f"{name} has a setting {clash[0]}, a name that is taken: rename it.")
    else:
        raise InputError(f"method must be a name or a Method, but is a {type(method).__name__}.")
    known = [*OPTION_NAMES, *(field.name for field in fields(method.settings))]
    if unknown := [key for key in values if key not in known]:
        raise InputError(registry.no_such_setting(unknown[0], known))
    shared = {key: value for key, value in values.items() if key in OPTION_NAMES}
    specific = {key: value for key, value in values.items() if key not in OPTION_NAMES}
    settings = registry.build_settings(method.settings, preset | specific)
    return Request(name, method, settings, build_options(shared))
