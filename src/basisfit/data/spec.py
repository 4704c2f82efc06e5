"""The options of a fit: one record, which every front fills in and the model file keeps.

A field here is all that an option needs. It becomes a flag of `basisfit fit` and a keyword of
`basisfit.fit`, its type is checked, `--like` repeats it, and code reads it as `data.spec.NAME`.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any

from basisfit.data.ranges import Ends
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.options import about
from basisfit.tables.options import ReadingSpec

Names = tuple[str, ...]
Pairs = dict[str, str]

NOISE_KINDS = ("auto", "constant", "proportional", "lognormal", "poisson", "binomial")


@dataclass(frozen=True, kw_only=True)
class FitSpec(ReadingSpec):
    """What the user asked of a fit, including how its table is read. Columns go by name."""

    method: Annotated[
        str, about("NAME", "Such as law, linear, quadratic or rbf. Default: auto.")
    ] = "auto"
    formula: Annotated[
        str | None, about("TEXT", 'Your own formula, such as "Vmax*conc/(Km + conc)".')
    ] = None
    budget: Annotated[
        int | None, about("N", "Parameters allowed. Default: by rows, up to 400.")
    ] = None
    settings: Annotated[
        dict[str, Any],
        about("KEY=VALUE", "A setting of the method, such as start.k=1, limits.k=0: or fixed.k=2."),
    ] = field(default_factory=dict)
    derive: Annotated[
        Pairs, about("NAME=TEXT", 'A quantity to report, such as "half_life=log(2)/k".')
    ] = field(default_factory=dict)
    tolerance: Annotated[
        float | None, about("E", "Find the smallest model whose worst error is at most this.")
    ] = None

    inputs: Annotated[Names, about("COLS", "The inputs. Default: all other columns.")] = ()
    curves: Annotated[
        Names, about("COLS", "Columns that are one curve each: names, A1:H12 or all.")
    ] = ()
    ignore: Annotated[Names, about("COLS", "Columns to leave out.")] = ()
    leave_out: Annotated[
        Names, about("LINES", "Rows to leave out, by line: 7,12. In a wide table, 7:B3 is a cell.")
    ] = ()
    group: Annotated[
        str | None, about("COL", "Keep the rows of a group on one side of every split.")
    ] = None
    order_by: Annotated[str | None, about("COL", "Train on the past and test on the future.")] = (
        None
    )
    weights: Annotated[
        str | None, about("COL", "One over each row's variance, up to a common factor.")
    ] = None

    noise: Annotated[
        str | None,
        about(
            "KIND",
            "auto, constant, proportional, lognormal, poisson or binomial. "
            "Default: auto, but constant for a formula.",
        ),
    ] = None
    sigma: Annotated[str | None, about("COL", "Each row's known standard deviation.")] = None
    input_sigma: Annotated[
        Pairs, about("INPUT=COL", "The known standard deviation of an input.")
    ] = field(default_factory=dict)
    trials: Annotated[
        str | None, about("COL", "The number of trials, of which the target counts successes.")
    ] = None
    by: Annotated[Names, about("COLS", "Fit a curve for each label in these columns.")] = ()
    shared: Annotated[Names, about("NAMES", "Constants that have one value for all curves.")] = ()
    reference: Annotated[
        str | None, about("CURVE", "Give each curve's constants as ratios to this curve's.")
    ] = None
    robust: Annotated[bool, about("", "Leave out rows whose target is an outlier.")] = False
    keep_outliers: Annotated[
        bool, about("", "Fit every row, even one whose decimal point seems to have slipped.")
    ] = False

    increasing: Annotated[Names, about("COLS", "Inputs with which the target never falls.")] = ()
    decreasing: Annotated[Names, about("COLS", "Inputs with which the target never rises.")] = ()
    target_range: Annotated[
        Ends, about("LOW:HIGH", "The limits of the target. Either end may be left open.")
    ] = (None, None)

    random_state: Annotated[int, about("N", "The seed of all chance. Default: 0.")] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.robust and self.keep_outliers:
            raise InputError(
                Option("robust", True),
                " leaves outliers out, and ",
                Option("keep_outliers", True),
                " keeps them. Give one of the two.",
                code="conflicting-options",
            )
        if self.noise not in (None, *NOISE_KINDS):
            raise InputError(
                Option("noise"),
                f" takes one of {', '.join(NOISE_KINDS)}; not {self.noise!r}.",
                code="bad-option",
            )

    @property
    def noise_kind(self) -> str:
        """The kind of noise that is asked for, with the default filled in."""
        if self.trials is not None and self.noise in (None, "auto"):
            return "binomial"
        return self.noise or ("auto" if self.formula is None else "constant")
