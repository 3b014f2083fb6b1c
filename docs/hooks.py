"""MkDocs hooks: the pages that come from outside `docs/`, and the settings reference."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

from fantom_cli.command.help import GROUPS, Setting, settings_of, shared_settings
from fantom_cli.registry import choices, first_comment

ROOT = Path(__file__).parents[1]
OUTSIDE = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "licence.txt"}


def on_files(files: Files, config: Any) -> Files:
    pages = {page: (ROOT / name).read_text("utf-8") for name, page in OUTSIDE.items()}
    for page, text in (pages | {"settings.md": "\n".join(_settings_page())}).items():
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Links are written for the repository, where those files lie above `docs/`."""
    is_outside = page.file.src_uri in OUTSIDE.values()
    for name, target in OUTSIDE.items():
        markdown = markdown.replace(f"]({'' if is_outside else '../'}{name}", f"]({target}")
    return re.sub(r'(\]\(|src=")docs/', r"\1", markdown) if is_outside else markdown


def _settings_page() -> Iterator[str]:
    yield from ("# Settings reference", "", "## Shared", "", *_table(shared_settings()))
    for group in GROUPS:
        yield f"## {group.capitalize()}\n"
        for name, file in choices(group).items():
            yield f"### `{group}={name}`\n\n{first_comment(file)}\n"
            yield from _table(settings_of(group, name, None))


def _table(settings: list[Setting]) -> Iterator[str]:
    yield from ("| Setting | Default | Meaning |", "|---|---|---|") if settings else ()
    for key, default, meaning in settings:
        yield f"| `{key}` | `{default}` | {re.sub(r'[*|]', _escaped, meaning)} |"
    yield ""


def _escaped(sign: re.Match[str]) -> str:
    return f"\\{sign[0]}"
