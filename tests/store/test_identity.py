import pytest

from fantom_cli import registry
from fantom_cli.store import identity

CONFIG = {"dataset": {"name": "synthetic"}, "method": {"name": "fantom", "steps": 400}, "seed": 0}


@pytest.mark.parametrize("group", ["method", "dataset"])
def test_every_choice_has_its_first_settings_on_record(group):
    assert sorted(identity.first_settings()[group]) == registry.choices(group)


@pytest.mark.parametrize(
    ("group", "setting", "default", "other"),
    [("method", "without", [], ["cycles"]), ("dataset", "missing_share", 0.0, 0.2)],
)
def test_a_later_setting_changes_the_key_only_off_its_default(group, setting, default, other):
    def key(value):
        return identity.settings_key(CONFIG | {group: CONFIG[group] | {setting: value}})

    assert key(default) == identity.settings_key(CONFIG) != key(other)
