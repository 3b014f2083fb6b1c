"""What the pages share: the templates, and the scripts that a page carries within it."""

import base64
import gzip
import hashlib
import json
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from fantom_cli.report.style import REGIME_COLOURS


def render(template: str, **context: Any) -> str:
    """Fill a template that extends `base.html`. Every value is escaped."""
    return _environment().get_template(template).render(**context)


def packed_json(content: Any) -> Markup:
    return _packed(json.dumps(content, allow_nan=False, separators=(",", ":")).encode())


def _packed(content: bytes) -> Markup:
    """As the page's script unpacks it. Level 6 would save 9%, in three times as long."""
    return Markup(base64.b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode())


@cache
def scripts() -> dict[str, Markup]:
    """plotly.js, packed from 4.7 MB into 2.1; our own script; and a policy that runs no other."""
    from plotly.offline import get_plotlyjs

    library = get_plotlyjs().encode()
    own = resources.files(__package__).joinpath("templates/report.js").read_text("utf-8")
    digests = (hashlib.sha256(code).digest() for code in (library, own.encode()))
    return {
        "library": _packed(library),
        "own": Markup(own),
        "allowed": Markup(" ".join(f"'sha256-{base64.b64encode(d).decode()}'" for d in digests)),
    }


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fantom_cli.report"),
        autoescape=True,
        lstrip_blocks=True,
    )
    environment.globals["regime_colours"] = REGIME_COLOURS
    return environment
