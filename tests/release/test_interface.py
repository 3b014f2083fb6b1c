"""A program written against a release keeps working: its imports, arguments and config keys."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from fantom_cli import registry

RELEASED = yaml.safe_load((Path(__file__).parent / "interface.yaml").read_text())
CHOICES = [(group, name) for group, names in RELEASED["choices"].items() for name in names]


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_the_calls_that_it_took(name):
    found, arguments = resolve_name(name), RELEASED["names"][name]
    if arguments is None:
        assert found is not None
        return
    signature = inspect.signature(found)
    positional = [argument for argument in arguments if not argument.endswith("*")]
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional, **{a[:-1]: None for a in arguments if a.endswith("*")})


@pytest.mark.parametrize(("group", "name"), CHOICES)
def test_a_released_choice_keeps_its_module_and_its_settings(group, name):
    released = RELEASED["choices"][group][name]
    choice, preset = registry.entry(group, name)
    assert resolve_name(f"{released['module']}:{'METHOD' if group == 'method' else 'SOURCE'}")
    now = registry.default_values(choice.settings) | preset
    assert {key: now[key] for key in released["settings"]} == released["settings"]


def test_the_released_config_files_keep_their_keys():
    shared = registry.read_conf("config.yaml")
    assert {key: shared[key] for key in RELEASED["shared"]} == RELEASED["shared"]
    for file in RELEASED["files"]:
        assert set(RELEASED["groups"].get(file, ())) <= set(registry.read_conf(*file.split("/")))
