"""Every part can be switched alone, and a setting that nothing reads is refused."""

from typing import get_args, get_type_hints

import numpy as np
import pytest

from fantom_cli import registry
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.settings import EngineSettings

PARTS = ("regime_search", "mechanism", "noise", "acyclicity")
SWITCHES = [
    *[
        (part, choice)
        for part in PARTS
        for choice in get_args(get_type_hints(EngineSettings)[part])
    ],
    ("refine", True),
    ("refine", False),
]
SERIES = Series(np.random.default_rng(0).normal(size=(150, 2)), ("a", "b"))


def settings_of(name, **changes):
    method, preset = registry.entry("method", name)
    return registry.build_settings(method.settings, preset | changes)


def fit(name, task, **changes):
    if name == "fantom" and changes.keys() & {"mechanism", "noise", "acyclicity"}:
        changes["refine"] = False
    settings = settings_of(name, **changes)
    if not settings.gives_answers:
        brief = {"steps": 5} if settings.acyclicity == "ramp" else {"rounds": 1, "round_steps": 3}
        settings = settings_of(name, **changes, **brief, batch_size=16)
    return registry.entry("method", name)[0].fit(SERIES, task, settings)


@pytest.mark.parametrize(
    ("name", "part", "choice"),
    [
        (name, part, choice)
        for name in ("fantom", "fantom_paper")
        for part, choice in SWITCHES
        if getattr(settings_of(name), part) != choice
    ],
)
def test_each_part_can_be_switched_alone(name, part, choice):
    result = fit(name, Task(), **{part: choice})
    assert result.graph.scores.shape == (result.labels.max() + 1, 2, 2, 2)
    assert np.isfinite(result.graph.scores[:, 1]).all()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("fantom", {"rounds": 5, "refine": False}, "only acyclicity=lagrangian reads it"),
        ("fantom", {"steps": 5}, "have a variational stage: leave it at 400"),
        ("rhino", {"refine": True, "rounds": 1}, "rounds=1 has no effect"),
        ("fantom", {"posterior": "absent.npz"}, "absent.npz is no file"),
        ("fantom", {"rho": 2}, "leave it at null"),
        ("fantom", {"iterations": 5}, "only regime_search=time_prior"),
        ("fantom_paper", {"steps": 7}, "only acyclicity=ramp"),
        ("fantom_paper", {"acyclicity": "ramp", "alpha": 1}, "alpha=1.0 has no effect"),
        ("fantom_paper_gauss", {"bins": 8}, "has no spline"),
        ("fantom_paper", {"window": 500, "min_regime_length": 900}, "is above window"),
        ("fantom_paper", {"round_steps": 0}, "above 0"),
        ("rhino", {"window": 500}, "does not search"),
        ("rhino", {"regime_search": "evidence"}, "does not search"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        settings_of(name, **changes)


def test_search_settings_are_refused_when_the_regimes_are_given():
    with pytest.raises(InputError, match="regimes are given"):
        fit("fantom_paper", Task(partition=np.arange(150) // 75), window=50)


def test_rhino_fits_one_graph_or_one_for_each_given_regime():
    tasks = [Task(), Task(partition=np.arange(150) // 75)]
    assert [len(fit("rhino", task).graph.scores) for task in tasks] == [1, 2]


@pytest.mark.parametrize(
    ("name", "bins", "sparsity"),
    [
        ("fantom_paper", 128, 50),
        ("fantom_paper_non_gaussian", 16, 5),
        ("fantom_paper_windtunnel", 8, 50),
    ],
)
def test_presets_hold_the_papers_figures(name, bins, sparsity):
    settings = settings_of(name)
    assert (settings.spline_shape()[0], settings.sparsity) == (bins, sparsity)
