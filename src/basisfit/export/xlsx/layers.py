"""Layers as formulas. Each output has a cell of its own, so no formula grows with the model."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats
from basisfit.export.essentials import factors, summands
from basisfit.export.pieces import Pieces
from basisfit.export.xlsx.cells import WARP_HEADINGS, Plan, Step, clipped, span, warp_constants
from basisfit.model.layers import Dense, Layer, Polynomials, Product, Radial, Splines
from basisfit.model.model import Model


def _values(steps: list[Step]) -> Floats:
    return np.array([[step.value for step in steps]], float)


def _dense(plan: Plan, layer: Dense, z: list[Step], names: list[str]) -> list[str]:
    function = "" if layer.activation == "identity" else layer.activation.upper()
    table = plan.table(
        f"{names[0]} and on: {function.lower()}(bias + weights times inputs)",
        ["bias", *(step.heading for step in z)],
        [(name, b, *w) for name, b, w in zip(names, layer.bias, layer.weights, strict=True)],
    )
    return [
        f"{function}(SUMPRODUCT({span(z)},{table.row(i, 1, len(z))})+{table.cell(i, 0)})"
        for i in range(layer.outputs)
    ]


def _radial(plan: Plan, layer: Radial, z: list[Step], names: list[str]) -> list[str]:
    headings, shared = [step.heading for step in z], len(layer.inverse_scales) == 1
    centers = plan.table(
        f"{names[0]} and on: centres of {layer.shape} bumps",
        headings,
        [(name, *row) for name, row in zip(names, layer.centers, strict=True)],
    )
    inverse_scales = plan.table(
        "One over their widths",
        headings,
        [("all" if shared else names[i], *row) for i, row in enumerate(layer.inverse_scales)],
    )
    squares = [
        f"SUMPRODUCT((({span(z)}-{centers.row(i, 0, len(z))})"
        f"*{inverse_scales.row(0 if shared else i, 0, len(z))})^2)"
        for i in range(layer.outputs)
    ]
    if layer.shape == "gaussian":
        return [f"EXP(-0.5*MIN({squared},1000))" for squared in squares]
    order = 5 if layer.shape == "matern52" else 3
    distances = np.linalg.norm((_values(z) - layer.centers) * layer.inverse_scales, axis=1)
    formulas = []
    for name, squared, distance in zip(names, squares, distances, strict=True):
        r = plan.step(f"distance of {name}", f"SQRT({order}*{squared})", order**0.5 * distance)
        rise = f"1+{r}+{r}*{r}/3" if order == 5 else f"1+{r}"
        formulas.append(f"({rise})*EXP(-MIN({r},500))")
    return formulas


def _polynomials(plan: Plan, factor: Polynomials, z: Step) -> list[Step]:
    names = [f"degree {k} of {z.heading}" for k in range(1, factor.outputs + 1)]
    value = str(z)
    if factor.reach is not None:
        limit = plan.table(f"Polynomials of {z.heading} level off", ["at"], [("", factor.reach)])
        value = clipped(z, f"-{limit.cell(0, 0)}", limit.cell(0, 0))
    table = plan.table(
        f"Polynomials of {z.heading}: next = rise * input * last - fall * the one before",
        ["rise", "fall"],
        zip(names, factor.alpha, factor.beta, strict=True),
    )
    steps: list[Step] = []
    for k, result in enumerate(factor(_values([z])[0])[:, 0]):
        formula = f"{table.cell(k, 0)}*{value}"
        if k:
            formula += f"*{steps[-1]}-{table.cell(k, 1)}" + (f"*{steps[-2]}" if k > 1 else "")
        steps.append(plan.step(names[k], formula, result))
    return steps


def _splines(plan: Plan, factor: Splines, z: Step) -> list[Step]:
    pieces, at = Pieces.of(factor), float(z.value)
    cubics = pieces.cubics.transpose(0, 2, 1).reshape(-1, 16)
    rows = np.column_stack([pieces.origin, pieces.width, pieces.first + 1, cubics])
    table = plan.table(
        f"Splines of {z.heading}: four cubics in t = (input - origin) / width on each piece",
        ["origin", "width", "first", *(f"{a}: t^{k}" for a in "abcd" for k in range(4))],
        [(f"piece {p}", *row) for p, row in enumerate(rows, 1)],
    )
    p = int(np.searchsorted(factor.knots, at, side="right"))
    # The first two origins are both the first knot, and MATCH gives the last of equals.
    formula = f"IF({z}<{table.cell(0, 0)},1,MATCH({z},{table.column(0)},1))"
    piece = plan.step(f"piece of {z.heading}", formula, p + 1)
    origin, width, start, *powers = (f"INDEX({table.column(k)},{piece})" for k in range(19))
    t = plan.step(
        f"t of {z.heading}", f"({z}-{origin})/{width}", (at - pieces.origin[p]) / pieces.width[p]
    )
    first = plan.step(f"first spline of {z.heading}", start, pieces.first[p] + 1)
    values, active = factor(np.array([at]))[:, 0], []
    for a, letter in enumerate("abcd"):
        c0, c1, c2, c3 = powers[4 * a : 4 * a + 4]
        formula = f"{c0}+{t}*({c1}+{t}*({c2}+{t}*{c3}))"
        active.append(
            plan.step(f"cubic {letter} of {z.heading}", formula, values[pieces.first[p] + a])
        )
    return [
        plan.step(
            f"spline {k} of {z.heading}",
            f"IF(AND({first}<={k},{first}>{k - 4}),INDEX({span(active)},1,{k + 1}-{first}),0)",
            value,
        )
        for k, value in enumerate(values, 1)
    ]


@dataclass(frozen=True)
class _Outputs:
    names: list[str]
    formulas: list[str]


def _product(plan: Plan, layer: Product, z: list[Step]) -> _Outputs:
    listed: list[Step] = []
    for factor in factors(layer):
        if isinstance(factor, Polynomials):
            listed += _polynomials(plan, factor, z[factor.input])
        else:
            listed += _splines(plan, factor, z[factor.input])
    terms = [[listed[position - 1] for position in term if position] for term in layer.terms]
    return _Outputs(
        [f"term: {' * '.join(step.heading for step in term) or 1}" for term in terms],
        ["*".join(map(str, term)) or "1" for term in terms],
    )


def _layer(plan: Plan, layer: Layer, z: list[Step], tag: str) -> list[Step]:
    """The layer's outputs, side by side."""
    names = [f"unit {tag}.{i}" for i in range(1, layer.outputs + 1)]
    if isinstance(layer, Dense):
        outputs = _Outputs(names, _dense(plan, layer, z, names))
    elif isinstance(layer, Radial):
        outputs = _Outputs(names, _radial(plan, layer, z, names))
    else:
        outputs = _product(plan, layer, z)
    cells = zip(outputs.names, outputs.formulas, layer(_values(z))[0], strict=True)
    return [plan.step(*cell) for cell in cells]


