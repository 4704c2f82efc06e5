"""What a reader must know before relying on a model, as opposed to notes that can wait."""

from collections.abc import Sequence

from basisfit.messages import Note
from basisfit.model.model import ModelRecord
from basisfit.report.statistics_text import p_text
from basisfit.wording import figure

# A lack of fit is a caution where it is significant at the usual level.
_SIGNIFICANCE_LEVEL = 0.05
# Notes of these kinds only tell how a table was read or a model was made. Any other is a caution.
_ROUTINE = {
    "clusters",
    "column-left-out",
    "common-law",
    "conditions-row",
    "date-origin",
    "design",
    "duplicate-rows",
    "e-as-constant",
    "empty-column",
    "footer",
    "group-means",
    "growing-noise",
    "guessed-encoding",
    "index-column",
    "input-chosen",
    "kept-relation",
    "lines-left-out",
    "method-skipped",
    "mirrored-twin",
    "missing-inputs",
    "negative-interval",
    "no-header",
    "noise-not-honoured",
    "note",
    "numeric-names",
    "origin-moved",
    "other-sheets",
    "other-table",
    "partly-aliased",
    "percentages",
    "preamble",
    "predicts-median",
    "repeated-name",
    "replicates",
    "rows-left-out",
    "run-order",
    "thousands-mark",
    "times-as-seconds",
    "typical-trials",
    "unit-in-cells",
    "units-row",
    "unread-cycles",
    "unused-budget",
    "unwritable-name",
}


def routine_notes(notes: Sequence[Note]) -> list[Note]:
    """Return the notes that change nothing that a reader should do."""
    return [note for note in notes if note.code in _ROUTINE]


def _lack_of_fit(model: ModelRecord) -> list[str]:
    statistics = model.explanation.statistics if model.explanation else None
    test = statistics.lack_of_fit if statistics else None
    if test is None or test.p_value >= _SIGNIFICANCE_LEVEL:
        return []
    return [
        f"The model fails the lack-of-fit test (F {figure(test.f)}, p {p_text(test.p_value)}): it "
        "misses the rows by more than their replicates scatter. Look for a pattern in the "
        "residuals, and try another form before relying on it."
    ]


def cautions(model: ModelRecord) -> list[str]:
    """Return a failed test of the fit, and the model's notes that are not routine."""
    notes = [note for note in model.provenance.notes if note.code not in _ROUTINE]
    return [*_lack_of_fit(model), *notes]
