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


def _length(node: Node, argument: Node) -> int:
    """Of the loop in which the node reads this argument."""
    if node.op == "concatenate":
        return argument.size
    return node.size if node.op in POINTWISE else node.arguments[0].size


def parts_at(concatenation: Node) -> list[tuple[Node, int]]:
    """Each part with its first position."""
    starts = accumulate((part.size for part in concatenation.arguments), initial=0)
    return list(zip(concatenation.arguments, starts, strict=False))


@dataclass
class Schedule:
    """`loops[stage, length]` lists nodes in order. A concatenation is in the loop of each part."""

    loops: dict[tuple[int, int], list[Node]] = field(default_factory=dict)
    arrays: set[Node] = field(default_factory=set)
    inline: set[Node] = field(default_factory=set)
    # Arrays that are made in place, as a concatenation's part from some position on.
    homes: dict[Node, tuple[Node, int]] = field(default_factory=dict)


def schedule(outputs: Sequence[Node], known: Collection[Node]) -> Schedule:
    order = [node for node in ordered(outputs, known) if node.arguments and node not in known]
    stage, uses, plan = Counter[Node](), Counter(outputs), Schedule()
    readers = defaultdict(set, {output: {(0, 1)} for output in outputs})
    for node in reversed(order):
        for position, argument in enumerate(node.arguments):
            length = _length(node, argument)
            streams = argument.op in POINTWISE and (node.op, position) not in _WHOLE
            along = length == 1 if argument.size == 1 else streams
            stage[argument] = max(stage[argument], stage[node] + (not along))
            readers[argument].add((stage[node], length))
            # These read their argument in an inner loop, which should not repeat its work.
            uses[argument] += 1 + (node.op in ("vecmat", "search", "polynomials"))
    loops = defaultdict(list)
    for node in order:
        parts = node.arguments if node.op == "concatenate" else node.arguments[:1]
        for length in dict.fromkeys(_length(node, part) for part in parts):
            loops[stage[node], length].append(node)
        local = node.op in POINTWISE and readers[node] == {(stage[node], node.size)}
        simple = local and uses[node] == 1 and node.op in (*ELEMENTWISE, "repeat", "gather")
        lookup = node.op == "gather" and node.arguments[1].op == "constant"
        if (simple or lookup) and not node.label:
            plan.inline.add(node)
        elif not local and node.size > 1:
            plan.arrays.add(node)
        if node.op == "concatenate" and node not in outputs:
            made = [pair for pair in parts_at(node) if pair[0].op in ("scatter", "polynomials")]
            plan.homes = {part: (node, start) for part, start in made} | plan.homes
    plan.loops = dict(sorted(loops.items(), key=lambda loop: (-loop[0][0], loop[0][1] == 1)))
    return plan
