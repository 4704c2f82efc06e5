"""The tables on one model, for its page and for notebooks."""

from collections.abc import Sequence

from basisfit.model.model import ModelRecord
from basisfit.report.explanation_text import (
    EFFECT_HEADINGS,
    audit_rows,
    effect_cells,
    interaction_rows,
    nonzero_effects,
)
from basisfit.report.law_text import alternative_rows, alternatives_remark
from basisfit.report.statistics_text import constant_rows, statistic_rows, statistics_remarks
from basisfit.report.tables import Row, Table
from basisfit.report.terms_text import MAX_ROWS_LISTED, term_tables, terms_key


def _table(rows: Sequence[Sequence[str]], key: str = "") -> Table:
    """Return a table from rows of text, of which the first holds the headings."""
    return Table(rows[0], [Row(name, cells) for name, *cells in rows[1:]], key)


def _where_the_rest_is(count: int, noun: str) -> str:
    return f" to_dict() lists all {count} {noun}." if count > MAX_ROWS_LISTED else ""


def constant_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of the numbers that a reader came for. Some may be empty."""
    explanation = model.explanation
    assert explanation is not None
    return [_table(constant_rows(explanation.constants))]


def detail_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of terms, statistics and alternatives that the model has."""
    explanation = model.explanation
    assert explanation is not None
    tables: list[Table] = []
    terms = term_tables(model)
    if terms:
        key = terms_key(explanation) + _where_the_rest_is(len(explanation.terms), "terms")
        tables += map(_table, terms[:-1])
        tables.append(_table(terms[-1], key))
    statistics = explanation.statistics
    if statistics:
        tables.append(_table(statistic_rows(statistics), statistics_remarks(model, statistics)))
    if explanation.alternatives:
        rows = alternative_rows(explanation.alternatives)
        tables.append(_table(rows, alternatives_remark(model)))
    return tables


def estimate_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of constants, and then those of the details."""
    return [*constant_tables(model), *detail_tables(model)]


def explanation_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of estimates, and those of the effects, interactions and audit."""
    explanation = model.explanation
    assert explanation is not None
    effects = nonzero_effects(explanation)
    key = "The lowest and highest mean prediction as one input moves over its range."
    key += _where_the_rest_is(len(effects), "inputs")
    return [
        *estimate_tables(model),
        _table([EFFECT_HEADINGS, *map(effect_cells, effects[:MAX_ROWS_LISTED])], key),
        _table(interaction_rows(explanation)),
        _table([["audit", "value"], *audit_rows(explanation.audit)]),
    ]
