"""Keeping a table that looks like basisfit's output but holds the user's measurements.

A table of predictions cannot carry a mark. Users type results into one and fit to it, so its
columns alone do not show that it may be replaced.
"""

from pathlib import Path

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.model.model import ModelRecord
from basisfit.tables.naming import matching_names
from basisfit.tables.options import ReadOptions
from basisfit.tables.own import added_columns, names_if_own
from basisfit.tables.read import read_table
from basisfit.tables.table import Table

# A frame may have held the file's numbers in single precision.
_RELATIVE_TOLERANCE = 2e-7


def _share_found(wanted: Floats, values: Floats) -> float:
    """Return the share of the wanted numbers that occur among the values."""
    ordered, slack = np.sort(values), _RELATIVE_TOLERANCE * np.abs(wanted)
    first = np.searchsorted(ordered, wanted - slack, "left")
    last = np.searchsorted(ordered, wanted + slack, "right")
    return float(np.mean(last > first))


def _measured_columns(model: ModelRecord, table: Table) -> list[Floats]:
    """Return the target's column or, if it has another name, every column that it could be."""
    if found := matching_names(model.target, table.names):
        return [table.columns[i].values for i in found]
    others = {*model.schema.names, *added_columns(table.names)}
    return [c.values for c in table.columns if c.kind == "number" and c.name not in others]


def _known_targets(model: ModelRecord) -> Floats:
    """Return values that the target had in fitting. A file of version 1 keeps none."""
    if model.fingerprint.target_sample:
        return np.array(model.fingerprint.target_sample)
    held_out = model.provenance.held_out
    return np.unique(held_out.measured) if held_out else np.empty(0)


def _holds_fitted_rows(model: ModelRecord, table: Table) -> bool:
    """Tell whether a table has the model's rows, though some may be added, deleted or corrected."""
    columns, targets = _measured_columns(model, table), _known_targets(model)
    if len(targets):
        return any(_share_found(targets, values) > 0.5 for values in columns)
    if not any(np.isfinite(values).sum() >= model.provenance.rows for values in columns):
        return False
    ranges = [np.array(bounds.seen) for bounds in model.support.bounds if bounds.codes is None]
    return all(any(_share_found(ends, c.values) == 1 for c in table.columns) for ends in ranges)


def _is_made_from(earlier: Table, source: Table | None, model: ModelRecord) -> bool:
    """Tell whether an earlier output has no measurement or column that its source lacks."""
    if source is None or source.rows < earlier.rows or not _holds_fitted_rows(model, source):
        return False
    own_names = earlier.names[: -len(added_columns(earlier.names))]
    # A table of readings also gains the input that was found, beside any empty one of that name.
    return len(set(own_names) - set(source.names)) <= ("remark" in added_columns(earlier.names))


def _was_filled_in(earlier: Table, source: Table | None, model: ModelRecord) -> bool:
    """Tell whether an earlier output has the source's inputs, with targets that it lacks."""
    if source is None or source.rows != earlier.rows:
        return False
    shared = [name for name in model.schema.names if name in earlier.names and name in source.names]
    if not shared or not matching_names(model.target, earlier.names):
        return False
    for name in shared:
        before, now = earlier.column(name).values, source.column(name).values
        if not np.array_equal(before, now, equal_nan=True):
            return False
    given = source.column(model.target).valid if matching_names(model.target, source.names) else 0
    return earlier.column(model.target).valid > given


def _refusal(output: Path, contents: str) -> InputError:
    return InputError(
        f"Cannot replace {output}, which holds {contents}. Choose another name, or move or delete "
        "that file yourself.",
        code="foreign-file",
    )


def check_no_results(output: Path, target: str) -> None:
    """Refuse to write suggested runs over a table in which the target has been entered."""
    if matching_names(target, names_if_own(output)):
        raise _refusal(output, f"measurements of {target!r}")


def check_not_fitted(output: Path, model: ModelRecord, source: str, reading: ReadOptions) -> None:
    """Refuse to replace the table that a model was fitted to, or one with results typed in."""
    names = names_if_own(output)
    fitted_ending = model.fingerprint.added_columns
    may_be_fitted = fitted_ending in (None, added_columns(names))
    if not (may_be_fitted or matching_names(model.target, names)):
        return
    earlier = read_table(output, ReadOptions(missing=reading.missing), strict=False)
    is_fitted = may_be_fitted and _holds_fitted_rows(model, earlier)
    if not (is_fitted or matching_names(model.target, names)):
        return
    # A pipe can be read only once, and the command still needs it.
    given = read_table(source, reading, strict=False) if Path(source).is_file() else None
    # Where the model does not know its table's columns, this may be a copy that a command made.
    if is_fitted and not (fitted_ending is None and _is_made_from(earlier, given, model)):
        raise _refusal(output, "the measurements that the model was fitted to")
    if _was_filled_in(earlier, given, model) and not _holds_fitted_rows(model, earlier):
        raise _refusal(output, f"measurements of {model.target!r} that {source} lacks")
