"""Rows whose target lies far from what the other rows suggest, judged alike for every method."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Bools, Floats, chunks, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import rows_named
from basisfit.data.screening import far_out
from basisfit.inference.outliers.mistyped import Mistyped, mistyped_rows
from basisfit.messages import Note, Option
from basisfit.numerics.points.neighbours import is_beside_a_jump, supported_by_neighbours
from basisfit.numerics.processes.left_out import LeftOut
from basisfit.numerics.processes.process import Kernel, Process, fit_kernel, process_of, tune
from basisfit.seeds import generator

# With fewer rows, an outlier cannot be told from the shape of the curve.
_FEWEST_ROWS = 12
# The screen runs before every fit, and its time grows as the cube of its rows.
_ROWS = 300
# Fewer follow uneven noise more closely, but their median is less steady.
_NEIGHBOURS = 15
# Outliers raise their neighbours' residuals, so the threshold among neighbours is lower.
_NEAR = 0.7
# In robust standard deviations, and in shares of the range of the target's middle 90%.
_SUSPECT = 5.0, 0.02
_GROSS = 8.0, 0.75
# A normal deviation over its median absolute deviation.
MAD_TO_SD = 1.4826
# The first process trusts targets this many ranges from the middle, so the wildest cannot sway it.
_FIRST_TRUSTED = 1.5
# Each round retunes from the last kernel, so a few steps do. Rounds end early once suspects settle.
_ROUNDS, _STEPS = 8, 8
# Neighbours agree within this share of the threshold: more keeps steps, but also mild outliers.
_AGREEMENT = 0.6
# Up to this many rows are searched for mistyped values at once, at a cost that grows as the cube.
_MOST_ROWS_AT_ONCE = 120
# In a larger table, each of the rows furthest out is judged among its nearest rows.
_ROWS_EXAMINED = 4
_ROWS_AROUND = 80
# A gross outlier is at least this many deviations out on the target's best scale. More would let a
# few outliers hide each other.
_ON_ANY_SCALE = 2.5


def _precisions(data: Dataset) -> Floats:
    """Return each row's inverse variance, in the user's unit, which subsets of the rows share."""
    return data.precisions * data.weight_unit


@dataclass(frozen=True, eq=False)
class Screen:
    """A Gaussian process of trusted rows, whose targets have their middle 90% in [0, 1].

    The held-out residuals of a `sample` of rows say how large the noise is near each. A residual
    is scaled to what it would be at the `typical_weight`, since weights are inverse variances.
    """

    encoder: Encoder
    low: float
    span: float
    kernel: Kernel
    z: Floats
    coefficients: Floats
    constant: float
    sample: Floats
    sample_residuals: Floats
    typical_weight: float

    def residuals(self, data: Dataset) -> Floats:
        result = (data.y - self.low) / self.span - self.constant
        for rows in chunks(len(data), len(self.z)):
            z = self.encoder.encode(data.x[rows])
            result[rows] -= self.kernel(z, self.z) @ self.coefficients
        return result * np.sqrt(_precisions(data) / self.typical_weight)

    def _threshold(self, limits: tuple[float, float]) -> float:
        return max(limits[0] * MAD_TO_SD * float(np.median(self.sample_residuals)), limits[1])

    def isolated(self, x: Floats, y: Floats, residuals: Floats, suspects: Bools) -> Bools:
        """The suspects that are no part of a peak or a step."""
        z, signs = (
            self.encoder.encode(x) * self.kernel.inverse_scales,
            np.sign(residuals) * suspects,
        )
        return suspects & ~supported_by_neighbours(
            z, y / self.span, signs, _AGREEMENT * self._threshold(_SUSPECT)
        )

    def beyond(
        self, data: Dataset, residuals: Floats, limits: tuple[float, float] = _SUSPECT
    ) -> Bools:
        """Where a residual is large for the table and for its neighbours: noise may be uneven."""
        reach = limits[0] * MAD_TO_SD
        residuals = np.abs(residuals)
        flags = residuals > self._threshold(limits)
        suspects, scale = np.flatnonzero(flags), self.kernel.inverse_scales
        for part in chunks(len(suspects), len(self.sample)):
            rows = suspects[part]
            distances = squared_distances(
                self.encoder.encode(data.x[rows]) * scale, self.sample * scale
            )
            near = self.sample_residuals[np.argsort(distances, axis=1)[:, :_NEIGHBOURS]]
            flags[rows] = residuals[rows] > _NEAR * reach * np.median(near, axis=1)
        return flags


def _screen(data: Dataset) -> tuple[Screen, Floats] | None:
    """The screen, and each row's residual when the screen does not know that row."""
    low, high = np.quantile(data.y, [0.05, 0.95], method="nearest")
    encoder = Encoder.learn(data.schema, data.x, data.weights)
    if len(data) < _FEWEST_ROWS or high - low <= 1e-12 * abs(high) or not encoder.features:
        return None
    drawn = np.sort(generator("screen").permutation(len(data))[:_ROWS])
    z, y = encoder.encode(data.x[drawn]), (data.y[drawn] - low) / (high - low)
    typical_weight = float(np.median(_precisions(data)))
    weights = _precisions(data)[drawn] / typical_weight
    trusted, kernel = np.abs(y - 0.5) < _FIRST_TRUSTED, None
    for _ in range(_ROUNDS):
        known = z[trusted], y[trusted], weights[trusted]
        if kernel is None:
            kernel = fit_kernel("matern32", *known, _STEPS)
        else:
            kernel = tune(kernel, *known, _STEPS)
        process: Process = process_of(kernel, known[0], known[2])
        solution = process.solution(known[1])
        screen = Screen(
            encoder, low, high - low, kernel, known[0], *solution, z, weights, typical_weight
        )
        residuals = screen.residuals(data[drawn])
        left_out = screen.coefficients / np.diagonal(process.precision())
        # A precise row is still predicted no better than its neighbours allow.
        deviations = np.sqrt(np.maximum(1 / np.diagonal(process.precision()), 0))
        residuals[trusted] = left_out * np.median(deviations) / deviations
        sizes = np.abs(residuals)
        screen = replace(screen, sample_residuals=sizes)
        suspects = screen.beyond(data[drawn], residuals)
        # An outlier drags its neighbours' predictions along, so the worst are removed first.
        suspects &= ~trusted | (sizes >= 0.5 * sizes[trusted].max())
        if (suspects == ~trusted).all():
            break
        trusted = ~suspects
    everywhere = screen.residuals(data) if len(data) > len(drawn) else np.empty(len(data))
    everywhere[drawn] = residuals
    return screen, everywhere


