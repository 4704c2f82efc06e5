"""Dates as people write them, to seconds since 1970. A time without a zone counts as UTC."""

import numpy as np
import polars as pl

from basisfit.arrays import Floats
from basisfit.tables.cells.numerals import clock_seconds, floats

_SECONDS_PER_DAY = 86_400
# The mean of the Gregorian calendar.
_DAYS_PER_YEAR = 365.2425

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": "9"} | {
    name: str(number)
    for number, month in enumerate(_MONTHS.split(), 1)
    for name in (month, month[:3])
}
# A day, with any weekday before it and any time and zone after it.
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<day>.+?)"
    r"(?:(?:,? +|[t_])(?<clock>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[ap]m)?)"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)
_DAY = r"(?<d>[0-9]{1,2})"
_MONTH = r"(?<m>[0-9]{1,2})"
_MONTH_NAME = r"(?<m>[a-z]{3,9})\.?"
_FULL_YEAR = r"(?<y>[12][0-9]{3})"
_YEAR = r"(?<y>[12][0-9]{3}|[0-9]{2})"
# These read alike in every order. A form with an empty day means the first of the month.
_CLEAR_FORMS = (
    rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH_NAME}[-/, ]*{_YEAR}",
    rf"{_MONTH_NAME}[- ]{_DAY}(?:st|nd|rd|th)?(?:, ?|[- ]){_YEAR}",
    rf"{_FULL_YEAR}[-/ ]{_MONTH_NAME}[-/ ]{_DAY}",
    rf"{_FULL_YEAR}年{_MONTH}月{_DAY}日",
    rf"{_FULL_YEAR}[-/](?<m>[0-9]{{2}})(?<d>)",
    rf"{_MONTH_NAME}[- ]{_FULL_YEAR}(?<d>)",
    rf"(?<m>[0-9]{{2}})/{_FULL_YEAR}(?<d>)",
)
# With points, a short year needs two-digit days and months: 1.2.10 is a version number.
_ORDERED_FORMS = {
    "dmy": (
        rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
        rf"{_DAY}\. ?{_MONTH}\. ?{_FULL_YEAR}",
        r"(?<d>[0-9]{2})\.(?<m>[0-9]{2})\.(?<y>[0-9]{2})",
    ),
    "mdy": (rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}", rf"{_MONTH}\.{_DAY}\.{_FULL_YEAR}"),
    "ymd": (r"(?<y>[0-9]{2})[-/.](?<m>[0-9]{2})[-/.](?<d>[0-9]{2})",),
}
# A quick test that every date passes, and that spares most other cells the forms above.
_CANDIDATE = r"(?i)[0-9][-/.年] ?[0-9]+[-/.月] ?[0-9]|[0-9]{4}[-/]|/[0-9]{4}|[a-z]{3}.*[0-9]{2}"


def year_of(seconds: Floats) -> Floats:
    """Return seconds since 1970 as years with a fraction."""
    return 1970 + seconds / (_DAYS_PER_YEAR * _SECONDS_PER_DAY)


def middle_year(seconds: Floats) -> int:
    """Return the year from 1950 to 2049 about which dates of unknown centuries lie closest."""
    years = np.unique(year_of(seconds[~np.isnan(seconds)]) % 100)
    if not len(years):
        return 2000
    # On a circle of 100 years, the middle of the dates is opposite that of their widest gap.
    gaps = np.diff(years, append=years[0] + 100)
    return 1950 + int(years[gaps.argmax()] + gaps.max() / 2) % 100


def date_seconds(text: pl.Series, orders: tuple[str, ...], middle: int = 2000) -> dict[str, Floats]:
    """Return the cells as read in each of `orders`, with NaN where that gives no real date.

    A year of two digits is the one nearest to `middle`.
    """
    seconds = {order: np.full(len(text), np.nan) for order in orders}
    rows = text.str.contains(_CANDIDATE).arg_true()
    if rows.is_empty():
        return seconds
    parts = text.gather(rows).str.to_lowercase().str.extract_groups(_STAMP).struct.unnest()
    time = clock_seconds(parts["clock"].fill_null("0:00")) - _zone_seconds(parts)
    # Stamps share their days, so each distinct day is parsed once.
    day = parts["day"].fill_null("")
    days = day.unique().sort()
    which = days.search_sorted(day).to_numpy()
    clear = _midnights(days, _CLEAR_FORMS, np.full(len(days), np.nan), middle)
    for order in orders:
        midnights = _midnights(days, _ORDERED_FORMS[order], clear.copy(), middle)
        seconds[order][rows.to_numpy()] = midnights[which] + time
    return seconds


def _zone_seconds(parts: pl.DataFrame) -> Floats:
    """Return how far each stamp's zone is ahead of UTC."""
    hours, minutes = (pl.col(name).cast(pl.Float64).fill_null(0) for name in ("hours", "minutes"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return floats(parts.select(sign * (3600 * hours + 60 * minutes)).to_series())


def _midnights(days: pl.Series, forms: tuple[str, ...], seconds: Floats, middle: int) -> Floats:
    """Fill the gaps in `seconds` from the first of `forms` that fits each day."""
    year = pl.col("y").cast(pl.Int32)
    year = pl.when(year < 100).then(middle - 49 + (year - middle + 49) % 100).otherwise(year)
    iso = pl.format(
        "{}-{}-{}", year, pl.col("m").replace(_MONTH_NUMBERS), pl.col("d").replace("", "1")
    )
    for form in forms:
        if not np.isnan(seconds).any():
            break
        if not days.str.contains(f"^{form}$").any():
            continue
        parts = days.str.extract_groups(f"^{form}$").struct.unnest()
        found = parts.select(iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32))
        seconds = np.where(np.isnan(seconds), _SECONDS_PER_DAY * floats(found.to_series()), seconds)
    return seconds
