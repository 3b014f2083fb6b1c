"""From Hydra's configuration to checked settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import numpy as np
from omegaconf import DictConfig, OmegaConf

from fantom_cli import registry
from fantom_cli.command.hardware import Hardware
from fantom_cli.command.sources import PACKAGE, register_plugins
from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data import file
from fantom_cli.data.preparation.dataset import prepared, with_given_regimes
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.pipeline.frames import KINDS
from fantom_cli.pipeline.options import OPTION_NAMES, Request, build_options
from fantom_cli.store.code import Code, method_code, run_code
from fantom_cli.store.record import file_digest
from fantom_cli.store.tracking import Tracking

FORECASTING = "fantom_cli.pipeline.forecasting"
# These hold users' column names, in which ${...} is text and not an interpolation.
NAME_KEYS = ("columns", "exclude", "channels", "waves", "wave_order", "forbid", "require", "do")


def compose(
    overrides: Sequence[str], with_hydra: bool = False, folder: Path | None = None
) -> DictConfig:
    """What `fantom-run` would compose, without running it. `folder` is its `--config-dir`."""
    register_plugins(folder)
    with hydra.initialize_config_module(PACKAGE, version_base="1.3"):
        return hydra.compose("config", list(overrides), return_hydra_config=with_hydra)


@dataclass(frozen=True)
class Tuning:
    split: float | None
    trials: int

    def __post_init__(self) -> None:
        require_between(self, 0.001, 0.999, "split")
        require_positive(self, "trials")
        if not self.split and self.trials != registry.read_conf("config.yaml")["tuning"]["trials"]:
            raise InputError("tuning.trials needs tuning.split.")


@dataclass(frozen=True)
class WhatIf:
    """The arguments of `Result.counterfactual`."""

    regime: int | None = None
    start: int | None = None  # None is the earliest row, wherever the file has it
    do: list[tuple[str, Any]] | None = None  # pairs, since Hydra's keys cannot hold every name

    def __post_init__(self) -> None:
        if self.start is not None and not self.is_asked:
            raise InputError(
                "counterfactual.start alone changes nothing: add counterfactual.regime or "
                "counterfactual.do."
            )
        if len(dict(self.do or ())) < len(self.do or ()):
            raise InputError("counterfactual.do holds a variable twice.")

    @property
    def is_asked(self) -> bool:
        return self.regime is not None or bool(self.do)


@dataclass(frozen=True)
class Handling:
    """What the command does around the fit."""

    objective: str
    check_only: bool
    model: str | None
    counterfactual: WhatIf
    forecast: Any  # a number of rows or a file's path; with types, true would pass for 1
    export: str | None
    tuning: Tuning
    figures: bool
    force: bool

    def __post_init__(self) -> None:
        if self.export and (self.model or self.check_only or self.figures):
            raise InputError("export only writes the data: leave out model, check_only, figures.")
        if self.counterfactual.is_asked and self.model is None:
            raise InputError("A counterfactual needs a fitted model: add model=<its run folder>.")
        if self.forecast is None:
            return
        is_count = type(self.forecast) is int and self.forecast > 0
        if not is_count and not (self.forecast and isinstance(self.forecast, str)):
            raise InputError(
                f"forecast is {self.forecast!r}: give a number of rows from 1, or a file of the "
                "inputs and stamps to come."
            )
        if self.model is None:
            raise InputError("A forecast needs a fitted model: add model=<its run folder>.")
        if self.counterfactual.is_asked:
            raise InputError("A counterfactual does not apply to a forecast: run each by itself.")

    @property
    def only_checks(self) -> bool:
        return self.check_only or bool(self.export)


@dataclass(frozen=True)
class Job:
    request: Request
    method_module: str
    dataset_name: str
    source: Source
    source_settings: Any
    hardware: Hardware
    tracking: Tracking
    handling: Handling

    def load(self, fitted: Result | None = None) -> Dataset:
        """For a `fitted` model, the columns are read as they were in its fit."""
        seed = self.request.options.seed
        how = Preparation.from_arrays(fitted.model if fitted else None)
        if fitted and self.source is file.SOURCE:
            return file.load(self.source_settings, seed, how)
        dataset = self.source.load(self.source_settings, seed)
        if self.request.options.known_regimes:
            stated = getattr(self.source_settings, "baselines", None)
            dataset = with_given_regimes(dataset, are_stated=stated is not None)
        if how == Preparation() or not isinstance(dataset.data, Series):
            return dataset
        return prepared(dataset, how, np.isfinite(dataset.data.values))

    def code(self) -> Code:
        code = run_code(self.method_module, labelling=self.handling.model is not None)
        if weights := getattr(self.request.settings, "posterior", None):
            code["method.posterior"] = file_digest(Path(weights).expanduser())
        return code | method_code(FORECASTING) if self.handling.forecast else code

    def config(self) -> dict[str, Any]:
        """Every setting after checking, so that `1` and `1.0` are the same run."""
        values = registry.settings_values
        hardware = {key: v for key, v in values(self.hardware).items() if v is not None}
        # A server's address may hold a password, which has no place in a shared folder.
        tracking = {key: v for key, v in values(self.tracking).items() if key != "uri"}
        handling = values(self.handling)
        del handling["export"], handling["tuning"]
        if not self.handling.counterfactual.is_asked:  # so that stored runs keep their keys
            del handling["counterfactual"]
        if self.handling.forecast is None:
            del handling["forecast"]
        return (
            {"dataset": {"name": self.dataset_name} | values(self.source_settings)}
            | self.request.config()
            | handling
            | {"hardware": hardware, "tracking": tracking}
        )


def read_job(config: DictConfig, choices: Mapping[str, str]) -> Job:
    """`choices` names the file chosen from each group."""
    values = _resolved(config)
    known = [key for key in registry.read_conf("config.yaml") if key not in ("defaults", "hydra")]
    groups = ["dataset", "method", "hardware", "tracking"]
    if missing := [key for key in groups + known if key not in values]:
        raise InputError(f"The setting {missing[0]} cannot be removed.")
    for key in values:
        if key not in groups + known and not str(key).startswith("_"):
            raise InputError(registry.no_such_setting(key, groups + known))
    module = str(values["method"].get("module"))
    method, settings = _chosen("method", values["method"])
    source, source_settings = _chosen("dataset", values["dataset"])
    options = build_options({name: values[name] for name in OPTION_NAMES})
    handling = {key: values[key] for key in known if key not in OPTION_NAMES}
    handling["counterfactual"] = _what_if(handling["counterfactual"])
    return Job(
        Request(choices["method"], method, settings, options),
        module,
        choices["dataset"],
        source,
        source_settings,
        registry.build_settings(Hardware, values["hardware"], "hardware."),
        registry.build_settings(Tracking, values["tracking"], "tracking."),
        registry.build_settings(Handling, handling),
    )


def _what_if(values: Any) -> WhatIf:
    if not isinstance(values, dict):
        raise InputError("Give counterfactual.regime, counterfactual.do or counterfactual.start.")
    if isinstance(do := values.get("do"), dict):
        values = values | {"do": list(do.items())}
    return registry.build_settings(WhatIf, values, "counterfactual.")


def _chosen(group: registry.Group, values: dict[str, Any]) -> tuple[Any, Any]:
    chosen = registry.exported(group, str(values.pop("module", None)))
    return chosen, registry.build_settings(chosen.settings, values, f"{group}.")


def plain_values(node: Any) -> Any:
    """Lists and dictionaries, with any interpolation left as it was written."""
    return OmegaConf.to_container(node, resolve=False)


def _resolved(node: Any) -> Any:
    """Lists and dictionaries, with interpolations resolved except among the names of columns."""
    if not isinstance(node, DictConfig):
        return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_list(node) else node
    values = {}
    for key, written in plain_values(node).items():
        if key in (*NAME_KEYS, *KINDS) or str(key).endswith("_column"):
            values[key] = _literal(written)
        elif key != "hydra":
            values[key] = _resolved(node[key])
    return values


def _literal(value: Any) -> Any:
    """The text as typed. Someone who knows Hydra escapes `${`, which means the same here."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("\\${", "${") if isinstance(value, str) else value
