"""The polynomial that a design is to estimate: its terms, and their columns at some points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.use.planning.factors import Factor

# The positions of a term's factors: (0,) is a main effect, (0, 1) an interaction, (0, 0) a square.
Term = tuple[int, ...]

# The models, from the smallest, and what each holds.
MODELS = {
    "linear": "the main effects",
    "interactions": "the main effects and two-factor interactions",
    "quadratic": "a quadratic, with interactions and curvature",
}
# A column whose part beyond the earlier ones is smaller than this differs only by rounding.
_DEPENDENT = 1e-7


def terms_of(factors: Sequence[Factor], model: str) -> list[Term]:
    """Return the terms of one of the `MODELS`, without the constant."""
    positions = range(len(factors))
    terms: list[Term] = [(j,) for j in positions]
    if model != "linear":
        terms += combinations(positions, 2)
    if model == "quadratic":
        terms += [(j, j) for j, f in enumerate(factors) if f.level_count > 2 and not f.is_category]
    return terms


def term_name(factors: Sequence[Factor], term: Term) -> str:
    """Return a term as a formula has it, such as "temp*time" or "temp^2"."""
    names = [factors[j].name for j in term]
    return f"{names[0]}^2" if len(set(term)) < len(term) else "*".join(names)


def independent_columns(matrix: Floats) -> list[int]:
    """Return the positions of the columns that are no combination of earlier ones."""
    basis = np.empty((len(matrix), 0))
    kept = []
    for position, column in enumerate(matrix.T):
        rest = column - basis @ (basis.T @ column)
        # The second pass removes what rounding left in the first.
        rest -= basis @ (basis.T @ rest)
        if np.linalg.norm(rest) > _DEPENDENT * np.sqrt(len(matrix)):
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(position)
    return kept


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A model's columns. Each is a product of two coded columns, of which the first is all ones.

    `owners` has each column's term, which is () for the constant.
    """

    factors: Sequence[Factor]
    pairs: Ints
    owners: tuple[Term, ...]

    @classmethod
    def of(cls, factors: Sequence[Factor], terms: Sequence[Term]) -> Self:
        """Return the polynomial of a constant and these terms."""
        widths = [factor.coded(np.zeros(1)).shape[1] for factor in factors]
        starts = np.cumsum([1, *widths])
        pairs: list[tuple[int, ...]] = [(0, 0)]
        owners: list[Term] = [()]
        for term in terms:
            columns = [range(starts[j], starts[j + 1]) for j in term]
            own = list(product(*columns, [0]) if len(term) == 1 else product(*columns))
            pairs += own
            owners += [term] * len(own)
        return cls(factors, np.array(pairs), tuple(owners))

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(self.owners[1:]))

    def columns(self, points: Floats) -> Floats:
        """Return the model matrix of points, which may have any leading axes."""
        flat = points.reshape(-1, len(self.factors))
        own = [factor.coded(values) for factor, values in zip(self.factors, flat.T, strict=True)]
        coded = np.column_stack([np.ones(len(flat)), *own])
        matrix = coded[:, self.pairs[:, 0]] * coded[:, self.pairs[:, 1]]
        return matrix.reshape(*points.shape[:-1], len(self))

    def identifiable_at(self, points: Floats) -> Self:
        """Return the model without the columns that follow from others at all these points.

        On a mixture, what is left spans Scheffé's polynomial of the same degree.
        """
        kept = independent_columns(self.columns(points))
        return type(self)(self.factors, self.pairs[kept], tuple(self.owners[i] for i in kept))
