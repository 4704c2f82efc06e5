"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable, Tell
from basisfit.methods.shared.pilot import Pilot, Pilots
from basisfit.model.fit import Fit, Predictor, Settings

# Length scales and warps may take one part in this many of the budget, at the basis's expense.
_BUDGET_A_SCALE, _BUDGET_A_WARP = 3, 10
# A table is noisy if this share of its variance stays unexplained. Fewer rows are quick anyway.
NOISY, _FEWEST_TO_HURRY = 0.08, 100


@dataclass(frozen=True, eq=False)
class Task:
    """Training rows, a budget, a seed and an effort. `pilots` is shared by all methods.

    A method is `named` if the user asked for it alone, and not for whatever predicts best. A fit
    that is `is_final` becomes the user's model; any other is only scored. The folds of one judge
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
    is_final: bool = False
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
    def is_low_effort(self) -> bool:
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
