"""Filling the HTML templates. Every value is escaped unless a template says otherwise."""

import hashlib
from base64 import b64encode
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


def render_with_script(template: str, script: str, **values: Any) -> str:
    """Fill a page that runs our `script`, and by its hash allows no other."""
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return render(template, script=Markup(script), script_hash=script_hash, **values)
