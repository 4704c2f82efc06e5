"""Rows whose target lies far from what the other rows suggest, judged alike for every method."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Bools, Floats, chunks, squared_distances
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import rows_named
from basisfit.data.screening import far_out
from basisfit.seeds import generator
from basisfit.solve.neighbours import supported_by_neighbours
from basisfit.solve.process import Kernel, Process, first_guess, process_of, tune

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


@dataclass(frozen=True, eq=False)
class Screen:
    """A Gaussian process of trusted rows, whose targets have their middle 90% in [0, 1].

    The held-out residuals of a `sample` of rows say how large the noise is near each.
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

    def residuals(self, data: Dataset) -> Floats:
        result = (data.y - self.low) / self.span - self.constant
        for rows in chunks(len(data), len(self.z)):
            z = self.encoder.encode(data.x[rows])
            result[rows] -= self.kernel(z, self.z) @ self.coefficients
        return result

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
    trusted, ones, kernel = np.abs(y - 0.5) < _FIRST_TRUSTED, np.ones(len(y)), None
    for _ in range(_ROUNDS):
        known = z[trusted], y[trusted], ones[trusted]
        kernel = tune(kernel or first_guess("matern32", *known), *known, _STEPS)
        process: Process = process_of(kernel, known[0], known[2])
        screen = Screen(
            encoder, low, high - low, kernel, known[0], *process.solution(known[1]), z, ones
        )
        residuals = screen.residuals(data[drawn])
        residuals[trusted] = screen.coefficients / np.diagonal(process.precision())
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


def outlier_notes(data: Dataset) -> tuple[str, ...]:
    # A mistyped input has a note of its own, and would get the target blamed.
    if (mistyped := np.any([far_out(data.x[:, i]) for i in data.numeric], axis=0)).any():
        data = data[~mistyped]
    low, high = np.quantile(data.y, [0.05, 0.95])
    if high == low or (found := _screen(data)) is None:
        return ()
    screen, residuals = found
    if (gross := screen.beyond(data, residuals, _GROSS)).any():
        gross &= screen.isolated(data.x, data.y, residuals, screen.beyond(data, residuals))
    if not gross.any():
        return ()
    return (
        f"{data.target!r} is a gross outlier in {rows_named(data, gross)}, which can ruin every "
        "model. Correct it, or withstand it with --robust.",
    )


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
    if (rejected := screen.isolated(train.x, train.y, residuals, suspects)).any():
        note = f"Left out {rows_named(train, rejected)}: {train.target!r} is an outlier there."
        train = replace(train[~rejected], notes=(*train.notes, note))
    return train, test
