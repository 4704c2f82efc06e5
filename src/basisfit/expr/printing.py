"""The printer of formulas: a graph as Python, as a user would type it, or as LaTeX."""

import re
from collections.abc import Callable

from basisfit.expr.infix import ATOM, OPERATORS, PRODUCT, SUM, UNARY, Text, literal, spell
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import Symbol, as_typed

_PYTHON_FORMS = OPERATORS | {
    "multiply": "{}*{}",
    "divide": "{}/{}",
    "power": "{}**{}",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
    "below": "{} < {}",
    "at_most": "{} <= {}",
    "above": "{} > {}",
    "at_least": "{} >= {}",
}
_LATEX_COMPARISONS = {"below": "<", "at_most": r"\leq", "above": ">", "at_least": r"\geq"}
# The functions whose command in LaTeX is not simply their name.
_LATEX_FUNCTIONS = {
    "log": r"\ln",
    "log10": r"\log_{10}",
    "minimum": r"\min",
    "maximum": r"\max",
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
    "erf": r"\operatorname{erf}",
    "erfc": r"\operatorname{erfc}",
    "gamma": r"\Gamma",
    "lambertw": "W_{0}",
    "voigt": r"\operatorname{Voigt}",
    "sign": r"\operatorname{sgn}",
}


def decimal(number: float) -> str:
    """Return the shortest digits that read back as the same number."""
    return repr(float(number)).removesuffix(".0")


def _sum(op: str, left: str, right: str) -> Text:
    """Return a sum or a difference, in which a minus sign on the right joins the operator."""
    is_addition = op == "add"
    if right.startswith("-"):
        is_addition = not is_addition
        right = right.removeprefix("-")
    sign = "+" if is_addition else "-"
    return Text(f"{left} {sign} {right}", SUM)


def _python(y: Node, operands: list[Text]) -> Text:
    """Return one node in Python's syntax, given the texts of its operands."""
    match y.op:
        case "constant":
            return literal(decimal(y.value[0]))
        case "input":
            return Text(Symbol.of(y).name)
        case "add" | "subtract":
            return _sum(y.op, operands[0].within(SUM), operands[1].within(PRODUCT))
    return spell(y.op, operands, _PYTHON_FORMS)


def _typed(y: Node, operands: list[Text]) -> Text:
    """Return one node as the parser reads it, which differs from Python only in its symbols."""
    if y.op != "input":
        return _python(y, operands)
    name, category = Symbol.of(y)
    if category is None:
        return Text(as_typed(name))
    return Text(f"{as_typed(name)}[{as_typed(category)}]")


def _latex_number(number: float) -> Text:
    digits, _, exponent = decimal(number).partition("e")
    if exponent:
        return Text(rf"{digits} \times 10^{{{int(exponent)}}}", PRODUCT)
    return literal(digits)


def _latex_name(name: str) -> str:
    """Return a letter as it is, a numbered letter with a subscript, and any other name upright."""
    if name == "pi":
        return r"\pi"
    if len(name) == 1 and name.isascii():
        return name
    if numbered := re.fullmatch(r"([a-zA-Z])(\d+)", name):
        return f"{numbered[1]}_{{{numbered[2]}}}"
    return r"\text{" + name.replace("_", r"\_") + "}"


def _latex_within(operand: Text, rank: int) -> str:
    """Return an operand, in brackets unless it binds at least as tightly as `rank`."""
    return operand.text if operand.rank >= rank else rf"\left({operand}\right)"


def _latex_later_factor(operand: Text) -> str:
    """Return what follows a factor or a minus sign, where a sign of its own needs brackets."""
    return _latex_within(operand, ATOM if operand.text.startswith("-") else PRODUCT)


def _latex_cases(condition: Node, test: Text, chosen: Text, otherwise: Text) -> Text:
    """Return the two branches of `where` behind a brace. `test` is the condition's text."""
    if condition.op in _LATEX_COMPARISONS:
        statement = test.text.removeprefix(r"\left[").removesuffix(r"\right]")
    else:
        statement = rf"{test} \neq 0"
    cases = rf"{chosen} & \text{{if }} {statement} \\ {otherwise} & \text{{otherwise}}"
    return Text(rf"\begin{{cases}} {cases} \end{{cases}}", SUM)


def _latex(y: Node, operands: list[Text]) -> Text:
    """Return one node in LaTeX, given the texts of its operands."""
    match y.op:
        case "constant":
            return _latex_number(y.value[0])
        case "input":
            return Text(_latex_name(Symbol.of(y).name))
        case "add" | "subtract":
            left = _latex_within(operands[0], ATOM if y.arguments[0].op == "where" else SUM)
            return _sum(y.op, left, _latex_within(operands[1], PRODUCT))
        case "multiply":
            right = _latex_later_factor(operands[1])
            times = r" \cdot " if right[0].isdigit() else r"\,"
            return Text(_latex_within(operands[0], PRODUCT) + times + right, PRODUCT)
        case "negative":
            return Text("-" + _latex_later_factor(operands[0]), UNARY)
        case "divide":
            return Text(rf"\frac{{{operands[0]}}}{{{operands[1]}}}", UNARY)
        case "power":
            return Text(f"{_latex_within(operands[0], ATOM)}^{{{operands[1]}}}", UNARY)
        case "sqrt":
            return Text(rf"\sqrt{{{operands[0]}}}")
        case "abs":
            return Text(rf"\left|{operands[0]}\right|")
        case "where":
            return _latex_cases(y.arguments[0], *operands)
        case op if op in _LATEX_COMPARISONS:
            # Iverson's bracket is 1 if what it holds is true, and else 0.
            return Text(rf"\left[{operands[0]} {_LATEX_COMPARISONS[op]} {operands[1]}\right]")
    name = _LATEX_FUNCTIONS.get(y.op, "\\" + y.op)
    return Text(rf"{name}\left({', '.join(map(str, operands))}\right)")


def _printed(expression: Node, print_node: Callable[[Node, list[Text]], Text]) -> str:
    texts: dict[Node, Text] = {}
    for y in ordered([expression]):
        texts[y] = print_node(y, [texts[argument] for argument in y.arguments])
    return texts[expression].text


def as_python(expression: Node) -> str:
    """Return a Python expression. The graph's symbols must be identifiers."""
    return _printed(expression, _python)


def as_formula(expression: Node) -> str:
    """Return the text that `parse` reads, with backticks and categories such as a[batch]."""
    return _printed(expression, _typed)


def as_latex(expression: Node) -> str:
    """Return the expression for LaTeX's math mode."""
    return _printed(expression, _latex)
