"""Evidence about a column, gathered block by block so that every row has a say."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from basisfit.arrays import Bools, Floats
from basisfit.tables.cells.dates import date_seconds
from basisfit.tables.cells.labels import MAX_CATEGORIES
from basisfit.tables.cells.numerals import clock_seconds, floats, plain_numbers, symbols
from basisfit.tables.cells.spellings import FAILED_VALUE, MISSING_VALUE, PADDING, TRUTH
from basisfit.tables.options import DATE_ORDERS, ReadOptions

_ENOUGH_EVIDENCE = 100


def stripped(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars(PADDING)


def flags(mask: pl.Series) -> Bools:
    return mask.fill_null(False).to_numpy()


@dataclass
class Survey:
    """Counts of the cells that each reading explains. `present` leaves out missing cells."""

    present: int = 0
    numbers: int = 0
    truths: int = 0
    clocks: int = 0
    # The first fields of times such as 57:00, and of times such as 1:00:00.
    clock_starts: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    # By decimal mark: numbers that need it, and numbers like 1,234 whose mark may be either.
    decisive: Counter[str] = field(default_factory=Counter)
    two_way: Counter[str] = field(default_factory=Counter)
    ends_in_zero: bool = False
    # The marks that stand where a thousands mark would.
    grouping: set[str] = field(default_factory=set)
    dates: Counter[str] = field(default_factory=Counter)
    any_order_dates: int = 0
    # Some of the dates of every block, in the order of the rows.
    some_dates: list[str] = field(default_factory=list)
    examples: dict[str, str] = field(default_factory=dict)
    symbols: Counter[str] = field(default_factory=Counter)
    distinct: set[str] = field(default_factory=set)
    # Whether float64 keeps all that the cells say; 007 and 19-digit identifiers say more.
    lossless: bool = True

    def add(self, cells: pl.Series, options: ReadOptions) -> Floats:
        """Returns the cells that are plain numbers."""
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
        """The common case, in which every cell is a number as programs write it."""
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
        """Count a block quickly if it only confirms the decimal commas of the earlier ones."""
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
        absent |= text.is_in(options.missing) if options.missing else False
        # Words such as "none" count as labels if the column turns out to hold no values.
        self._add_distinct(text)
        text = text.filter(~absent)
        self.present += len(text)
        point, comma = (floats(plain_numbers(text, mark)) for mark in ".,")
        by_point, by_comma = ~np.isnan(point), ~np.isnan(comma)
        number = by_point | by_comma
        if number.any():
            self.numbers += int(number.sum())
            self.decisive["."] += int((by_point & ~by_comma).sum())
            self.decisive[","] += int((by_comma & ~by_point).sum())
            self._add_two_way(text.filter(by_point & by_comma & (point != comma)))
            self.grouping.update(text.str.extract(r"([.,])[0-9]{3}[.,][0-9]").drop_nulls().unique())
            dressed = text.filter(number & flags(text.str.contains(r"[^-+.,0-9]")))
            self.symbols.update(symbols(dressed).drop_nulls().to_list())
        if not number.all():
            self._add_others(text.filter(~number))

    def _add_distinct(self, text: pl.Series) -> None:
        if len(self.distinct) <= MAX_CATEGORIES:
            self.distinct.update(text.unique().head(MAX_CATEGORIES + 1))

    def _add_others(self, text: pl.Series) -> None:
        self.truths += int(text.str.to_lowercase().is_in(list(TRUTH)).sum())
        self.clocks += int(np.count_nonzero(~np.isnan(clock_seconds(text))))
        for colons, starts in enumerate(self.clock_starts if self.clocks else (), start=1):
            found = text.str.extract(rf"^([0-9]{{1,3}})(?::[0-9.,]+){{{colons}}}$")
            starts.update(map(int, found.drop_nulls().unique()))
        seconds = date_seconds(text, DATE_ORDERS)
        readings = np.array(list(seconds.values()))
        dated = ~np.isnan(readings).all(axis=0)
        self.any_order_dates += int(dated.sum())
        self.some_dates += text.filter(dated).gather_every(int(dated.sum()) // 200 + 1).to_list()
        for order, values in seconds.items():
            self.dates[order] += int(np.count_nonzero(~np.isnan(values)))
        differ = np.fmax.reduce(readings) > np.fmin.reduce(readings)
        if differ.any():
            self.examples.setdefault("date", text[int(differ.argmax())])
