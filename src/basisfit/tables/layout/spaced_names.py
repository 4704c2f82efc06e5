"""Names that contain spaces, in a file whose columns are also separated by spaces."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator

from basisfit.tables.layout.splitting import GAPS, GROUP, ungrouped

# A name's parts after its words: a unit in brackets, and a simulator's case such as `@ t=1, p=2`.
_QUALIFIER = r"(?: [(\[]\S*[)\]]| [(\[][^)\]]*[)\]])?(?: @ (?:\d+: )?\S+(?:(?<=,) \S+)*)?"
# Where such a part ends a name, so that one space is enough before the next.
_AFTER_QUALIFIER = re.compile(r"( [(\[]\S*[)\]]|=\S*[^\s,]) (?![(\[@])")


def spaced_names(line: str, row: str, width: int) -> list[str] | None:
    """Split a line such as `Time (s)  Air speed` into `width` names that fit a row below it."""
    is_caption = re.match(r"\s*\w+:\s", line)
    if is_caption or '"' in line:
        return None
    marker = "".join(re.findall(r"^\s*(?:#+|%+|//|!)", line))
    # Spaces take the marker's place, so that each name stays above its column.
    bare = (" " * len(marker) + line[len(marker) :]).rstrip()
    for names in _possible_splits(bare, row, is_comment=bool(marker)):
        if len(names) == width and all(names):
            if marker:
                names[0] = f"# {names[0]}"
            return names
    return None


def _possible_splits(line: str, row: str, *, is_comment: bool) -> Iterator[list[str]]:
    """Yield the ways in which a line may split into names, the most trusted first."""
    if GROUP.search(row):
        yield ungrouped(line).split()
    elif is_comment:
        yield line.split()
    yield re.split(GAPS["aligned"], line.strip())
    if re.search(r" [(\[]", line):
        yield re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    # A name that overruns its field pushes the next ones out of their places.
    yield re.split(GAPS["aligned"], _AFTER_QUALIFIER.sub(r"\1  ", line.strip()))
    if " @ " in line:
        yield re.findall(rf"\S+{_QUALIFIER}", line)
    if "  " in line.strip():
        yield _by_position(line, row)


def _by_position(line: str, row: str) -> list[str]:
    """Return the words above each cell of a row, or nothing if they do not line up with it.

    A long name spills away from the side on which the columns are flush.
    """
    words = list(re.finditer(r"\S+", line))
    cells = list(re.finditer(r"\S+", row))
    starts = [cell.start() for cell in cells]
    ends = [cell.end() for cell in cells]
    # A comment marker may have pushed a name two places to the right.
    flush_left = sum(word.start() in starts or word.start() - 2 in starts for word in words)
    flush_right = sum(word.end() in ends for word in words)
    if max(flush_left, flush_right) < len(cells) / 2:
        return []
    names: list[list[str]] = [[] for _ in cells]
    for word in words:
        if flush_right > flush_left:
            column = min(bisect_left(ends, word.end()), len(cells) - 1)
        else:
            column = max(bisect(starts, word.start()) - 1, 0)
        names[column].append(word[0])
    return [" ".join(name) for name in names]
