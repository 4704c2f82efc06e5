"""The notes of a fit of many curves: one for each kind of thing, however many curves have it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc

from basisfit.fitting.curves.global_fit import GlobalFit
from basisfit.messages import Note, Option
from basisfit.model.curves import CurveRecord
from basisfit.wording import figure, joined_by_and

# A curve's own row of the table already says what these notes do.
_SAID_IN_THE_TABLE = ("open-interval", "constant-at-infinity", "no-spare-row")
# A note names about so many curves, and counts the rest.
_MOST_NAMED = 6
# Curves are said to disagree with what a global fit assumes at this level.
_DISAGREEMENT_LEVEL = 0.01
# Unlike noise does little harm until the curves' deviations differ by this factor.
_HARMLESS_NOISE_RATIO = 2.0


def curve_notes(records: Sequence[CurveRecord]) -> Iterator[Note]:
    """Yield each kind of note as the first curve has it, with the names of the others that do."""
    by_code: dict[str, dict[str, Note]] = defaultdict(dict)
    for record in records:
        for note in record.notes:
            if note.code not in _SAID_IN_THE_TABLE:
                by_code[note.code].setdefault(record.name, note)
    fitted = sum(record.status == "ok" for record in records)
    for code, notes in by_code.items():
        (name, first), *others = notes.items()
        if others and len(notes) == fitted and len(set(notes.values())) == 1:
            yield first
        elif others:
            names = joined_by_and([name for name, _ in others], _MOST_NAMED)
            yield Note(code, f"{name}: ", first, f" The like holds for {names}.")
        else:
            yield Note(code, f"{name}: ", first)


def sharing_notes(fit: GlobalFit, separate_cost: float) -> Iterator[Note]:
    """Yield a note if the curves fit far better apart, at this total cost, than they do sharing."""
    joint = fit.joint
    saved = int(joint.shared.sum()) * (len(joint.curves) - 1)
    dof = fit.noise.residual_dof - saved
    rise = fit.cost - separate_cost
    if not saved or dof < 1 or separate_cost <= 0 or rise <= 0:
        return
    p_value = float(fdtrc(saved, dof, rise / saved / (separate_cost / dof)))
    if p_value < _DISAGREEMENT_LEVEL:
        names = np.array(joint.form.expression.names)[joint.shared].tolist()
        yield Note(
            "sharing-rejected",
            f"The curves fit clearly better if they do not share {joined_by_and(names)} (F test, "
            f"p = {figure(p_value, 2)}), so the other constants may be biased. To see which "
            "differ, fit with ",
            Option("by"),
            " alone.",
        )


def unlike_noise_notes(fit: GlobalFit, names: Sequence[str]) -> Iterator[Note]:
    """Yield a note if the curves plainly do not have one level of noise, by Bartlett's test."""
    if fit.joint.curves[0].source.is_scale_known:
        return
    noisy = {
        name: own.statistics
        for name, own in zip(names, fit.estimated, strict=True)
        if own.statistics.residual_sd
    }
    if len(noisy) < 2:
        return
    deviations = np.array([each.residual_sd for each in noisy.values()], float)
    dofs = np.array([each.residual_dof for each in noisy.values()])
    variances = (deviations / deviations.max()) ** 2
    statistic = dofs @ np.log(np.average(variances, weights=dofs) / variances)
    correction = 1 + (np.sum(1 / dofs) - 1 / dofs.sum()) / (3 * (len(dofs) - 1))
    is_clear = chdtrc(len(dofs) - 1, statistic / correction) < _DISAGREEMENT_LEVEL
    if is_clear and deviations.max() > _HARMLESS_NOISE_RATIO * deviations.min():
        least, most = (list(noisy)[k] for k in (deviations.argmin(), deviations.argmax()))
        yield Note(
            "unlike-noise",
            f"The fit gives all curves one level of noise, but their residual sd runs from "
            f"{figure(deviations.min())} in {least} to {figure(deviations.max())} in {most}. The "
            "errors of the noisy curves are too small. If larger values scatter more, give ",
            Option("noise", "proportional"),
            "; with ",
            Option("by"),
            " alone, each curve has its own noise.",
        )
