"""What a curve's rows leave open: constants that they only bound, or that lie beyond them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.expr.evaluation import all_values
from basisfit.expr.node import Node, ordered
from basisfit.expr.parsing import CACHED_FORMULAS, Symbol, parse
from basisfit.model.explanation import Derived, Estimate
from basisfit.model.expression import Expression
from basisfit.wording import figure, joined_by_and

# With an open interval, a value whose standard error is over this share of it means nothing.
_MAX_RELATIVE_ERROR = 0.5


class OpenEnds(NamedTuple):
    """The names of the estimates whose values mean nothing, and remarks for the reader."""

    bounded: tuple[str, ...]
    remarks: list[str]


def _compared_pairs(formula: Node) -> Iterator[tuple[Node, Node]]:
    """Yield what is compared as in x - c, (x/c)^n, log(x/c) and 1/(c + x)."""
    for node in ordered([formula]):
        compared = None
        if node.op == "subtract":
            compared = node
        elif node.op in ("power", "log", "log10") and node.arguments[0].op == "divide":
            compared = node.arguments[0]
        elif node.op == "divide" and node.arguments[1].op == "add":
            compared = node.arguments[1]
        if compared is not None:
            left, right = compared.arguments
            # The same function of both, as in c^n + x^n, compares them too.
            while left.arguments and (left.op, left.arguments[1:]) == (
                right.op,
                right.arguments[1:],
            ):
                left, right = left.arguments[0], right.arguments[0]
            yield left, right
            yield right, left


@lru_cache(maxsize=CACHED_FORMULAS)
def _axes_of_places(text: str, inputs: tuple[str, ...]) -> dict[str, list[Node]]:
    """Return the constants that mark a place, as an EC50 does, each with the nodes of its axis."""
    axes = {}
    for place, axis in _compared_pairs(parse(text).right):
        used = [Symbol.of(node).name for node in ordered([axis]) if node.op == "input"]
        if place.op == "input" and used and set(used) <= set(inputs):
            axes[Symbol.of(place).name] = ordered([axis])
    return axes


def _beyond_rows(expression: Expression, z: Floats) -> list[str]:
    """Return the constants that mark a place beyond the range of the rows."""
    axes = _axes_of_places(expression.text, tuple(expression.inputs))
    beyond = []
    for name, value in zip(expression.names, expression.values, strict=True):
        if name in axes:
            along = all_values(axes[name], expression.known(z))[axes[name][-1]]
            along = along[np.isfinite(along)]
            if len(along) and not along.min() <= value <= along.max():
                beyond.append(name)
    return beyond


def bound_text(estimate: Estimate | Derived) -> str:
    """Say what the rows show of an estimate whose interval has an open end."""
    if estimate.lower is not None:
        return f"{estimate.name} is above {figure(estimate.lower)}"
    return f"{estimate.name} is below {figure(estimate.upper)}"


def open_ends(
    expression: Expression, z: Floats, estimates: Sequence[Estimate | Derived], *, has_errors: bool
) -> OpenEnds:
    """Return what a reader must know of one curve's estimates. `z` are its rows' features."""
    beyond = _beyond_rows(expression, z)
    bounded = []
    undetermined = []
    remarks = []
    for each in estimates:
        if each.value is None or not has_errors:
            continue
        if each.lower is None and each.upper is None:
            undetermined.append(each.name)
        elif each.lower is None or each.upper is None:
            remarks.append(bound_text(each))
            is_vague = not each.std_error or each.std_error > _MAX_RELATIVE_ERROR * abs(each.value)
            if is_vague or each.name in beyond:
                bounded.append(each.name)
    outside = [name for name in beyond if name not in (*bounded, *undetermined)]
    if outside:
        verb = "lies" if len(outside) == 1 else "lie"
        remarks.append(f"{joined_by_and(outside)} {verb} beyond the tested range")
    if undetermined:
        remarks.append(f"the rows do not determine {joined_by_and(undetermined)}")
    if not has_errors:
        remarks.append("no row is spare to give errors")
    return OpenEnds((*bounded, *undetermined), remarks)
