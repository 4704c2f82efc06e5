"""The tables on one model, for its page and for notebooks."""

from basisfit.model.explanation import ExplanationRecord
from basisfit.model.model import ModelRecord
from basisfit.report.experiment_text import (
    alias_chains,
    anova_key,
    anova_rows,
    screening_key,
    screening_rows,
)
from basisfit.report.explanation_text import (
    EFFECT_HEADINGS,
    audit_rows,
    effect_cells,
    interaction_rows,
    nonzero_effects,
)
from basisfit.report.law_text import alternative_rows, alternatives_remark
from basisfit.report.statistics_text import (
    constant_rows,
    derived_key,
    derived_rows,
    statistic_rows,
    statistics_remarks,
)
from basisfit.report.tables import Table, table_of
from basisfit.report.terms_text import MAX_ROWS_LISTED, term_tables, terms_key


def _where_the_rest_is(count: int, noun: str) -> str:
    return f" to_dict() lists all {count} {noun}." if count > MAX_ROWS_LISTED else ""


def _aliases(explanation: ExplanationRecord) -> str:
    chains = alias_chains(explanation)
    return f" Aliases, apart from their signs: {'; '.join(chains)}." if chains else ""


def constant_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of the numbers that a reader came for. Some may be empty."""
    explanation = model.explanation
    assert explanation is not None
    return [
        table_of(screening_rows(explanation), screening_key(explanation) + _aliases(explanation)),
        table_of(constant_rows(explanation.constants)),
        table_of(derived_rows(explanation.derived), derived_key(explanation.derived)),
    ]


def detail_tables(model: ModelRecord) -> list[Table]:
    """Return the tables of terms, statistics and alternatives that the model has."""
    explanation = model.explanation
    assert explanation is not None
    tables: list[Table] = []
    terms = term_tables(model)
    if terms:
        key = terms_key(explanation) + _where_the_rest_is(len(explanation.terms), "terms")
        tables += map(table_of, terms[:-1])
        tables.append(table_of(terms[-1], key))
    if explanation.anova:
        aliases = "" if explanation.screening else _aliases(explanation)
        tables.append(table_of(anova_rows(explanation), anova_key(explanation) + aliases))
    statistics = explanation.statistics
    if statistics:
        tables.append(table_of(statistic_rows(statistics), statistics_remarks(model, statistics)))
    if explanation.alternatives:
        rows = alternative_rows(explanation.alternatives)
        tables.append(table_of(rows, alternatives_remark(model)))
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
        table_of([EFFECT_HEADINGS, *map(effect_cells, effects[:MAX_ROWS_LISTED])], key),
        table_of(interaction_rows(explanation)),
        table_of([["audit", "value"], *audit_rows(explanation.audit)]),
    ]
