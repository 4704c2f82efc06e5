"""Fitting a form to all rows from known constants, under a known or the likeliest noise."""

from collections.abc import Mapping
from dataclasses import replace

from basisfit.data.likelihood import AnyLikelihood
from basisfit.data.noise_choice import candidates, likeliest
from basisfit.methods.law.settings import FixedForm
from basisfit.methods.shared.method import Task
from basisfit.model.fit import Fit
from basisfit.parametric.formula_fit import fit_near_values, values_of


def fit_form(
    task: Task, text: str, values: Mapping[str, float], likelihood: AnyLikelihood | None
) -> Fit:
    """Return the fit that is nearest to these values, with settings that repeat it elsewhere.

    Without a `likelihood`, it is the likeliest about the curve that has these values.
    """
    source = task.data.source
    if likelihood is None:
        likelihood = source.likelihood
        options = candidates(source)
        if len(options) > 1 and not source.constraints.tolerance:
            first = fit_near_values(text, values, source, exact=False)
            likelihood = likeliest(source, first.predict(source.x), options)
    fit = fit_near_values(text, values, replace(source, likelihood=likelihood), exact=task.is_final)
    again = FixedForm(formula=text, values=tuple(values_of(fit).items()), likelihood=likelihood)
    return replace(fit, refit_settings=again)
