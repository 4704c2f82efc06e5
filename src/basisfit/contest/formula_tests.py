"""The user's formulas against each other, by their fits to all rows: AICc and tests of nesting."""

from collections.abc import Mapping
from typing import NamedTuple

from scipy.special import chdtrc, fdtrc

from basisfit.data.dataset import Dataset
from basisfit.model.explanation import Statistics
from basisfit.model.model import ModelRecord
from basisfit.model.noise_summary import NoiseSummary
from basisfit.parametric.nesting import can_reproduce
from basisfit.selection.paired import LEVEL
from basisfit.wording import counted, figure, joined_by_and


class Fitted(NamedTuple):
    """One of the user's formulas: its name in the contest, its text, and its fit to all rows."""

    name: str
    text: str
    model: ModelRecord

    @property
    def statistics(self) -> Statistics:
        assert self.model.explanation is not None
        assert self.model.explanation.statistics is not None
        return self.model.explanation.statistics

    @property
    def noise(self) -> NoiseSummary:
        return self.model.provenance.noise


class NestedTest(NamedTuple):
    """Whether a larger formula fits better than its special case, or why there is no `p_value`."""

    p_value: float | None
    text: str


class _Statistic(NamedTuple):
    p_value: float
    text: str


def _misfit(fitted: Fitted) -> float | None:
    """Return what the fit minimised: a deviance, chi-squared, or a residual sum of squares."""
    statistics = fitted.statistics
    if fitted.noise.censored:
        return None if statistics.log_likelihood is None else -2 * statistics.log_likelihood
    for measure in (statistics.deviance, statistics.chi2):
        if measure is not None:
            return measure
    return statistics.rss


def _statistic(smaller: Fitted, larger: Fitted) -> _Statistic | None:
    """Return the F test, or the likelihood-ratio test for censored rows or a known noise."""
    misfits = _misfit(smaller), _misfit(larger)
    if misfits[0] is None or misfits[1] is None:
        return None
    gain = max(misfits[0] - misfits[1], 0.0)
    spare = larger.statistics.residual_dof
    extra = smaller.statistics.residual_dof - spare

    noise = larger.noise
    is_for_counts = larger.statistics.deviance is not None
    if noise.censored or noise.known_sigma or (is_for_counts and not noise.overdispersed):
        text = f"likelihood ratio {figure(gain)} on {counted(extra, 'degree')} of freedom"
        return _Statistic(float(chdtrc(extra, gain)), text)

    deviation = larger.statistics.residual_sd
    if not deviation or larger.statistics.log_likelihood is None:
        return None
    f = gain / extra / deviation**2
    text = f"F = {figure(f)} on {extra} and {spare} degrees of freedom"
    return _Statistic(float(fdtrc(extra, spare, f)), text)


def _obstacle(smaller: Fitted, larger: Fitted) -> str | None:
    """Return why the usual test would mislead, if it would."""
    if smaller.model.output.link != larger.model.output.link:
        return "they are fitted on different scales"
    if (smaller.noise.kind, smaller.noise.floor) != (larger.noise.kind, larger.noise.floor):
        return "they chose different kinds of noise"
    if smaller.statistics.rows != larger.statistics.rows:
        return "they left out different rows"
    if larger.statistics.by_groups:
        return "the rows of a group are not independent"
    return None


def nested_test(first: Fitted, other: Fitted, data: Dataset) -> NestedTest | None:
    """Test the larger of two formulas against the other, if that is a special case of it."""
    sizes = [each.statistics.rows - each.statistics.residual_dof for each in (first, other)]
    if sizes[0] == sizes[1]:
        return None
    smaller, larger = (first, other) if sizes[0] < sizes[1] else (other, first)
    if not can_reproduce(larger.text, smaller.model.predict, data):
        return None

    opening = f"{smaller.name} is a special case of {larger.name}"
    if obstacle := _obstacle(smaller, larger):
        return NestedTest(None, f"{opening}, but there is no test, since {obstacle}.")
    statistic = _statistic(smaller, larger)
    if statistic is None:
        return NestedTest(None, f"{opening}, which leaves no noise for a test.")
    finding = "fits significantly better" if statistic.p_value < LEVEL else "is not clearly better"
    evidence = f"{statistic.text}, p = {figure(statistic.p_value, 2)}"
    return NestedTest(statistic.p_value, f"{opening}, which {finding} ({evidence}).")


def aicc_text(formulas: Mapping[str, Fitted]) -> str | None:
    """Return the sentence that ranks several formulas by AICc, which needs the same rows in all."""
    values = {
        name: fitted.statistics.aicc
        for name, fitted in formulas.items()
        if fitted.statistics.aicc is not None
    }
    if len(values) < 2 or len({formulas[name].statistics.rows for name in values}) > 1:
        return None
    ranked = [f"{values[name]:.1f} for {name}" for name in sorted(values, key=values.__getitem__)]
    return f"AICc, of which less is better, is {joined_by_and(ranked)}."
