"""What a trial is, and what it leaves behind. Both are plain data."""

from typing import Any, Literal

from msgspec import field

from basisfit.arrays import Floats
from basisfit.data.encoder import Output
from basisfit.messages import Note
from basisfit.model.explanation import Audit, Effect, Interaction
from basisfit.plain import Plain

Status = Literal["ok", "skipped", "failed"]
Numbers = tuple[float | None, ...]

# The levels at which the coverage of intervals is measured.
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# The level of the bands that are drawn, and of the coverage and width that tables show.
MAIN_LEVEL = 0.9


class Trial(Plain, frozen=True, eq=True):
    """One method at one budget on one repeat. `target` counts the study's targets from 0."""

    target: int
    repeat: int
    method: str
    budget: int


class KernelView(Plain, frozen=True, omit_defaults=True):
    """How well a fit's kernel is aligned with the target on held-out rows.

    A network also has an alignment before training, and a `movement`: one minus the similarity of
    its kernels before and after.
    """

    alignment: float
    alignment_before: float | None = None
    movement: float | None = None


class PlotData(Plain, frozen=True):
    """What a report draws of one method, from the first repeat, beside the `SharedPlotData`.

    `predicted` pairs with the shared `actual`. `grid` is the prediction on the shared axes, and
    `lower` and `upper` its 90% band for one input. `kernel` is k(x, middle) / k(middle, middle)
    along the shared `kernel_axis`. A number that is not finite is None.
    """

    predicted: Numbers
    coefficients: Numbers = ()
    effects: tuple[Effect, ...] = ()
    interactions: tuple[Interaction, ...] = ()
    grid: Numbers = ()
    lower: Numbers = ()
    upper: Numbers = ()
    kernel: Numbers = ()
    kernel_before: Numbers = ()


class Axis(Plain, frozen=True):
    """Even steps over one input's range. A date is seconds since 1970 UTC."""

    name: str
    unit: str | None
    is_date: bool
    values: Numbers


class SharedPlotData(Plain, frozen=True):
    """What all of a target's plots share: samples of the first repeat's rows, and grids.

    `axes` has one or two entries if there are just that many inputs, all numeric, and else none.
    A grid of two runs fastest along the second. `rows` holds training rows, one tuple for each
    axis and last the target. `truth` is on the grid, where it is known. `held_out` has a
    tuple for each axis, with the inputs of the rows in `actual`.
    """

    target: str
    unit: str | None
    actual: Numbers
    axes: tuple[Axis, ...]
    rows: tuple[Numbers, ...]
    truth: Numbers
    kernel_axis: Axis | None
    held_out: tuple[Numbers, ...] = ()


class Scores(Plain, frozen=True):
    """How one fit did on the test rows of its split.

    `coverages` has an entry for each of `LEVELS`. `log_likelihood` is the mean over the test rows.
    """

    parameters: int
    stored: int
    train_mse: float
    test_mse: float
    test_rows: int
    test_variance: float
    seconds: float
    max_abs_coefficient: float | None = None
    coefficient_norm: float | None = None
    coverages: tuple[float, ...] = ()
    interval_width: float | None = None
    log_likelihood: float | None = None
    log_evidence: float | None = None
    evidence_is_exact: bool = False
    is_degenerate: bool = field(default=False, name="plain")


class HeldOut(Plain, frozen=True):
    """A fit's predictions for the measured rows of its split, from which intervals are sized.

    `variances` and `typical` are as in `FoldFit`. `output` and `sd` give the scale of the fit.
    """

    predicted: Floats
    variances: Floats
    typical: float
    output: Output
    sd: float


class Record(Plain, frozen=True):
    """The outcome of a trial. A failure is a record too, with its `reason`."""

    trial: Trial
    status: Status
    reason: Note | None = None
    scores: Scores | None = None
    settings: dict[str, Any] | None = None
    notes: tuple[Note, ...] = ()
    audit: Audit | None = None
    kernel: KernelView | None = None
    plot_data: PlotData | None = field(default=None, name="portrait")
    held_out: HeldOut | None = field(default=None, name="held")
