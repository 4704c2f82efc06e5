"""A model's formula and constants, typeset for the top of a figure."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from basisfit.expr.node import Node
from basisfit.expr.parsing import Symbol, parse, substituted, symbols
from basisfit.expr.printing import as_latex, decimal
from basisfit.model.explanation import Estimate
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.sheet import SMALL_SIZE
from basisfit.plot.fits.ticks import MINUS, PLAIN_SIZES, power_of_ten
from basisfit.plot.labels import FONT, shortened
from basisfit.tables.cells.convert import date_labels

_SIZE = SMALL_SIZE + 0.5
# More constants than these belong in a table.
_MAX_CONSTANTS = 12
# An equation that takes more lines than these is left out.
_MAX_EQUATION_LINES = 2
# A column whose name is longer, or is no plain word, gets a letter in the formula.
_WORD = re.compile(r"[^\W\d]\w{0,13}")
_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεηθκλμνρστφω"
}
# A constant without an error is shown to so many digits, and none to more than the second number.
_USUAL_DIGITS = 4
_MAX_DIGITS = 9
_BETWEEN_CONSTANTS = ",   "


def as_text(text: str, room: float) -> str:
    """Return a user's text cut to the room, and escaped so that it is not read as mathematics."""
    return shortened(text, room, _SIZE).replace("$", r"\$")


def _width(line: str) -> float:
    """Return a line's width in points. Mathematics that cannot be typeset fits no room."""
    font = FontProperties(family=[FONT], size=_SIZE)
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


def with_error(value: float, error: float | None) -> str:
    """Return a text such as 0.812 ± 0.031, to the second digit of the error."""
    size = max(abs(value), error or 0)
    if size == 0 or not math.isfinite(size):
        return f"{value:g}"
    exponent = 0 if PLAIN_SIZES[0] <= size < PLAIN_SIZES[1] else math.floor(math.log10(size))
    leading = math.floor(math.log10(size))
    last = leading - _USUAL_DIGITS + 1
    if error:
        last = max(math.floor(math.log10(error)) - 1, leading - _MAX_DIGITS)
    numbers = [value, error] if error else [value]
    texts = [f"{round(n, -last) / 10.0**exponent:z.{max(exponent - last, 0)}f}" for n in numbers]
    text = " ± ".join(texts).replace("-", MINUS)
    if not exponent:
        return text
    return f"{f'({text})' if error else text}\N{MULTIPLICATION SIGN}{power_of_ten(exponent)}"


def _constant_text(constant: Estimate, room: float) -> str:
    name, bracket, level = constant.name.partition("[")
    latex = as_latex(Symbol(_GREEK.get(name, name)).node)
    shown = as_text(_GREEK.get(name, name), room) if r"\text" in latex else f"${latex}$"
    value = with_error(constant.value, constant.std_error)
    return f"{shown}{as_text(bracket + level, room / 3)} = {value}"


def _sides(model: ModelRecord) -> tuple[Node, Node] | None:
    """Return both sides of the model's form or of its short formula, if it has either."""
    assert model.explanation is not None
    target = Symbol(model.target).node
    if expression := model.function.expression:
        typed = model.provenance.settings.get("formula")
        left = parse(typed).left if typed else None
        return target if left is None else left, expression.formula
    formula = model.explanation.formula
    if formula is None or formula.symbols or formula.term_count > _MAX_CONSTANTS:
        return None
    return target, parse(formula.short).right


def _letters(model: ModelRecord, names: Sequence[str]) -> dict[str, str]:
    """Return a letter for each column whose name cannot stand in a typeset formula."""
    spare = [name for name in ("x", "u", "v", "w", "z", "s", "r", "q") if name not in names]
    spare += [f"x{number}" for number in range(1, 2 * len(names)) if f"x{number}" not in names]
    letters = {}
    for name in names:
        if not _WORD.fullmatch(name):
            letters[name] = "y" if name == model.target and "y" not in names else spare.pop(0)
    return letters


def _legible(latex: str) -> str:
    """Keep fractions at full size, and part factors clearly, since many are whole words."""
    return latex.replace(r"\frac", r"\dfrac").replace(r"\,", r"\;")


def _equation_lines(model: ModelRecord, sides: tuple[Node, Node], room: float) -> list[str]:
    """Return the typeset equation and the meanings of its letters, or nothing if it is too wide."""
    names = list(dict.fromkeys(symbol.name for side in sides for symbol in symbols(side)))
    letters = _letters(model, names)

    def renamed(symbol: Symbol) -> Node:
        return Symbol(letters.get(symbol.name) or _GREEK.get(symbol.name, symbol.name)).node

    left, right = (_legible(as_latex(substituted(side, renamed))) for side in sides)
    terms = [
        f"${left} = {term}$" if not k else f"$ {{}}{term}$" for k, term in enumerate(_terms(right))
    ]
    whole = f"${left} = {right}$"
    lines = [whole] if _width(whole) <= room else in_lines(terms, room, " ")
    if len(lines) > _MAX_EQUATION_LINES or max(map(_width, lines)) > room:
        return []
    meanings = [f"${letter}$: {as_text(name, room / 2)}" for name, letter in letters.items()]
    return lines + in_lines(meanings, room)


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


def _origin_text(model: ModelRecord, name: str, origin: float) -> str:
    if model.schema.columns[model.schema.names.index(name)].kind == "date":
        return f"{name} in seconds from {date_labels(np.array([origin]))[0]}"
    return f"{name} counted from {decimal(origin)}"


def form_lines(model: ModelRecord, room: float) -> list[str]:
    """Return the lines of the model's equation, or none if it has no short one."""
    sides = _sides(model)
    return _equation_lines(model, sides, room) if sides else []


def law_lines(model: ModelRecord, room: float) -> list[str]:
    """Return the model's equation, and its constants with their standard errors."""
    assert model.explanation is not None
    equation = form_lines(model, room)
    if not (equation and model.function.expression):
        return equation
    constants = model.explanation.constants
    if len(constants) > _MAX_CONSTANTS:
        constants = tuple(each for each in constants if "[" not in each.name)[:_MAX_CONSTANTS]
    pieces = [_constant_text(each, room) for each in constants]
    if any(each.std_error for each in constants):
        pieces[-1] += "  (± s.e.)"
    origins = model.explanation.origins.items()
    pieces += [as_text(_origin_text(model, name, origin), room) for name, origin in origins]
    return equation + in_lines(pieces, room)
