"""From the evidence about all columns to the way in which each one is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from basisfit.messages import Option
from basisfit.tables.cells.date_orders import DateOrders
from basisfit.tables.cells.decimal_marks import DecimalMarks
from basisfit.tables.cells.labels import label_kind
from basisfit.tables.cells.spellings import MISSING_LABELS, is_word
from basisfit.tables.cells.survey import Survey
from basisfit.tables.naming import find_name, paired_names, split_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.table import Kind

# One word in this many cells is always a bad cell, and does not make the column one of labels.
_CELLS_PER_BAD_CELL = 10
# More distinct numbers than this are measurements, not labels such as 1, 2 and "control".
_MAX_NUMERIC_LABELS = 10
# Labels of which more than this share are numbers or dates may have been meant as values.
_MIXED_SHARE = 0.25


@dataclass(frozen=True)
class Plan:
    """How to read one column. `decimals` holds the decimal marks to try, in order."""

    name: str
    kind: Kind
    form: Literal["numeral", "truth", "clock", "stopwatch"] = "numeral"
    decimals: tuple[str, ...] = (".",)
    date_order: str = "ymd"
    middle_year: int = 2000
    # The one unit that cells may carry. It is empty if most have none, and None if all have none.
    symbol: str | None = None
    missing_labels: tuple[str, ...] = MISSING_LABELS
    # Whether cells such as <0.05 are read as censored numbers.
    censored: bool = False
    # Whether those are so many that the column, as an input, would be one of labels.
    may_be_labels: bool = False


class Planner:
    """The maker of a `Plan` for each column of one table."""

    def __init__(
        self, surveys: Sequence[Survey], options: ReadOptions, remarks: Remarks, separator: str = ""
    ) -> None:
        self.surveys = surveys
        self.options = options
        self.remarks = remarks
        self.decimal_marks = DecimalMarks(surveys, options, remarks, separator)
        self.date_orders = DateOrders(surveys, options, remarks)

    def plans(self, names: Sequence[str]) -> list[Plan]:
        """Return a plan for each of the surveyed columns, which have these names."""
        forced = self._forced_kinds(names)
        plans = []
        for position, (name, survey) in enumerate(zip(names, self.surveys, strict=True)):
            kind = forced.get(position) or self._detect_kind(name, survey)
            plans.append(self._plan(name, survey, kind))
        return plans

    def _forced_kinds(self, names: Sequence[str]) -> dict[int, Kind]:
        """Return the kinds that the user or a model has fixed, by the position of the column."""
        forced: dict[int, Kind] = {}
        for name in split_names(self.options.categorical, names):
            forced[find_name(name, names)] = "category"
        habits = self.options.habits
        for habit, matches in zip(habits.values(), paired_names([*habits], names), strict=True):
            if len(matches) == 1:
                forced[matches[0]] = habit.kind
        return forced

    def _detect_kind(self, name: str, survey: Survey) -> Kind:
        if not survey.present:
            self.remarks.note("empty-column", f"Column {name!r} has no values.", column=name)
            return "number"
        # Words such as "unknown" are a third answer beside true and false, not a bad cell.
        if survey.truths + survey.numbers == survey.present:
            return "number"
        numbers = max(survey.numbers, survey.clocks)
        value_kind: Kind = "date" if survey.any_order_dates > numbers else "number"
        values = max(numbers, survey.any_order_dates)
        if _are_values_with_bad_cells(survey, values, value_kind):
            return value_kind
        if self.options.censored and _are_censored_numbers(survey):
            return "number"
        kind = label_kind(len(survey.distinct - set(MISSING_LABELS)), survey.present)
        if values > _MIXED_SHARE * survey.present:
            word = min(filter(is_word, survey.distinct), default=min(survey.distinct))
            self.remarks.note(
                "mixed-column",
                f"Column {name!r} mixes {value_kind}s with words such as {quoted(word)}, "
                f"so it is read as {kind}.",
                cure=[
                    "If a word stands for a missing value, name it with ",
                    Option("missing"),
                    ".",
                ],
                column=name,
            )
        return kind

    def _plan(self, name: str, survey: Survey, kind: Kind) -> Plan:
        if kind == "date":
            order = self.date_orders.choose(name, survey)
            middle_year = self.date_orders.middle_year(name, survey, order)
            return Plan(name, kind, date_order=order, middle_year=middle_year)
        if '"' in survey.distinct and len(survey.distinct) > 2:
            self.remarks.note(
                "ditto-mark",
                f'Column {name!r} has a lone " in some cells, which is not read as a ditto mark. '
                "If it is one, write the value out in each such cell.",
                column=name,
            )
        if kind != "number":
            are_numeric_codes = 0 < survey.numbers == survey.present
            decimals = self.decimal_marks.choose(name, survey) if are_numeric_codes else (".",)
            return Plan(name, kind, decimals=decimals, missing_labels=_missing_labels(survey))
        if survey.clocks > survey.numbers:
            self.remarks.note(
                "times-as-seconds",
                f"Column {name!r} holds times, which are read as seconds.",
                column=name,
            )
            return Plan(name, kind, form="stopwatch" if _is_stopwatch(survey) else "clock")
        habit = self.options.habit(name)
        censored = survey.limits > 0 and (habit.is_target if habit else self.options.censored)
        return Plan(
            name,
            kind,
            censored=censored,
            may_be_labels=censored and not _are_values_with_bad_cells(survey, survey.numbers, kind),
            form="truth" if survey.truths else "numeral",
            decimals=self.decimal_marks.choose(name, survey),
            symbol=self._symbol(name, survey),
        )

    def _symbol(self, name: str, survey: Survey) -> str | None:
        """Return the unit of most cells. A cell in another, like 500 g among kilograms, is bad."""
        if not survey.symbols:
            return None
        ((symbol, count),) = survey.symbols.most_common(1)
        if count <= survey.numbers / 2:
            return ""
        self.remarks.note(
            "unit-in-cells",
            f"Column {name!r} is read as numbers without the {symbol!r}.",
            column=name,
        )
        return symbol


def _are_values_with_bad_cells(survey: Survey, values: int, kind: Kind) -> bool:
    """Tell whether a column with so many `values` of a kind holds such values, and not labels."""
    others = survey.present - values
    if others <= survey.present / _CELLS_PER_BAD_CELL:
        return True
    is_varied = sum(not is_word(cell) for cell in survey.distinct) > _MAX_NUMERIC_LABELS
    has_decimals = survey.decisive.total() > values / 2
    is_measured = is_varied or has_decimals or kind == "date"
    return values > others and (others == 1 or is_measured)


def _are_censored_numbers(survey: Survey) -> bool:
    """Tell whether a column holds numbers and limits, and not classes such as <18, 18-65, >65."""
    values = survey.numbers + survey.limits
    if values == survey.present:
        return True
    has_both = survey.numbers > 0 and survey.limits > 0
    return has_both and _are_values_with_bad_cells(survey, values, "number")


def _is_stopwatch(survey: Survey) -> bool:
    """Tell whether times run on from 57:00 to 1:00:00, so that the short ones are minutes."""
    largest_short = max(survey.short_clock_starts, default=0)
    return 24 <= largest_short < 60 and min(survey.long_clock_starts, default=0) == 1


def _missing_labels(survey: Survey) -> tuple[str, ...]:
    """Return the labels that mean a gap. Among other two-letter codes, NA is Namibia."""
    labels = survey.distinct - set(MISSING_LABELS)
    if len(labels) > 1 and all(len(s) == 2 and s.isalpha() and s.isupper() for s in labels):
        return tuple(label for label in MISSING_LABELS if label != "NA")
    return MISSING_LABELS
