"""What a model says about itself. It is worked out at the final fit, while the rows are at hand."""

from typing import Any

from msgspec import field

from basisfit.arrays import Floats
from basisfit.messages import Note
from basisfit.model.experiment import AnovaRow, ScreenedEffect
from basisfit.model.noise_summary import NoiseSummary
from basisfit.plain import Plain, require

UNMEASURED = "The rows are too few to measure its error."


class Term(Plain, frozen=True, omit_defaults=True):
    """A coefficient times a product of powers, a Gaussian or a cosine, in the user's units."""

    coefficient: float
    std_error: float | None
    powers: dict[str, int] | None = None
    center: dict[str, float] | None = None
    width: dict[str, float] | None = None
    input: str | None = None
    period: float | None = None
    phase: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None

    def __post_init__(self) -> None:
        require(set(self.center or ()) == set(self.width or ()), "a center lacks its width")
        require((self.period is None) == (self.phase is None), "a period lacks its phase")


class Estimate(Plain, frozen=True, omit_defaults=True):
    """A formula's constant, with its 95% interval. A note of the model says why any is None.

    `twins` has its value in each other solution that gives the very same curve. A constant
    that the user has `fixed` has only its value.
    """

    name: str
    value: float
    std_error: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    twins: tuple[float, ...] = ()
    fixed: bool = False


class Derived(Plain, frozen=True):
    """A quantity that follows from the fit by an `expression`, with its 95% interval.

    A note of the model says why any figure is None. The p-value is for a true value of 0.
    """

    name: str
    value: float | None
    std_error: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    expression: str


class Alternative(Plain, frozen=True):
    """A runner-up: its `formula` with values, its `form` with constants, and any `law`'s name.

    A named law has a `title`. The `weight` is its share of the evidence for all laws. It is `tied`
    if the rows cannot tell it from the model, and one more row at `measure_at` would then tell
    most: there the two differ by `separation` deviations of such a row.
    """

    formula: str
    form: str
    law: str | None
    parameters: int
    held_out_rmse: float | None
    tied: bool
    title: str | None = None
    weight: float | None = None
    measure_at: dict[str, float] | None = None
    separation: float | None = None


class LackOfFit(Plain, frozen=True):
    """The F test of the residuals against the scatter of replicated rows."""

    f: float
    p_value: float


class Statistics(Plain, frozen=True):
    """The statistics of a least-squares fit, on the scale that was fitted.

    Only the largest residual is on the target's scale. If the terms were `searched` for, their
    p-values are optimistic. With `by_groups`, errors allow for what the rows of a group share.
    """

    rows: int
    residual_dof: int
    rss: float
    residual_sd: float | None
    max_abs_residual: float
    r2: float | None
    adjusted_r2: float | None
    predicted_r2: float | None
    lack_of_fit: LackOfFit | None
    searched: bool = field(name="p_values_are_optimistic")
    by_groups: bool
    log_likelihood: float | None = None
    aicc: float | None = None
    chi2: float | None = None
    chi2_p_value: float | None = None
    deviance: float | None = None


class Coding(Plain, frozen=True):
    """An input's coded units in a design: coded = (input - center) / step."""

    center: float
    step: float


class Audit(Plain, frozen=True):
    """Whether a person can read the coefficients, and the measures behind that answer."""

    readable: bool
    reasons: tuple[str, ...]
    count: int
    max_abs_coefficient: float
    coefficient_norm: float
    effective_degrees_of_freedom: float
    condition_number: float
    cancellation: float
    instability: float


class Effect(Plain, frozen=True):
    """The mean prediction `y` as one input moves over `x`, and its share of the variance.

    `x` holds raw values; for a category, `labels` names them.
    """

    input: str
    share: float
    x: tuple[float, ...]
    y: tuple[float, ...]
    labels: tuple[str, ...] = ()
    is_date: bool = False

    def __post_init__(self) -> None:
        paired = len(self.x) == len(self.y) > 0 and len(self.labels) in (0, len(self.x))
        require(paired, "an effect's curve is broken")


class Interaction(Plain, frozen=True):
    """The share of the variance that two inputs explain only together."""

    inputs: tuple[str, str]
    share: float


class Formula(Plain, frozen=True):
    """The right-hand side in Python's syntax: `text` in full, `short` and `latex` rounded.

    `symbols` explains each name that is not simply a column of numbers.
    """

    text: str
    short: str
    latex: str
    symbols: dict[str, str]

    @property
    def term_count(self) -> int:
        """How many terms the formula sums, outside of any brackets."""
        outer = ""
        depth = 0
        for character in self.short:
            if character == "(":
                depth += 1
            elif character == ")":
                depth -= 1
            if depth == 0:
                outer += character
        return 1 + outer.count(" + ") + outer.count(" - ")


class ExplanationRecord(Plain, frozen=True):
    """All that `explain` shows of a model.

    The formula may count inputs from `origins`. Any `centred_terms` are then its terms. The
    `covariance` is that of the `constants`, with None for an entry that is not known.
    """

    audit: Audit
    formula: Formula | None
    terms: tuple[Term, ...]
    effects: tuple[Effect, ...]
    interactions: tuple[Interaction, ...]
    origins: dict[str, float] = field(default_factory=dict)
    centred_terms: tuple[Term, ...] = ()
    constants: tuple[Estimate, ...] = ()
    statistics: Statistics | None = None
    coding: dict[str, Coding] = field(default_factory=dict)
    coded_terms: tuple[Term, ...] = ()
    law: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    derived: tuple[Derived, ...] = ()
    covariance: tuple[tuple[float | None, ...], ...] = ()
    screening: tuple[ScreenedEffect, ...] = ()
    anova: tuple[AnovaRow, ...] = ()


class WorstError(Plain, frozen=True):
    """The largest errors of a model that was fitted to a tolerance."""

    rows: float
    held_out: float


class HeldOut(Plain, frozen=True):
    """Some rows' targets, and their predictions by the folds' fits that had not seen them."""

    measured: Floats
    predicted: Floats

    def __post_init__(self) -> None:
        paired = self.measured.shape == self.predicted.shape == (self.measured.size,)
        require(paired and self.measured.size, "held-out rows lack their predictions")


class Provenance(Plain, frozen=True):
    """How a model came about. `held_out_rmse` is the error to expect on a new row in range.

    It is only a guess where there were too few rows for `error_is_measured`.
    """

    version: str
    rows: int
    budget: int
    seed: int
    settings: dict[str, Any]
    held_out_rmse: float
    noise_sd: float
    log_evidence: float | None
    evidence_is_exact: bool
    data_sha256: str
    notes: tuple[Note, ...] = ()
    error_is_measured: bool = True
    worst_error: WorstError | None = None
    held_out: HeldOut | None = None
    noise: NoiseSummary = NoiseSummary()
