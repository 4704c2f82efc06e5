"""The screened effects and the analysis of variance as rows of text, for a terminal or a page."""

from basisfit.model.experiment import ScreenedEffect
from basisfit.model.explanation import ExplanationRecord
from basisfit.report.statistics_text import p_text
from basisfit.report.terms_text import MAX_ROWS_LISTED
from basisfit.wording import figure

# Beside the chosen effects, a table lists this many of the next largest,
_RUNNERS_UP = 3
# and any other that has this probability.
_WORTH_LISTING = 0.25
# The ends of the scale are never shown, since no experiment gives certainty.
_LEAST_PROBABILITY_SHOWN = 0.01
# The rows of the errors and the total are at most this many.
_SUMMARY_ROWS = 4


def _probability_text(probability: float) -> str:
    if probability < _LEAST_PROBABILITY_SHOWN:
        return f"<{_LEAST_PROBABILITY_SHOWN:.0%}"
    if probability > 1 - _LEAST_PROBABILITY_SHOWN:
        return f">{1 - _LEAST_PROBABILITY_SHOWN:.0%}"
    return f"{probability:.0%}"


def _listed_effects(explanation: ExplanationRecord) -> list[ScreenedEffect]:
    """Return the chosen effects, and the others that came near."""
    effects = explanation.screening
    shown = sum(each.selected for each in effects) + _RUNNERS_UP
    likely = [each for each in effects[shown:] if each.probability > _WORTH_LISTING]
    return [*effects[:shown], *likely]


def screening_rows(explanation: ExplanationRecord) -> list[list[str]]:
    """Return the table of the screened effects."""
    rows = [["term", "effect", "t ratio", "probability", "in the model"]]
    for each in _listed_effects(explanation):
        # In a fit without noise, what is left is rounding.
        effect = figure(each.effect if round(each.t_ratio, 2) else 0, 4)
        t_ratio = f"{each.t_ratio:z.2f}" if abs(each.t_ratio) < 1e4 else figure(each.t_ratio)
        chosen = "yes" if each.selected else "no"
        rows.append([each.term, effect, t_ratio, _probability_text(each.probability), chosen])
    return rows


def screening_key(explanation: ExplanationRecord) -> str:
    """Say how to read the table of the screened effects."""
    listed = _listed_effects(explanation)
    key = (
        "An effect is the change in the target from a term's low value to its high one. The "
        "probability is that of the term, or an alias, being active."
    )
    if rest := len(explanation.screening) - len(listed):
        key += f" Smaller effects that are not listed: {rest}."
    return key


def alias_chains(explanation: ExplanationRecord) -> list[str]:
    """Return a text such as "A*C = B*G = D*F" for each term in the tables that has aliases."""
    rows = _listed_effects(explanation) or explanation.anova
    return [" = ".join([row.term, *row.aliases]) for row in rows if row.aliases]


def anova_rows(explanation: ExplanationRecord) -> list[list[str]]:
    """Return the analysis of variance. Of very many terms, only the first are listed."""
    anova = explanation.anova
    if len(anova) > MAX_ROWS_LISTED + _SUMMARY_ROWS:
        first_error = max(j for j, row in enumerate(anova) if row.term == "residual")
        anova = anova[:MAX_ROWS_LISTED] + anova[first_error:]
    rows = [["source", "dof", "sum of squares", "mean square", "F", "p-value"]]
    for row in anova:
        mean_square = "" if row.mean_square is None else figure(row.mean_square, 5)
        test = ["", ""] if row.f is None else [figure(row.f, 4), p_text(row.p_value)]
        rows.append([row.term, f"{row.dof:,}", figure(row.sum_of_squares, 5), mean_square, *test])
    return rows


def anova_key(explanation: ExplanationRecord) -> str:
    """Say which sums of squares the analysis of variance has, and how far its tests hold."""
    statistics = explanation.statistics
    assert statistics is not None
    key = (
        "Sums of squares are of type II: each term is adjusted for all others that do not contain "
        "it, with inputs counted from the middle of their range."
    )
    if statistics.searched:
        key += " These F tests take the choice of terms as given, so they are optimistic."
    if len(anova_rows(explanation)) <= len(explanation.anova):
        key += " The JSON lists every term."
    return key
