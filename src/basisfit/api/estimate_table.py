"""The estimates and statistics of a single fit as a file, with all their digits."""

from pathlib import Path

import numpy as np

from basisfit.api.writing import write_table
from basisfit.model.model import ModelRecord
from basisfit.report.terms_text import term_label
from basisfit.tables.table import Column, Table

_ERROR_FIELDS = ("std_error", "lower", "upper", "p_value")
_STATISTICS = ("r2", "residual_sd", "residual_dof", "rss", "chi2", "deviance", "aicc")


def write_estimate_table(model: ModelRecord, path: Path) -> None:
    """Write a row for each constant, term, derived quantity and statistic that the model has."""
    explanation = model.explanation
    assert explanation is not None
    # Each row has its kind, its name, its value, and any record that holds its errors.
    rows: list[tuple[str, str, float | None, object]] = [
        *(("constant", each.name, each.value, each) for each in explanation.constants),
        *(("term", term_label(each, {}), each.coefficient, each) for each in explanation.terms),
        *(("derived", each.name, each.value, each) for each in explanation.derived),
        ("statistic", "rows", model.provenance.rows, None),
    ]
    if model.provenance.error_is_measured:
        rows.append(("statistic", "held_out_rmse", model.provenance.held_out_rmse, None))
    for name in _STATISTICS:
        if (value := getattr(explanation.statistics, name, None)) is not None:
            rows.append(("statistic", name, value, None))

    kinds, names, values, records = zip(*rows, strict=True)
    labels, codes = np.unique(kinds, return_inverse=True)
    first = Column("kind", "category", codes.astype(float), tuple(labels.tolist()))
    columns = {"name": np.array(names), "value": np.array(values, float)}
    for field in _ERROR_FIELDS:
        columns[field] = np.array([getattr(each, field, None) for each in records], float)
    write_table(path, [(Table((first,)), columns)])