def _features(data: Dataset) -> Floats:
    """Return the inputs as numbers that are not centred, so that positive ones have logarithms."""
    features = Encoder.learn(data.schema, data.x, data.weights).features
    return Encoder(tuple(changed(each, center=0.0, scale=1.0) for each in features)).encode(data.x)


def _gross(data: Dataset, screen: Screen, residuals: Floats) -> Bools:
    """Flag the rows that are far from the screen, unless a peak, a jump or a skew explains that."""
    gross = screen.beyond(data, residuals, _GROSS)
    if not gross.any():
        return gross
    gross &= screen.isolated(data.x, data.y, residuals, screen.beyond(data, residuals))
    if len(data) <= _MOST_ROWS_AT_ONCE:
        x = _features(data)
        gross &= LeftOut.of(x, data.y, _precisions(data)).distances(data.y) > _ON_ANY_SCALE
        for row in np.flatnonzero(gross).tolist():
            gross[row] = not is_beside_a_jump(x, data.y, row)
    return gross


def _mistyped(data: Dataset, found: tuple[Screen, Floats] | None) -> list[Mistyped]:
    """Return the rows that seem mistyped. In a large table, the screen says where to look."""
    x = _features(data)
    if not x.size:
        return []
    if len(data) <= _MOST_ROWS_AT_ONCE:
        return mistyped_rows(x, data.y, _precisions(data))
    if found is None:
        return []
    screen, residuals = found
    suspects = np.flatnonzero(screen.beyond(data, residuals))
    z = screen.encoder.encode(data.x) * screen.kernel.inverse_scales
    mistyped = []
    for row in suspects[np.argsort(-np.abs(residuals[suspects]))][:_ROWS_EXAMINED]:
        near = np.argsort(np.sum((z - z[row]) ** 2, axis=1), kind="stable")[:_ROWS_AROUND]
        around = mistyped_rows(x[near], data.y[near], _precisions(data)[near])
        mistyped += [each._replace(row=int(row)) for each in around if near[each.row] == row]
    return mistyped


