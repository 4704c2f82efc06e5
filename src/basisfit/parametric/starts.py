"""Starting values for a formula's constants, drawn from the scales of its data.

A formula says how large its parts must be: the argument of exp is near 1, the terms of a sum are
alike, and what is taken from an input lies among its values. These wanted sizes pass down the
graph to the constants, so a draw changes with the units just as the constants do.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.expr.node import Node, ordered
from basisfit.expr.operations import COMPARISONS, ELEMENTWISE
from basisfit.expr.special import BRANCH_POINT
from basisfit.model.expression import Expression
from basisfit.numerics.nonlinear.separable import SeparableProblem
from basisfit.parametric import expressions
from basisfit.parametric.anatomy import WAVES, value_nodes

# A point is far from an input's rows at this many times their range. Nearer ones do no harm.
_FAR_RANGES = 5
# A wave that the residuals show may be a harmonic of the one whose constants are drawn.
_HARMONICS = (1, 1, 1, 1, 2, 3)
# This many random rows show the draws the scales of the data, beside each input's extremes.
_SCALE_ROWS = 24
# More cycles than this would take more draws to hit than the search makes.
_MAX_CYCLES = 300

# The values of these functions are of the order of 1 for nearly all arguments.
_OF_ORDER_ONE = ("erf", "erfc", "lambertw", "sign", *COMPARISONS)

# The ranges and chances below are priors: wider ones miss less, but need more draws to hit.
# A pair of decades (a, b) stands for a log-uniform draw from 10^a to 10^b.
_BARE_CONSTANT_DECADES = (-2, 2)  # A constant of which the formula says nothing.
_SCATTER_DECADES = (-1, 1)  # The further scatter of such a constant around its guessed size.
_MODEST_EXPONENT_DECADES = (-0.5, 1.3)  # The argument of exp, in most draws.
_EXTREME_EXPONENT_DECADES = (-2, 3)  # The same, for a faint or a steep change.
_LOG_ARGUMENT_DECADES = (-1, 2)  # The argument of a logarithm.
_POWER_DECADES = (-1, 1.3)  # The p of x^p, in half of the draws.
_POWER_RANGE = (0.2, 4)  # The same in the other half, where it is drawn uniformly.
_TERM_RATIO_DECADES = (-2, 1.5)  # A term of a sum, relative to the term beside it.
_POLE_GAP_DECADES = (-2.5, 1)  # A pole's distance from the rows, relative to their range.
_LINE_WIDTH_DECADES = (-2.5, 0)  # A width of the Voigt profile, relative to the range of its input.
_GAMMA_ARGUMENT_DECADES = (-0.7, 1.3)  # The argument of the gamma function.
_LAMBERT_ARGUMENT_DECADES = (-2, 6)  # The argument of Lambert's W, which grows like a logarithm.
_POSITIVE_LAMBERT_CHANCE = 0.85  # That it is positive. Otherwise it lies between -1/e and 0.
_SAME_SIGN_CHANCE = 0.8  # That the formula, or a bare constant, has the sign of its guessed size.
_SAME_SIGN_TERM_CHANCE = 0.75  # That a term has the sign of the term beside it.
_POSITIVE_EXPONENT_CHANCE = 0.4  # That the argument of exp is positive: decays are more common.
_POSITIVE_POWER_CHANCE = 0.6  # That the p of x^p is positive.


def is_far(point: float, values: Floats) -> bool:
    """Return whether a point lies many ranges away from values that vary."""
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    return high > low and max(low - point, point - high) > _FAR_RANGES * (high - low)


def _extent(values: Floats) -> tuple[Floats, Floats]:
    """Return the least and the greatest finite value of each draw."""
    values = np.where(np.isfinite(values), values, np.nan)
    low = np.fmin.reduce(values, axis=1, keepdims=True)
    high = np.fmax.reduce(values, axis=1, keepdims=True)
    return low, high


class Draws:
    """Many random sets of a formula's nonlinear constants, drawn side by side.

    The values of a node are (draws, rows). A wanted size is (draws, 1), or None if any will do.

    Parameters
    ----------
    formula
        The root of the formula's graph.
    known
        The values of the inputs at some rows.
    linear
        The constants that need no start.
    count
        The number of draws.
    cycles
        The most cycles that a wave may have over the range of its input.
    rng
        The source of the draws.
    likely
        For some waves, counts of cycles to draw from instead.
    """

    def __init__(
        self,
        formula: Node,
        known: Mapping[Node, Floats],
        linear: Collection[Node],
        count: int,
        cycles: float,
        rng: np.random.Generator,
        likely: Mapping[Node, Floats] | None = None,
    ) -> None:
        self._formula = formula
        self._values = dict(known)
        self._shape = (count, 1)
        self._max_cycles = cycles
        self._rng = rng
        self._likely_cycles = likely or {}
        nodes = ordered([formula])
        self._symbols_in = {
            node: {inner for inner in ordered([node]) if inner.op == "input"} for node in nodes
        }
        self._columns = [symbol for symbol, values in known.items() if values.shape[1] > 1]
        symbols = [node for node in nodes if node.op == "input"]
        self._undrawn = [node for node in symbols if node not in known and node not in linear]

    def constants(self, target: Floats) -> dict[Node, Floats]:
        """Return the draws of each constant, for a formula of about the size of `target`."""
        constants = list(self._undrawn)
        with np.errstate(all="ignore"):
            while self._undrawn:
                undrawn_before = len(self._undrawn)
                self._aim(self._formula, self._size(target[None]) * self._sign(_SAME_SIGN_CHANCE))
                if len(self._undrawn) == undrawn_before:
                    self._aim(self._undrawn[0], self._bare_constant())
        return {constant: self._values[constant] for constant in constants}

    def _log_uniform(self, decades: tuple[float, float]) -> Floats:
        return 10 ** self._rng.uniform(*decades, self._shape)

    def _sign(self, positive_chance: float) -> Floats:
        return np.where(self._rng.random(self._shape) < positive_chance, 1.0, -1.0)

    def _one_of(self, *options: Floats | float) -> Floats:
        """Choose an option for each draw. One that is listed twice is twice as likely."""
        chosen = self._rng.integers(len(options), size=self._shape)
        return np.select([chosen == k for k in range(len(options))], options)

    def _at_random_row(self, values: Floats) -> Floats:
        rows = self._rng.integers(values.shape[1], size=self._shape)
        return np.take_along_axis(values, rows, axis=1)

    def _size(self, values: Floats, *, in_wave: bool = False) -> Floats:
        """Return one of the values, the largest or their range, with its sign.

        Within the argument of a wave, only the range counts.
        """
        low, high = _extent(values)
        typical = self._at_random_row(values)
        largest = np.where(-low > high, low, high)
        spread = np.where(high > low, (high - low) * np.sign(largest), largest)
        if in_wave:
            return spread
        typical = np.where(np.isfinite(typical) & (typical != 0), typical, largest)
        return self._one_of(typical, typical, largest, spread)

    def _bare_constant(self) -> Floats:
        """Return draws near 1, near the size of an input, or near its reciprocal."""
        input_sizes = [
            self._size(self._values[column]) ** power
            for column in self._columns
            for power in (1, -1)
        ]
        size = self._one_of(self._log_uniform(_BARE_CONSTANT_DECADES), *input_sizes, 1.0)
        return size * self._log_uniform(_SCATTER_DECADES) * self._sign(_SAME_SIGN_CHANCE)

    def _exponent(self) -> Floats:
        """Return arguments for exp and its like: mostly modest, at times steep or faint."""
        modest = self._log_uniform(_MODEST_EXPONENT_DECADES)
        extreme = self._log_uniform(_EXTREME_EXPONENT_DECADES)
        return self._one_of(modest, modest, extreme) * self._sign(_POSITIVE_EXPONENT_CHANCE)

    def _angle(self, wave: Node) -> Floats:
        """Return the angle that a wave sweeps across the rows, or any angle if it has no input."""
        log_uniform = self._log_uniform((-1, np.log10(self._max_cycles)))
        uniform = self._max_cycles * self._rng.random(self._shape)
        if self._varies(wave):
            cycles = self._one_of(log_uniform, log_uniform, uniform)
        else:
            cycles = uniform % 1
        if wave in self._likely_cycles:
            cycles = self._rng.choice(self._likely_cycles[wave], self._shape)
            cycles /= self._rng.choice(_HARMONICS, self._shape)
        return 2 * np.pi * cycles

    def _places(self, values: Floats) -> list[Floats]:
        """Return places: mostly among the values, as a peak is, or beyond them, as a pole is."""
        low, high = _extent(values)
        anywhere = low + (high - low) * self._rng.random(self._shape)
        gap = (high - low) * self._log_uniform(_POLE_GAP_DECADES)
        among = self._one_of(self._at_random_row(values), anywhere)
        beyond = self._one_of(low - gap, high + gap)
        return [among, among, among, beyond]

    def _value(self, node: Node) -> Floats | None:
        """Return the values of a node, or None while some symbol in it has none."""
        can_evaluate = node.op != "input" and self._symbols_in[node] <= self._values.keys()
        if can_evaluate and node not in self._values:
            if node.arguments:
                arguments = [self._value(argument) for argument in node.arguments]
                self._values[node] = ELEMENTWISE[node.op].value(*arguments)
            else:
                self._values[node] = node.value[None]
        return self._values.get(node)

    def _varies(self, node: Node) -> bool:
        """Return whether a node depends on an input."""
        return not self._symbols_in[node].isdisjoint(self._columns)

    def _has_undrawn(self, node: Node) -> bool:
        return not self._symbols_in[node].isdisjoint(self._undrawn)

    def _will_be_known(self, node: Node) -> bool:
        """Return whether a node gets values in the end, because it has no linear constant."""
        return self._symbols_in[node] <= {*self._values, *self._undrawn}

    def _aim(self, node: Node, wanted: Floats | None, *, in_wave: bool = False) -> None:
        """Draw those constants within a node that can be, so that it has the wanted size."""
        if not self._has_undrawn(node):
            return
        if node.op == "input":
            if wanted is not None:
                self._values[node] = wanted
                self._undrawn.remove(node)
        elif node.op == "power":
            self._aim_power(node, wanted)
        elif node.op == "where":
            condition, *branches = node.arguments
            self._aim(condition, None)
            for branch in branches:
                self._aim(branch, wanted, in_wave=in_wave)
        elif node.op == "voigt":
            self._aim_line(node)
        elif node.op in COMPARISONS:
            self._aim_comparison(node)
        elif len(node.arguments) == 2:
            self._aim_operands(node, wanted, in_wave=in_wave)
        elif node.op in WAVES:
            self._aim(node.arguments[0], self._angle(node), in_wave=True)
        else:
            stays_in_wave = in_wave and node.op == "negative"
            self._aim(node.arguments[0], self._argument(node.op, wanted), in_wave=stays_in_wave)

    def _aim_power(self, node: Node, wanted: Floats | None) -> None:
        """Draw the exponent of a power, and then the base to suit it."""
        base, exponent = node.arguments
        uniform = self._rng.uniform(*_POWER_RANGE, self._shape)
        usual_power = self._one_of(uniform, self._log_uniform(_POWER_DECADES))
        if self._varies(exponent):
            self._aim(exponent, self._exponent())
        else:
            self._aim(exponent, usual_power * self._sign(_POSITIVE_POWER_CHANCE))
        power = self._value(exponent)
        if power is None:
            return
        if self._varies(exponent):
            self._aim(base, np.exp(self._exponent() / self._size(power)))
        else:
            self._aim(base, None if wanted is None else np.abs(wanted) ** (1 / power))

    def _aim_line(self, node: Node) -> None:
        """Draw the centre of a Voigt profile, and then widths that suit the range of its input."""
        offset, *widths = node.arguments
        self._aim(offset, None)
        offsets = self._value(offset)
        if offsets is not None:
            span = np.abs(self._size(offsets, in_wave=True))
            for width in widths:
                self._aim(width, span * self._log_uniform(_LINE_WIDTH_DECADES))

    def _aim_comparison(self, node: Node) -> None:
        """Draw each side of a comparison among the other's values, so that it divides the rows."""
        first, second = sorted(node.arguments, key=self._varies, reverse=True)
        self._aim(first, None)
        for own, other in ((second, first), (first, second)):
            values = self._value(other)
            if values is not None:
                low, high = _extent(values)
                share = self._rng.random(self._shape)
                one, another = self._at_random_row(values), self._at_random_row(values)
                between_rows = one + share * (another - one)
                self._aim(own, self._one_of(between_rows, low + share * (high - low)))

    def _aim_operands(self, node: Node, wanted: Floats | None, *, in_wave: bool) -> None:
        """Draw the constants on both sides of a sum, a difference, a product or a quotient."""
        left, right = node.arguments
        # What has inputs in it goes first, since it tells the other its size.
        sides = (1, 0) if self._varies(right) and not self._varies(left) else (0, 1)
        for side in sides:
            if not self._has_undrawn(node.arguments[side]):
                continue
            if node.op in ("multiply", "divide"):
                size = self._factor(node, side, wanted, in_wave=in_wave)
            else:
                size = self._term(node, side, wanted, in_wave=in_wave)
            self._aim(node.arguments[side], size, in_wave=in_wave)

    def _argument(self, op: str, wanted: Floats | None) -> Floats | None:
        """Return the size that the argument of a function should have."""
        if op == "sqrt":
            return None if wanted is None else wanted**2
        if op in ("negative", "abs"):
            return None if wanted is None else -wanted
        if op in ("asin", "acos", "tan"):
            return self._rng.uniform(-1, 1, self._shape)
        if op in ("log", "log10"):
            return self._log_uniform(_LOG_ARGUMENT_DECADES)
        if op == "gamma":
            return self._log_uniform(_GAMMA_ARGUMENT_DECADES)
        if op == "lambertw":
            is_positive = self._sign(_POSITIVE_LAMBERT_CHANCE) > 0
            negative = BRANCH_POINT * self._rng.random(self._shape)
            return np.where(is_positive, self._log_uniform(_LAMBERT_ARGUMENT_DECADES), negative)
        return None if op == "sign" else self._exponent()

    def _rough_value(self, node: Node) -> Floats | None:
        """Return the values of a product, with 1 for any function of that order that has none."""
        values = self._value(node)
        if values is None and node.op in _OF_ORDER_ONE:
            return np.ones((1, 1))
        if values is None and node.op in ("multiply", "divide"):
            left, right = map(self._rough_value, node.arguments)
            if left is not None and right is not None:
                return ELEMENTWISE[node.op].value(left, right)
        return values

    def _factor(
        self, node: Node, side: int, wanted: Floats | None, *, in_wave: bool
    ) -> Floats | None:
        """Return the size for one side of a product or a quotient, if the other side is known."""
        other_values = self._rough_value(node.arguments[1 - side])
        if other_values is None or wanted is None:
            return None
        if node.op == "multiply":
            return wanted / self._size(other_values, in_wave=in_wave)
        if side == 0:
            return wanted / self._size(1 / other_values, in_wave=in_wave)
        return self._size(other_values, in_wave=in_wave) / wanted

    def _term(
        self, node: Node, side: int, wanted: Floats | None, *, in_wave: bool
    ) -> Floats | None:
        """Return the size for one side of a sum or a difference, given the other if it is known."""
        own = node.arguments[side]
        other = node.arguments[1 - side]
        other_values = self._value(other)
        is_offset = self._varies(other) and not self._varies(own)
        if wanted is not None and node.op == "subtract" and side == 1:
            wanted = -wanted
        if other_values is None:
            # A term with inputs will set the scale of a constant beside it.
            return None if is_offset and self._will_be_known(other) else wanted
        if not other_values.any() or (in_wave and self._varies(own)):
            return wanted
        magnitude = self._size(other_values) * self._log_uniform(_TERM_RATIO_DECADES)
        alike = magnitude * self._sign(_SAME_SIGN_TERM_CHANCE)
        options = [alike] if wanted is None else [alike, alike, wanted]
        if is_offset:
            places = self._places(other_values)
            options += [-place if node.op == "add" else place for place in places]
        return self._one_of(*options)


