"""A formula's graph as a Python expression, or as LaTeX."""

import re
from collections.abc import Callable

from basisfit.expr.infix import OPERATORS, Text, literal, spell
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import Symbol

_FORMS = OPERATORS | {"multiply": "{}*{}", "divide": "{}/{}", "power": "{}**{}"}
_FORMS |= {"minimum": "min({}, {})", "maximum": "max({}, {})"}
_LATEX_NAMES = {"log": r"\ln", "log10": r"\log_{10}", "minimum": r"\min", "maximum": r"\max"}
_LATEX_NAMES |= {name: rf"\arc{name[1:]}" for name in ("asin", "acos", "atan")}


def decimal(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def latex_number(number: float) -> str:
    digits, _, exponent = decimal(number).partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def latex_name(name: str) -> str:
    if len(name) == 1 and name.isascii():
        return name
    if numbered := re.fullmatch(r"([a-zA-Z])(\d+)", name):
        return f"{numbered[1]}_{{{numbered[2]}}}"
    return r"\text{" + name.replace("_", r"\_") + "}"


def _python(y: Node, operands: list[Text]) -> Text:
    if y.op == "constant":
        return literal(decimal(y.value[0]))
    return spell(y.op, operands, _FORMS) if operands else Text(Symbol.of(y).name)


def _latex(y: Node, operands: list[Text]) -> Text:
    def within(position: int, rank: int) -> str:
        text, own = operands[position]
        return text if own >= rank else rf"\left({text}\right)"

    match y.op:
        case "constant":
            text = latex_number(y.value[0])
            return Text(text, 3 if "times" in text else literal(text).rank)
        case "input":
            return Text(r"\pi" if y.items == ("pi",) else latex_name(Symbol.of(y).name))
        case "add" | "subtract":
            return Text(f"{operands[0]} {'+' if y.op == 'add' else '-'} {within(1, 3)}", 2)
        case "multiply":
            right = within(1, 5 if operands[1].text.startswith("-") else 3)
            return Text(within(0, 3) + (r" \cdot " if right[0].isdigit() else r"\,") + right, 3)
        case "negative":
            return Text("-" + within(0, 5 if operands[0].text.startswith("-") else 3), 4)
        case "divide":
            return Text(rf"\frac{{{operands[0]}}}{{{operands[1]}}}", 4)
        case "power":
            return Text(f"{within(0, 5)}^{{{operands[1]}}}", 4)
        case "sqrt":
            return Text(rf"\sqrt{{{operands[0]}}}")
        case "abs":
            return Text(rf"\left|{operands[0]}\right|")
    name = _LATEX_NAMES.get(y.op, "\\" + y.op)
    return Text(rf"{name}\left({', '.join(map(str, operands))}\right)")


def _written(expression: Node, write: Callable[[Node, list[Text]], Text]) -> str:
    texts: dict[Node, Text] = {}
    for y in ordered([expression]):
        texts[y] = write(y, [texts[argument] for argument in y.arguments])
    return texts[expression].text.replace("+ -", "- ").replace("- -", "+ ")


def as_python(expression: Node) -> str:
    """Its symbols must be identifiers."""
    return _written(expression, _python)


def as_latex(expression: Node) -> str:
    return _written(expression, _latex)
