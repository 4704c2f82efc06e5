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


@dataclass(frozen=True, kw_only=True)
class FitSpec(ReadingSpec):
    """What the user asked of a fit, including how its table is read. Columns go by name."""

    method: Annotated[str, about("NAME", "A contender or gp. Default: auto.")] = "auto"
    formula: Annotated[
        str | None, about("TEXT", 'Your own formula, such as "Vmax*conc/(Km + conc)".')
    ] = None
    budget: Annotated[
        int | None, about("N", "Parameters allowed. Default: by rows, up to 400.")
    ] = None
    settings: Annotated[
        dict[str, Any],
        about("KEY=VALUE", "Settings of the method to pin, such as start or limits."),
    ] = field(default_factory=dict)
    tolerance: Annotated[
        float | None, about("E", "Find the smallest model whose worst error is at most this.")
    ] = None

    inputs: Annotated[Names, about("COLS", "The inputs. Default: all other columns.")] = ()
    ignore: Annotated[Names, about("COLS", "Columns to leave out.")] = ()
    group: Annotated[
        str | None, about("COL", "Keep the rows of a group on one side of every split.")
    ] = None
    order_by: Annotated[str | None, about("COL", "Train on the past and test on the future.")] = (
        None
    )
    weights: Annotated[
        str | None, about("COL", "One over each row's variance, up to a common factor.")
    ] = None

    robust: Annotated[bool, about("", "Withstand outliers in the target.")] = False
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
