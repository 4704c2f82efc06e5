"""Candidate laws as trees: sums of terms, which are products of powers and of functions of sums.

Each input is divided by its typical size, so that coefficients are near 1 in any unit.
"""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.products import BRACKET, TERM, VALUE

Powers = tuple[float, ...]


class Factor(NamedTuple):
    """function(sum of terms)^exponent, where `kind` names the function."""

    kind: int
    exponent: float
    terms: "Form"


class Term(NamedTuple):
    """A coefficient that is not fitted is `held`: that is its simple size in the user's units."""

    coefficient: float
    powers: Powers
    factors: tuple[Factor, ...] = ()
    held: float = 0.0

    def scaled(self, by: float) -> "Term":
        return Term(self.coefficient * by, self.powers, self.factors)

    def times(self, other: "Term") -> "Term":
        powers = tuple([a + b for a, b in zip(self.powers, other.powers, strict=True)])
        return Term(self.coefficient * other.coefficient, powers, self.factors + other.factors)

    def raised(self, exponent: float) -> "Term":
        """Without its coefficient."""
        factors = tuple([Factor(kind, exponent * p, terms) for kind, p, terms in self.factors])
        return Term(1.0, tuple([exponent * a + 0.0 for a in self.powers]), factors)

    @property
    def is_constant(self) -> bool:
        return not (self.factors or any(self.powers))

    @property
    def is_linear(self) -> bool:
        """Whether the term is a coefficient times a single input."""
        return not self.factors and [a for a in self.powers if a] == [1]


Form = tuple[Term, ...]


def number(value: float, inputs: int) -> Term:
    return Term(value, (0.0,) * inputs)


def power(j: int, inputs: int, exponent: float = 1.0) -> Term:
    return Term(1.0, tuple([exponent * (k == j) + 0.0 for k in range(inputs)]))


def call(kind: int, *terms: Term, exponent: float = 1.0) -> Term:
    return Term(1.0, (0.0,) * len(terms[0].powers), (Factor(kind, exponent, terms),))


def bracket(*terms: Term, exponent: float = 1.0) -> Term:
    return call(BRACKET, *terms, exponent=exponent)


def all_terms(form: Form) -> Iterator[Term]:
    for term in form:
        yield term
        for factor in term.factors:
            yield from all_terms(factor.terms)


def inputs_of(form: Form) -> set[int]:
    return {j for term in all_terms(form) for j, a in enumerate(term.powers) if a}


def released(form: Form) -> Form:
    """With no coefficient held."""
    return tuple(
        Term(c, powers, tuple(Factor(kind, p, released(terms)) for kind, p, terms in factors))
        for c, powers, factors, _ in form
    )


def with_powers(form: Form, inputs: Container[int], exponent: float, first: bool = True) -> Form:
    """With this power of some inputs in each term. A bracket's first term, its unit, has none."""

    def changed(term: Term, exponent_here: float) -> Term:
        powers = tuple(exponent_here if j in inputs else a for j, a in enumerate(term.powers))
        factors = (
            Factor(kind, p, with_powers(terms, inputs, exponent, kind != BRACKET))
            for kind, p, terms in term.factors
        )
        return term._replace(powers=powers, factors=tuple(factors))

    return tuple(changed(term, exponent if k or first else 0.0) for k, term in enumerate(form))


def flat(form: Form, settled: Container[int] = ()) -> list[float]:
    """The matrix that the fitter takes, row after row. `settled` has the identities of terms."""
    cells: list[float] = []
    zeros = (0.0,) * len(form[0].powers)

    def append(terms: Form, parent: int, row: int) -> int:
        for term in terms:
            cells.extend((TERM, parent, term.held, id(term) in settled, term.coefficient))
            cells.extend(term.powers)
            host, row = row, row + 1
            for kind, exponent, inside in term.factors:
                cells.extend((kind, host, 0, 0, exponent, *zeros))
                row = append(inside, row, row + 1)
        return row

    append(form, -1, 0)
    return cells


def with_values(form: Form, matrix: Floats) -> Form:
    """The same tree with the numbers of a fitted matrix."""
    rows = iter(matrix[:, VALUE:].tolist())

    def term_of(term: Term) -> Term:
        coefficient, *powers = next(rows)
        factors = [
            Factor(f.kind, next(rows)[0], tuple(map(term_of, f.terms))) for f in term.factors
        ]
        return Term(coefficient, tuple(powers), tuple(factors), term.held)

    return tuple(map(term_of, form))


class Place(NamedTuple):
    """A sum within a form. `put` gives the form with another sum there.

    `rows` are those of its terms in the matrix, and `kind` is that of the function around it.
    """

    terms: Form
    rows: list[int]
    kind: int | None
    put: Callable[[Form], Form]

    def alone(self, term: Term) -> Form:
        return self.put((term,))

    def instead(self, k: int, *terms: Term) -> Form:
        return self.put((*self.terms[:k], *terms, *self.terms[k + 1 :]))

    def with_factor(self, k: int, position: int, *factors: Factor) -> Form:
        term = self.terms[k]
        new = (*term.factors[:position], *factors, *term.factors[position + 1 :])
        return self.instead(k, Term(term.coefficient, term.powers, new, term.held))


def places(form: Form) -> list[Place]:
    found: list[Place] = []

    def visit(place: Place, row: int) -> int:
        found.append(place)
        for k, term in enumerate(place.terms):
            place.rows.append(row)
            row += 1
            for position, factor in enumerate(term.factors):

                def put(terms: Form, k: int = k, at: int = position, old: Factor = factor) -> Form:
                    return place.with_factor(k, at, Factor(old.kind, old.exponent, terms))

                row = visit(Place(factor.terms, [], factor.kind, put), row + 1)
        return row

    visit(Place(form, [], None, tuple), 0)
    return found
