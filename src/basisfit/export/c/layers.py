"""Layers as C loops. `precision` follows the order of their operations."""

from dataclasses import dataclass

from basisfit.arrays import Floats
from basisfit.export.c.unit import Unit, block, loop
from basisfit.export.essentials import factors
from basisfit.model.function import Branch
from basisfit.model.layers import Dense, Layer, Polynomials, Product, Radial


@dataclass(frozen=True)
class _Code:
    """After `setup` once and `steps` for each i, `value` is a layer's output i."""

    setup: list[str]
    steps: list[str]
    value: str
    scratch: int = 0


def _dense(unit: Unit, layer: Dense, z: str, tag: str) -> _Code:
    weights = unit.table(f"weights{tag}", layer.weights, "A row of weights for each output.")
    bias = unit.table(f"bias{tag}", layer.bias, "The bias of each output.")
    steps = [
        f"{unit.real} a = {bias}[i];",
        *loop("j", layer.weights.shape[1], [f"a += {weights}[i][j] * {z}[j];"]),
    ]
    linear = layer.activation == "identity"
    return _Code([], steps, "a" if linear else f"{layer.activation}{unit.f}(a)")


def _radial(unit: Unit, layer: Radial, z: str, tag: str) -> _Code:
    real, f, shared = unit.real, unit.f, len(layer.inverse_scales) == 1
    centers = unit.table(f"centers{tag}", layer.centers, "A row for each centre.")
    values = layer.inverse_scales[0] if shared else layer.inverse_scales
    inverse_scales = unit.table(
        f"sharpness{tag}", values, "One over the width, along each feature."
    )
    offset = f"({z}[j] - {centers}[i][j]) * {inverse_scales}{'' if shared else '[i]'}[j]"
    steps = [
        f"{real} squared = 0;",
        *loop("j", layer.centers.shape[1], [f"const {real} d = {offset};", "squared += d * d;"]),
    ]
    if layer.shape == "gaussian":
        return _Code([], steps, f"exp{f}(-0.5{f} * squared)")
    order, rise = (5, "1 + r + r * r / 3") if layer.shape == "matern52" else (3, "1 + r")
    steps.append(f"const {real} r = sqrt{f}({order} * squared);")
    return _Code([], steps, f"(({rise}) * exp{f}(-r))")


def clip_function(unit: Unit, real: str) -> str:
    name = f"$_clip{'f' if real == 'float' else ''}"
    unit.function(
        "The nearest value within [low, high].",
        f"static {real} {name}({real} value, {real} low, {real} high)",
        ["return value < low ? low : value > high ? high : value;"],
    )
    return name


def _add_polynomials_function(unit: Unit) -> None:
    real = unit.real
    step = ["p[k] = rise[k] * z * last - fall[k] * before;", "before = last;", "last = p[k];"]
    unit.function(
        "The polynomials of degree 1 to n, by their three-term recurrence.",
        f"static void $_polynomials({real} z, int n, const {real} *rise, const {real} *fall,\n"
        f"    {real} *p)",
        [f"{real} before = 0, last = 1;", *loop("k", "n", step)],
    )


def _add_splines_function(unit: Unit) -> None:
    real, clip = unit.real, clip_function(unit, unit.real)
    raise_one = [
        "const int low = first + 1 + k - degree, high = first + 1 + k;",
        f"const {real} left = knots[low < 0 ? 0 : low], right = knots[high < n ? high : n - 1];",
        f"const {real} value = b[first + k], share = value * (inside - left) / (right - left);",
        "b[first + k] = carried + value - share;",
        "carried = share;",
    ]
    raise_all = [
        f"{real} carried = 0;",
        *loop("k", "degree", raise_one),
        "b[first + degree] = carried;",
    ]
    unit.function(
        "The n + 2 cubic B-splines on n knots, by de Boor's recurrence; straight beyond the ends.",
        f"static void $_splines({real} z, int n, const {real} *knots, {real} *b)",
        [
            f"const {real} inside = {clip}(z, knots[0], knots[n - 1]);",
            "int first = 0;",
            *block("while (first < n - 2 && inside >= knots[first + 1])", ["first++;"]),
            *loop("k", "n + 2", ["b[k] = 0;"]),
            "b[first] = 1;",
            *block("for (int degree = 1; degree <= 3; degree++)", raise_all),
            "const int end = z < inside ? 0 : n - 2, pair = z < inside ? 0 : n;",
            f"const {real} beyond = 3 * (z - inside) / (knots[end + 1] - knots[end]);",
            "b[pair] -= beyond;",
            "b[pair + 1] += beyond;",
        ],
    )


