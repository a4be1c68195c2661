"""Fills the templates of exported files."""

from __future__ import annotations

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

import mlpselect

_TEMPLATES = Environment(
    loader=PackageLoader("mlpselect._export"),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def filled(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=mlpselect.__version__, **values)
