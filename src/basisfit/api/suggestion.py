"""`suggest`: the next runs of an experiment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from basisfit.api.inputs import seed_of
from basisfit.api.optimization import input_options
from basisfit.api.options import Given, as_estimator_keyword, checked_options
from basisfit.api.rows_like import rows_like
from basisfit.api.sources import Rows, rows_of
from basisfit.data.dataset import Dataset
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError, errors_spelled
from basisfit.files import check_destination
from basisfit.messages import Note, Option
from basisfit.tables.cells.convert import plain_cells
from basisfit.tables.table import Table
from basisfit.use.limits import InputOptions
from basisfit.use.next_runs import next_runs


def _only_dataset(rows: Rows) -> Dataset:
    data, *others = rows.datasets
    if others:
        raise InputError(
            f"Runs are suggested for one target, but {len(rows.datasets)} are given. Give one, "
            "and leave out the others with ",
            Option("ignore", [other.target for other in others]),
            code="several-targets",
        )
    return data


@dataclass(frozen=True, eq=False)
class RunSheet:
    """Suggested runs: a table of their `inputs`, and the columns that are `added` to it."""

    inputs: Table
    added: dict[str, Any]
    notes: list[Note]

    def write(self, output: Path | None) -> None:
        """Write the table to a file, or as CSV to standard output."""
        from basisfit.api.writing import write_table

        write_table(output, [(self.inputs, self.added)])

    def to_dict(self) -> dict[str, Any]:
        """Return what `basisfit suggest --json` prints."""
        cells = {column.name: plain_cells(column) for column in self.inputs.columns}
        cells |= {name: values.tolist() for name, values in self.added.items()}
        runs = zip(*cells.values(), strict=True)
        return {"runs": [dict(zip(cells, run, strict=True)) for run in runs]}


def run_sheet(
    table: str,
    target: str,
    options: Given,
    runs: int,
    goal: str,
    inputs: InputOptions,
    seed: int,
    output: Path | None,
) -> RunSheet:
    """Suggest runs for the table in a file. An `output` that would lose data is refused first."""
    from basisfit.api.writing import check_output_of_runs, freely_named

    if output:
        check_destination(output, table)
        check_output_of_runs(output, target)
    rows = rows_of(table, target, FitSpec(**checked_options(options)))
    data = _only_dataset(rows)
    found = next_runs(data, runs, goal, inputs, seed)
    columns = found.columns(data.schema, rows.table)
    planned = Table(tuple(column for column in columns if column.valid))
    answers = {"prediction": found.prediction, "lower": found.lower, "upper": found.upper}
    added, renamed = freely_named(answers, planned)
    return RunSheet(planned, added, [*data.notes, *renamed, *found.notes])


def suggest(
    X: Any,
    y: Any,
    runs: int = 5,
    goal: str = "explore",
    within: Mapping[str, tuple[Any, Any]] | None = None,
    random_state: Any = 0,
    *,
    fix: Mapping[str, Any] | None = None,
    whole: Mapping[str, bool] | None = None,
    continuous: Iterable[str] | str = (),
    subject_to: Iterable[str] | str = (),
) -> Any:
    """Suggest the next runs of an experiment or a simulator.

    Parameters
    ----------
    X : array, frame or dict
        The inputs of the runs so far.
    y : array
        Their results.
    runs : int
        How many runs to suggest.
    goal : {"explore", "minimize", "maximize"}
        Whether to lower the uncertainty most, or to look for the best result.
    within : dict from name to (low, high)
        The range to search, for some inputs. Otherwise runs stay in the region that X covers.
    random_state : int
        The seed of the search.
    fix : dict
        Inputs to hold at a value, by name.
    whole : dict from name to bool
        Which inputs are counts, where the rows mislead.
    continuous : str or list of str
        Inputs that are no counts, though their rows are whole.
    subject_to : str or list of str
        Conditions on the inputs, like "a + b <= 0.8".

    Returns
    -------
    array, frame or dict
        The inputs of the new runs, in the form of X.

    Examples
    --------
    >>> import basisfit
    >>> X = [[0.0], [0.1], [0.2], [0.8], [0.9], [1.0]]
    >>> basisfit.suggest(X, [0.0, 0.6, 0.9, -1.0, -0.8, -0.3], runs=1).round(1)
    array([[0.5]])
    """
    with errors_spelled(as_estimator_keyword):
        rows = rows_of(X, y, FitSpec())
        data = _only_dataset(rows)
        inputs = input_options(fix, within, whole, subject_to, continuous)
        found = next_runs(data, runs, goal, inputs, seed_of(random_state))
    return rows_like(X, rows.table.columns, found.columns(data.schema, rows.table))
