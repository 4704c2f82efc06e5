"""A model's terms and their coefficients as rows of text, for a terminal or a page."""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.model.explanation import ExplanationRecord, Term
from basisfit.model.model import ModelRecord
from basisfit.report.statistics_text import ERROR_HEADINGS, error_cells
from basisfit.wording import figure

# A table lists this many terms or inputs. The JSON has them all.
MAX_ROWS_LISTED = 30
# The significant digits of a coefficient whose term does not cancel against others.
_USUAL_DIGITS = 7
# A double has no more significant digits than these.
_MAX_DIGITS = 17
_CAUTION = "Standard errors take the choice of terms as given, so they ignore the selection."
_OPTIMISTIC = (
    "A search chose these terms. Their errors, intervals and p-values ignore the selection, so "
    "they are optimistic."
)
_AVERAGED = (
    "Errors, intervals and p-values allow for the selection: they are averaged over all the likely "
    "choices of terms."
)


def _shifted(name: str, origins: Mapping[str, float]) -> str:
    """Return an input's name, less its origin if it has one."""
    origin = origins.get(name, 0)
    if origin == 0:
        return name
    sign = "-" if origin > 0 else "+"
    return f"({name} {sign} {abs(origin):.15g})"


def term_label(term: Term, origins: Mapping[str, float]) -> str:
    """Describe a bump, a wave or a product of powers."""
    if term.center is not None and term.width is not None:
        places = [
            f"{name} {center:.5g} (width {term.width[name]:.3g})"
            for name, center in term.center.items()
        ]
        return "bump at " + ", ".join(places)
    if term.input is not None:
        name = _shifted(term.input, origins)
        return f"wave in {name}, period {term.period:.6g}, phase {term.phase:.3f}"
    factors = []
    for name, power in (term.powers or {}).items():
        base = _shifted(name, origins)
        factors.append(f"{base}^{power}" if power > 1 else base)
    return " * ".join(factors) or "constant"


def _digits_of_raw_terms(model: ModelRecord, terms: Sequence[Term]) -> int:
    """Return how many digits it takes for raw powers, which may cancel, to give the curve."""
    largest_inputs = {
        model.schema.names[bounds.column]: max(map(abs, bounds.seen))
        for bounds in model.support.bounds
    }
    # The first size keeps the logarithm finite where no term has any.
    sizes = [1e-300]
    for term in terms:
        if term.powers is not None:
            factors = [
                np.float64(largest_inputs.get(name, 1)) ** power
                for name, power in term.powers.items()
            ]
            sizes.append(abs(term.coefficient) * float(np.prod(factors)))
    digits_cancelled = np.log10(max(sizes) / model.output.scale)
    return int(np.clip(_USUAL_DIGITS - 1 + digits_cancelled, _USUAL_DIGITS, _MAX_DIGITS))


def _is_recoded(explanation: ExplanationRecord) -> bool:
    """Tell whether there are coded terms that differ from those in the table's own units."""
    return any((each.center, each.step) != (0, 1) for each in explanation.coding.values())


def term_tables(model: ModelRecord) -> list[list[list[str]]]:
    """Return a table of any coded or centred terms, and then one of those in raw inputs."""
    explanation = model.explanation
    assert explanation is not None
    # Without the statistics of least squares, a term has only a standard error.
    error_columns = len(ERROR_HEADINGS) if explanation.statistics else 1

    def table(
        heading: str, terms: Sequence[Term], origins: Mapping[str, float], digits: int
    ) -> list[list[str]]:
        rows = [[heading, "coefficient", *ERROR_HEADINGS[:error_columns]]]
        for term in terms[:MAX_ROWS_LISTED]:
            errors = error_cells(term.coefficient, term)[:error_columns]
            rows.append([term_label(term, origins), figure(term.coefficient, digits), *errors])
        return rows

    tables = []
    if _is_recoded(explanation):
        tables.append(table("coded term", explanation.coded_terms, {}, _USUAL_DIGITS))
    elif explanation.centred_terms:
        centred = explanation.centred_terms
        tables.append(table("centred term", centred, explanation.origins, _USUAL_DIGITS))
    # The formula of a screening has its raw coefficients, whose tests would only mislead.
    if explanation.terms and not (explanation.screening and tables):
        digits = _digits_of_raw_terms(model, explanation.terms)
        tables.append(table("term", explanation.terms, {}, digits))
    return tables


def terms_key(explanation: ExplanationRecord) -> str:
    """Say how to read the tables of terms."""
    sentences = []
    if _is_recoded(explanation):
        used = {name for term in explanation.coded_terms for name in term.powers or ()}
        codes = [
            f"({name} - {coding.center:.10g})/{coding.step:.10g}".replace("- -", "+ ")
            for name, coding in explanation.coding.items()
            if name in used
        ]
        sentences.append(f"Coded inputs are {', '.join(codes)}.")
    if not explanation.statistics:
        return " ".join([*sentences, _CAUTION])
    if explanation.screening:
        sentences.append(_AVERAGED)
    elif explanation.statistics.searched:
        sentences.append(_OPTIMISTIC)
    if any(term.std_error and term.lower is None for term in explanation.terms):
        sentences.append(
            "The rows cannot separate the terms that have no interval: they are aliased."
        )
    return " ".join(sentences)
