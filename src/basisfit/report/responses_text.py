"""The models of several targets side by side, for a terminal or a notebook."""

from collections.abc import Sequence

from basisfit.model.model import ModelRecord
from basisfit.report.tables import table_of
from basisfit.report.terms_text import MAX_ROWS_LISTED
from basisfit.report.text import WIDTH, columns, cut_to, paragraph
from basisfit.wording import figure, printable

# The table of shares has a column for each target, so more are split into several tables.
_TARGETS_PER_TABLE = 5
# So much of a target's name fits above its column.
_HEADING_WIDTH = 11
# A smaller share of the variance is rounding error.
_LEAST_SHARE = 1e-12
_SHARES_KEY = (
    "Each figure is the share of a model's variance that an input explains by itself, or two "
    "explain only together."
)


def _overview_rows(models: Sequence[ModelRecord]) -> list[list[str]]:
    rows = [["target", "model", "rows", "parameters", "held-out RMSE", "R²"]]
    for model in models:
        explanation = model.explanation
        assert explanation is not None
        provenance = model.provenance
        error = provenance.held_out_rmse if provenance.error_is_measured else None
        r2 = explanation.statistics.r2 if explanation.statistics else None
        sizes = [f"{provenance.rows:,}", f"{model.parameters:,}"]
        quality = [figure(error), "-" if r2 is None else f"{r2:z.4f}"]
        rows.append([model.target, explanation.law or model.method, *sizes, *quality])
    return rows


def _shares(model: ModelRecord) -> dict[str, float]:
    explanation = model.explanation
    assert explanation is not None
    shares = {effect.input: effect.share for effect in explanation.effects}
    for pair in explanation.interactions:
        # Each model names its larger input first, so the table's own order is the common one.
        shares[" with ".join(sorted(pair.inputs, key=model.schema.names.index))] = pair.share
    return {name: share for name, share in shares.items() if share > _LEAST_SHARE}


def _share_tables(models: Sequence[ModelRecord]) -> list[list[list[str]]]:
    """Return tables of which input moves which target, or none if only one input moves any."""
    shares = {model.target: _shares(model) for model in models}
    names = list(dict.fromkeys(name for own in shares.values() for name in own))
    names.sort(key=lambda name: -max(own.get(name, 0) for own in shares.values()))
    if len(names) < 2:
        return []
    tables = []
    for start in range(0, len(shares), _TARGETS_PER_TABLE):
        targets = list(shares)[start : start + _TARGETS_PER_TABLE]
        rows = [["input", *(cut_to(target, _HEADING_WIDTH) for target in targets)]]
        for name in names[:MAX_ROWS_LISTED]:
            own = [shares[target].get(name) for target in targets]
            rows.append([name, *("-" if share is None else f"{share:.1%}" for share in own)])
        tables.append(rows)
    return tables


def _heading(title: str) -> str:
    return f"== {cut_to(printable(title), WIDTH // 2)} ".ljust(WIDTH, "=")


def responses_text(models: Sequence[ModelRecord], texts: Sequence[str]) -> str:
    """Return the `texts` on each model under its target's name, and then the summary of all."""
    blocks = []
    for model, text in zip(models, texts, strict=True):
        blocks += [_heading(model.target), text]
    blocks += [_heading("Summary"), columns(_overview_rows(models), left=2)]
    if tables := [columns(rows) for rows in _share_tables(models)]:
        blocks += [*tables[:-1], f"{tables[-1]}\n{paragraph(_SHARES_KEY)}"]
    return "\n\n".join(blocks)


def responses_html(models: Sequence[ModelRecord], views: Sequence[str]) -> str:
    """Return the summary of all models as tables, and each one's own HTML view folded under it."""
    from basisfit.report.markup import render

    tables = [table_of(_overview_rows(models))]
    tables += [table_of(rows, _SHARES_KEY) for rows in _share_tables(models)]
    targets = [model.target for model in models]
    return render("responses.html", tables=tables, views=list(zip(targets, views, strict=True)))
