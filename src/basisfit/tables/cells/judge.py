"""From the evidence about all columns to the way in which each one is read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from basisfit.arrays import Floats
from basisfit.messages import Option, Part
from basisfit.tables.cells.dates import date_seconds, middle_year, year_of
from basisfit.tables.cells.labels import label_kind
from basisfit.tables.cells.spellings import MISSING_LABELS, is_word
from basisfit.tables.cells.survey import Survey
from basisfit.tables.naming import find_name, paired_names, split_names
from basisfit.tables.options import DATE_ORDERS, ReadOptions
from basisfit.tables.remarks import Remarks, quoted
from basisfit.tables.table import Kind

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Plan:
    """How to read one column. `decimals` holds the decimal marks to try, in order."""

    name: str
    kind: Kind
    form: Literal["numeral", "truth", "clock", "stopwatch"] = "numeral"
    decimals: tuple[str, ...] = (".",)
    date_order: str = "ymd"
    middle_year: int = 2000
    # The one unit that cells may carry, or None if no cell has any.
    symbol: str | None = None
    missing_labels: tuple[str, ...] = MISSING_LABELS


class Judge:
    """Decides on each column, and lets the clear columns of a file speak for the unclear ones."""

    def __init__(
        self, surveys: Sequence[Survey], options: ReadOptions, remarks: Remarks, separator: str = ""
    ) -> None:
        self.surveys, self.options, self.remarks = surveys, options, remarks
        self.separator, self.semicolons = separator, separator == "semicolon"
        numeric = [survey for survey in surveys if survey.numbers > survey.present / 2]
        self.marks = {s.decisive.most_common(1)[0][0] for s in numeric if s.decisive.total()}
        orders = (_best_orders(s.dates) for s in surveys if s.any_order_dates > s.present / 2)
        self.orders = {best[0] for best in orders if len(best) == 1}

    def plans(self, names: Sequence[str]) -> list[Plan]:
        forced: dict[int, Kind] = {
            find_name(name, names): "category"
            for name in split_names(self.options.categorical, names)
        }
        habits = self.options.habits
        for habit, matches in zip(habits.values(), paired_names([*habits], names), strict=True):
            if len(matches) == 1:
                forced[matches[0]] = habit.kind
        return [
            self._plan(name, survey, forced.get(position))
            for position, (name, survey) in enumerate(zip(names, self.surveys, strict=True))
        ]

    def _plan(self, name: str, survey: Survey, forced: Kind | None) -> Plan:
        kind = forced or self._kind(name, survey)
        if kind == "date":
            order = self._date_order(name, survey)
            return Plan(
                name, kind, date_order=order, middle_year=self._years(name, survey, order)[1]
            )
        if '"' in survey.distinct and len(survey.distinct) > 2:
            self.remarks.note(
                "ditto-mark",
                f'Column {name!r} has a lone " in some cells, which is not read as a ditto mark. '
                "If it is one, write the value out in each such cell.",
                column=name,
            )
        if kind != "number":
            codes = 0 < survey.numbers == survey.present
            decimals = self._decimals(name, survey) if codes else (".",)
            return Plan(name, kind, decimals=decimals, missing_labels=_missing_labels(survey))
        if survey.clocks > survey.numbers:
            self.remarks.note(
                "times-as-seconds",
                f"Column {name!r} holds times, which are read as seconds.",
                column=name,
            )
            # A stopwatch shows 57:00 and then 1:00:00.
            short, long = survey.clock_starts
            stopwatch = 23 < max(short, default=0) < 60 and min(long, default=0) == 1
            return Plan(name, kind, "stopwatch" if stopwatch else "clock")
        form: Literal["numeral", "truth"] = "truth" if survey.truths else "numeral"
        decimals = self._decimals(name, survey)
        return Plan(name, kind, form, decimals, symbol=self._symbol(name, survey))

    def _symbol(self, name: str, survey: Survey) -> str | None:
        """The unit of most cells. A cell in another, such as 500 g among kilograms, is bad."""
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

    def _kind(self, name: str, survey: Survey) -> Kind:
        if not survey.present:
            self.remarks.note("empty-column", f"Column {name!r} has no values.", column=name)
            return "number"
        # Words such as "unknown" are a third answer beside true and false, not a bad cell.
        if survey.truths + survey.numbers == survey.present:
            return "number"
        numbers = max(survey.numbers, survey.clocks)
        values = max(numbers, survey.any_order_dates)
        others = survey.present - values
        varied = sum(not is_word(cell) for cell in survey.distinct) > 10
        measured = varied or survey.decisive.total() > values / 2 or values > numbers
        if others <= survey.present / 10 or (values > others and (others == 1 or measured)):
            return "number" if values == numbers else "date"
        kind = label_kind(len(survey.distinct - set(MISSING_LABELS)), survey.present)
        if values > survey.present / 4:
            word = min(filter(is_word, survey.distinct), default=min(survey.distinct))
            self.remarks.note(
                "mixed-column",
                f"Column {name!r} mixes {'numbers' if values == numbers else 'dates'} with words "
                f"such as {quoted(word)}, so it is read as {kind}.",
                cure=[
                    "If a word stands for a missing value, name it with ",
                    Option("missing"),
                    ".",
                ],
                column=name,
            )
        return kind

    def _decimals(self, name: str, survey: Survey) -> tuple[str, ...]:
        if self.options.decimal_mark:
            return (self.options.decimal_mark,)
        if survey.decisive["."] and survey.decisive[","]:
            return self._mixed_decimals(name, survey)
        if survey.decisive.total():
            decimal = survey.decisive.most_common(1)[0][0]
            # One stray 1,5 must not turn a column of 1.234 and 2.345 into thousands.
            if survey.two_way[_OTHER_MARK[decimal]] > 20 * survey.decisive[decimal] and (
                decimal == "," and "." in self.marks
            ):
                self._doubt_mark(name, survey, ".", guess=".")
                return (".", ",")
        elif survey.two_way.total():
            decimal = self._two_way_decimal(name, survey)
        else:
            return (".",)
        if example := survey.examples.get(_OTHER_MARK[decimal]):
            other = _MARK_NAMES[_OTHER_MARK[decimal]]
            self.remarks.note(
                "thousands-mark",
                f"In column {name!r}, the {other} in {quoted(example)} "
                "is read as a thousands mark.",
                cure=[Option("decimal", other), " changes that."],
                column=name,
            )
        return (decimal,)

    def _mixed_decimals(self, name: str, survey: Survey) -> tuple[str, ...]:
        (usual, _), (rare, _) = survey.decisive.most_common()
        if survey.two_way[rare]:
            self._doubt_mark(name, survey, rare, guess=usual)
        self.remarks.note(
            "mixed-decimal-marks",
            f"Column {name!r} mixes decimal points and decimal commas; both are read.",
            column=name,
        )
        return (usual, rare)

    def _two_way_decimal(self, name: str, survey: Survey) -> str:
        """The decimal mark of a column whose only marked cells are like 1,234 or 1.234."""
        mark = survey.two_way.most_common(1)[0][0]
        if self.options.thousands is not None:
            return mark
        if len(self.marks) == 1:
            return next(iter(self.marks))
        if self.separator and mark in (
            self.options.default_decimal,
            self.options.default_thousands,
        ):
            return mark if mark == self.options.default_decimal else _OTHER_MARK[mark]
        # Whoever writes 950 without decimals would not write 1,200 or always three of them.
        grouped = survey.numbers > survey.two_way.total() and (
            survey.ends_in_zero or survey.two_way[mark] >= 20
        )
        european = self.semicolons and self.options.default_decimal == ","
        if mark == "." and not (european or (grouped and (self.semicolons or self.marks))):
            return "."
        if mark == "," and grouped and not self.semicolons:
            return "."
        guess = "," if self.semicolons else "."
        self._doubt_mark(name, survey, mark, guess)
        return guess

    def _doubt_mark(self, name: str, survey: Survey, mark: str, guess: str) -> None:
        self.remarks.ambiguity(
            "ambiguous-decimal-mark",
            f"In column {name!r}, the {_MARK_NAMES[mark]} in {quoted(survey.examples[mark])} "
            "could mark decimals or thousands.",
            guess=f"It is read as marking {'decimals' if guess == mark else 'thousands'}.",
            cure=[
                "Name the decimal mark with ",
                Option("decimal", "point"),
                " or ",
                Option("decimal", "comma"),
                ".",
            ],
            column=name,
        )

    def _years(self, name: str, survey: Survey, order: str) -> tuple[Floats, int]:
        """Some dates as years, and the year that those of two digits are nearest to."""
        text, habit = pl.Series(survey.some_dates, dtype=pl.String), self.options.habit(name)
        middle = middle_year(date_seconds(text, (order,))[order])
        if habit and habit.middle is not None:
            middle = int(year_of(np.array(habit.middle)))
        years = year_of(date_seconds(text, (order,), middle)[order])
        return years[~np.isnan(years)], middle

    def _likely_orders(self, name: str, survey: Survey, best: list[str]) -> list[str]:
        """Custom puts a short year last, unless that scatters the days of a month over decades."""
        example = survey.examples["date"]
        usual = best[:1] if "." in example[:3] else [order for order in best if order != "ymd"]
        if "ymd" not in best:
            return usual
        (first, middle), (last, _) = (self._years(name, survey, o) for o in ("ymd", usual[0]))
        if self.options.habit(name):
            nearer = np.abs(first - middle).mean() < np.abs(last - middle).mean()
            return ["ymd"] if nearer and self.options.default_date_order == "ymd" else usual
        in_order = [(np.diff(y) >= 0).all() or (np.diff(y) <= 0).all() for y in (first, last)]
        if np.ptp(first) < np.ptp(last) and in_order == [True, False]:
            return ["ymd"]
        scattered = len(set(last)) > 3 and 10 * np.ptp(first) < np.ptp(last)
        return best if scattered or "-" in example[:3] else usual

    def _date_order(self, name: str, survey: Survey) -> str:
        if self.options.date_order:
            return self.options.date_order
        best = _best_orders(survey.dates)
        example = survey.examples.get("date", "")
        if survey.dates[best[0]] < 0.98 * survey.any_order_dates:
            why = f"Column {name!r} has dates in more than one order of day and month."
        elif len(best) == 1 or not example:
            return "ymd" if "ymd" in best else best[0]
        else:
            best = self._likely_orders(name, survey, best)
            for hint in (set(best), self.orders, {self.options.default_date_order}):
                if len(agreed := [order for order in best if order in hint]) == 1:
                    return agreed[0]
            choices = " or ".join(_ORDER_NAMES[order] for order in best)
            why = f"In column {name!r}, dates such as {quoted(example)} could be {choices}."
        self._report_ambiguous_order(name, why, best)
        return best[0]

    def _report_ambiguous_order(self, name: str, finding: str, orders: list[str]) -> None:
        """Offer the `orders`, of which the first is the guess."""
        first, *others = orders if len(orders) > 1 else ["dmy", "mdy"]
        cure: list[Part] = ["Say which with ", Option("date_order", first)]
        for order in others:
            cure += [" or ", Option("date_order", order)]
        self.remarks.ambiguity(
            "ambiguous-date-order",
            finding,
            guess=f"They are read {_ORDER_NAMES[orders[0]]}.",
            cure=[*cure, "."],
            column=name,
        )


def _best_orders(dates: Counter[str]) -> list[str]:
    most = max(dates[order] for order in DATE_ORDERS)
    return [order for order in DATE_ORDERS if dates[order] == most]


def _missing_labels(survey: Survey) -> tuple[str, ...]:
    """Among other two-letter codes, NA is Namibia or North America."""
    labels = survey.distinct - set(MISSING_LABELS)
    if len(labels) > 1 and all(len(s) == 2 and s.isalpha() and s.isupper() for s in labels):
        return tuple(label for label in MISSING_LABELS if label != "NA")
    return MISSING_LABELS
