"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from basisfit.arrays import Floats, chunks
from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable, Tell
from basisfit.methods.shared.pilot import Pilot, Pilots
from basisfit.model.function import Function, basis
from basisfit.model.uncertainty import Posterior
from basisfit.plain import Plain

# Length scales and warps may take one part in this many of the budget, at the basis's expense.
_BUDGET_A_SCALE, _BUDGET_A_WARP = 3, 10
# A table is noisy if this share of its variance stays unexplained. Fewer rows are quick anyway.
NOISY, _FEWEST_TO_HURRY = 0.08, 100


class Settings(Plain, frozen=True):
    """What a user may pin. A field left at None is tuned."""


@dataclass(frozen=True, eq=False)
class Task:
    """Training rows, a budget, a seed and an effort. `pilots` is shared by all methods.

    A method is `named` if the user asked for it alone, and not for whatever predicts best. A fit
    that is `shipped` becomes the user's model; any other is only scored. The folds of one judge
    share a `memo`, in which a method may keep what need not be searched for again. `helpers` join a
    network's teacher: each is a share, and predictions from raw rows.
    """

    data: Prepared
    budget: int
    seed: int
    thorough: bool
    pilots: Pilots
    pinned: bool = False
    budget_is_default: bool = False
    named: bool = False
    shipped: bool = False
    progress: Tell = lambda _: None
    memo: dict[str, Any] | None = None
    helpers: tuple[tuple[float, Callable[[Floats], Floats]], ...] = ()

    @classmethod
    def of(cls, data: Prepared, budget: int, seed: int, thorough: bool) -> Self:
        return cls(data, budget, seed, thorough, Pilots(data, seed, thorough))

    @property
    def can_vary(self) -> bool:
        """Whether both the target and some input change."""
        return bool(self.data.inputs and self.data.y.any())

    @property
    def scales(self) -> int:
        """How many length scales to fit and count: one for each input, or none but a shared one."""
        affordable = self.data.inputs <= self.budget / _BUDGET_A_SCALE
        return self.data.inputs if affordable and self.rows_tell_scales else 0

    @property
    def rows_tell_scales(self) -> bool:
        """Whether there are several inputs, and rows enough to give each a length scale."""
        return 1 < self.data.inputs <= len(self.data) / 2

    @property
    def pilot(self) -> Pilot:
        """Length scales, and the rows with whatever warps the budget can afford."""
        shared = self.data.inputs > 1 and not self.scales
        if not (self.pinned or shared):
            pilot = self.pilots.get(warps=True, shared=False)
            if pilot.data.warps <= self.budget / _BUDGET_A_WARP:
                return pilot
        return self.pilots.get(warps=False, shared=shared)

    @property
    def is_hurried(self) -> bool:
        """Whether `auto` asks, on rows so noisy that the finest fit would not show."""
        in_auto = self.memo is not None and not self.named
        return in_auto and len(self.data) > _FEWEST_TO_HURRY and self.pilot.unexplained > NOISY

    def require(self, parameters: int, what: str) -> None:
        if parameters > self.budget:
            raise NotApplicable(
                f"{what} needs {parameters:,} parameters, but the budget is {self.budget:,}. "
                f"Raise it with --budget {parameters}."
            )

    def allow_pinned(self, parameters: int, what: str, most: int) -> None:
        """A basis that the user named may exceed the default budget, but not one they set."""
        if parameters > most:
            raise NotApplicable(
                f"{what} has {parameters:,} parameters; the limit is {most:,}. Ask for fewer."
            )
        if not self.budget_is_default:
            self.require(parameters, what)


@dataclass(frozen=True, eq=False)
class Fit:
    """A function of `data.z` that predicts `data.y`.

    `prior` maps the function's tangent features, or its basis, to features of unit prior
    variance; a vector stands for a diagonal. `start` is a network before training. A search that
    found nothing of its own kind, such as no sinusoid, is `plain`. A fit by `least_squares` had no
    penalty. The judge refits with any `refit_settings`, by which a search may go on from its finds.
    `alternatives` are the form that a search chose and then its runners-up, each fixed by those.
    A form that is `familiar`, such as a named law, is likelier than others that the search finds.
    A fit that is only scored may average its function with `others`.
    """

    data: Prepared
    function: Function
    parameters: int
    posterior: Posterior
    degrees_of_freedom: float
    prior: Floats
    log_evidence: float | None = None
    evidence_is_exact: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    start: Function | None = None
    exact_kernel: Callable[[Floats, Floats], Floats] | None = None
    plain: bool = False
    familiar: bool = False
    least_squares: bool = False
    refit_settings: Settings | None = None
    alternatives: tuple["Fit", ...] = ()
    others: tuple[Function, ...] = ()

    def predict(self, x: Floats) -> Floats:
        """In the user's units, from raw rows."""
        z = self.data.encoder.encode(x)
        total = np.mean([function(z) for function in (self.function, *self.others)], axis=0)
        return self.data.output.predict(self.data.mean + self.data.sd * total)

    def leverage(self, x: Floats) -> Floats:
        """The variance of the fit at raw rows, in units of the noise's."""
        z = self.data.encoder.encode(x)
        parts = chunks(len(z), self.function.tangent_size)
        return np.concatenate([self.posterior.leverage(self.function.tangent(z[p])) for p in parts])

    def kernel(self, z: Floats, other: Floats, function: Function | None = None) -> Floats:
        """The inner product of features that the fit, or another such `function`, implies."""
        if self.exact_kernel is not None:
            return self.exact_kernel(z, other)
        function = function or self.function
        if not len(self.prior):
            return np.ones((len(z), len(other)))

        def features(points: Floats) -> Floats:
            trained = len(self.prior) == function.tangent_size
            raw = function.tangent(points) if trained else basis(function.branches, points)
            return mixed(raw, self.prior)

        return features(z) @ features(other).T


def mixed(features: Floats, prior: Floats) -> Floats:
    return features * prior if prior.ndim == 1 else features @ prior


@dataclass(frozen=True, eq=False)
class Predictor:
    """A reference's predictions from raw inputs. It has no model to save."""

    predict: Callable[[Floats], Floats]
    parameters: int
    stored: int
    kernel: Callable[[Floats, Floats], Floats] | None = None


@dataclass(frozen=True)
class Method:
    """An entry in the catalogue.

    `basis` is how a verdict names what the data lives in, and `advice` what it calls that outcome.
    A method may need a compiled `kernel`. `imports` are loaded before it is timed, so that
    their threads can be limited. `log_odds_against` is the prior by which `auto` prefers the mean
    before any row is held out; the figures are from `benchmarks/small_studies.py`. On fewer than
    `fewest_rows`, chance gives a sparse method's search terms as good as real ones. Only a
    method that can be `monotone` runs on data that ask for it.
    """

    name: str
    kind: Literal["dense", "sparse", "baseline", "reference"]
    fit: Callable[[Task, Any], Fit | Predictor]
    settings: type[Settings] = Settings
    basis: str | None = None
    advice: Literal["basis", "mlp", "linear", "none"] = "basis"
    log_odds_against: float = 6.5
    fewest_rows: int = 10
    saves: bool = True
    monotone: bool = False
    kernel: str | None = None
    imports: tuple[str, ...] = ()
