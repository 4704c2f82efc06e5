"""Naming or leaving out rows whose target is far from the others, alike for every method."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.arrays import Bools, Floats
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.formulas import rows_named
from basisfit.data.screening import far_values
from basisfit.inference.outliers.mistyped import Mistyped, mistyped_rows
from basisfit.inference.outliers.robust_process import GROSS, Screen, precisions_of, screen_of
from basisfit.messages import Note, Option
from basisfit.numerics.points.neighbours import is_beside_a_jump
from basisfit.numerics.processes.left_out import LeftOut

# Up to this many rows are searched for mistyped values at once, at a cost that grows as the cube.
_MAX_ROWS_AT_ONCE = 120
# In a larger table, only this many of the rows furthest out are examined,
_ROWS_EXAMINED = 4
# each among this many of its nearest rows.
_ROWS_AROUND = 80
# A gross outlier is at least this many deviations out on the target's best scale. More would let a
# few outliers hide each other.
_MIN_DEVIATIONS_ON_ANY_SCALE = 2.5


def _features(data: Dataset) -> Floats:
    """Return the inputs as numbers that are not centred, so that positive ones have logarithms."""
    features = Encoder.learn(data.schema, data.x, data.weights).features
    return Encoder(tuple(changed(each, center=0.0, scale=1.0) for each in features)).encode(data.x)


def _gross(data: Dataset, screen: Screen, residuals: Floats) -> Bools:
    """Flag the rows that are far from the screen, unless a peak, a jump or a skew explains that."""
    gross = screen.beyond(data, residuals, GROSS)
    if not gross.any():
        return gross
    gross &= screen.isolated(data.x, data.y, residuals, screen.beyond(data, residuals))
    if len(data) <= _MAX_ROWS_AT_ONCE:
        x = _features(data)
        gross &= (
            LeftOut.of(x, data.y, precisions_of(data)).distances(data.y)
            > _MIN_DEVIATIONS_ON_ANY_SCALE
        )
        for row in np.flatnonzero(gross).tolist():
            gross[row] = not is_beside_a_jump(x, data.y, row)
    return gross


def _mistyped(data: Dataset, found: tuple[Screen, Floats] | None) -> list[Mistyped]:
    """Return the rows that seem mistyped. In a large table, the screen says where to look."""
    x = _features(data)
    if not x.size:
        return []
    if len(data) <= _MAX_ROWS_AT_ONCE:
        return mistyped_rows(x, data.y, precisions_of(data))
    if found is None:
        return []
    screen, residuals = found
    suspects = np.flatnonzero(screen.beyond(data, residuals))
    z = screen.in_length_scales(data.x)
    mistyped = []
    for row in suspects[np.argsort(-np.abs(residuals[suspects]))][:_ROWS_EXAMINED]:
        near = np.argsort(np.sum((z - z[row]) ** 2, axis=1), kind="stable")[:_ROWS_AROUND]
        around = mistyped_rows(x[near], data.y[near], precisions_of(data)[near])
        mistyped += [each._replace(row=int(row)) for each in around if near[each.row] == row]
    return mistyped


def _examined(data: Dataset) -> tuple[list[Mistyped], Bools]:
    """Return the slipped decimal points, and flags for the other gross outliers."""
    # A mistyped input has a note of its own, and would get the target blamed.
    far = np.zeros(len(data), bool)
    for column in data.numeric:
        far |= far_values(data.x[:, column])
    positions = np.flatnonzero(~far)
    gross = np.zeros(len(data), bool)
    if far.any():
        data = data[positions]
    found = screen_of(data)
    if found is not None:
        gross[positions] = _gross(data, *found)
    slips = []
    for each in _mistyped(data, found):
        row = int(positions[each.row])
        gross[row] = each.factor is None
        if each.factor is not None:
            slips.append(each._replace(row=row))
    return slips, gross


def _slip_described(data: Dataset, slip: Mistyped) -> str:
    """Return the sentence that names a slipped decimal point, and the likely value."""
    assert slip.factor is not None
    value = data.y[slip.row]
    where = rows_named(data, np.arange(len(data)) == slip.row)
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


def can_be_screened(data: Dataset) -> bool:
    """Tell whether outliers can be told without a formula.

    The screen would take a limit for a measurement, and a small count for a slipped decimal point.
    """
    is_exact = data.censoring is None and data.input_sigmas is None
    return is_exact and not data.likelihood.is_for_counts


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
    """Return both sets less the rows that a screen of the training rows rejects."""
    found = screen_of(train)
    if found is None:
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
