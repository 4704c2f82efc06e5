"""The body of a table: the longest run of rows alike. All else is judged by its shape."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import filterfalse, pairwise
from statistics import median_low

from basisfit.tables.cells.spellings import FAILED_VALUE, is_value, is_word
from basisfit.tables.layout.grid import Row

_SAMPLE_CELLS = 20_000
# What a row of `key, value` counts for, without and with a row above that could name it.
_WEIGHT_OF_A_SETTING = {False: 0.01, True: 0.2}
# A plate reader writes this time, and nothing else, for each cycle that it did not get to read.
UNREAD_CYCLE = r"00?:00:00"


def is_unread_cycle(row: Row) -> bool:
    return len(row.filled) == 1 and re.fullmatch(UNREAD_CYCLE, row.filled[0]) is not None


def is_comment(row: Row) -> bool:
    """Not so a row with a label such as #1, or with #DIV/0!, and with values beside it."""
    label = re.fullmatch(r"#\w+", row.cell(0)) and has_value(row)
    return row.cell(0).startswith("#") and not label and not re.match(FAILED_VALUE, row.cell(0))


def has_value(row: Row) -> bool:
    return any(map(is_value, row.cells))


def pattern(cell: str) -> str:
    """What labels such as S9 and S10 have in common."""
    return re.sub(r"\d+", "0", cell)


def begins_table(row: Row, below: Row, heading: list[Row], apart: bool) -> bool:
    """Whether a row of words names the columns below it, and is not data with words in it."""
    words = {word.lstrip("# ") for word in row.words} - {""}
    if len(row.words) < len(row.filled) or len(words) < max(2, len(below.filled) - 1):
        return False
    if is_comment(row):
        return any(word.lstrip("# ") in words for other in heading for word in other.words)
    pairs = list(zip(row.cells, below.cells, strict=False))
    over_values = {name for name, cell in pairs if name and is_value(cell)}
    if any(name and pattern(name) == pattern(cell) for name, cell in pairs):
        return False
    named = len(over_values) >= sum(map(is_value, below.cells)) - (len(pairs) > 3)
    return named and (apart or 2 < len(over_values) <= len(row.filled) <= len(below.filled))


@dataclass(frozen=True)
class Run:
    """Rows alike under the same names. `above` holds the rows of mere words just above them."""

    above: list[Row]
    rows: list[Row] = field(default_factory=list)

    @property
    def names(self) -> Row | None:
        width = len(self.rows[0].filled)
        fitting = (row for row in self.above if max(1, width - 2) < len(row.words) < width + 3)
        return max(fitting, key=lambda row: len(row.words), default=None)

    @property
    def weight(self) -> float:
        """Its length, though a long list of settings must not outweigh a short table."""
        last, named = self.rows[-1], self.names is not None
        keyed = last.filled[0] in last.words and len(last.filled) - len(last.words) <= 2 - named
        if named and len({row.filled[0] for row in self.rows}) < len(self.rows):
            keyed = False
        lone = len(self.rows) == 1 and not named
        return len(self.rows) * (_WEIGHT_OF_A_SETTING[named] if keyed or lone else 1)


def _step(rows: list[Row]) -> int:
    """The usual number of lines from one row to the next. More is a gap."""
    return median_low([b.line - a.line for a, b in pairwise(rows)] or [1])


def _kind(row: Row) -> tuple[int, bool]:
    return len(row.cells), is_word(row.filled[0])


