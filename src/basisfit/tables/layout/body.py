"""Finding the body of a table, which is the longest run of rows that are alike."""

import re
from dataclasses import dataclass, field
from itertools import filterfalse, pairwise
from statistics import median_low

from basisfit.tables.cells.spellings import FAILED_VALUE, is_limit, is_value, is_word
from basisfit.tables.layout.grid import Row

# A row of `key, value` is probably a setting, and counts for little towards the length of a run.
_WEIGHT_OF_SETTING = 0.01
# It counts for more below a row that could be its names.
_WEIGHT_OF_NAMED_SETTING = 0.2
# A row of names may have this many words more or fewer than the data have cells.
_NAME_COUNT_TOLERANCE = 2
# Names stand among this many rows just above the data; the others may be units or rules.
MAX_HEADING_ROWS = 4
# A run remembers this many of the rows of words above it, among which its names are sought.
_MAX_ROWS_ABOVE = 8
# A row of words is data if one of its first few is a label in this many rows before it.
_RECENT_ROWS = 30
_LEADING_WORDS = 3
# Rows of up to this many cells look like a setting: a key, a value and perhaps a unit.
_MAX_SETTING_CELLS = 3
# A plate reader writes this time, and nothing else, for each cycle that it did not get to read.
UNREAD_CYCLE = r"00?:00:00"


def is_unread_cycle(row: Row) -> bool:
    return len(row.filled) == 1 and re.fullmatch(UNREAD_CYCLE, row.filled[0]) is not None


def is_comment(row: Row) -> bool:
    """Tell whether a row starts with a # that begins neither a label, like #1, nor #DIV/0!."""
    first = row.cell(0)
    if not first.startswith("#") or re.match(FAILED_VALUE, first):
        return False
    is_label = re.fullmatch(r"#\w+", first) is not None and has_value(row)
    return not is_label


def has_value(row: Row) -> bool:
    return any(map(is_value, row.cells)) or any(map(is_limit, row.cells))


def pattern(cell: str) -> str:
    """Return what labels such as S9 and S10 have in common."""
    return re.sub(r"\d+", "0", cell)


def begins_table(row: Row, below: Row, heading: list[Row], *, apart: bool) -> bool:
    """Tell whether a row of words names the columns below it, and is not data with words in it.

    A comment does so only if it shares a word with the earlier `heading`. Less evidence is needed
    if the row stands `apart` from the data above it.
    """
    words = {word.lstrip("# ") for word in row.words} - {""}
    if len(row.words) < len(row.filled) or len(words) < max(2, len(below.filled) - 1):
        return False
    if is_comment(row):
        return any(word.lstrip("# ") in words for other in heading for word in other.words)
    pairs = list(zip(row.cells, below.cells, strict=False))
    if any(name and pattern(name) == pattern(cell) for name, cell in pairs):
        return False
    names_of_values = {name for name, cell in pairs if name and is_value(cell)}
    unnamed_values = sum(map(is_value, below.cells)) - len(names_of_values)
    allowed_unnamed = 1 if len(pairs) > _MAX_SETTING_CELLS else 0
    if unnamed_values > allowed_unnamed:
        return False
    return apart or 2 < len(names_of_values) <= len(row.filled) <= len(below.filled)


@dataclass(frozen=True)
class Run:
    """Rows alike under the same names. `above` holds the rows of mere words just above them."""

    above: list[Row]
    rows: list[Row] = field(default_factory=list)

    @property
    def names(self) -> Row | None:
        """The row above that has most words, of those with about one word for each column."""
        width = len(self.rows[0].filled)
        fewest = max(1, width - _NAME_COUNT_TOLERANCE)
        most = width + _NAME_COUNT_TOLERANCE
        fitting = (row for row in self.above if fewest < len(row.words) <= most)
        return max(fitting, key=lambda row: len(row.words), default=None)

    @property
    def weight(self) -> float:
        """The run's length, discounted so that a long list of settings loses to a short table."""
        if self.names is None:
            is_settings = len(self.rows) == 1 or self._ends_in_setting(max_values=2)
            return len(self.rows) * (_WEIGHT_OF_SETTING if is_settings else 1)
        keys_differ = len({row.filled[0] for row in self.rows}) == len(self.rows)
        is_settings = keys_differ and self._ends_in_setting(max_values=1)
        return len(self.rows) * (_WEIGHT_OF_NAMED_SETTING if is_settings else 1)

    def _ends_in_setting(self, *, max_values: int) -> bool:
        last = self.rows[-1]
        return last.filled[0] in last.words and len(last.filled) - len(last.words) <= max_values


