"""What a method is given, and how it is entered in the catalogue."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, ParamSpec, Self, TypeVar

from basisfit.data.prepared import Prepared
from basisfit.errors import NotApplicable, Tell, say_nothing
from basisfit.messages import Option
from basisfit.methods.shared.pilot import FEW_FEATURES, MUCH_NOISE, Pilot, Pilots, warped_like
from basisfit.model.fit import Fit, Predictor, Settings
from basisfit.numerics.kernels.loader import load

# Length scales are paid for by the basis, so they may take at most a third of the budget.
_BUDGET_PER_LENGTH_SCALE = 3
# Warps may take at most a tenth of it, for the same reason.
_BUDGET_PER_WARP = 10
# A table is noisy if more than this share of its variance stays unexplained.
NOISY = 0.08
# It is clean if less than this share does.
CLEAN = 0.01
# A table of up to this many rows is small: the wait for it is mostly that for loading code.
SMALL_TABLE = 100

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def load_kernel(kernel: str, method: str, tell: Tell) -> None:
    """Load the compiled code of a method, and tell the user if it must first be compiled."""
    load(kernel, lambda: tell(f"Compiling the code of {method}, which takes some seconds once."))


class Purpose(Enum):
    """Why a method is being run."""

    # It is fitted as in a contest: to predict as well as it can, and with no short cuts.
    COMPARISON = auto()
    # It is a candidate of `auto`, and may save time where the choice would not suffer.
    AUTO = auto()
    # The user asked for this method alone, and not for whatever predicts best.
    NAMED = auto()


@dataclass(frozen=True, eq=False)
class SharedSearches:
    """The results of searches on one fold, which the other folds reuse. See `Task.search_once`."""

    results: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Task:
    """Everything that a method is given, apart from its own settings.

    Attributes
    ----------
    data
        The training rows.
    budget
        The most parameters that the fit may have.
    seed
        The source of all random draws.
    thorough
        Whether to spend more time for a slightly better fit.
    pilots
        The pilot fits to these rows, which all methods share.
    pinned
        Whether the user fixed any of the method's settings.
    budget_is_default
        Whether the user left the budget to basisfit.
    purpose
        Why the method is being run.
    is_final
        Whether the fit becomes the user's model. Any other fit is only scored.
    is_fold
        Whether the fit is on a fold, to estimate the error of a final fit with the same budget.
        Fits in a contest, and in the search for a size that meets a tolerance, are not.
    progress
        Takes a line of news about a long fit.
    news
        Takes a line that the user should see even where progress is not shown.
    searches
        What this task shares with the other folds of its cross-validation, if anything.
    """

    data: Prepared
    budget: int
    seed: int
    thorough: bool
    pilots: Pilots
    pinned: bool = False
    budget_is_default: bool = False
    purpose: Purpose = Purpose.COMPARISON
    is_final: bool = False
    is_fold: bool = False
    progress: Tell = say_nothing
    news: Tell = say_nothing
    searches: SharedSearches | None = None

    @classmethod
    def of(cls, data: Prepared, budget: int, seed: int, thorough: bool) -> Self:
        """Return a task with pilots of its own."""
        return cls(data, budget, seed, thorough, Pilots(data, seed, thorough))

    @property
    def can_vary(self) -> bool:
        """Tell whether both the target and some input change from row to row."""
        return self.data.inputs > 0 and bool(self.data.y.any())

    @property
    def scales(self) -> int:
        """Return how many length scales count as parameters: one per input, or 0 if shared."""
        affordable = self.data.inputs <= self.budget / _BUDGET_PER_LENGTH_SCALE
        return self.data.inputs if affordable and self.has_rows_for_scales else 0

    @property
    def has_rows_for_scales(self) -> bool:
        """Tell whether there are several inputs, and enough rows for a length scale in each."""
        return 1 < self.data.inputs <= len(self.data) / 2

    def _pilot_of(self, pilots: Pilots) -> Pilot:
        """Return one of these pilots, with warps only if the budget can afford them."""
        shared = self.data.inputs > 1 and self.scales == 0
        if not (self.pinned or shared):
            warps = pilots.original.get(warps=True, shared=False).data.warps
            if warps <= self.budget / _BUDGET_PER_WARP:
                return pilots.get(warps=True, shared=False)
        return pilots.get(warps=False, shared=shared)

    @property
    def pilot(self) -> Pilot:
        """Return the pilot fit."""
        return self._pilot_of(self.pilots)

    @cached_property
    def warped(self) -> Prepared:
        """Return the rows with the pilot's warps, without tuning a kernel if those are borrowed."""
        original = self.rough_pilot.data
        return original if self.pilots.original is self.pilots else warped_like(original, self.data)

    @property
    def rough_pilot(self) -> Pilot:
        """Return a pilot of these rows or of similar ones, to decide how much effort will pay."""
        return self._pilot_of(self.pilots.original)

    @property
    def may_save_time(self) -> bool:
        """Tell whether `auto` is asking, on so many rows that its effort should suit their noise.

        A user who sets a budget wants the best fit within it.
        """
        is_small = len(self.data) <= SMALL_TABLE
        return self.purpose is Purpose.AUTO and self.budget_is_default and not is_small

    @property
    def is_low_effort(self) -> bool:
        """Tell whether `auto` is asking, on rows so noisy that a finer fit would gain nothing."""
        if not self.may_save_time:
            return False
        pilot = self.rough_pilot
        # If most of what the pilot leaves is detail and not noise, a finer fit may yet catch it.
        return pilot.unexplained > NOISY and pilot.noise_share > MUCH_NOISE

    @property
    def is_broad_and_noisy(self) -> bool:
        """Tell whether `auto` is asking on noisy rows of many features, where a blend does best."""
        return self.data.inputs > FEW_FEATURES and not self.data.signs and self.is_low_effort

    def search_once(
        self,
        search: Callable[_Arguments, _Result],
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        """Return the result of `search`, or what it gave on another fold that shares `searches`.

        A result is remembered by the function alone, which must be defined at module level.
        """
        if self.searches is None:
            return search(*arguments, **keywords)
        if search not in self.searches.results:
            self.searches.results[search] = search(*arguments, **keywords)
        result: _Result = self.searches.results[search]
        return result

    def load_kernel(self, kernel: str, method: str) -> None:
        """Load the compiled code that a method needs, and say so if it must first be compiled."""
        load_kernel(kernel, method, self.news)

    def require(self, parameters: int, what: str) -> None:
        """Raise `NotApplicable` if the budget is less than the `parameters` that `what` needs."""
        if parameters > self.budget:
            raise NotApplicable(
                f"{what} needs {parameters:,} parameters, but the budget is {self.budget:,}. "
                "Raise it with ",
                Option("budget", int(parameters)),
                ".",
                code="budget-too-small",
            )

    def allow_pinned(self, parameters: int, what: str, most: int) -> None:
        """Check the size of a basis that the user specified.

        It may exceed the default budget, but neither a budget that the user set nor `most`.
        """
        if parameters > most:
            raise NotApplicable(
                f"{what} has {parameters:,} parameters; the limit is {most:,}. Ask for fewer.",
                code="too-many-parameters",
            )
        if not self.budget_is_default:
            self.require(parameters, what)


@dataclass(frozen=True)
class Method:
    """An entry in the catalogue.

    Attributes
    ----------
    name
        What the user calls the method.
    kind
        A dense method fills the budget, and a sparse one uses what the data need. A baseline has
        a fixed size. A reference is outside the budget and never wins.
    fit
        The function that takes a task and the settings, and returns the fit.
    settings
        The record of what the user may pin.
    basis
        How a verdict names the functions that the method is built from.
    advice
        What a verdict recommends when the method wins.
    log_odds_against
        The prior log odds by which `auto` prefers the mean, before any row is held out. The
        figures are from `benchmarks/small_studies.py`.
    fewest_rows
        On fewer rows, a sparse method's search finds terms by chance that look like real ones.
    saves
        Whether the fit is a model that can be saved.
    monotone
        Whether the fit can be proved monotone. Only such a method runs on data that ask for it.
    kernel
        The compiled kernel that the method needs, if any.
    imports
        Modules to load before the method is timed, so that their threads can be limited.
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
