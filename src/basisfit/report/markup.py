"""Filling the HTML templates. Every value is escaped unless a template says otherwise."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from basisfit.contest import phrases
from basisfit.report import model_tables, result_tables
from basisfit.report.text import summands
from basisfit.wording import counted, printable


def _shown(value: Any) -> Any:
    """Spell out control characters, and the lone surrogates of undecodable paths, in a text."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(value) if is_text and not value.isprintable() else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("basisfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "model_tables": model_tables,
        "result_tables": result_tables,
        "phrases": phrases,
        "counted": counted,
    }
    environment.filters["summands"] = summands
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
