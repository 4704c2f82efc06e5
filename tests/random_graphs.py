"""Random graphs of every operation, with values that stay moderate."""

import numpy as np

from basisfit.expr import node as build
from basisfit.expr.node import apply, constant, select

INPUTS = 3


def _growths(rng, a, b):
    """Ways to make a node from a, and b of the same size or a scalar."""
    n, m = a.size, int(rng.integers(1, 5))

    def table(*shape):
        return constant(rng.uniform(0.3, 1, shape) * rng.choice([-1, 1], shape), "table")

    def searched():
        knots = np.sort(rng.uniform(-1, 1, (n, m + 1)), axis=1)
        first = (m + 1) * np.arange(n)
        ends = constant(first), constant(first + rng.integers(0, m + 1, n))
        return build.search(a, constant(knots.ravel(), "knots"), *ends)

    return [
        lambda: a + b,
        lambda: b - (a - 1),
        lambda: a * b * table(n),
        lambda: a / (2 + b * b) / -3,
        lambda: 0.1 - -a * apply("negative", -b),
        lambda: apply(rng.choice(["sin", "cos", "tanh", "atan", "abs"]), a),
        lambda: apply(rng.choice(["tan", "sinh", "cosh"]), apply("tanh", a)),
        lambda: apply(rng.choice(["asin", "acos"]), 0.9 * apply("sin", a)),
        lambda: apply("power", 1.5 + apply("sin", a), apply("tanh", b)) - apply("power", a, 2),
        lambda: apply("exp", -(a * a)),
        lambda: b * apply("round", 3 * a + 0.123),
        lambda: apply(rng.choice(["log", "log10", "sqrt"]), 1 + a * a),
        lambda: apply(rng.choice(["minimum", "maximum"]), a, 0.9 * b + 0.01),
        lambda: select((a < 0.123) & ~(b <= -0.321) | apply("isnan", a), a, -b),
        lambda: select(select(table(n) < 0, a < 0.234, apply("equal", b, b)), 0.5, a),
        lambda: select(build.reduce("any", a < table(n)), a, b),
        lambda: build.reduce(rng.choice(["sum", "smallest"]), a + table(n)),
        lambda: build.repeat(build.gather(a, [n - 1]), m),
        lambda: table(m, n) @ a,
        lambda: a @ table(n, m),
        lambda: a @ table(n),
        lambda: build.gather(a, rng.integers(0, n, m)),
        lambda: build.gather(a, np.arange(n // 2, n)),
        lambda: build.scatter(a, rng.integers(0, m, n), m),
        lambda: build.concatenate([b, constant(0.25), table(m), a]),
        lambda: build.distances(a, table(m, n), *[table(rng.choice([1, m]), n)] * rng.integers(2)),
        lambda: build.polynomials(apply("tanh", a), table(m), table(m)),
        lambda: b * build.gather(table(n * (m + 1)), searched()),
        lambda: build.gather(build.reduce("sum", b) * table(n * (m + 1)), searched()),
        lambda: build.scatter(b, searched(), n * (m + 1)),
    ]


def random_scalar(seed, x, steps=10):
    """Every step counts in the result, and some are shared, named or the same for all rows."""
    rng = np.random.default_rng(seed)
    nodes = [x, x, constant(rng.normal(size=INPUTS), "fixed")]
    for _ in range(steps):
        a = nodes[rng.integers(len(nodes))]
        fitting = [b for b in nodes if b.size in (1, a.size)]
        growths = _growths(rng, a, fitting[rng.integers(len(fitting))])
        grown = growths[rng.integers(len(growths))]()
        grown = apply("sin", grown) if rng.random() < 0.5 else grown / (1 + 0.1 * grown * grown)
        nodes.append(grown.named("step") if rng.random() < 0.3 else grown)
    return sum(y @ constant(rng.uniform(0.5, 1, y.size), "weights") for y in nodes[3:])