def prediction(plan: Plan, model: Model, z: list[Step]) -> str:
    """The formula of the prediction."""
    (constant, parts), output = summands(model), model.output
    table = plan.table(
        "Output: prediction = center + scale * (intercept + weighted sum, then unbent)",
        ["intercept", "center", "scale", *WARP_HEADINGS],
        [(model.target, constant, output.center, output.scale, *warp_constants(output.warp))],
    )
    intercept, center, scale, h, cosh, sinh = (table.cell(0, k) for k in range(6))
    sums = [intercept]
    for number, (branch, coefficients) in enumerate(parts, 1):
        steps = z
        for depth, layer in enumerate(branch.layers, 1):
            steps = _layer(plan, layer, steps, f"{number}.{depth}")
        rows = zip((step.heading for step in steps), coefficients, strict=True)
        weights = plan.table(f"Coefficients of basis {number}", ["coefficient"], rows)
        sums.append(f"SUMPRODUCT(MMULT({span(steps)},{weights.column(0)}))")
    value = model.function(_values(z))[0] if parts else constant
    total = plan.step("weighted sum", "+".join(sums), value)
    if not output.warp:
        return f"{center}+{scale}*{total}"
    inside = clipped(total, "-1", "1")
    return f"{center}+{scale}*((EXP({h}*{inside})*(1+{h}*({total}-{inside}))-{cosh})/{sinh})"
