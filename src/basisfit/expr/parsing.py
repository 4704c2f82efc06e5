"""A typed formula as a graph of scalars. It is only arithmetic, and is never run as Python."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

import numpy as np

from basisfit.errors import InputError
from basisfit.expr.node import Node, apply, constant, ordered, variable
from basisfit.expr.operations import ELEMENTWISE
from basisfit.limits import MAX_FORMULA_CHARACTERS, MAX_FORMULA_DEPTH

# What is derived from a formula is kept for this many, since a search returns to each of its laws.
CACHED_FORMULAS = 1_024

_ELEMENTARY = "exp log log10 sqrt abs sin cos tan asin acos atan sinh cosh tanh"
_FUNCTIONS_OF_SEVERAL = {"min": "minimum", "max": "maximum"}
# These are also common names of columns and constants.
_SPECIAL = ("erf", "erfc", "gamma", "lambertw", "voigt", "sign", "where")
# What the functions of three arguments take.
_FUNCTIONS_OF_THREE = {"voigt": "x, sigma, gamma", "where": "condition, a, b"}
# The operation of each function that a formula may call.
FUNCTIONS = (
    {name: name for name in _ELEMENTARY.split()}
    | _FUNCTIONS_OF_SEVERAL
    | {name: name for name in _SPECIAL}
)
_COMPARISONS = {ast.Lt: "below", ast.LtE: "at_most", ast.Gt: "above", ast.GtE: "at_least"}
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}
_SUPERSCRIPTS = "\u00b2\u00b3\u00b9\u2070-\u207f"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*|`[^`]+`)"
    r"|(?P<sign>\*\*|[<>]=|<(?![<>])|>(?!>)|[-+*/^()\[\],\u2212\u00d7\u00b7\u2264\u2265])"
    r"|(?P<other>[=!]=|=[<>]|<[<>]|>>|\S)"
)
# With the signs that a formula has when it is copied from a paper.
_SIGNS = {"^": "**", "\u2212": "-", "\u00d7": "*", "\u00b7": "*", "\u2264": "<=", "\u2265": ">="}
_OTHER_NAMES = {"ln": "log", "lg": "log10", "arctan": "atan", "arcsin": "asin", "arccos": "acos"}
_OTHER_NAMES |= {"sgn": "sign", "if": "where", "ifelse": "where", "tgamma": "gamma"}
_ALLOWED = f"Use numbers, names, + - * / ^ < <= > >= and the functions {', '.join(FUNCTIONS)}."
# Python sees every token this wide, so a column of its syntax tree gives the token's position.
_TOKEN_WIDTH = 3
# An error quotes this many characters of the formula, which fit on one line of a terminal.
_QUOTED_CHARACTERS = 74
# Up to this many of them come before the fault.
_QUOTED_BEFORE = 50


def _cure_for_character(character: str) -> str:
    """Return what to write in place of a character that is not arithmetic."""
    if re.match(f"[{_SUPERSCRIPTS}]", character):
        return "Write a power like x^2."
    if character in ("==", "!=", "=<", "=>", "<>", "<<", ">>"):
        return "The comparisons are <, <=, > and >=. An equation has one =."
    if character in ("&", "|"):
        return "For both of two conditions write (x > a)*(x < b), and for either max(x < a, x > b)."
    return f"{_ALLOWED} Put a column's name in backticks if it has other signs."


def _lacks_operator(before: re.Match[str], token: re.Match[str]) -> bool:
    """Return whether one operand follows another, as in 2x or (a)(b)."""
    ends_operand = before.lastgroup != "sign" or before[0] in ")]"
    starts_operand = token.lastgroup != "sign" or token[0] == "("
    is_call = before.lastgroup == "name" and token[0] == "("
    return ends_operand and starts_operand and not is_call


def _cure_for_operator(before: re.Match[str], token: re.Match[str]) -> str:
    """Return what to write where an operator is missing between two tokens."""
    if "sign" in (before.lastgroup, token.lastgroup):
        return "For a product, put * there."
    if before[0] in FUNCTIONS and before[0] not in _SPECIAL:
        return f"Write {before[0]}({token[0]})."
    cure = f"For a product, write {before[0]}*{token[0]}."
    if before.lastgroup == token.lastgroup == "name":
        cure += f" For one column, write `{before[0]} {token[0]}`."
    return cure


class Symbol(NamedTuple):
    """A column or a constant. `by` names the category that gives a constant a value a level."""

    name: str
    by: str | None = None

    @property
    def node(self) -> Node:
        return _node_of(self)

    @classmethod
    def of(cls, node: Node) -> "Symbol":
        return cls(*node.items)


@lru_cache(maxsize=CACHED_FORMULAS)
def _node_of(symbol: Symbol) -> Node:
    return variable("symbol", 1, filter(None, symbol))


@dataclass(frozen=True)
class Equation:
    """A formula's right side and any left one. The `quoted` names, in backticks, are columns.

    `conditions` has the positions in the text of each comparison, and of each call of `sign`.
    """

    left: Node | None
    right: Node
    left_text: str
    right_text: str
    quoted: frozenset[str]
    conditions: tuple[range, ...]


def as_typed(name: str) -> str:
    """Return a column's name as a formula has it, in backticks if it needs them."""
    token = _TOKEN.fullmatch(name)
    return name if token and token.lastgroup == "name" else f"`{name}`"


