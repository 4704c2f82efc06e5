"""`design`: the runs of a new experiment."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from basisfit.api.inputs import seed_of
from basisfit.api.optimization import condition_texts
from basisfit.api.records import Answer
from basisfit.files import FileKind, check_replaceable, replacing
from basisfit.report.plan_text import plan_text
from basisfit.tables.options import ReadOptions
from basisfit.tables.own import names_in_untouched_workbook
from basisfit.tables.read import read_table
from basisfit.tables.table import Table
from basisfit.tables.write import table_writer
from basisfit.use.planning.factors import RUN, factors_of
from basisfit.use.planning.plan import Plan, plan


def _is_blank_sheet(factors: Sequence[str], path: Path) -> bool:
    """Tell whether a file holds numbered runs of these factors, and nothing else."""
    if path.suffix.lower() == ".xlsx" and not names_in_untouched_workbook(path):
        return False
    table = read_table(path, ReadOptions())
    first, *others = table.names
    is_numbered = np.array_equal(table.columns[0].values, np.arange(1, table.rows + 1))
    return first == RUN and is_numbered and set(others) <= set(factors) and not table.notes


def _sheet_of(factors: Sequence[str]) -> FileKind:
    """Return the kind of file that a design may replace. Any other column may be a response."""
    return FileKind("a sheet of runs of these factors", partial(_is_blank_sheet, factors))


class Design(Answer):
    """The runs of an experiment, and what is known of them beforehand.

    It prints what the `design` command says, and the keys of that command's JSON are attributes.

    Examples
    --------
    >>> import basisfit
    >>> design = basisfit.design({"temp": (130, 170), "catalyst": ["A", "B"]}, kind="factorial")
    >>> design.table().columns
    ['run', 'temp', 'catalyst']
    """

    def __init__(self, record: Plan) -> None:
        super().__init__(record, plan_text(record))

    def table(self) -> pl.DataFrame:
        """Return the sheet: the number of each run, and a column for each factor."""
        return pl.DataFrame(self.runs, infer_schema_length=None)

    def write(self, stream: IO[bytes], path: Path | None = None) -> None:
        """Write the sheet of runs to an open file.

        Parameters
        ----------
        stream : binary file
            Where to write.
        path : Path, optional
            A name whose ending chooses the format. Default: CSV.
        """
        columns = {column.name: column.to_numpy() for column in self.table()}
        table_writer(path)(stream, [(Table(()), columns)])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sheet of runs.

        Parameters
        ----------
        path : path
            A .csv, .tsv, .xlsx or .parquet file. A sheet that has results in it is never replaced.
        """
        with replacing(path, _sheet_of(self.table().columns)) as stream:
            self.write(stream, Path(path))


def design(
    factor: Mapping[str, Any] | Sequence[str],
    kind: str | None = None,
    runs: int | None = None,
    *,
    subject_to: Iterable[str] | str = (),
    model: str | None = None,
    whole: Iterable[str] | str = (),
    output: str | os.PathLike[str] | None = None,
    random_state: Any = 0,
) -> Design:
    """Plan an experiment: its runs in natural units and in random order.

    Parameters
    ----------
    factor : dict, or list of str
        Each factor's range as a pair of numbers, or its levels as a list. Texts such as
        "temp=130:170" and "catalyst=A,B" work too.
    kind : str, optional
        "screening", "factorial", "composite", "box-behnken", "optimal", "mixture" or
        "space-filling"; or more narrowly "fractional", "plackett-burman", "definitive" or
        "face-centred". By default one is chosen, and `reason` says why.
    runs : int, optional
        How many runs to make. Default: the usual number for the kind.
    subject_to : str or list of str
        Conditions that every run must meet, like "a + b <= 0.8".
    model : {"linear", "interactions", "quadratic"}, optional
        What the design must be able to estimate. Default: the most that the runs allow.
    whole : str or list of str
        Factors whose ranges hold only whole numbers.
    output : path, optional
        Also write the sheet here.
    random_state : int
        The seed of the order of the runs, and of any search.

    Returns
    -------
    Design
        With `table()`, and with `runs`, `aliases` and the other keys of `basisfit design --json`.

    Examples
    --------
    >>> import basisfit
    >>> design = basisfit.design({"temp": (130, 170), "time": (20, 40)})
    >>> design.kind, len(design.runs)
    ('composite', 13)
    """
    factors = factors_of(factor, [whole] if isinstance(whole, str) else list(whole or ()))
    if output is not None:
        table_writer(Path(output))
        check_replaceable(Path(output), _sheet_of([each.name for each in factors]))
    conditions = condition_texts(subject_to)
    seed = seed_of(random_state)
    found = Design(
        plan(factors, kind=kind, runs=runs, model=model, subject_to=conditions, seed=seed)
    )
    if output is not None:
        found.save(output)
    return found
