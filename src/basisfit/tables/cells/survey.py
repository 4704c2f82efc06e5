"""Evidence about a column, gathered block by block so that every row has a say."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from basisfit.arrays import Bools, Floats
from basisfit.tables.cells.dates import date_seconds
from basisfit.tables.cells.labels import MAX_CATEGORIES
from basisfit.tables.cells.numerals import (
    clock_seconds,
    floats,
    limit_texts,
    plain_numbers,
    symbols,
)
from basisfit.tables.cells.spellings import FAILED_VALUE, MISSING_VALUE, PADDING, TRUTH
from basisfit.tables.options import DATE_ORDERS, ReadOptions

# Once this many numbers need one decimal mark, later blocks are only counted, which is quicker.
_ENOUGH_EVIDENCE = 100
# About this many dates of a block are kept, to compare the orders in which they can be read.
_DATES_SAMPLED_PER_BLOCK = 200


def stripped(cells: pl.Series) -> pl.Series:
    """Return the cells as text, without the spaces and invisible characters around them."""
    return cells.cast(pl.String).str.strip_chars(PADDING)


def flags(mask: pl.Series) -> Bools:
    """Return a Polars mask as a NumPy one, in which a null counts as false."""
    return mask.fill_null(False).to_numpy()


def _clock_starts(text: pl.Series, *, colons: int) -> set[int]:
    """Return the first fields of the times that have so many colons."""
    found = text.str.extract(rf"^([0-9]{{1,3}})(?::[0-9.,]+){{{colons}}}$")
    return set(map(int, found.drop_nulls().unique()))


@dataclass
class Survey:
    """Counts of the cells that each reading explains. `present` leaves out missing cells."""

    present: int = 0
    numbers: int = 0
    # Censored numbers, such as <0.05.
    limits: int = 0
    truths: int = 0
    clocks: int = 0
    # The first fields of times such as 57:00.
    short_clock_starts: set[int] = field(default_factory=set)
    # The first fields of times such as 1:00:00.
    long_clock_starts: set[int] = field(default_factory=set)
    # By decimal mark, the numbers such as 1,5 that can be read with no other.
    decisive: Counter[str] = field(default_factory=Counter)
    # By mark, the numbers such as 1,234 in which it may mark decimals or thousands.
    two_way: Counter[str] = field(default_factory=Counter)
    # Whether any of those ends in a zero, as 1,200 does.
    ends_in_zero: bool = False
    # The marks that stand where a thousands mark would.
    grouping: set[str] = field(default_factory=set)
    # By order of day, month and year, the cells that are real dates in it.
    dates: Counter[str] = field(default_factory=Counter)
    any_order_dates: int = 0
    # Some of the dates of every block, in the order of the rows.
    some_dates: list[str] = field(default_factory=list)
    # For messages, an ambiguous cell under each of the keys ".", "," and "date".
    examples: dict[str, str] = field(default_factory=dict)
    symbols: Counter[str] = field(default_factory=Counter)
    distinct: set[str] = field(default_factory=set)
    # Whether float64 keeps all that the cells say; 007 and 19-digit identifiers say more.
    lossless: bool = True

    def add(self, cells: pl.Series, options: ReadOptions) -> Floats:
        """Take in a block of cells. Return them as numbers, with NaN for those not plainly so."""
        values = floats(cells)
        if cells.dtype == pl.String and np.isnan(values).sum() > cells.null_count():
            cells = stripped(cells)
            values = floats(cells)
        known = values[~np.isnan(values)]
        if cells.dtype == pl.String and len(known) < len(cells) - cells.null_count():
            text = cells.drop_nulls()
            if not self._add_decimal_commas(text):
                self._add_text(text, options)
        else:
            self._add_plain(cells, known)
        return values

    def _add_plain(self, cells: pl.Series, known: Floats) -> None:
        """Count a block in which every cell is a number as programs write it."""
        self.present += len(known)
        self.numbers += len(known)
        fractions = int(np.count_nonzero(known != np.floor(known)))
        if not fractions and cells.cast(pl.String).str.contains(r"^0[0-9]|[0-9]{16}").any():
            self.lossless = False
        if cells.dtype != pl.String or self.decisive["."] >= _ENOUGH_EVIDENCE:
            self.decisive["."] += fractions
            return
        two_way = cells.filter(cells.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"))
        self._add_two_way(two_way)
        self.decisive["."] += int(cells.str.contains(".", literal=True).sum()) - len(two_way)

    def _add_decimal_commas(self, text: pl.Series) -> bool:
        """Count a block that only confirms earlier decimal commas, and tell whether it did."""
        settled = self.decisive[","] >= _ENOUGH_EVIDENCE and not self.decisive["."]
        if not settled or not text.str.contains(r"^-?[0-9]{1,15}(?:,[0-9]+)?$").all():
            return False
        self.present += len(text)
        self.numbers += len(text)
        self.decisive[","] += int(text.str.contains(",", literal=True).sum())
        return True

    def _add_two_way(self, cells: pl.Series) -> None:
        for mark in ".,":
            marked = cells.filter(cells.str.contains(mark, literal=True))
            if len(marked):
                self.two_way[mark] += len(marked)
                self.grouping.add(mark)
                self.examples.setdefault(mark, marked[0])
                self.ends_in_zero |= bool(marked.str.contains(r"0\D*$").any())

    def _add_text(self, text: pl.Series, options: ReadOptions) -> None:
        self.lossless = False
        absent = text.str.contains(MISSING_VALUE) | text.str.contains(FAILED_VALUE)
        if options.missing:
            absent |= text.is_in(options.missing)
        # Words such as "none" count as labels if the column turns out to hold no values.
        self._add_distinct(text)
        text = text.filter(~absent)
        self.present += len(text)
        is_number = self._add_numbers(text)
        if not is_number.all():
            others = text.filter(~is_number)
            self._add_limits(others)
            self.truths += int(others.str.to_lowercase().is_in(list(TRUTH)).sum())
            self._add_clocks(others)
            self._add_dates(others)

    def _add_numbers(self, text: pl.Series) -> Bools:
        """Count the cells that are numbers with either decimal mark, and return which they are."""
        is_number, is_two_way = self._add_decimal_marks(text)
        if is_number.any():
            self.numbers += int(is_number.sum())
            self._add_two_way(text.filter(is_two_way))
            self.grouping.update(text.str.extract(r"([.,])[0-9]{3}[.,][0-9]").drop_nulls().unique())
            decorated = text.filter(is_number & flags(text.str.contains(r"[^-+.,0-9]")))
            self.symbols.update(symbols(decorated).drop_nulls().to_list())
        return is_number

    def _add_limits(self, text: pl.Series) -> None:
        limits = limit_texts(text).drop_nulls()
        if limits.is_empty():
            return
        is_number, is_two_way = self._add_decimal_marks(limits)
        self.limits += int(is_number.sum())
        # Without any number beside them, <1,000 and >1,000 are labels, and raise no doubt.
        if self.numbers:
            self._add_two_way(limits.filter(is_two_way))

    def _add_decimal_marks(self, text: pl.Series) -> tuple[Bools, Bools]:
        """Count the cells that need one decimal mark.

        Return which cells are numbers, and which are a different number with each mark.
        """
        with_point = floats(plain_numbers(text, "."))
        with_comma = floats(plain_numbers(text, ","))
        point_fits = ~np.isnan(with_point)
        comma_fits = ~np.isnan(with_comma)
        self.decisive["."] += int((point_fits & ~comma_fits).sum())
        self.decisive[","] += int((comma_fits & ~point_fits).sum())
        return point_fits | comma_fits, point_fits & comma_fits & (with_point != with_comma)

    def _add_distinct(self, text: pl.Series) -> None:
        if len(self.distinct) <= MAX_CATEGORIES:
            self.distinct.update(text.unique().head(MAX_CATEGORIES + 1))

    def _add_clocks(self, text: pl.Series) -> None:
        self.clocks += int(np.count_nonzero(~np.isnan(clock_seconds(text))))
        if self.clocks:
            self.short_clock_starts |= _clock_starts(text, colons=1)
            self.long_clock_starts |= _clock_starts(text, colons=2)

    def _add_dates(self, text: pl.Series) -> None:
        seconds = date_seconds(text, DATE_ORDERS)
        for order, values in seconds.items():
            self.dates[order] += int(np.count_nonzero(~np.isnan(values)))
        readings = np.array(list(seconds.values()))
        is_date = ~np.isnan(readings).all(axis=0)
        count = int(is_date.sum())
        self.any_order_dates += count
        stride = count // _DATES_SAMPLED_PER_BLOCK + 1
        self.some_dates += text.filter(is_date).gather_every(stride).to_list()
        is_ambiguous = np.fmax.reduce(readings) > np.fmin.reduce(readings)
        if is_ambiguous.any():
            self.examples.setdefault("date", text[int(is_ambiguous.argmax())])
