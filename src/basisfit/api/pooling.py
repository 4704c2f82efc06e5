"""Looking in a fit's table for labels that the model passes over, though they matter."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit.api.sources import Rows
from basisfit.arrays import Floats, Ints
from basisfit.data.roles import usable_rows
from basisfit.fitting.fit import Fitted
from basisfit.inference.pooling import MIN_SETTINGS_PER_CURVE, Pooled, pooling_notes
from basisfit.model.model import ModelRecord
from basisfit.seeds import generator
from basisfit.tables.naming import split_names
from basisfit.tables.table import Column

# This many rows show any plain difference, and bound the time of the test.
_MAX_ROWS = 20_000
# This many rows show whether the prediction depends on a column.
_ROWS_TO_PROBE = 200


def _may_label_curves(column: Column) -> bool:
    """Tell whether a column holds labels, dates or whole numbers, each of which recurs."""
    values = column.values[~np.isnan(column.values)]
    if column.kind == "number" and (values % 1).any():
        return False
    return 1 < len(np.unique(values)) <= len(values) / MIN_SETTINGS_PER_CURVE


def _inputs_that_matter(model: ModelRecord, x: Floats) -> list[int]:
    """Return the columns of `x` that change the prediction. A law may leave some of them idle."""
    probes = x[:_ROWS_TO_PROBE]
    predicted = model.predict(probes)
    found = []
    for position, column in enumerate(model.schema.columns):
        if not column.used:
            continue
        moved = probes.copy()
        moved[:, position] = np.roll(probes[:, position], 1)
        if not np.array_equal(model.predict(moved), predicted, equal_nan=True):
            found.append(position)
    return found


def _weighted_residuals(fitted: Fitted, rows: Rows, chosen: Ints, predicted: Floats) -> Floats:
    """Return the residuals of some rows of the table, on the scale on which they were fitted."""
    extras = rows.roles.extras
    target = rows.roles.targets[0]
    y = target.values[chosen]
    weights: Floats = np.ones(len(chosen))
    if extras.trials is not None:
        weights = extras.trials.values[chosen]
        y = y / weights
    if extras.weights is not None:
        weights = weights * extras.weights.values[chosen]
    if extras.sigma is not None:
        weights = weights / extras.sigma.values[chosen] ** 2
    residuals: Floats
    if link := fitted.model.output.link:
        residuals = link.encode(y) - link.encode(predicted)
    else:
        residuals = fitted.fit.data.source.likelihood.residuals(y, predicted)[0]
    if target.censoring is not None:
        # A curve that is beyond a row's limit agrees with that row.
        residuals = np.where(target.censoring[chosen] * (predicted - y) > 0, 0.0, residuals)
    return np.asarray(residuals * np.sqrt(weights))


def with_pooling_note(fitted: Fitted, rows: Rows) -> Fitted:
    """Return a fit with a note, if labels that it does not use part the rows into unlike curves."""
    model = fitted.model
    table = rows.table
    target = rows.roles.targets[0]
    ignored = [table.column(name) for name in split_names(fitted.rows.spec.ignore, table.names)]
    taken = (target, *rows.roles.extras.of_noise, *ignored)
    labels = [c for c in table.columns if c not in taken and _may_label_curves(c)]
    if not labels:
        return fitted
    usable = np.flatnonzero(usable_rows(target, rows.roles.extras))
    chosen = generator("pooling").permutation(usable)[:_MAX_ROWS]
    inputs = replace(table, columns=tuple(c for c in table.columns if c.name in model.schema.names))
    x = model.schema.matrix(inputs)[chosen]
    with np.errstate(all="ignore"):
        mattering = _inputs_that_matter(model, x)
        in_use = {model.schema.names[position] for position in mattering}
        labels = [column for column in labels if column.name not in in_use]
        # Curves that cancel each other leave a model that depends on nothing.
        numeric = [j for j in fitted.rows.numeric if j in mattering] or fitted.rows.numeric
        if not labels or not numeric:
            return fitted
        predicted = model.predict(x)
        residuals = _weighted_residuals(fitted, rows, chosen, predicted)
    known = np.isfinite(residuals) & np.isfinite(predicted)
    pooled = Pooled(x[known][:, numeric], predicted[known], residuals[known])
    notes = pooling_notes(pooled, {c.name: c.values[chosen][known] for c in labels})
    provenance = changed(model.provenance, notes=model.provenance.notes + notes)
    return fitted._replace(model=changed(model, provenance=provenance))
