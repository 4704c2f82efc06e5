"""The one kind of noise that all curves are fitted under. Its size is each curve's own."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import CONSTANT, AnyLikelihood
from basisfit.data.noise_choice import candidates, log_odds_against, plausible, support_for
from basisfit.data.noise_options import is_noise_open
from basisfit.data.prepared import Prepared
from basisfit.fitting.curves.batches import spread_positions
from basisfit.inference.statistics import Inference
from basisfit.messages import Note, Option
from basisfit.parametric.curves.form import CommonForm
from basisfit.parametric.curves.search import polished, searched
from basisfit.parametric.curves.stacks import stack_of
from basisfit.parametric.expressions import fit_of
from basisfit.parametric.noise_fit import under

# This many curves show the kind of noise as well as any more.
_SAMPLED_CURVES = 24
# Residuals plainly fan out if another kind of noise has this many nats more support.
_PLAINLY_BETTER = 4.0


def _support(
    form: CommonForm, likelihood: AnyLikelihood, curves: Sequence[Prepared], points: Floats
) -> float:
    """Return the log-likelihood of all the curves under some noise, less its prior odds once."""
    odds = log_odds_against(likelihood)
    supports = [
        support_for(likelihood, curve.source, form.expression.with_values(point)(curve.z)[:, 0])
        for curve, point in zip(curves, points, strict=True)
    ]
    return sum(supports) + (len(curves) - 1) * odds


def _log_volume(form: CommonForm, curve: Prepared, point: Floats) -> float:
    """Return the log of the volume in which a curve's constants may lie, or NaN if it has none."""
    fit = fit_of(form.expression.with_values(point), curve)
    noise = Inference.independent(fit).noise
    root = fit.posterior.root[:, : len(point)]
    if not noise or len(root) != len(point):
        return np.nan
    return float(np.linalg.slogdet(noise * root)[1])


def likeliest_noise(form: CommonForm, whole: Dataset, rows: Sequence[Dataset]) -> AnyLikelihood:
    """Return the likelihood with most support from the curves, of those that the user left open."""
    options = candidates(whole)
    if len(options) == 1 or form.link:
        return whole.likelihood
    sample = [form.prepared(rows[k]) for k in spread_positions(len(rows), _SAMPLED_CURVES)]
    found = searched(form, sample)
    # A curve through all its rows, or through none, says nothing of the noise.
    telling = [
        k
        for k, curve in enumerate(sample)
        if len(curve) > form.expression.stored and 0 < found[k].cost < np.inf
    ]
    if not telling:
        return whole.likelihood
    starts = np.array([found[k].values for k in telling])

    supports = []
    volumes = []
    for likelihood in options:
        curves = [under(sample[k], likelihood) for k in telling]
        points, costs = polished(stack_of(form.expression, curves), starts)
        is_possible = np.isfinite(costs).all()
        supports.append(_support(form, likelihood, curves, points) if is_possible else -np.inf)
        pairs = zip(curves, points, strict=True)
        volumes.append([_log_volume(form, *pair) if is_possible else 0.0 for pair in pairs])
    # The constants are integrated out, as in REML. Uneven weights let them fit the heavy rows too
    # well, and over many short curves that small gain would add up to a wrong choice.
    totals = supports + np.sum(volumes, axis=1, where=np.isfinite(volumes).all(axis=0))
    return options[int(np.argmax(np.nan_to_num(totals, nan=-np.inf)))]


def fan_notes(
    form: CommonForm, whole: Dataset, curves: Sequence[Prepared], points: Floats
) -> list[Note]:
    """Return a note that names a better kind of noise, if constant noise plainly does not hold."""
    if not whole.is_least_squares or whole.has_sigma or is_noise_open(whole) or form.link:
        return []
    some = [
        k
        for k in spread_positions(len(curves), _SAMPLED_CURVES)
        if len(curves[k]) > form.expression.stored
    ]
    sample = [curves[k] for k in some]
    supports = [(_support(form, each, sample, points[some]), each) for each in plausible(whole)]
    support, best = max(supports, key=lambda pair: pair[0])
    if not some or support < _support(form, CONSTANT, sample, points[some]) + _PLAINLY_BETTER:
        return []
    note = Note(
        "residuals-fan-out",
        f"Within the curves, the residuals fan out as {whole.target!r} grows, but the fit takes "
        "the noise for constant, so its errors are unreliable. Fit with ",
        Option("noise", best.kind),
        ".",
    )
    return [note]
