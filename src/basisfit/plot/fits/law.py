"""A model's formula and constants, typeset for the top of a figure."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol, as_typed, parse, substituted, symbols
from basisfit.expr.printing import as_formula, as_latex
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.notation import constant_symbol, with_error
from basisfit.plot.fits.sheet import HEADING_SIZE
from basisfit.plot.labels import FONT, shortened
from basisfit.tables.cells.convert import date_labels

# More constants than these belong in a table, and so do more derived quantities.
_MAX_CONSTANTS = 8
_MAX_DERIVED = 3
# An equation that has more terms or takes more lines than these is left out.
_MAX_TERMS = 10
_MAX_EQUATION_LINES = 2
# A column whose name is longer, or is no plain word, gets a letter in the formula.
_WORD = re.compile(r"[^\W\d]\w{0,13}")
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")
_BETWEEN_CONSTANTS = ",   "
# A bound on a constant is rough, so it has only so many digits.
_DIGITS_OF_BOUND = 2


def as_text(text: str, room: float) -> str:
    """Return a user's text cut to the room, and escaped so that it is not read as mathematics."""
    return shortened(text, room, HEADING_SIZE).replace("$", r"\$")


@lru_cache(maxsize=1024)
def _width(line: str) -> float:
    """Return a line's width in points. Mathematics that cannot be typeset fits no room."""
    font = FontProperties(family=[FONT], size=HEADING_SIZE)
    has_mathematics = "$" in line.replace(r"\$", "")
    try:
        return text_to_path.get_text_width_height_descent(line, font, has_mathematics)[0]
    except ValueError:
        return math.inf


def in_lines(pieces: Sequence[str], room: float, joint: str = _BETWEEN_CONSTANTS) -> list[str]:
    """Join pieces, which may hold mathematics, into lines of up to `room` points."""
    lines: list[str] = []
    for piece in pieces:
        if lines and _width(lines[-1] + joint + piece) <= room:
            lines[-1] += joint + piece
        else:
            lines.append(piece)
    return lines


def _roughly(value: float | None) -> str:
    return with_error(float(f"{value:.{_DIGITS_OF_BOUND}g}"), None)


def _only_bound(estimate: Estimate | Derived) -> str | None:
    """Return any end of an open interval. Beside it, a value and its error would mislead."""
    if estimate.lower is None and estimate.upper is None:
        return f"≈ {_roughly(estimate.value)} (unbounded)" if estimate.std_error else None
    if estimate.lower is not None and estimate.upper is not None:
        return None
    sign, end = (">", estimate.lower) if estimate.upper is None else ("<", estimate.upper)
    return f"{sign} {_roughly(end)}"


def _estimate_text(estimate: Estimate | Derived, room: float) -> str:
    assert estimate.value is not None
    name, bracket, level = estimate.name.partition("[")
    symbol = constant_symbol(name)
    shown = as_text(name, room / 3) if r"\text" in symbol else f"${symbol}$"
    value = _only_bound(estimate) or f"= {with_error(estimate.value, estimate.std_error)}"
    remark = " (fixed)" if isinstance(estimate, Estimate) and estimate.fixed else ""
    return f"{shown}{as_text(bracket + level, room / 4)} {value}{remark}"


def _date_origins(model: ModelRecord) -> dict[str, float]:
    assert model.explanation is not None
    dates = [column.name for column in model.schema.columns if column.kind == "date"]
    return {name: origin for name, origin in model.explanation.origins.items() if name in dates}


def _without_dates(model: ModelRecord, formula: Node) -> Node:
    """Return a formula that does not subtract the origins of dates, which no one could read."""
    text = as_formula(formula)
    for name, origin in _date_origins(model).items():
        text = text.replace(as_formula(Symbol(name).node - origin), as_typed(name))
    return parse(text).right


def _sides(model: ModelRecord) -> tuple[Node, Node] | None:
    """Return both sides of the model's form or of its short formula, if it has either."""
    assert model.explanation is not None
    target = Symbol(model.target).node
    if expression := model.function.expression:
        typed = model.provenance.settings.get("formula")
        left = parse(typed).left if typed else None
        if model.uncertainty.likelihood.kind == "binomial" and model.spec and model.spec.trials:
            target /= Symbol(model.spec.trials).node
        return target if left is None else left, _without_dates(model, expression.formula)
    formula = model.explanation.formula
    if formula is None or formula.symbols or formula.term_count > _MAX_TERMS:
        return None
    return target, parse(formula.short).right


