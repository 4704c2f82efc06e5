"""What is asked of a design, and what each kind of design answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.stats import qmc

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.seeds import generator
from basisfit.use.conditions import conditions_of
from basisfit.use.conflicts import check_room
from basisfit.use.limits import Limits
from basisfit.use.planning.factors import Factor
from basisfit.use.planning.terms import Polynomial, terms_of
from basisfit.use.region import Region

# More runs than this are a simulator's, for which only a space-filling design is made.
MAX_RUNS = 1_000
# This many points stand for the whole region. Sobol's sequence is balanced at a power of 2.
_SAMPLE = 2**12


@dataclass(frozen=True, eq=False)
class Request:
    """Factors within their limits. Without `runs` or a `model`, the design chooses its own."""

    factors: Sequence[Factor]
    limits: Limits
    runs: int | None
    model: str | None
    seed: int

    @classmethod
    def of(cls, factors: Sequence[Factor], runs: int | None, model: str | None, seed: int) -> Self:
        """Return the request for these factors, with no conditions yet."""
        region = Region(tuple(factor.axis for factor in factors))
        return cls(factors, Limits(region), runs, model, seed)

    def subject_to(self, texts: Sequence[str]) -> Self:
        """Return the request with more conditions, or raise an error if they leave no room."""
        conditions = self.limits.conditions + conditions_of(texts, self.region)
        limits = replace(self.limits, conditions=conditions)
        check_room(limits)
        return replace(self, limits=limits)

    @property
    def region(self) -> Region:
        return self.limits.region

    @property
    def has_equation(self) -> bool:
        """Whether some factors are tied together, as the shares of a mixture are."""
        return bool(self.limits.is_equation.any())

    def allowed(self, points: Floats) -> Floats:
        """Return those points that meet the conditions, or can be moved so that they do."""
        if not self.limits.conditions:
            return points
        moved = self.region.at(self.limits.nearest(self.region.shares(points)))
        return moved[self.limits.meets_conditions(moved)]

    def spread(self, count: int) -> Floats:
        """Return points that fill the ranges evenly, whatever the conditions."""
        sequence = qmc.Sobol(len(self.factors), rng=generator("spread", self.seed))
        return self.region.at(sequence.random(count))

    @cached_property
    def sample(self) -> Floats:
        """Points from all over the region that the conditions leave."""
        points = self.allowed(self.spread(_SAMPLE))
        if not len(points):
            raise InputError(
                "The conditions leave too little room for a design. Loosen ",
                Option("subject_to"),
                ", or narrow the ranges to the part that meets them.",
                code="empty-region",
            )
        return points

    def polynomial(self, model: str) -> Polynomial:
        """Return as much of a model as any design within the conditions could estimate."""
        whole = Polynomial.of(self.factors, terms_of(self.factors, model))
        if not self.limits.conditions or len(whole) > MAX_RUNS:
            return whole
        return whole.identifiable_at(self.sample)

    def check_runs_for(self, model: str) -> None:
        """Raise an error if the runs are too few to estimate a model."""
        needed = len(self.polynomial(model))
        if self.runs is not None and self.runs < needed:
            raise too_few_runs(f"The {model} model", needed, self.runs)


@dataclass(frozen=True, eq=False)
class Layout:
    """A design's points in their standard order, its `name`, and any `model` it was made for.

    `remark` is a sentence on what sets this kind of design apart.
    """

    name: str
    points: Floats
    remark: str = ""
    model: str | None = None
    resolution: int | None = None


def too_few_runs(what: str, needed: int, runs: int) -> InputError:
    """Return the error for `what` needing more runs than the user allows."""
    return InputError(
        f"{what} needs at least {needed:,} runs for these factors, so {runs} are too few. Give ",
        Option("runs", needed),
        " or more, or fewer factors.",
        code="too-few-runs",
    )


def unsuitable(problem: str) -> InputError:
    """Return the error for a classical design that cannot serve the request."""
    return InputError(
        f"{problem} ",
        Option("kind", "optimal"),
        " takes any factors, conditions and number of runs.",
        code="unsuitable-design",
    )


def with_centre_runs(coded: Floats, count: int) -> Floats:
    """Return a table in coded units with so many more runs at its centre."""
    return np.vstack([coded, np.zeros((count, coded.shape[1]))])
