"""The analysis of variance of a least-squares polynomial, with sums of squares of type II.

A term's sum of squares is what the residual one would gain without it, in a model that has all the
other terms but those that contain it. It does not depend on the order of the terms, nor on which
level of a category is the reference. Inputs count from the middle of their range.

The posterior's root already holds the decomposition of the design, so all is worked out along its
orthonormal directions, with no further pass over the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtrc, fdtrc

from basisfit.arrays import Floats
from basisfit.data.aliases import are_aliased, second_order_terms, term_columns, term_name
from basisfit.data.design import SMALL_STUDY
from basisfit.data.prepared import Prepared
from basisfit.data.screening_design import MAX_SCREENED_FEATURES
from basisfit.inference.statistics import Inference
from basisfit.model.experiment import AnovaRow
from basisfit.model.fit import Fit
from basisfit.model.layers import Polynomials, Product
from basisfit.numerics.linear.terms import Powers, degree

# A column with a smaller share of its length beyond the earlier ones adds only rounding to them.
_DEPENDENT = 1e-7
# A sum of squares under this share of the total is rounding.
_ROUNDING = 1e-24


def _powers_of_columns(fit: Fit) -> list[Powers] | None:
    """Return the leading powers of each column of the basis, or None if it is no polynomial."""
    terms: list[Powers] = []
    for branch in fit.function.branches:
        layer = branch.layers[0]
        if len(branch.layers) > 1 or not isinstance(layer, Product):
            return None
        # The layer numbers the outputs of all its factors in one sequence, from 1.
        outputs = []
        for factor in layer.factors:
            if not isinstance(factor, Polynomials):
                return None
            outputs += [(factor.input, power + 1) for power in range(len(factor.alpha))]
        terms += [tuple(outputs[place - 1] for place in row if place) for row in layer.terms]
    return terms


def _source_names(data: Prepared) -> list[str]:
    """Return the name under which each feature is tested. The levels of a category share one."""
    columns = data.source.schema.names
    pairs = zip(data.encoder.features, data.names, strict=True)
    return [columns[feature.column] if feature.kind == "level" else name for feature, name in pairs]


def _independent(columns: Floats, order: Sequence[int]) -> list[int]:
    """Return the positions, in this order, of columns that are no combination of earlier ones."""
    basis = np.empty((len(columns), 0))
    kept: list[int] = []
    for position in order:
        column = columns[:, position]
        rest = column - basis @ (column @ basis)
        # The second pass removes what rounding left in the first.
        rest -= basis @ (rest @ basis)
        length = np.linalg.norm(rest)
        if length > _DEPENDENT * np.linalg.norm(column) and len(kept) < len(columns):
            basis = np.column_stack([basis, rest / length])
            kept.append(position)
    return kept


@dataclass(frozen=True, eq=False)
class _Source:
    """A term of the table: the `parts` that it is a product of, and its columns of the basis."""

    name: str
    parts: frozenset[tuple[str, int]]
    positions: list[int]


def _sources(terms: Sequence[Powers], positions: Sequence[int], names: list[str]) -> list[_Source]:
    """Gather the columns at these positions into the terms of the table."""
    found: dict[frozenset[tuple[str, int]], _Source] = {}
    for position in positions:
        term = terms[position]
        parts = frozenset((names[feature], power) for feature, power in term)
        source = found.setdefault(parts, _Source(term_name(term, names), parts, []))
        source.positions.append(position)
    return list(found.values())


def _aliases(
    data: Prepared, terms: Sequence[Powers], sources: Sequence[_Source], names: list[str]
) -> dict[str, tuple[str, ...]]:
    """Return for each source the other terms, of the model or of second order, that it hides."""
    if len(data) > SMALL_STUDY or data.inputs > MAX_SCREENED_FEATURES:
        return {}
    others = [*second_order_terms(data), *terms]
    aliased = are_aliased(term_columns(data.z, terms), term_columns(data.z, others))
    found = {}
    for source in sources:
        same = np.flatnonzero(aliased[source.positions].any(axis=0))
        own = dict.fromkeys(term_name(others[position], names) for position in same)
        found[source.name] = tuple(name for name in own if name != source.name)
    return found


@dataclass(frozen=True, eq=False)
class _Tests:
    """The fit along orthonormal directions, and what turns a part of it into a row of the table.

    `unit` converts a sum of squares to the user's units. For residuals that are not independent,
    `sandwich` is the covariance of `along`.
    """

    along: Floats
    inference: Inference
    sandwich: Floats | None
    unit: float

    @classmethod
    def of(cls, fit: Fit, inference: Inference, along: Floats) -> Self:
        data = fit.data
        unit = data.source.reported_weight_unit * (data.unit / data.deviation_unit) ** 2
        sandwich = inference.sandwich
        # After a selection the table is the usual one of the chosen terms, and is marked as such.
        if sandwich is None or fit.selection:
            return cls(along, inference, None, unit)
        return cls(along, inference, sandwich[: len(along), : len(along)], unit)

    def untested(self, name: str, squares: float, dof: int) -> AnovaRow:
        size = float(self.unit * squares)
        return AnovaRow(name, (), dof, size, size / dof if dof else None, f=None, p_value=None)

    def tested(self, name: str, directions: Floats, aliases: tuple[str, ...] = ()) -> AnovaRow:
        """Return the row of the part of the fit that lies along some orthonormal `directions`."""
        parts = self.along @ directions
        dof = len(parts)
        squares = float(parts @ parts)
        size = self.unit * squares
        noise = self.inference.noise
        if not noise or self.inference.is_exact:
            return AnovaRow(name, aliases, dof, size, size / dof, f=None, p_value=None)
        f = squares / dof / noise**2
        if self.sandwich is not None:
            # This is Wald's test. Like a standard error, it is never bolder than the usual one.
            variances, axes = np.linalg.eigh(directions.T @ self.sandwich @ directions)
            f = float(np.mean((parts @ axes) ** 2 / np.maximum(variances, noise**2)))
        free = self.inference.free
        p_value = fdtrc(dof, free, f) if np.isfinite(free) else chdtrc(dof, dof * f)
        return AnovaRow(name, aliases, dof, size, size / dof, f, float(p_value))


def _directions(source: _Source, sources: Sequence[_Source], duals: dict[int, Floats]) -> Floats:
    """Return the orthonormal directions that a source adds to the terms that do not contain it.

    A column's dual is the direction along which its coefficient is measured.
    """
    containing = [j for other in sources if source.parts < other.parts for j in other.positions]
    stacked = np.column_stack([duals[j] for j in (*containing, *source.positions)])
    return np.linalg.qr(stacked)[0][:, len(containing) :]


def _error_rows(data: Prepared, tests: _Tests) -> Iterator[AnovaRow]:
    """Yield the residual, its two parts if there are replicates, and the total."""
    inference = tests.inference
    weights = inference.weights
    residual = float(weights @ inference.residuals**2)
    total = residual + float(tests.along @ tests.along)
    if residual <= _ROUNDING * total:
        residual = 0.0
    yield tests.untested("residual", residual, inference.residual_dof)

    scatter = inference.scatter(data.source.points)
    if residual and min(scatter.within_dof, scatter.between_dof) > 0:
        lack = tests.untested("lack of fit", scatter.between, scatter.between_dof)
        test = scatter.test()
        yield replace(lack, f=test.f, p_value=test.p_value) if test else lack
        yield tests.untested("pure error", scatter.within, scatter.within_dof)
    yield AnovaRow("total", (), inference.rows - 1, tests.unit * total, None, f=None, p_value=None)


def anova_of(fit: Fit, inference: Inference | None) -> tuple[AnovaRow, ...]:
    """Return the model, each of its terms, the errors and the total; or nothing for other fits.

    Of terms that the rows cannot separate, the lowest are kept, and the others have no row.
    """
    terms = _powers_of_columns(fit)
    rank = round(fit.degrees_of_freedom) - 1
    if inference is None or not terms or rank < 1 or not fit.data.source.is_least_squares:
        return ()
    columns = np.linalg.pinv(fit.posterior.root[:rank, :-1]).T
    tests = _Tests.of(fit, inference, along=columns @ fit.function.coefficients)
    by_degree = sorted(range(len(terms)), key=lambda j: (degree(terms[j]), len(terms[j]), terms[j]))
    kept = _independent(columns, by_degree)
    duals = dict(zip(kept, np.linalg.pinv(columns[:, kept]), strict=True))
    names = _source_names(fit.data)
    sources = _sources(terms, kept, names)
    aliases = _aliases(fit.data, terms, sources, names)

    rows = [tests.tested("model", np.eye(rank))] if len(sources) > 1 else []
    for source in sources:
        directions = _directions(source, sources, duals)
        rows.append(tests.tested(source.name, directions, aliases.get(source.name, ())))
    return (*rows, *_error_rows(fit.data, tests))
