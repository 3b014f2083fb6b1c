"""Where Hydra finds the methods and data sets, each completed by the defaults of its dataclass.

Only the chosen files are loaded, so only their modules are imported.
"""

import re
from pathlib import Path
from typing import Any, ClassVar, cast

from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from fantom_cli import registry

PACKAGE = "fantom_cli.conf"
NAMES_A_MODULE = re.compile(r"^module:", re.MULTILINE)
# Defaults would overwrite what such a file takes from others, or land in another place.
LEFT_TO_HYDRA = re.compile(r"^(defaults:|# *@package)", re.MULTILINE)


class SettingsSource(ConfigSource):
    """Loads a method's or data set's file over its defaults, from `PACKAGE` or a user's folder."""

    @staticmethod
    def scheme() -> str:
        return "fantom"

    def available(self) -> bool:
        return True

    def _file(self, config_path: str) -> Path:
        root = registry.CONF if self.path == PACKAGE else Path(self.path)
        return root / f"{config_path.removesuffix('.yaml')}.yaml"

    def is_config(self, config_path: str) -> bool:
        file = self._file(config_path)
        if not config_path.startswith(("method/", "dataset/")) or not file.is_file():
            return False
        text = file.read_text("utf-8")
        return bool(NAMES_A_MODULE.search(text)) and not LEFT_TO_HYDRA.search(text)

    def load_config(self, config_path: str) -> ConfigResult:
        if self.path != PACKAGE:  # a worker composes its own job, and has imported nothing yet
            registry.make_importable(Path(self.path))
        preset = OmegaConf.load(self._file(config_path))
        group = cast(registry.Group, config_path.partition("/")[0])
        kind = registry.exported(group, str(preset.module)).settings
        config = OmegaConf.merge(registry.default_values(kind), preset)
        return ConfigResult(self.provider, self.full_path(), config, {"package": None})

    def is_group(self, config_path: str) -> bool:
        return False  # the folder itself comes next in the search path, and lists the choices

    def list(self, config_path: str, results_filter: Any) -> list[str]:
        return []


class SettingsFirst(SearchPathPlugin):
    folder: ClassVar[Path | None] = None  # Hydra builds the instance, out of the command's reach

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for scheme in ("fantom", "pkg"):  # the second keeps `conf/` in reach under --config-path
            search_path.prepend("fantom", f"{scheme}://{PACKAGE}", SearchPathQuery(provider="main"))
        for scheme in ("fantom", "file") if self.folder else ():
            search_path.append("plug-ins", f"{scheme}://{self.folder}")


def register_plugins(folder: Path | None = None) -> None:
    """Workers need no call of their own: the launchers send them the loader and its sources."""
    SettingsFirst.folder = folder and folder.absolute()
    if folder:
        registry.make_importable(folder)
    for plugin in (SettingsSource, SettingsFirst):
        Plugins.instance().register(plugin)
