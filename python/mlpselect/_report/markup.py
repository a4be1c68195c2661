"""Fills the templates of reports and notebooks. Users' text is escaped, and so stays text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlpselect import __version__
from mlpselect._report import samples
from mlpselect._report.drawing import picture
from mlpselect._report.figures import Grid, figure_texts, percent, told_apart
from mlpselect._text import number, printable, short, significant


def _shown(value: Any) -> Any:
    """The value, with any control characters spelt out unless it is a macro's markup."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


_TEMPLATES = Environment(
    loader=PackageLoader("mlpselect._report"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,  # each template is filled about once, so compiling it takes longest
)
_TEMPLATES.filters |= {f.__name__: f for f in (figure_texts, number, percent, short, significant)}
# `data | panel(draw, more)` is the call draw(data, more, ax=...), for `picture` to make.
_TEMPLATES.filters["panel"] = lambda data, draw, *more: partial(draw, data, *more)
_TEMPLATES.globals |= {"version": __version__, "drawn": picture, "told_apart": told_apart}
_TEMPLATES.globals["draw"] = samples


def filled(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def notebook_html(lead: Sequence[str], *blocks: Grid | Sequence[str]) -> str:
    """The `lead` in bold, and then each table or paragraph of lines."""
    return filled("notebook", lead=lead, blocks=blocks)
