"""From a model and the distributions of its inputs to Sobol indices and simulated results."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.stats import qmc

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.messages import Note, Option
from basisfit.plain import Plain
from basisfit.seeds import generator
from basisfit.use.sensitivity.capability import Specification
from basisfit.use.sensitivity.distributions import Inputs
from basisfit.use.sensitivity.indices import indices_of, is_level
from basisfit.use.sensitivity.noise import curve_errors, with_noise
from basisfit.wording import EXAMPLES_SHOWN, counted, joined_by_and, percentage

# The simulation has so many draws, which measure a share of 0.1% to a sixteenth of itself.
_DRAWS = 2**18
# The error of the curve is costly to find, and so many draws give its median.
_DRAWS_FOR_CURVE_ERROR = 2**8
# If the model is undefined for a larger share of the draws, the rest say little of the whole.
_MOST_UNDEFINED = 0.01
# If a larger share of the draws are outside the rows, the answer rests on extrapolation.
_MOST_OUTSIDE = 0.05
# An index whose standard error is above this is not good to two decimals.
_LARGEST_USUAL_ERROR = 0.01
# `lower` and `upper` hold this share of the results between them.
CENTRAL_SHARE = 0.95


class InputShare(Plain, frozen=True):
    """An input's Sobol indices. Their standard errors are those of the simulation."""

    name: str
    distribution: str
    first_order: float
    first_order_error: float
    total: float
    total_error: float


class Sensitivity(Plain, frozen=True):
    """What `sensitivity` answers. The fields are the keys of its JSON.

    `sd_from_inputs` is the part of `sd` that the indices share out. `curve_error` is the standard
    error of the fitted curve, which no other field includes but `out_of_spec_if_shifted`: that is
    the share if the curve were wrong by so much, in the worse direction. `outside` counts draws.
    """

    target: str
    inputs: tuple[InputShare, ...]
    fixed: dict[str, float | str]
    mean: float
    sd: float
    sd_from_inputs: float
    lower: float
    upper: float
    noise_included: bool
    curve_error: float
    draws: int
    outside: int
    notes: tuple[Note, ...]
    spec: tuple[float | None, float | None] | None = None
    out_of_spec: float | None = None
    below_spec: float | None = None
    above_spec: float | None = None
    out_of_spec_if_shifted: float | None = None
    cpk: float | None = None
    cp: float | None = None


class Analysis(NamedTuple):
    """The answer, and the simulated `results` that it sums up."""

    answer: Sensitivity
    results: Floats


def _drawn_rows(inputs: Inputs, seed: int) -> Floats:
    count = len(inputs.varying)
    if count == 0:
        return inputs.rows(np.empty((_DRAWS, 0)))
    return inputs.rows(qmc.Sobol(count, rng=generator("tolerances", seed)).random(_DRAWS))


def _check_defined(share_undefined: float, target: str) -> None:
    if share_undefined > _MOST_UNDEFINED:
        raise InputError(
            f"The model of {target!r} is undefined for {percentage(share_undefined)} of the "
            "draws. Keep the inputs to where its formula holds, with ",
            Option("within"),
            " or a narrower ",
            Option("normal"),
            ".",
            code="undefined-draws",
        )


def _shares(inputs: Inputs, usual: float, seed: int) -> tuple[InputShare, ...]:
    """Return the indices of the varying inputs. Where the model is undefined, it is as `usual`."""

    def prediction(quantiles: Floats) -> Floats:
        values = inputs.model.predict(inputs.rows(quantiles))
        return np.where(np.isfinite(values), values, usual)

    indices = indices_of(prediction, len(inputs.varying), generator("indices", seed))
    return tuple(
        InputShare(
            name=inputs.region.axes[j].name,
            distribution=inputs.description(j),
            first_order=float(indices.first_order[place]),
            first_order_error=float(indices.first_order_error[place]),
            total=float(indices.total[place]),
            total_error=float(indices.total_error[place]),
        )
        for place, j in enumerate(inputs.varying)
    )


def _sd(values: Floats) -> float:
    if is_level(values):
        return 0.0
    size = np.abs(values).max()
    return float(size * np.std(values / size))