def usual_step(rows: list[Row]) -> int:
    """Return the usual number of lines from one row to the next. More is a gap."""
    return median_low([below.line - row.line for row, below in pairwise(rows)] or [1])


def _outline(row: Row) -> tuple[int, bool]:
    """Return what the rows of one run share: their width, and whether they start with a word."""
    return len(row.cells), is_word(row.filled[0])


class _RunFinder:
    """A pass down the rows that sorts those with values into runs, by heading and outline."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.step = usual_step(rows)
        # The run of the latest row with values.
        self.run = Run([])
        # The latest rows that were taken for names.
        self.heading: list[Row] = []
        # The rows of words that a new run would have above it.
        self.above: list[Row] = []

    def find(self) -> list[Run]:
        found: dict[tuple[str, int, bool], Run] = {}
        word_rows: list[Row] = []
        for row in filterfalse(is_unread_cycle, self.rows):
            if not has_value(row) or is_comment(row):
                word_rows.append(row)
                continue
            if word_rows:
                self._take_words(word_rows, row)
            elif self._follows_settings(row):
                self.above = []
            heading_text = self.heading[0].text if self.heading else ""
            self.run = found.setdefault((heading_text, *_outline(row)), Run(self.above))
            self.run.rows.append(row)
            word_rows = []
        return list(found.values())

    def _is_after_gap(self, row: Row) -> bool:
        return not self.run.rows or row.line > self.run.rows[-1].line + self.step

    def _is_like_run(self, row: Row) -> bool:
        return bool(self.run.rows) and _outline(self.run.rows[-1]) == _outline(row)

    def _take_words(self, word_rows: list[Row], below: Row) -> None:
        """Look for a new heading in the rows of words that stand above a row with values."""
        is_alike = self._is_like_run(below)
        labels: set[str] = set()
        if is_alike:
            labels = {word for row in self.run.rows[-_RECENT_ROWS:] for word in row.words}
        nearest = word_rows[-MAX_HEADING_ROWS:]
        candidates = [
            row for row in nearest if row.words and labels.isdisjoint(row.words[:_LEADING_WORDS])
        ]
        apart = (
            self._is_after_gap(word_rows[0])
            or not is_alike
            or self._is_in_preamble()
            or len(candidates) > 1
        )
        names = [
            row
            for row in candidates
            if begins_table(row, below, self.heading if is_alike else [row], apart=apart)
        ]
        if names and names[0].text not in [row.text for row in self.heading]:
            self.heading = names
        if names or not self.run.rows or not all(map(is_comment, candidates)):
            kept = [row for row in word_rows if not is_comment(row) or row in nearest]
            self.above = kept[-_MAX_ROWS_ABOVE:]

    def _is_in_preamble(self) -> bool:
        """Tell whether the latest run is a few settings, and not the start of the file's table."""
        return self.run.weight < 1 and self.rows[0] not in self.heading

    def _follows_settings(self, row: Row) -> bool:
        """Tell whether a row starts a narrow table below rows of `key, value`.

        The words above those rows are then a setting too, and not the names of this table.
        """
        is_narrow = len(row.filled) <= _MAX_SETTING_CELLS
        if not is_narrow or not self._is_after_gap(row) or self._is_like_run(row):
            return False
        keys = {pattern(other.filled[0]) for other in self.run.rows}
        keys_differ = len(keys) == len(self.run.rows)
        return keys_differ and (len(keys) > 1 or self.rows[0] not in self.above)


def runs(rows: list[Row]) -> list[Run]:
    """Return the runs among rows that are not blank, in the order in which they start."""
    return _RunFinder(rows).find()


def longest_run(rows: list[Row]) -> Run | None:
    """Return the run of most weight. Of two alike it is the later, as preambles come first."""
    return max(reversed(runs(rows)), key=lambda run: run.weight, default=None)