def _short_names(model: ModelRecord, names: Sequence[str]) -> dict[str, str]:
    """Return a stand-in for each column whose name cannot be in a typeset formula.

    That is the name without its unit if it is then a plain word, and else a letter.
    """
    letters = [*"xuvwzsrq", *(f"x{number}" for number in range(1, 2 * len(names)))]
    short: dict[str, str] = {}
    for name in names:
        if not _WORD.fullmatch(name) and name not in _constants_of(model):
            choices = [_UNIT.sub("", name), *(["y"] if name == model.target else []), *letters]
            taken = {*names, *short.values()}
            short[name] = next(c for c in choices if _WORD.fullmatch(c) and c not in taken)
    return short


def _constants_of(model: ModelRecord) -> list[str]:
    expression = model.function.expression
    return [each.symbol.name for each in expression.constants] if expression else []


def _typeset(side: Node, model: ModelRecord, short: dict[str, str]) -> str:
    """Return one side of an equation, with `short` names for some columns."""
    plain = substituted(side, lambda symbol: Symbol(short.get(symbol.name, symbol.name)).node)
    latex = as_latex(plain)
    for name in _constants_of(model):
        if (word := as_latex(Symbol(name).node)).startswith(r"\text"):
            latex = latex.replace(word, constant_symbol(name))
    # A space alone would not part factors that are whole words.
    times = r"{\cdot}" if r"\text" in latex else r"\,"
    return latex.replace(r"\frac", r"\dfrac").replace(r"\,", times)


def _terms(latex: str) -> list[str]:
    """Split a sum before each sign that is outside all brackets."""
    terms: list[str] = []
    for piece in re.split(r" (?=[+-] )", latex):
        last = terms[-1] if terms else ""
        if last.count("{") > last.count("}") or last.count(r"\left") > last.count(r"\right"):
            terms[-1] += f" {piece}"
        else:
            terms.append(piece)
    return terms


def _fits(lines: Sequence[str], room: float) -> bool:
    return len(lines) <= _MAX_EQUATION_LINES and max(map(_width, lines)) <= room


def _typeset_lines(model: ModelRecord, sides: tuple[Node, Node], room: float) -> list[str]:
    """Return the typeset equation and the meanings of its letters, or nothing if it is too wide."""
    names = list(dict.fromkeys(symbol.name for side in sides for symbol in symbols(side)))
    short = _short_names(model, names)
    left, right = (_typeset(side, model, short) for side in sides)
    lines = [f"${left} = {right}$"]
    if not _fits(lines, room):
        first, *later = _terms(right)
        terms = [f"${left} = {first}$", *(f"${{}}{term}$" for term in later)]
        lines = in_lines(terms, room, "")
    if not _fits(lines, room):
        return []
    meanings = [
        f"${letter}$: {as_text(name, room / 2)}"
        for name, letter in short.items()
        if letter != _UNIT.sub("", name)
    ]
    return lines + in_lines(meanings, room)


def _typed_lines(sides: tuple[Node, Node], room: float) -> list[str]:
    """Return the equation as it is typed, for one with branches, which Matplotlib cannot set."""
    words = " = ".join(map(as_formula, sides)).split(" ")
    lines = in_lines([as_text(word, math.inf) for word in words], room, " ")
    return lines if _fits(lines, room) else []


def _few(estimates: Sequence[Estimate | Derived], most: int) -> list[Estimate | Derived]:
    """Return all the estimates, or if they are too many, those that all groups share."""
    known = [each for each in estimates if each.value is not None]
    if len(known) > most:
        known = [each for each in known if "[" not in each.name]
    return known[:most]


def law_lines(model: ModelRecord, room: float) -> list[str]:
    """Return any name of the model's law, its equation, and its constants with their errors.

    There are no lines for a model that has no short equation.
    """
    explanation = model.explanation
    sides = _sides(model)
    if explanation is None or sides is None:
        return []
    equation = _typeset_lines(model, sides, room) or _typed_lines(sides, room)
    if not (equation and model.function.expression):
        return equation
    source = model.curves or explanation
    # A law brings some quantities of its own, which would crowd out those that the user asked for.
    wanted = model.spec.derive if model.spec else {}
    derived = [each for each in source.derived if each.name.partition("[")[0] in wanted]
    shown = _few(source.constants, _MAX_CONSTANTS) + _few(derived, _MAX_DERIVED)
    pieces = [_estimate_text(each, room) for each in shown]
    if any("±" in piece for piece in pieces):
        pieces[-1:] = in_lines([pieces[-1], "(± s.e.)"], room, "  ")
    for name, origin in _date_origins(model).items():
        pieces.append(as_text(f"{name} in seconds from {date_labels(np.array([origin]))[0]}", room))
    title = model.provenance.settings.get("title")
    words = (title[0].upper() + title[1:]).split(" ") if title and explanation.law else []
    return in_lines(words, room, " ") + equation + in_lines(pieces, room)
