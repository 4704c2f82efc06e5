"""The text of a derived quantity as a graph: a formula that may also ask about the curve."""

import ast
import re
from functools import lru_cache

from basisfit.errors import InputError
from basisfit.expr.node import Node, node
from basisfit.expr.parsing import FUNCTIONS, Reader
from basisfit.limits import MAX_FORMULA_CHARACTERS

# The functions of the fitted curve, each with the names of its arguments.
CURVE_FUNCTIONS = {
    "curve": ("x",),
    "slope": ("x",),
    "area": ("low", "high"),
    "x_at": ("y",),
    "x_at_max": (),
}
# A level that is no plain name, such as 2.5 or "low dose", in square brackets.
_UNQUOTED_LEVEL = re.compile(r"\[(?![^\W\d]\w*\])([^\[\]`]+)\]")
# The sign between a name and its expression, which is no part of a comparison.
_EQUALS = re.compile(r"(?<![<>=!])=(?!=)")


def usage_of(function: str) -> str:
    """Return a call of a curve function as the manual writes it, such as area(low, high)."""
    return f"{function}({', '.join(CURVE_FUNCTIONS[function])})"


class _QuantityReader(Reader):
    """Reads a formula in which a call of a curve function becomes a node of that operation."""

    def _node(self, tree: ast.expr, depth: int) -> Node:
        if not isinstance(tree, ast.Call) or tree.keywords:
            return super()._node(tree, depth)
        name = self._name(tree.func, "For a product, put * before the bracket.")
        if name not in CURVE_FUNCTIONS:
            return super()._node(tree, depth)
        if len(tree.args) != len(CURVE_FUNCTIONS[name]):
            raise InputError(
                f"{name} has the wrong number of arguments. Write {usage_of(name)}.",
                code="bad-formula",
            )
        arguments = [self._node(argument, depth + 1) for argument in tree.args]
        return node(name, arguments, (1,), "float64")


def quantity_error(name: str, problem: str) -> InputError:
    """Return the error that refuses the quantity of this name."""
    return InputError(f"Cannot derive {name!r}. {problem}", code="bad-quantity")


def _with_curve_functions(message: str) -> str:
    """Add the curve functions to a message that lists the functions of a formula."""
    listed = ", ".join(FUNCTIONS)
    return message.replace(listed, ", ".join([listed, *CURVE_FUNCTIONS]))


@lru_cache(maxsize=256)
def parse_quantity(name: str, text: str) -> Node:
    """Return the graph of a quantity's expression, or raise an error that points at its fault.

    The `by` of a symbol is whatever stands in its square brackets: a level or a category.
    """
    if not text.strip():
        raise quantity_error(name, 'It has no expression. Write one like "half_life=log(2)/k".')
    if len(text) > MAX_FORMULA_CHARACTERS:
        raise quantity_error(name, f"Shorten it to {MAX_FORMULA_CHARACTERS:,} characters.")
    quoted = _UNQUOTED_LEVEL.sub(lambda level: f"[`{level[1].strip()}`]", text)
    try:
        return _QuantityReader(quoted, 0, len(quoted)).expression()
    except InputError as error:
        raise quantity_error(name, _with_curve_functions(error.message)) from None


def name_and_expression(text: str) -> tuple[str, str]:
    """Split "name=expression" in two. An expression that has no name serves as its own."""
    parts = [part.strip() for part in _EQUALS.split(text, maxsplit=1)]
    return parts[0] or parts[-1], parts[-1]
