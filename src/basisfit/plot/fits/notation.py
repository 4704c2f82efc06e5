"""Names and numbers as a paper prints them, in Matplotlib's mathematical text."""

import math
import re
import unicodedata

from basisfit.expr.parsing import Symbol
from basisfit.expr.printing import as_latex
from basisfit.plot.fits.ticks import MINUS, PLAIN_SIZES, power_of_ten

_GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεηθκλμνρστφω"
}
# A constant's name has a subscript if it reads like k_on, Vmax, Km or EC50.
_SUBSCRIPTED = (
    re.compile(rf"([A-Za-z]|{'|'.join(_GREEK)})_([A-Za-z0-9]+)"),
    re.compile(r"([A-Za-z])(max|min|inf|cat|eq)"),
    re.compile(r"([Kk])([a-z])"),
    re.compile(rf"([A-Z]{{2}}|{'|'.join(_GREEK)})([0-9]+)"),
)
_SUBSCRIPTS = {"inf": r"\infty", "half": "1/2"}
# A number without an error is shown to so many digits, and none to more than the second number.
_USUAL_DIGITS = 4
_MAX_DIGITS = 9


def _letter(name: str) -> str:
    """Return a Latin or a Greek letter in italics, and anything longer upright."""
    letter = _GREEK.get(name, name)
    return letter if len(letter) == 1 else rf"\mathrm{{{letter}}}"


def constant_symbol(name: str) -> str:
    """Return the mathematical text of a constant's name."""
    for pattern in _SUBSCRIPTED:
        if parts := pattern.fullmatch(name):
            head, tail = parts.groups()
            subscript = _SUBSCRIPTS.get(tail, rf"\mathrm{{{tail}}}")
            return f"{_letter(head)}_{{{subscript}}}"
    return _GREEK.get(name) or as_latex(Symbol(name).node)


def with_error(value: float, error: float | None) -> str:
    """Return a text such as 0.812 ± 0.031, to the second digit of the error."""
    size = max(abs(value), error or 0)
    if size == 0 or not math.isfinite(size):
        return f"{value:g}"
    leading = math.floor(math.log10(size))
    exponent = 0 if PLAIN_SIZES[0] <= size < PLAIN_SIZES[1] else leading
    last = leading - _USUAL_DIGITS + 1
    if error:
        last = max(math.floor(math.log10(error)) - 1, leading - _MAX_DIGITS)
    numbers = [value, error] if error else [value]
    texts = [f"{round(n, -last) / 10.0**exponent:z.{max(exponent - last, 0)}f}" for n in numbers]
    if not error and "." in texts[0]:
        texts[0] = texts[0].rstrip("0").removesuffix(".")
    text = " ± ".join(texts).replace("-", MINUS)
    if not exponent:
        return text
    return f"{f'({text})' if error else text}\N{MULTIPLICATION SIGN}{power_of_ten(exponent)}"
