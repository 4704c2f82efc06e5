"""What a user can say about a file. Whatever is left as None is detected."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.options import about
from basisfit.tables.naming import matching_names

if TYPE_CHECKING:
    from basisfit.tables.table import Kind

DATE_ORDERS = ("dmy", "mdy", "ymd")

# Names for marks that are awkward to type. The last three separators are rules, not characters.
SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "whitespace": "whitespace",
    "aligned": "aligned",
    "none": "none",
}
_SEPARATOR_ALIASES = {"\\t": "\t", "space": "whitespace", " ": "whitespace"}
_MARKS = {"point": ".", "dot": ".", "comma": ",", "space": " ", "none": ""}


@dataclass(frozen=True)
class TrainingColumn:
    """How a model's training file had a column. `middle` is that of its range.

    Only a column that `is_target` may have censored cells.
    """

    kind: "Kind"
    unit: str | None = None
    middle: float | None = None
    is_target: bool = False


@dataclass(frozen=True, kw_only=True)
class ReadingSpec:
    """What a user may say about a file, to override detection. Each field is an option."""

    missing: Annotated[
        tuple[str, ...], about("VALUE", "Values that mean missing, such as -999.")
    ] = ()
    categorical: Annotated[
        tuple[str, ...], about("COLS", "Columns whose numbers are codes, not amounts.")
    ] = ()
    sheet: Annotated[
        str | int | None, about("NAME", "The sheet of a workbook, by name or by number from 1.")
    ] = None
    encoding: Annotated[
        str | None, about("NAME", "The text encoding, such as utf-8 or cp1252.")
    ] = None
    separator: Annotated[
        str | None, about("MARK", "A character, or tab, whitespace, aligned or none.")
    ] = None
    decimal: Annotated[str | None, about("MARK", "The decimal mark: point or comma.")] = None
    thousands: Annotated[
        str | None, about("MARK", "The thousands mark: point, comma, space or none.")
    ] = None
    header_row: Annotated[
        int | None, about("LINE", "The line of the column names, from 1; 0 for none.")
    ] = None
    skip: Annotated[int | None, about("N", "Lines to pass over at the top.")] = None
    skip_footer: Annotated[int | None, about("N", "Rows to leave out at the end; 0 keeps all.")] = (
        None
    )
    date_order: Annotated[str | None, about("ORDER", "How to read 01/02/03: dmy, mdy or ymd.")] = (
        None
    )
    transpose: Annotated[
        bool, about("", "Turn a table whose series run across, so that each is a column.")
    ] = False

    def __post_init__(self) -> None:
        self._replace_name_by_mark("separator", SEPARATORS | _SEPARATOR_ALIASES)
        self._replace_name_by_mark("decimal", _MARKS)
        self._replace_name_by_mark("thousands", _MARKS)
        self._check_separator()
        self._check_number_marks()
        self._check_date_order()
        self._check_lines()

    def _replace_name_by_mark(self, option: str, marks: Mapping[str, str]) -> None:
        given = getattr(self, option)
        if given is not None:
            object.__setattr__(self, option, marks.get(given.lower(), given))

    def _check_separator(self) -> None:
        mark = self.separator
        if mark is None or mark in SEPARATORS.values():
            return
        if len(mark) != 1 or mark in '"\r\n':
            raise InputError(
                f"{mark!r} cannot separate columns. Give ",
                Option("separator"),
                f" one character, or one of {', '.join(SEPARATORS)}.",
                code="bad-option",
            )

    def _check_number_marks(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(
                f"{self.decimal!r} is no decimal mark. Give ",
                Option("decimal", "point"),
                " or comma.",
                code="bad-option",
            )
        if self.thousands not in (None, "", ".", ",", " ", "'"):
            raise InputError(
                f"{self.thousands!r} is no thousands mark. Give ",
                Option("thousands", "point"),
                ", comma, space, none or an apostrophe.",
                code="bad-option",
            )
        if self.decimal is not None and self.decimal == self.thousands:
            raise InputError(
                Option("decimal"),
                " and ",
                Option("thousands"),
                " name the same mark. Change one of them.",
                code="conflicting-options",
            )

    def _check_date_order(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(
                f"{self.date_order!r} is no date order. Give ",
                Option("date_order", "dmy"),
                ", mdy or ymd.",
                code="bad-option",
            )

    def _check_lines(self) -> None:
        for name in ("header_row", "skip", "skip_footer"):
            if (getattr(self, name) or 0) < 0:
                raise InputError(Option(name), " is negative. Give 0 or more.", code="bad-option")
        if self.header_row and self.header_row <= (self.skip or 0):
            raise InputError(
                Option("skip"),
                " passes over the line that ",
                Option("header_row"),
                " names. Both count from the top of the file; ",
                Option("header_row"),
                " alone is enough.",
                code="conflicting-options",
            )


@dataclass(frozen=True, kw_only=True)
class ReadOptions(ReadingSpec):
    """The user's options, and what a model knows of the file that it was fitted to.

    `habits` force the kinds of the columns that they name. The defaults settle only what this file
    leaves open. Without `censored`, a cell such as <0.05 is a label or an unreadable cell.
    """

    habits: Mapping[str, TrainingColumn] = field(default_factory=dict)
    default_date_order: str | None = None
    default_decimal: str | None = None
    default_thousands: str | None = None
    default_transpose: bool = False
    censored: bool = True

    def habit(self, name: str) -> TrainingColumn | None:
        """Return how the training file had the column of this name, if it had one."""
        known = list(self.habits)
        return next((self.habits[known[i]] for i in matching_names(name, known)), None)

    @property
    def first_line(self) -> int:
        """The first line of the file that is looked at, counted from 1."""
        return self.header_row or (self.skip or 0) + 1

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the user gave, or that their thousands mark implies."""
        if self.decimal:
            return self.decimal
        return {".": ",", ",": "."}.get(self.thousands or "")