def symbols(expression: Node) -> list[Symbol]:
    """Return an expression's symbols in the order in which they first appear."""
    return [Symbol.of(node) for node in ordered([expression]) if node.op == "input"]


def reserved_names(formula: Node) -> set[str]:
    """Return the names that no input may have where a formula is printed as Python.

    A column called gamma keeps its name, unless the formula also calls that function.
    """
    called = {y.op for y in ordered([formula])}
    return {"pi", *(name for name in FUNCTIONS if name not in _SPECIAL or name in called)}


def substituted(
    expression: Node, value_of: Callable[[Symbol], Node], build: Callable[..., Node] = apply
) -> Node:
    """Return the expression with a node for each symbol. `build` makes each operation anew."""
    new: dict[Node, Node] = {}
    for y in ordered([expression]):
        if y.arguments:
            new[y] = build(y.op, *(new[argument] for argument in y.arguments))
        else:
            new[y] = value_of(Symbol.of(y)) if y.op == "input" else y
    return new[expression]


class Reader:
    """Reads one side of a formula.

    Python parses the structure alone, since names such as `lambda` or µ would not survive it.
    """

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text = text
        self._end = end
        self._tokens = list(_TOKEN.finditer(text, start, end))
        self.conditions: list[range] = []

    def _refuse(self, position: int, problem: str, cure: str) -> NoReturn:
        """Raise an error that quotes the formula and points at the token at `position`."""
        at = self._tokens[position].start() if position < len(self._tokens) else self._end
        first = max(0, at - _QUOTED_BEFORE)
        quoted = self._text[first : first + _QUOTED_CHARACTERS]
        shown = "".join(c if c.isprintable() else " " for c in quoted)
        pointer = " " * (at - first) + "^"
        raise InputError(
            f"The formula {problem} at character {at + 1}. {cure}\n{shown}\n{pointer}",
            code="bad-formula",
        )

    def _words(self) -> Iterator[str]:
        """Yield each token as Python is to see it: a sign, or "x" for any name or number."""
        depth = 0
        for i, token in enumerate(self._tokens):
            text = token[0]
            if token.lastgroup == "other":
                cure = _cure_for_character(text)
                self._refuse(i, f"has {text!r}, which is not arithmetic,", cure)
            if i > 0 and _lacks_operator(self._tokens[i - 1], token):
                self._refuse(i, "lacks an operator", _cure_for_operator(self._tokens[i - 1], token))
            if text in ("(", "["):
                depth += 1
            elif text in (")", "]"):
                depth -= 1
            if depth > MAX_FORMULA_DEPTH:
                self._too_deep(i)
            word = _SIGNS.get(text, text) if token.lastgroup == "sign" else "x"
            yield word.ljust(_TOKEN_WIDTH)

    def _too_deep(self, position: int) -> NoReturn:
        self._refuse(position, f"is more than {MAX_FORMULA_DEPTH} operations deep", "Simplify it.")

    def expression(self) -> Node:
        try:
            tree = ast.parse("".join(self._words()), mode="eval").body
        except SyntaxError as error:
            position = (error.offset - 1) // _TOKEN_WIDTH if error.offset else len(self._tokens)
            if re.search("never closed|unmatched|does not match", error.msg):
                self._refuse(position, "has a bracket without its partner", "Pair them up.")
            self._refuse(position, "has a syntax error", "A number or a name may be missing.")
        except (RecursionError, MemoryError):
            self._too_deep(0)
        return self._node(tree, 0)

    def _name(self, tree: ast.expr, cure: str) -> str:
        token = self._tokens[tree.col_offset // _TOKEN_WIDTH]
        if not isinstance(tree, ast.Name) or token.lastgroup != "name":
            self._refuse(tree.col_offset // _TOKEN_WIDTH, "has a syntax error", cure)
        return token[0].strip("`")

    def _node(self, tree: ast.expr, depth: int) -> Node:
        position = tree.col_offset // _TOKEN_WIDTH
        if depth > MAX_FORMULA_DEPTH:
            self._too_deep(position)
        match tree:
            case ast.Name() if self._tokens[position].lastgroup == "number":
                return self._number(float(self._tokens[position][0]), position)
            case ast.Name():
                return Symbol(self._name(tree, "")).node
            case ast.Subscript(value, index):
                cure = "Square brackets hold a category after a constant, like a[batch]."
                return Symbol(self._name(value, cure), self._name(index, cure)).node
            case ast.UnaryOp(sign, operand):
                inner = self._node(operand, depth + 1)
                if isinstance(sign, ast.USub):
                    return self._apply("negative", [inner], position)
                return inner
            case ast.BinOp(left, operator, right):
                sides = [self._node(side, depth + 1) for side in (left, right)]
                return self._apply(_OPERATORS[type(operator)], sides, position)
            case ast.Compare():
                return self._comparison(tree, depth)
            case ast.Call(function, arguments, []):
                name = self._name(function, "For a product, put * before the bracket.")
                op = self._function(name, len(arguments), position)
                result, *others = (self._node(argument, depth + 1) for argument in arguments)
                if name == "sign":
                    self._note_condition(tree)
                if name not in _FUNCTIONS_OF_SEVERAL:
                    return self._apply(op, [result, *others], position)
                for other in others:
                    result = self._apply(op, [result, other], position)
                return result
        self._refuse(position, "has a syntax error", f"{_ALLOWED} Decimals take a point.")

    def _comparison(self, tree: ast.Compare, depth: int) -> Node:
        """Return a comparison. A chain such as a < x < b is the product of its links."""
        position = tree.col_offset // _TOKEN_WIDTH
        self._note_condition(tree)
        sides = [self._node(side, depth + 1) for side in (tree.left, *tree.comparators)]
        result = constant(1.0)
        for sign, pair in zip(tree.ops, pairwise(sides), strict=True):
            link = self._apply(_COMPARISONS[type(sign)], list(pair), position)
            result = self._apply("multiply", [result, link], position)
        return result

    def _note_condition(self, tree: ast.expr) -> None:
        assert tree.end_col_offset is not None
        first = self._tokens[tree.col_offset // _TOKEN_WIDTH]
        last = self._tokens[(tree.end_col_offset - 1) // _TOKEN_WIDTH]
        self.conditions.append(range(first.start(), last.end()))

    def _function(self, name: str, count: int, position: int) -> str:
        if name not in FUNCTIONS:
            near = _OTHER_NAMES.get(name.lower(), name.lower())
            cure = f"Write {near}." if near in FUNCTIONS else f"{_ALLOWED} A product needs its *."
            self._refuse(position, f"calls {name!r}, which is none of its functions,", cure)
        wrong_count = f"gives {name} the wrong number of arguments"
        if name in _FUNCTIONS_OF_SEVERAL:
            if not 2 <= count <= 10:
                self._refuse(position, wrong_count, "Give from two to ten.")
        elif name in _FUNCTIONS_OF_THREE:
            if count != 3:
                self._refuse(position, wrong_count, f"Write {name}({_FUNCTIONS_OF_THREE[name]}).")
        elif count != 1:
            self._refuse(position, wrong_count, "Give one.")
        return FUNCTIONS[name]

    def _apply(self, op: str, operands: list[Node], position: int) -> Node:
        """Return an operation's node. One on numbers alone is worked out at once."""
        if not all(operand.is_literal for operand in operands):
            return apply(op, *operands)
        with np.errstate(all="ignore"):
            return self._number(ELEMENTWISE[op].value(*(a.value[0] for a in operands)), position)

    def _number(self, value: float, position: int) -> Node:
        if not np.isfinite(value):
            self._refuse(position, "has a number that is too large or undefined", "Correct it.")
        return constant(float(value))


@lru_cache(maxsize=CACHED_FORMULAS)
def _parsed(text: str) -> Equation:
    tokens = list(_TOKEN.finditer(text))
    quoted = frozenset(token[0][1:-1] for token in tokens if re.fullmatch("`.+`", token[0]))
    equals = next((token.start() for token in tokens if token[0] == "="), None)
    start = 0 if equals is None else equals + 1
    left = None if equals is None else Reader(text, 0, equals).expression()
    reader = Reader(text, start, len(text))
    return Equation(
        left=left,
        right=reader.expression(),
        left_text=text[: equals or 0].strip(),
        right_text=text[start:].strip(),
        quoted=quoted,
        conditions=tuple(reader.conditions),
    )


def parse(text: str) -> Equation:
    """Return the graphs of a typed formula, or raise an InputError that points at its fault."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(
            f'A formula is a text such as "a*exp(-x/tau)"; not {text!r}.', code="bad-formula"
        )
    if len(text) > MAX_FORMULA_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters; the limit is {MAX_FORMULA_CHARACTERS:,}. "
            "Shorten it.",
            code="bad-formula",
        )
    return _parsed(text)