def _product(unit: Unit, layer: Product, z: str, tag: str) -> _Code:
    listed, calls, size = f"factors{tag}", [], 1
    for number, factor in enumerate(factors(layer), 1):
        value = f"{z}[{factor.input}]"
        if isinstance(factor, Polynomials):
            if factor.reach is not None:
                reach = unit.number(factor.reach)
                value = f"{clip_function(unit, unit.real)}({value}, -{reach}, {reach})"
            _add_polynomials_function(unit)
            rise = unit.table(
                f"rise{tag}_{number}", factor.alpha, "Weights of the last polynomial."
            )
            fall = unit.table(f"fall{tag}_{number}", factor.beta, "Weights of the one before it.")
            call = f"$_polynomials({value}, {factor.outputs}, {rise}, {fall}"
        else:
            _add_splines_function(unit)
            knots = unit.table(f"knots{tag}_{number}", factor.knots, "The knots of a spline.")
            call = f"$_splines({value}, {len(factor.knots)}, {knots}"
        calls.append(f"{call}, {listed} + {size});")
        size += factor.outputs
    terms = unit.table(f"terms{tag}", layer.terms, "The factors that each output multiplies.")
    steps = [
        f"{unit.real} product = 1;",
        *loop("j", layer.terms.shape[1], [f"product *= {listed}[{terms}[i][j]];"]),
    ]
    setup = [f"{unit.real} {listed}[{size}];", f"{listed}[0] = 1;", *(calls or [f"(void){z};"])]
    return _Code(setup, steps, "product", size)


def _layer(unit: Unit, layer: Layer, z: str, tag: str) -> _Code:
    if isinstance(layer, Dense):
        return _dense(unit, layer, z, tag)
    return (
        _radial(unit, layer, z, tag) if isinstance(layer, Radial) else _product(unit, layer, z, tag)
    )


def add_branch(unit: Unit, number: int, branch: Branch, coefficients: Floats) -> int:
    """Add the function `$_branchN`, and return how many numbers it keeps on the stack."""
    body, z, scratch = [f"{unit.real} sum = 0;"], "z", 0
    for depth, layer in enumerate(branch.layers, 1):
        code = _layer(
            unit, layer, z, f"{number}_{depth}" if len(branch.layers) > 1 else f"{number}"
        )
        body += code.setup
        scratch += code.scratch
        if depth < len(branch.layers):
            z = f"hidden{depth}"
            body.append(f"{unit.real} {z}[{layer.outputs}];")
            scratch += layer.outputs
            keep = f"{z}[i] = {code.value};"
        else:
            # The widest layer is the last, so it is summed as it goes and needs no array.
            table = unit.table(f"coefficients{number}", coefficients, "The weight of each output.")
            keep = f"sum += {table}[i] * {code.value};"
        body += loop("i", layer.outputs, [*code.steps, keep])
    kinds = ", then ".join(type(layer).__name__.lower() for layer in branch.layers)
    unit.function(
        f"The weighted sum of a basis of the features z: {kinds}.",
        f"static {unit.real} $_branch{number}(const {unit.real} *z)",
        [*body, "return sum;"],
    )
    return scratch
