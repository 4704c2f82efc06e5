"""Filling the HTML templates. Every value is escaped unless a template says otherwise."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from basisfit.contest import phrases as wording
from basisfit.report import tables
from basisfit.report.text import summands
from basisfit.wording import printable


def _shown(value: Any) -> Any:
    """Control characters and the lone surrogates of undecodable paths have no place in HTML."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return printable(value) if plain and not value.isprintable() else value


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
    environment.globals |= {"tables": tables, "wording": wording}
    environment.filters["summands"] = summands
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