def _examined(data: Dataset) -> tuple[list[Mistyped], Bools]:
    """Return the slipped decimal points, and flags for the other gross outliers."""
    # A mistyped input has a note of its own, and would get the target blamed.
    far = np.zeros(len(data), bool)
    for column in data.numeric:
        far |= far_out(data.x[:, column])
    positions, gross = np.flatnonzero(~far), np.zeros(len(data), bool)
    data = data[positions]
    if (found := _screen(data)) is not None:
        gross[positions] = _gross(data, *found)
    slips = []
    for each in _mistyped(data, found):
        row = int(positions[each.row])
        gross[row] = each.factor is None
        if each.factor is not None:
            slips.append(each._replace(row=row))
    return slips, gross


def _slip_described(data: Dataset, slip: Mistyped) -> str:
    assert slip.factor is not None
    value, where = data.y[slip.row], rows_named(data, np.arange(len(data)) == slip.row)
    return (
        f"{data.target!r} is an outlier in {where}: it is {value:.6g}, but the other rows suggest "
        f"{value * slip.factor:.6g}, as if its decimal point had slipped."
    )


def _notes(data: Dataset, slips: list[Mistyped], gross: Bools) -> tuple[Note, ...]:
    """Return the notes on outliers that stay in the fit."""
    cure = (" Correct it, or withstand it with ", Option("robust", True), ".")
    notes = [Note("gross-outlier", _slip_described(data, slip), *cure) for slip in slips]
    if gross.any():
        where = rows_named(data, gross)
        finding = f"{data.target!r} is a gross outlier in {where}, which can ruin every model."
        notes.append(Note("gross-outlier", finding, *cure))
    return tuple(notes)


def outlier_notes(data: Dataset) -> tuple[Note, ...]:
    """Return notes that name the slipped decimal points and the other gross outliers."""
    return _notes(data, *_examined(data))


def without_slips(data: Dataset) -> Dataset:
    """Return the rows less any whose decimal point surely slipped, with notes on all outliers."""
    slips, gross = _examined(data)
    certain = [slip for slip in slips if slip.certain]
    notes = tuple(
        Note(
            "outlier-left-out",
            _slip_described(data, slip),
            " The fit leaves it out. Correct it, or keep it with ",
            Option("keep_outliers", True),
            ".",
        )
        for slip in certain
    )
    notes += _notes(data, [slip for slip in slips if not slip.certain], gross)
    if certain:
        data = data[np.delete(np.arange(len(data)), [slip.row for slip in certain])]
    return replace(data, notes=data.notes + notes)


def without_outliers(train: Dataset, test: Dataset | None = None) -> tuple[Dataset, Dataset | None]:
    """Both sets less the rows that a screen of the training rows rejects."""
    if (found := _screen(train)) is None:
        return train, test
    screen, residuals = found
    suspects = screen.beyond(train, residuals)
    if test is not None:
        test_residuals = screen.residuals(test)
        rejected = screen.isolated(
            np.vstack([train.x, test.x]),
            np.r_[train.y, test.y],
            np.r_[residuals, test_residuals],
            np.r_[suspects, screen.beyond(test, test_residuals)],
        )[len(train) :]
        test = test if rejected.all() else test[~rejected]
    rejected = screen.isolated(train.x, train.y, residuals, suspects)
    rejected[[each.row for each in _mistyped(train, found) if each.certain]] = True
    if rejected.any():
        note = Note(
            "outlier-left-out",
            f"Left out {rows_named(train, rejected)}: {train.target!r} is an outlier there.",
        )
        train = replace(train[~rejected], notes=(*train.notes, note))
    return train, test
