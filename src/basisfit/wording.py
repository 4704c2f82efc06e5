"""Numbers, lists and users' text as they appear in any message, table or figure."""

from collections.abc import Sequence

# A message names this many examples of a fault, and counts the rest.
EXAMPLES_SHOWN = 3

# A message names this many rows, and counts the rest.
_MAX_ROWS_NAMED = 8


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[object], total: int | None = None) -> str:
    """Return the first few of `items`, which are themselves the first of `total`."""
    shown = items[:EXAMPLES_SHOWN]
    text = ", ".join(str(item) for item in shown)
    more = (total or len(items)) - len(shown)
    return f"{text} and {more:,} more" if more else text


def rows_listed(lines: Sequence[int], line_word: str) -> str:
    """Return some rows of a table as a message names them, such as "lines 4, 9"."""
    lines = sorted(set(lines))
    noun = f"{line_word}s" if len(lines) > 1 else line_word
    text = f"{noun} {', '.join(map(str, lines[:_MAX_ROWS_NAMED]))}"
    more = len(lines) - _MAX_ROWS_NAMED
    return f"{text} and {more:,} more" if more > 0 else text


def joined_by_and(names: Sequence[str], most: int | None = None) -> str:
    """Return "a, b and c". Of far more than `most` names, the later ones are only counted."""
    if most is not None and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def percentage(share: float) -> str:
    """Return a share as a percentage in two digits, or in more where that would round to 100%."""
    percent = 100 * share
    if 99.5 <= percent < 100:
        return f"{min(percent, 99.99):.2f}%"
    return f"{figure(percent, 2)}%"


def printable(text: str) -> str:
    """Spell out the control characters in a user's text, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def figure(value: float | None, digits: int = 3) -> str:
    """Return `digits` significant digits, without an exponent where a plain number is short."""
    if value is None:
        return "-"
    if value == 0:
        return "0"
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:.0f}"
    text = f"{value:#.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").removesuffix(".")
