"""Numbers as people write them: decimal commas, thousands marks, currencies, brackets."""

import numpy as np
import polars as pl

from basisfit.arrays import Floats, Ints
from basisfit.tables.cells.spellings import BELOW, LIMIT_SIGN, UNIT

SYMBOL = rf" {UNIT}$|[$€£¥₹%]|°[CF]?"
# By decimal mark, the characters that may group thousands.
_THOUSANDS = {".": ", '", ",": ". '"}


def plain_numbers(text: pl.Series, decimal: str, thousands: str | None = None) -> pl.Series:
    """Return each cell as a program would write it, with all its digits, or null if no number."""
    # With a decimal comma, a point is replaced by something that no number contains.
    quick = text if decimal == "." else text.str.replace_many([".", ","], ["!", "."])
    plain = pl.select(pl.when(quick.cast(pl.Float64, strict=False).is_finite()).then(quick))
    result = plain.to_series()
    if result.null_count() == text.null_count():
        return result
    # A number with the other decimal mark needs no closer look, and whole files are made of them.
    other_style = text.str.contains(r"^-?[0-9]+[.,](?:[0-9]{1,2}|[0-9]{4,})$")
    rest = (result.is_null() & ~other_style & text.str.contains(r"^[^:]*\d[^:]*$")).arg_true()
    if rest.is_empty():
        return result
    return result.scatter(rest, _without_decoration(text.gather(rest), decimal, thousands))


def _without_decoration(text: pl.Series, decimal: str, thousands: str | None) -> pl.Series:
    """Return numbers without units, brackets or thousands marks, and null for other cells."""
    marks = _THOUSANDS[decimal] if thousands is None else thousands
    bare = (
        text.str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(rf" ?(?:{SYMBOL}) ?", "")
        .str.replace(r"^\(([^-+]+)\)$", "-$1")
        .str.replace(r"^([^-+]+)-$", "-$1")
        .str.replace(r"^([-+]) ", "$1")
        .str.replace(r"[dD]([-+][0-9]+)$", "e$1")
        # Fortran drops the letter to make room for a third digit of the exponent.
        .str.replace(r"^([-+]?[0-9]?\.[0-9]{3,})([-+][1-3][0-9]{2})$", "${1}e$2")
    )
    # Groups of two before the last group of three are the Indian style.
    grouped = "".join(rf"|[1-9][0-9]{{0,2}}(?:[{m}][0-9]{{2,3}})*[{m}][0-9]{{3}}" for m in marks)
    is_number = bare.str.contains(rf"^[-+]?(?:[0-9]*{grouped})(?:[{decimal}][0-9]*)?(?:[eE].+)?$")
    if marks:
        bare = bare.str.replace_all(f"[{marks}]", "")
    bare = bare.str.replace(",", ".", literal=True)
    is_number &= bare.cast(pl.Float64, strict=False).is_finite()
    return pl.select(pl.when(is_number).then(bare)).to_series()


def limit_texts(text: pl.Series) -> pl.Series:
    """Return what follows the sign in cells such as <0.05, and null for all other cells."""
    return text.str.extract(rf"^{LIMIT_SIGN}(.+)$")


def limit_sides(text: pl.Series) -> Ints:
    """Return -1 for each cell that starts with a sign such as <, and +1 for the others."""
    return np.where(text.str.contains(f"^[{BELOW}]").fill_null(False).to_numpy(), -1, 1)


def symbols(text: pl.Series) -> pl.Series:
    """Return the currency sign or unit in each cell, or null."""
    return text.str.normalize("NFKC").str.extract(SYMBOL, 0).str.strip_chars()


def floats(plain: pl.Series) -> Floats:
    """Return the cells as a writable array, with NaN for whatever is not a finite number."""
    values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    values[np.isinf(values)] = np.nan
    return values


def number_text(values: Floats) -> pl.Series:
    """Return the shortest text that reads back as each value, and null for NaN."""
    return pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")


def clock_seconds(text: pl.Series) -> Floats:
    """Return times of day and durations, such as 14:30 or 2:30:15 PM, in seconds."""
    parts = text.str.extract_groups(
        r"(?i)^(?<minus>-)?(?<h>[0-9]+):(?<m>[0-5][0-9])"
        r"(?::(?<s>[0-5][0-9](?:[.,][0-9]+)?))? ?(?<half>[ap]m)?$"
    ).struct.unnest()
    hours = pl.col("h").cast(pl.Float64)
    afternoon = pl.col("half").str.to_lowercase() == "pm"
    half_day_start = pl.when(afternoon).then(12).otherwise(0)
    hours = pl.when(pl.col("half").is_null()).then(hours).otherwise(hours % 12 + half_day_start)
    seconds = pl.col("s").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    total = 3600 * hours + 60 * pl.col("m").cast(pl.Float64) + seconds
    signed = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    return floats(parts.select(signed).to_series())
