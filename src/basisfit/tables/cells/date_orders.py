"""The order of day, month and year in a column of dates, and the century of its short years."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from basisfit.arrays import Floats
from basisfit.messages import Option, Part
from basisfit.tables.cells.dates import date_seconds, middle_year, year_of
from basisfit.tables.cells.survey import Survey
from basisfit.tables.options import DATE_ORDERS, ReadOptions
from basisfit.tables.remarks import Remarks, quoted

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# One order must explain this share of the dates. The rest may be typing errors.
_MIN_SHARE_IN_ONE_ORDER = 0.98
# Days that are mistaken for years give several years, over a far longer span than the true one.
_MIN_SCATTERED_YEARS = 4
_SCATTERED_SPAN_RATIO = 10


class DateOrders:
    """The choice of date orders in one file, whose clear columns settle the unclear ones."""

    def __init__(self, surveys: Sequence[Survey], options: ReadOptions, remarks: Remarks) -> None:
        self.options = options
        self.remarks = remarks
        dated = [survey for survey in surveys if survey.any_order_dates > survey.present / 2]
        candidates = [_best_orders(survey.dates) for survey in dated]
        self.orders_in_file = {orders[0] for orders in candidates if len(orders) == 1}

    def choose(self, name: str, survey: Survey) -> str:
        """Return the order in which to read a column's dates."""
        if self.options.date_order:
            return self.options.date_order
        orders = _best_orders(survey.dates)
        if survey.dates[orders[0]] < _MIN_SHARE_IN_ONE_ORDER * survey.any_order_dates:
            finding = f"Column {name!r} has dates in more than one order of day and month."
            self._report_ambiguity(name, finding, orders)
            return orders[0]
        example = survey.examples.get("date")
        if len(orders) == 1 or not example:
            return "ymd" if "ymd" in orders else orders[0]
        orders = self._likely_orders(name, survey, orders)
        for hint in (set(orders), self.orders_in_file, {self.options.default_date_order}):
            agreed = [order for order in orders if order in hint]
            if len(agreed) == 1:
                return agreed[0]
        choices = " or ".join(_ORDER_NAMES[order] for order in orders)
        finding = f"In column {name!r}, dates such as {quoted(example)} could be {choices}."
        self._report_ambiguity(name, finding, orders)
        return orders[0]

    def middle_year(self, name: str, survey: Survey, order: str) -> int:
        """Return the year that a column's years of two digits are taken to be nearest to."""
        habit = self.options.habit(name)
        if habit and habit.middle is not None:
            return int(year_of(np.array(habit.middle)))
        text = pl.Series(survey.some_dates, dtype=pl.String)
        return middle_year(date_seconds(text, (order,))[order])

    def _years(self, name: str, survey: Survey, order: str) -> Floats:
        """Return the sampled dates of a column as years, when they are read in this order."""
        text = pl.Series(survey.some_dates, dtype=pl.String)
        years = year_of(date_seconds(text, (order,), self.middle_year(name, survey, order))[order])
        return years[~np.isnan(years)]

    def _likely_orders(self, name: str, survey: Survey, orders: list[str]) -> list[str]:
        """Return those of several possible orders that the writer may have meant.

        Custom puts a short year last, unless that scatters the days of a month over decades.
        """
        start = survey.examples["date"][:3]
        customary = orders[:1] if "." in start else [order for order in orders if order != "ymd"]
        if "ymd" not in orders:
            return customary
        year_first = self._years(name, survey, "ymd")
        year_last = self._years(name, survey, customary[0])
        if self.options.habit(name):
            middle = self.middle_year(name, survey, "ymd")
            is_nearer = np.abs(year_first - middle).mean() < np.abs(year_last - middle).mean()
            return ["ymd"] if is_nearer and self.options.default_date_order == "ymd" else customary
        is_shorter = np.ptp(year_first) < np.ptp(year_last)
        if is_shorter and _is_monotone(year_first) and not _is_monotone(year_last):
            return ["ymd"]
        is_scattered = len(
            set(year_last)
        ) >= _MIN_SCATTERED_YEARS and _SCATTERED_SPAN_RATIO * np.ptp(year_first) < np.ptp(year_last)
        return orders if is_scattered or "-" in start else customary

    def _report_ambiguity(self, name: str, finding: str, orders: list[str]) -> None:
        """Offer the user the `orders`, of which the first is the guess."""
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
    """Return the orders in which the most cells are real dates."""
    most = max(dates[order] for order in DATE_ORDERS)
    return [order for order in DATE_ORDERS if dates[order] == most]


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
