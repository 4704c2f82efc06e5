"""Candidate laws as trees: sums of terms, which are products of powers and of functions of sums.

Each input is divided by its typical size, so that coefficients are near 1 in any unit.
"""

from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

from basisfit.arrays import Floats
from basisfit.numerics.nonlinear.products import BRACKET, TERM, VALUE

Powers = tuple[float, ...]


class Factor(NamedTuple):
    """A function of a sum of terms, raised to an exponent. `kind` names the function."""

    kind: int
    exponent: float
    terms: "Form"


class Term(NamedTuple):
    """A coefficient times a power of each input, times some factors.

    A coefficient that is not fitted has its simple size in the user's units as `held`.
    """

    coefficient: float
    powers: Powers
    factors: tuple[Factor, ...] = ()
    held: float = 0.0

    def scaled(self, by: float) -> "Term":
        """Return the term times a number. Its coefficient is then no longer held."""
        return Term(self.coefficient * by, self.powers, self.factors)

    def times(self, other: "Term") -> "Term":
        """Return the product of two terms."""
        powers = tuple([a + b for a, b in zip(self.powers, other.powers, strict=True)])
        return Term(self.coefficient * other.coefficient, powers, self.factors + other.factors)

    def raised(self, exponent: float) -> "Term":
        """Return a power of the term without its coefficient."""
        factors = tuple([Factor(kind, exponent * p, terms) for kind, p, terms in self.factors])
        # Adding 0 turns a negative zero into the zero that has no sign.
        return Term(1.0, tuple([exponent * a + 0.0 for a in self.powers]), factors)

    def with_power(self, j: int, exponent: float) -> "Term":
        """Return the term with another power of input j."""
        return self._replace(powers=(*self.powers[:j], exponent, *self.powers[j + 1 :]))

    @property
    def is_constant(self) -> bool:
        return not (self.factors or any(self.powers))

    @property
    def is_linear(self) -> bool:
        """Whether the term is a coefficient times a single input."""
        return not self.factors and [a for a in self.powers if a] == [1]


Form = tuple[Term, ...]


def number(value: float, inputs: int) -> Term:
    """Return a constant term, in a form that has this many inputs."""
    return Term(value, (0.0,) * inputs)


def power(j: int, inputs: int, exponent: float = 1.0) -> Term:
    """Return a power of input j, in a form that has this many inputs."""
    return number(1.0, inputs).with_power(j, exponent)


def call(kind: int, *terms: Term, exponent: float = 1.0) -> Term:
    """Return the term that is a function of the sum of `terms`, raised to an exponent."""
    return Term(1.0, (0.0,) * len(terms[0].powers), (Factor(kind, exponent, terms),))


def bracket(*terms: Term, exponent: float = 1.0) -> Term:
    """Return the term that is the sum of `terms`, raised to an exponent."""
    return call(BRACKET, *terms, exponent=exponent)


def all_terms(form: Form) -> Iterator[Term]:
    """Yield the terms of a form at every depth, each before those within it."""
    for term in form:
        yield term
        for factor in term.factors:
            yield from all_terms(factor.terms)


def inputs_of(form: Form) -> set[int]:
    """Return the positions of the inputs that a form uses."""
    return {j for term in all_terms(form) for j, a in enumerate(term.powers) if a}


def released(form: Form) -> Form:
    """Return the form with no coefficient held."""
    return tuple(
        Term(c, powers, tuple(Factor(kind, p, released(terms)) for kind, p, terms in factors))
        for c, powers, factors, _ in form
    )


def with_powers(
    form: Form, inputs: Container[int], exponent: float, *, is_bracket: bool = False
) -> Form:
    """Return the form with this power of some inputs in each term.

    The first term of a bracket is its unit, and gets none.
    """
    terms = []
    for k, term in enumerate(form):
        own_exponent = 0.0 if is_bracket and k == 0 else exponent
        powers = tuple(own_exponent if j in inputs else a for j, a in enumerate(term.powers))
        factors = tuple(
            Factor(kind, p, with_powers(inside, inputs, exponent, is_bracket=kind == BRACKET))
            for kind, p, inside in term.factors
        )
        terms.append(term._replace(powers=powers, factors=factors))
    return tuple(terms)


def flat(form: Form, settled: Container[int] = ()) -> list[float]:
    """Return the matrix that the fitter takes, row after row.

    The terms whose `id` is in `settled` are marked to take no new input.
    """
    cells: list[float] = []
    zeros = (0.0,) * len(form[0].powers)

    def append(terms: Form, parent: int, row: int) -> int:
        """Write a sum from `row` on, and return the next free row."""
        for term in terms:
            cells.extend((TERM, parent, term.held, id(term) in settled, term.coefficient))
            cells.extend(term.powers)
            term_row = row
            row += 1
            for kind, exponent, inside in term.factors:
                cells.extend((kind, term_row, 0, 0, exponent, *zeros))
                row = append(inside, parent=row, row=row + 1)
        return row

    append(form, parent=-1, row=0)
    return cells


def with_values(form: Form, matrix: Floats) -> Form:
    """Return the same tree with the numbers of a fitted matrix."""
    rows = iter(matrix[:, VALUE:].tolist())

    def term_of(term: Term) -> Term:
        coefficient, *powers = next(rows)
        factors = []
        for factor in term.factors:
            exponent = next(rows)[0]
            factors.append(Factor(factor.kind, exponent, tuple(map(term_of, factor.terms))))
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
        """Return the form with one term in place of this sum."""
        return self.put((term,))

    def instead(self, k: int, *terms: Term) -> Form:
        """Return the form with any number of terms in place of term k."""
        return self.put((*self.terms[:k], *terms, *self.terms[k + 1 :]))

    def with_factor(self, k: int, position: int, *factors: Factor) -> Form:
        """Return the form with any number of factors in place of one factor of term k."""
        term = self.terms[k]
        new = (*term.factors[:position], *factors, *term.factors[position + 1 :])
        return self.instead(k, Term(term.coefficient, term.powers, new, term.held))


def _with_inner_sum(place: Place, k: int, position: int, terms: Form) -> Form:
    """Return the form with other terms within one factor of term k of a sum."""
    old = place.terms[k].factors[position]
    return place.with_factor(k, position, Factor(old.kind, old.exponent, terms))


def places(form: Form) -> list[Place]:
    """Return every sum in a form, each before those within it."""
    found: list[Place] = []

    def visit(place: Place, row: int) -> int:
        """Record a sum that starts at `row` of the matrix, and return the row after it."""
        found.append(place)
        for k, term in enumerate(place.terms):
            place.rows.append(row)
            row += 1
            for position, factor in enumerate(term.factors):
                put = partial(_with_inner_sum, place, k, position)
                row = visit(Place(factor.terms, [], factor.kind, put), row + 1)
        return row

    visit(Place(form, rows=[], kind=None, put=tuple), row=0)
    return found
