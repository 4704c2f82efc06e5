"""Which loop works out each node, for targets that take one row at a time.

Each node is worked out as late as it can be, so most share the loop that uses them and need no
array. A stage runs its loops, one for each length, then its scalars. Stages count down to 0.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import ELEMENTWISE

# Operations whose element i can be had alone. The others loop over their first argument.
POINTWISE = {*ELEMENTWISE, "repeat", "gather", "matvec", "distances", "search"}
# The arguments that must be complete, in an array.
_WHOLE = {("gather", 0), ("matvec", 1), ("distances", 0), ("search", 1)}
# Operations whose element i is a single expression, with no loop of its own.
EXPRESSIONS = {*ELEMENTWISE, "repeat", "gather"}
# These read their arguments in an inner loop, which should not repeat the arguments' work.
_INNER_LOOPS = {"vecmat", "search", "polynomials"}

# A loop is known by its stage and its length. A length of 1 stands for the stage's scalars.
Loop = tuple[int, int]


def _length(node: Node, argument: Node) -> int:
    """Return the length of the loop in which the node reads this argument."""
    if node.op == "concatenate":
        return argument.size
    return node.size if node.op in POINTWISE else node.arguments[0].size


def parts_at(concatenation: Node) -> list[tuple[Node, int]]:
    """Return each part of a concatenation with its first position."""
    starts = accumulate((part.size for part in concatenation.arguments), initial=0)
    return list(zip(concatenation.arguments, starts, strict=False))


@dataclass
class Schedule:
    """Where each node is worked out, and where its value is kept.

    `loops` lists the nodes of each loop in order; a concatenation is in the loop of each part.
    A node is written `inline` where it is used, or fills one of the `arrays`, or else has a
    scalar variable.
    """

    loops: dict[Loop, list[Node]] = field(default_factory=dict)
    arrays: set[Node] = field(default_factory=set)
    inline: set[Node] = field(default_factory=set)
    # Arrays that are made in place, as a concatenation's part from some position on.
    homes: dict[Node, tuple[Node, int]] = field(default_factory=dict)


def _shares_loop(node: Node, position: int) -> bool:
    """Tell whether an argument can be worked out in the very loop in which the node reads it."""
    argument = node.arguments[position]
    if argument.size == 1:
        return _length(node, argument) == 1
    return argument.op in POINTWISE and (node.op, position) not in _WHOLE


class _Demand:
    """Each node's stage, the loops that read it, and how many times it is read."""

    def __init__(self, order: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.stages = Counter[Node]()
        self.uses = Counter(outputs)
        self.readers: dict[Node, set[Loop]] = defaultdict(set)
        for output in outputs:
            self.readers[output].add((0, 1))
        for node in reversed(order):
            stage = self.stages[node]
            for position, argument in enumerate(node.arguments):
                latest = stage if _shares_loop(node, position) else stage + 1
                self.stages[argument] = max(self.stages[argument], latest)
                self.readers[argument].add((stage, _length(node, argument)))
                self.uses[argument] += 2 if node.op in _INNER_LOOPS else 1

    def is_local(self, node: Node) -> bool:
        """Tell whether each element of a node is read only in the turn that works it out."""
        return node.op in POINTWISE and self.readers[node] == {(self.stages[node], node.size)}

    def is_inline(self, node: Node) -> bool:
        """Tell whether a node needs no variable: it has no name, and no work would be repeated."""
        is_read_once = self.is_local(node) and self.uses[node] == 1 and node.op in EXPRESSIONS
        is_lookup = node.op == "gather" and node.arguments[1].op == "constant"
        return (is_read_once or is_lookup) and not node.label


def _running_order(loop: Loop) -> tuple[int, bool]:
    stage, length = loop
    return -stage, length == 1


def schedule(outputs: Sequence[Node], known: Collection[Node]) -> Schedule:
    """Return the plan by which the outputs follow from the nodes that are `known`."""
    order = [node for node in ordered(outputs, known) if node.arguments and node not in known]
    demand = _Demand(order, outputs)
    plan = Schedule()
    loops: dict[Loop, list[Node]] = defaultdict(list)
    for node in order:
        parts = node.arguments if node.op == "concatenate" else node.arguments[:1]
        for length in dict.fromkeys(_length(node, part) for part in parts):
            loops[demand.stages[node], length].append(node)
        if demand.is_inline(node):
            plan.inline.add(node)
        elif node.size > 1 and not demand.is_local(node):
            plan.arrays.add(node)
        if node.op == "concatenate" and node not in outputs:
            # Of two places for the same part, the later concatenation gets a copy.
            for part, start in reversed(parts_at(node)):
                if part.op in ("scatter", "polynomials"):
                    plan.homes.setdefault(part, (node, start))
    plan.loops = {loop: loops[loop] for loop in sorted(loops, key=_running_order)}
    return plan
