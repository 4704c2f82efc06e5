"""The summary of a fit's noise, and notes where the rows disagree with it."""

import numpy as np

from basisfit.data.likelihood import CONSTANT, Binomial, Proportional
from basisfit.data.noise_choice import likeliest, plausible, support_for
from basisfit.data.noise_options import is_noise_open
from basisfit.inference.statistics import Inference
from basisfit.messages import Note, Option
from basisfit.model.fit import Fit
from basisfit.model.noise_summary import NoiseSummary
from basisfit.wording import counted, figure

# Residuals plainly fan out if another kind of noise has this many nats more support, its prior
# included. Constant noise gets that far in about 1 table of 500.
_PLAINLY_BETTER = 3.0

# This many rows show a fan as well as any more.
_MAX_ROWS = 5_000

# Scatter that is less than the error bars allow gets a note at this level.
_TOO_GOOD_LEVEL = 0.005


def _estimated_sd(fit: Fit, inference: Inference | None) -> float | None:
    data = fit.data
    if inference is None or inference.noise is None or data.source.is_scale_known:
        return None
    root_weight = float(np.sqrt(data.source.reported_weight_unit))
    return inference.noise * abs(data.unit) * root_weight / data.deviation_unit


def noise_summary(fit: Fit, inference: Inference | None) -> NoiseSummary:
    """Return what a model keeps of the noise that it was fitted under."""
    source = fit.data.source
    likelihood = source.likelihood
    link = fit.data.output.link
    predicts = {"lognormal": "median", "binomial": "probability"}.get(likelihood.kind, "mean")
    if link and np.ptp(link.slopes(source.y)) > 0:
        predicts = "median"
    uncertain = []
    if source.input_sigmas is not None:
        uncertain = [source.schema.names[i] for i in np.flatnonzero(source.input_sigmas.any(0))]
    test = inference.chi_squared if inference else None
    return NoiseSummary(
        kind=likelihood.kind,
        chosen=is_noise_open(source),
        predicts=predicts,
        sd=_estimated_sd(fit, inference),
        floor=likelihood.floor if isinstance(likelihood, Proportional) else 0.0,
        known_sigma=source.has_sigma,
        uncertain_inputs=tuple(uncertain),
        dispersion=test.dispersion if test and test.dof else None,
        overdispersed=bool(inference and inference.is_overdispersed),
        trials=likelihood.trials if isinstance(likelihood, Binomial) else None,
        censored=0 if source.censoring is None else int(np.count_nonzero(source.censoring)),
    )


def dispersion_notes(fit: Fit, inference: Inference) -> list[Note]:
    """Return a note if the rows scatter more, or far less, than their noise is known to."""
    test = inference.chi_squared
    if test is None or test.p_value is None:
        return []
    source = fit.data.source
    factor = figure(np.sqrt(test.dispersion), 2)
    evidence = f"chi-squared is {figure(test.value)} on {test.dof:,} degrees of freedom"
    if inference.is_overdispersed and source.likelihood.is_for_counts:
        text = (
            f"The counts are overdispersed: {evidence}. Standard errors and intervals are widened "
            f"by a factor of {factor}. Check too that the formula follows the rows."
        )
        return [Note("overdispersed", text)]
    if not source.has_sigma:
        return []
    if inference.is_overdispersed:
        finding = (
            f"The rows scatter {factor} times as much as their sigmas allow: {evidence}. Either "
            "the formula misses something or the sigmas are too small. Prediction intervals are "
            "widened, but the constants' errors are not. "
        )
    elif test.p_value > 1 - _TOO_GOOD_LEVEL:
        finding = (
            f"The rows scatter only {factor} times as much as their sigmas say: {evidence}. If the "
            "sigmas are too large, so are the errors. "
        )
    else:
        return []
    cure = "To scale them by the residuals, give one over each sigma squared as "
    return [Note("sigma-disagrees", finding, cure, Option("weights"), ".")]


def _fan_notes(fit: Fit, inference: Inference) -> list[Note]:
    """Return a note that names a better kind of noise, if constant noise plainly does not hold."""
    source = fit.data.source
    is_plain = source.likelihood.kind == "constant" and source.input_sigmas is None
    if not is_plain or source.has_sigma or is_noise_open(source) or fit.data.output.link:
        return []
    if not inference.is_noisy:
        return []
    rows = fit.data.sample(_MAX_ROWS, 0).source
    curve = fit.predict(rows.x)
    if any(note.code == "gross-outlier" for note in (*source.notes, *fit.notes)):
        # A wrong value that has been named is no sign of a fan.
        others = np.delete(np.arange(len(rows)), np.abs(rows.y - curve).argmax())
        rows, curve = rows[others], curve[others]
    best = likeliest(rows, curve, plausible(rows))
    if support_for(best, rows, curve) < support_for(CONSTANT, rows, curve) + _PLAINLY_BETTER:
        return []

    # A least-squares curve is too rough at its low end to show whether the noise has a floor.
    note = Note(
        "residuals-fan-out",
        f"The residuals fan out as {source.target!r} grows, but the fit takes the noise for "
        "constant, so its errors are unreliable. Fit with ",
        Option("noise", best.kind),
        ".",
    )
    return [note]


def _usage_notes(fit: Fit, inference: Inference | None) -> list[Note]:
    """Return notes on what the user must know to read a result under this noise."""
    source = fit.data.source
    likelihood = source.likelihood
    notes = []
    sd = _estimated_sd(fit, inference)
    if likelihood.kind == "lognormal" and sd is not None:
        factor = f"{np.exp(min(sd**2 / 2, 700)):.4g}"
        mean = "all but equal to" if factor == "1" else f"{factor} times"
        text = (
            f"With lognormal noise the formula predicts the median of {source.target!r}, not the "
            f"mean. The mean is {mean} the median."
        )
        notes.append(Note("predicts-median", text))
    if isinstance(likelihood, Binomial) and np.ptp(source.precisions) > 1e-9:
        text = (
            "The rows differ in their trials. A prediction interval is for the share of successes "
            f"in a new row of {counted(likelihood.trials, 'trial')}, which is the median."
        )
        notes.append(Note("typical-trials", text))
    if source.has_sigma and inference is None:
        notes.append(
            Note(
                "sigma-as-weights",
                "This model uses the sigmas only as relative weights: it takes the size of the "
                "noise from the rows, and has no chi-squared test. For those, use ",
                Option("formula"),
                " or ",
                Option("method", "law"),
                ".",
            )
        )
    return notes


def noise_notes(fit: Fit, inference: Inference | None) -> tuple[Note, ...]:
    """Return all notes on a fit's noise."""
    notes = _usage_notes(fit, inference)
    if inference is not None:
        notes += dispersion_notes(fit, inference)
        if fit.function.expression:
            notes += _fan_notes(fit, inference)
    return tuple(notes)
