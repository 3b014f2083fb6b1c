"""What every page shares: the templates, and figures as inline SVG."""

import io
import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from fantom_cli.report.style import REGIME_COLOURS, drawing


def render(template: str, **context: Any) -> str:
    """Fill a template that extends `base.html`. Every value is escaped."""
    return _environment().get_template(template).render(**context)


def inline_svg(figure: Figure) -> Markup:
    """The figure as an element that scales with the page. Its text stays text, and is escaped."""
    buffer = io.StringIO()
    with drawing():
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=blank)
    _, opening, body = re.split(r"(<svg[^>]*>)", buffer.getvalue(), maxsplit=1)
    view_box = re.findall(r'viewBox="[^"]*"', opening)[0]
    return Markup(f'<svg role="img" {view_box}>{body}')


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fantom_cli.report"),
        autoescape=True,
        lstrip_blocks=True,
    )
    environment.globals["regime_colours"] = REGIME_COLOURS
    return environment