def _within_limits(points: Floats, problem: SeparableProblem, rng: np.random.Generator) -> Floats:
    """Mirror in its limit each value that falls beyond one, or else spread it over the range."""
    low = problem.low
    high = problem.high
    with np.errstate(invalid="ignore"):
        mirrored = np.where(points < low, 2 * low - points, np.minimum(points, 2 * high - points))
        anywhere = low + (high - low) * rng.random(points.shape)
    return np.where((mirrored < low) | (mirrored > high), anywhere, mirrored)


def start_sampler(
    expression: Expression,
    data: Prepared,
    problem: SeparableProblem,
    *,
    distinct_values: int,
    rng: np.random.Generator,
    likely_cycles: Mapping[Node, Floats] | None = None,
    focus: Floats | None = None,
) -> Callable[[int], Floats]:
    """Return a function that draws any number of starts. All levels of a constant start alike.

    Waves have as many cycles as the `distinct_values` of an input resolve, or one of their
    `likely_cycles`. Places and widths follow the rows of features in `focus`, or else all rows.
    """
    pool = data.z if focus is None else focus
    extremes = expressions.extreme_rows(data)
    nodes = value_nodes(expression)
    linear = {node for node, is_linear in zip(nodes, problem.linear, strict=True) if is_linear}
    target = data.y * expressions.unit_of(data)
    max_cycles = np.clip((distinct_values - 1) / 2, 1, _MAX_CYCLES)

    def draw(count: int) -> Floats:
        sample = pool[rng.integers(len(pool), size=_SCALE_ROWS)]
        draws = Draws(
            expression.formula,
            known=expression.known(np.vstack([extremes, sample])),
            linear=linear,
            count=count,
            cycles=max_cycles,
            rng=rng,
            likely=likely_cycles,
        )
        drawn = draws.constants(target)
        points = np.hstack([drawn.get(node, np.zeros((count, 1))) for node in nodes])
        return _within_limits(points, problem, rng)

    return draw