def runs(rows: list[Row]) -> list[Run]:
    found: dict[tuple[str, int, bool], Run] = {}
    run, step = Run([]), _step(rows)
    heading, above, words = list[Row](), list[Row](), list[Row]()
    for row in filterfalse(is_unread_cycle, rows):
        if not has_value(row) or is_comment(row):
            words.append(row)
            continue
        gap = not run.rows or [*words[:1], row][0].line > run.rows[-1].line + step
        alike = bool(run.rows) and _kind(run.rows[-1]) == _kind(row)
        if words:
            labels = {word for other in run.rows[-30:] for word in other.words if alike}
            new = [w for w in words[-4:] if w.words and labels.isdisjoint(w.words[:3])]
            listed = run.rows and run.weight < 1 and rows[0] not in heading
            apart = bool(gap or not alike or listed or len(new) > 1)
            names = [w for w in new if begins_table(w, row, heading if alike else [w], apart)]
            if names and names[0].text not in [other.text for other in heading]:
                heading = names
            if names or not run.rows or not all(map(is_comment, new)):
                above = [w for w in words if not is_comment(w) or w in words[-4:]][-8:]
        elif gap and len(row.filled) < 4 and not alike:
            # In a narrow file, words further up than `key, value` rows are a setting too.
            keys = {pattern(other.filled[0]) for other in run.rows}
            if len(keys) == len(run.rows) and (len(keys) > 1 or rows[0] not in above):
                above = []
        key = heading[0].text if heading else "", *_kind(row)
        run, words = found.setdefault(key, Run(above)), []
        run.rows.append(row)
    return list(found.values())


def longest_run(rows: list[Row]) -> Run | None:
    """Of two as long, the later: what a table needs to be understood comes before it."""
    return max(reversed(runs(rows)), key=lambda run: run.weight, default=None)


@dataclass(frozen=True)
class Shape:
    """`live` columns have cells and `typed` ones hold values. `labels` are those of the others."""

    width: int
    live: list[int]
    typed: list[int]
    labels: dict[int, Counter[str]]
    step: int
    missing: tuple[str, ...]

    @classmethod
    def of(cls, body: list[Row], missing: tuple[str, ...]) -> "Shape":
        width = Counter(len(row.cells) for row in reversed(body)).most_common(1)[0][0]
        body = [row for row in body if len(row.cells) == width]
        # Names that hold numbers pass for the first row of the body.
        sample = body[len(body) // 3 :][-max(6, _SAMPLE_CELLS // width) :]
        live, typed = [], []
        for i, cells in enumerate(zip(*(row.cells for row in sample), strict=True)):
            live += [i] * any(cells)
            words = sum(is_word(cell) and cell not in missing for cell in cells)
            typed += [i] * (sum(map(is_value, cells)) > words)
        labels = {i: Counter(pattern(row.cells[i]) for row in body) for i in set(live) - set(typed)}
        return cls(width, live, typed, labels, _step(body), missing)

    def values(self, row: Row) -> int:
        return sum(is_value(row.cell(i)) for i in self.typed)

    def words(self, row: Row) -> list[str]:
        """The words that stand where values belong."""
        cells = map(row.cell, self.typed)
        return [cell for cell in cells if is_word(cell) and cell not in self.missing]

    def recurs(self, row: Row) -> bool:
        """Whether the row has a label that rows of the body have too."""
        own = int(self.values(row) > 0)
        return len(set(self.words(row))) < 3 and any(
            is_word(row.cell(i)) and seen[pattern(row.cell(i))] > own
            for i, seen in self.labels.items()
        )

    def is_broad(self, row: Row) -> bool:
        unnamed_index = not row.cell(0) and len(row.filled) == len(self.live) - 1
        return unnamed_index or len(row.filled) > 0.6 * len(self.live)

    def could_name(self, row: Row) -> bool:
        fits = self.is_broad(row) and len(row.cells) >= max(self.live)
        return fits and bool(self.words(row)) and not self.is_directive(row)

    def is_directive(self, row: Row) -> bool:
        """Such as `@ legend` or `ZONE I=20`, which is neither names nor data."""
        fits = len(self.live) - (not row.cells[0]) <= len(row.filled) <= self.width
        return "=" in row.cells or (not fits and bool(re.search("^@|=", " ".join(row.cells))))

    def is_plain(self, row: Row) -> bool:
        """Whether the row could be data, with no word out of place."""
        fits = len(row.cells) == self.width or self.values(row) > 1
        more_than_a_title = self.values(row) > 0 or len(row.filled) > 1 or self.width == 1
        return fits and more_than_a_title and not self.words(row)
