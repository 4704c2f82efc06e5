"""Recognising a table that basisfit wrote, by the columns that it adds at the right."""

import bz2
import csv
import gzip
import lzma
import re
from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from basisfit.files import FileKind

SHEET = "predictions"
PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}

# The last columns that each command writes. Derivatives may follow those of `predict`.
_ENDINGS = (
    ("prediction", "outside"),
    ("prediction", "outside", "lower", "upper"),
    ("prediction", "lower", "upper"),
    ("lower", "upper", "outside", "remark"),
    ("rows", "residual_sd", "r2", "reason"),
)
# A longer first line is no heading of ours, and need not be read to its end.
_MOST_HEADING_BYTES = 2**20


def _unnumbered(name: str) -> str:
    """Return a name without the number that keeps it apart from a user's column."""
    return re.sub(r"_\d+$", "", name)


def added_columns(names: Sequence[str]) -> tuple[str, ...]:
    """Return the last of a table's column names if a command adds such columns, or else ()."""
    inputs = {name.strip().casefold() for name in names}
    end = len(names)
    while end and names[end - 1].startswith("d_"):
        by = names[end - 1].removeprefix("d_").casefold()
        if by not in inputs and _unnumbered(by) not in inputs:
            break
        end -= 1
    for ending in _ENDINGS:
        start = end - len(ending)
        if start >= 0 and tuple(map(_unnumbered, names[start:end])) == ending:
            return tuple(names[start:])
    return ()


def _is_whole(names: Sequence[str], rows: pl.LazyFrame) -> bool:
    """Tell whether a table ends in our columns, and no row has been typed in without them."""
    added = added_columns(names)
    for position, name in enumerate(added, len(names) - len(added)):
        if _unnumbered(name) == "outside":
            flags = pl.nth(position).cast(pl.String).is_in(["true", "false"]).fill_null(False)
            return bool(rows.select(flags.all()).collect().item())
    return bool(added)


def _names_in_text(path: Path) -> list[str]:
    packer = PACKERS.get(path.suffix.lower())
    with packer.open(path) if packer else path.open("rb") as stream:
        start = stream.read(_MOST_HEADING_BYTES).decode("utf-8-sig", errors="replace")
    return next(csv.reader(start.splitlines(keepends=True), delimiter=_separator(path)), [])


def _format_ending(path: Path) -> str:
    unpacked = path.with_suffix("") if path.suffix.lower() in PACKERS else path
    return unpacked.suffix.lower()


def _separator(path: Path) -> str:
    return "\t" if _format_ending(path) == ".tsv" else ","


def _unpacked(path: Path) -> Any:
    """Return what Polars can scan: a plain file's path, or a packed file's content."""
    packer = PACKERS.get(path.suffix.lower())
    return packer.decompress(path.read_bytes()) if packer else path.absolute()


def names_in_untouched_workbook(path: Path) -> list[str]:
    """Return the column names of a workbook of ours, or [] if another program has saved it."""
    from openpyxl import load_workbook

    content = _unpacked(path)
    stream = BytesIO(content if isinstance(content, bytes) else path.read_bytes())
    with closing(load_workbook(stream, read_only=True)) as book:
        # We write rows as a stream, so the sheet states no size. Saving it again adds one.
        if book.sheetnames != [SHEET] or book[SHEET].max_row is not None:
            return []
        return [str(cell or "") for cell in next(book[SHEET].iter_rows(values_only=True), ())]


def names_if_own(path: Path) -> list[str]:
    """Return the column names of a table that basisfit wrote, or [] for any other table."""
    ending = _format_ending(path)
    if ending == ".xlsx":
        names = names_in_untouched_workbook(path)
        return names if added_columns(names) else []
    if ending in (".parquet", ".pq"):
        rows = pl.scan_parquet(_unpacked(path), glob=False)
        names = rows.collect_schema().names()
    else:
        names = _names_in_text(path)
        if not added_columns(names):
            return []
        separator = _separator(path)
        rows = pl.scan_csv(_unpacked(path), separator=separator, infer_schema=False, glob=False)
    return names if _is_whole(names, rows) else []


TABLE = FileKind("a table of results", lambda path: bool(names_if_own(path)))