def _note_on_relations(inputs: Inputs) -> Note:
    balancing = [repr(inputs.region.axes[j].name) for j in inputs.balancing]
    if balancing:
        how = f"The balance is made up by {joined_by_and(balancing)}."
    else:
        how = "Each input is drawn by itself and then moved; its index is that of the draw."
    return Note("kept-relation", f"Draws keep {inputs.limits.equations}, as the rows do. {how}")


def _notes_on_inputs(inputs: Inputs, shares: tuple[InputShare, ...]) -> list[Note]:
    notes = []
    unstated = [
        repr(share.name)
        for j, share in zip(inputs.varying, shares, strict=True)
        if j not in inputs.stated and share.total > 0
    ]
    if inputs.normal and unstated:
        notes.append(
            Note(
                "whole-range",
                f"No tolerance was given for {joined_by_and(unstated, EXAMPLES_SHOWN)}, so the "
                "draws span all that the rows did. For one setting, give ",
                Option("normal"),
                " or ",
                Option("fix"),
                " for every input.",
            )
        )
    if inputs.limits.relations:
        notes.append(_note_on_relations(inputs))
    if any(max(s.first_order_error, s.total_error) > _LARGEST_USUAL_ERROR for s in shares):
        text = (
            "The indices are rough, because a few extreme draws make most of the variance. Look "
            "for a pole or a steep rise within the ranges."
        )
        notes.append(Note("rough-indices", text))
    return notes


def _notes_on_draws(outside: int, undefined: int) -> list[Note]:
    notes = []
    if outside > _MOST_OUTSIDE * _DRAWS:
        notes.append(
            Note(
                "outside-draws",
                f"For {percentage(outside / _DRAWS)} of the draws the model is extrapolated. "
                "Make runs there, or keep nearer to the rows with ",
                Option("within"),
                " or ",
                Option("normal"),
                ".",
            )
        )
    if undefined:
        text = f"The model is undefined for {counted(undefined, 'draw')}; no figure counts those."
        notes.append(Note("undefined-draws", text))
    return notes


def _capability(
    spec: Specification, results: Floats, shift: float
) -> dict[str, float | tuple[float | None, float | None] | None]:
    """Return the fields of the answer that need a specification."""
    sd = _sd(results)
    return {
        "spec": (spec.low, spec.high),
        "out_of_spec": spec.missed(results),
        "below_spec": spec.below(results),
        "above_spec": spec.above(results),
        "out_of_spec_if_shifted": max(spec.missed(results - shift), spec.missed(results + shift)),
        "cpk": spec.cpk(float(results.mean()), sd),
        "cp": spec.cp(sd),
    }


def analyse(inputs: Inputs, spec: Specification | None, adds_noise: bool, seed: int) -> Analysis:
    """Simulate the model's target, and share out its variance among the inputs."""
    model = inputs.model
    x = _drawn_rows(inputs, seed)
    with np.errstate(all="ignore"):
        outside = int(model.outside(x).sum())
        curve = model.predict(x)
        is_defined = np.isfinite(curve)
        _check_defined(1 - is_defined.mean(), model.target)
        x = x[is_defined]
        curve = curve[is_defined]
        results = with_noise(model, x, generator("noise", seed)) if adds_noise else curve
        # Noise can take a left side such as 1/y beyond the values that have an inverse.
        results = results[np.isfinite(results)]
        _check_defined(1 - len(results) / _DRAWS, model.target)
        error = float(np.nanmedian(curve_errors(model, x[:_DRAWS_FOR_CURVE_ERROR])))
        shares = _shares(inputs, float(np.median(curve)), seed)
    lower, upper = np.quantile(results, [(1 - CENTRAL_SHARE) / 2, (1 + CENTRAL_SHARE) / 2])
    answer = Sensitivity(
        target=model.target,
        inputs=shares,
        fixed={axis.name: axis.shown(axis.low) for axis in inputs.region.axes if not axis.is_free},
        mean=float(results.mean()),
        sd=_sd(results),
        sd_from_inputs=_sd(curve),
        lower=float(lower),
        upper=float(upper),
        noise_included=adds_noise,
        curve_error=error,
        draws=_DRAWS,
        outside=outside,
        notes=(*_notes_on_inputs(inputs, shares), *_notes_on_draws(outside, _DRAWS - len(results))),
    )
    if spec is not None:
        answer = replace(answer, **_capability(spec, results, error))
    return Analysis(answer, results)
