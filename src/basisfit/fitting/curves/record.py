"""One model for all curves: a typical curve's record, and a table of what each has in its place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from basisfit._version import __version__
from basisfit.arrays import Floats, Ints
from basisfit.data.dataset import Dataset
from basisfit.data.prepared import Prepared
from basisfit.data.weighting import are_uneven
from basisfit.expr.parsing import parse, substituted
from basisfit.expr.printing import as_latex, as_python
from basisfit.fitting.curves.estimates import Estimated
from basisfit.inference.explanation.audit import audit
from basisfit.inference.intervals.noise import student
from basisfit.inference.intervals.row_variance import row_variance, variance_like
from basisfit.inference.noise_report import noise_summary
from basisfit.inference.support.margins import allowed_range
from basisfit.inference.support.region import support_of
from basisfit.model.curves import Curves, Prediction
from basisfit.model.explanation import ExplanationRecord, Formula, Provenance
from basisfit.model.fit import Fit
from basisfit.model.function import Function
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import Calibration, Noise, Posterior, Uncertainty
from basisfit.parametric import expressions
from basisfit.parametric.curves.form import CommonForm
from basisfit.parametric.deviance import known_noise
from basisfit.parametric.origins import stated_origins

# Even a curve through all its rows is given noise of this share of their spread.
_LEAST_NOISE = 1e-12
# Beyond these degrees of freedom, Student's quantiles hardly change.
_MAX_DOF = 300


def _most_telling(estimated: Sequence[Estimated]) -> Estimated:
    """Return the first curve that has the most constants with a standard error."""
    return max(
        estimated,
        key=lambda own: (sum(bool(each.std_error) for each in own.constants), len(own.constants)),
    )


def typical_fit(form: CommonForm, whole: Dataset, estimated: Sequence[Estimated]) -> Fit:
    """Return a fit on the rows of all curves, with the constants of a curve that has them all."""
    constants = _most_telling(estimated).constants
    values = np.array([each.value for each in constants]) if constants else form.expression.values
    _, encoder = expressions.bound(form.request.formula, whole, limits={})
    data = expressions.prepared(whole, encoder, form.link)
    fit = expressions.fit_of(form.expression.with_values(values), data)
    return replace(fit, settings=form.settings)


def noise_of(own: Estimated) -> float:
    """Return the noise in a curve's own units. With no spare row, its spread must do."""
    noise = own.inference.noise
    return 1.0 if noise is None else max(noise * own.inference.widening, _LEAST_NOISE)


class Predictions:
    """Puts each curve's numbers on the scale of the `typical` fit, whose rows are those of all."""

    def __init__(self, typical: Fit, fitted: Sequence[tuple[Ints, Estimated]]) -> None:
        """Take the positions of each curve's rows among the typical fit's, with its estimates."""
        data = typical.data
        self._typical = typical
        self._dofs: dict[int | None, int] = {}
        self._ranges: dict[bytes, tuple[Floats, Floats]] = {}
        totals = np.empty(len(data))
        precisions = data.source.precisions
        for rows, own in fitted:
            curve = own.fit.data
            totals[rows] = own.fit.function(curve.z) * (curve.unit / data.unit * data.sd)
            if curve.source.input_sigmas is not None:
                # A new row's inputs have errors too.
                ratio = curve.source.weight_unit / data.source.weight_unit
                precisions[rows] = own.inference.weights / curve.source.counts * ratio
        # What the variance of a row has beyond the pattern that all curves have in common.
        self._unexplained = np.ones(len(data))
        if data.source.likelihood.kind == "binomial":
            self.row_variance = row_variance(typical)
        else:
            is_weighted = are_uneven(precisions)
            self.row_variance = (
                variance_like(data, precisions, totals) if is_weighted else Noise(1.0)
            )
            self._unexplained /= precisions * self.row_variance(data.z, totals)

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        """The quantiles that the predictions so far refer to."""
        return tuple(student(dof or np.inf) for dof in self._dofs)

    def _ranges_of(self, curve: Prepared) -> tuple[Floats, Floats]:
        """Return the seen and the allowed range of each input. Curves often have the same ones."""
        key = curve.z.tobytes()
        if key not in self._ranges:
            rows = curve.source
            inputs = rows.numeric
            seen = [(rows.x[:, j].min(), rows.x[:, j].max()) for j in inputs]
            allowed = [allowed_range(rows, j, len(inputs)) for j in inputs]
            self._ranges[key] = np.array(seen), np.array(allowed)
        return self._ranges[key]

    def of(self, rows: Ints, own: Estimated) -> Prediction:
        """Return the numbers by which the model predicts one curve."""
        fit = own.fit
        data = fit.data
        whole = self._typical.data
        typical = self._typical.function.expression
        expression = fit.function.expression
        assert typical is not None
        assert expression is not None
        coefficient = whole.sd / whole.unit
        noise = noise_of(own)
        deviation = noise / known_noise(data) * known_noise(whole) * whole.sd
        variance = deviation**2 * float(np.median(self._unexplained[rows]))

        own_root = np.nan_to_num(fit.posterior.root[:, : expression.stored])
        if own.inference.sandwich is not None:
            own_root = _widened(own_root, own.inference.sandwich / noise**2)
        # A triangle has half as many numbers for an export to store.
        own_root = np.linalg.qr(own_root, mode="r") * (noise / np.sqrt(variance))
        root = np.zeros((max(typical.stored, 1), typical.stored + 2))
        is_flat = not expression.inputs
        if is_flat:
            root[: len(own_root), -1:] = own_root * coefficient
        else:
            root[: len(own_root), : typical.stored] = own_root
        free = own.inference.free
        dof = int(np.clip(free, 1, _MAX_DOF)) if np.isfinite(free) else None
        seen, allowed = self._ranges_of(data)
        return Prediction(
            values=typical.values if is_flat else expression.values,
            coefficient=0.0 if is_flat else coefficient,
            intercept=coefficient * float(expression.values[0]) if is_flat else 0.0,
            root=root,
            variance=variance,
            dof=dof,
            calibration=self._dofs.setdefault(dof, len(self._dofs)),
            seen=seen,
            allowed=allowed,
            held_out_rmse=own.held_out_rmse,
        )


def _widened(root: Floats, sandwich: Floats) -> Floats:
    """Return the root of a sandwich covariance, in no direction narrower than the usual one."""
    values, vectors = np.linalg.eigh(sandwich)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 1))).T @ root)


def _formula(typical: Fit) -> Formula:
    """Return the formula with its constants by name, since each curve has other values."""
    expression = typical.function.expression
    assert expression is not None
    graph = expression.formula
    if link := typical.data.output.link:
        graph = substituted(parse(link.inverse).right, lambda _: expression.formula)
    return Formula(as_python(graph), as_python(graph), as_latex(graph), symbols={})


def model_of(
    typical: Fit, curves: Curves, of_rows: Noise, fitted: Sequence[Estimated]
) -> ModelRecord:
    """Return the model of all curves, without its notes and without what a global fit adds."""
    data = typical.data
    source = data.source
    expression = typical.function.expression
    assert expression is not None
    _, first = next(curves.predictions())
    rows = np.array([len(own.fit.data) for own in fitted])
    held_out = np.array([own.held_out_rmse for own in fitted])
    errors = [
        own.fit.data.source.errors_of(own.fit.predict(own.fit.data.source.x)) for own in fitted
    ]
    residual_dof = max(sum(own.statistics.residual_dof for own in fitted), 1)
    noise = changed(
        noise_summary(fitted[0].fit, fitted[0].inference),
        sd=None,
        dispersion=None,
        overdispersed=False,
        censored=0 if source.censoring is None else int(np.count_nonzero(source.censoring)),
    )
    own_constants = expression.stored - len(curves.shared)
    parameters = len(curves.shared) + sum(own_constants if own.constants else 1 for own in fitted)
    provenance = Provenance(
        version=__version__,
        rows=len(data),
        budget=parameters,
        seed=source.spec.random_state,
        settings=typical.settings,
        held_out_rmse=float(np.sqrt(np.average(held_out**2, weights=rows))),
        noise_sd=float(np.linalg.norm(np.concatenate(errors)) / np.sqrt(residual_dof)),
        log_evidence=None,
        evidence_is_exact=False,
        data_sha256=source.sha256,
        error_is_measured=all(own.statistics.residual_dof for own in fitted),
        noise=noise,
    )
    support = support_of(data)
    bounds = tuple(changed(each, needed=True, is_count=False) for each in support.bounds)
    return ModelRecord(
        method="law" if "law" in typical.settings else "formula",
        target=source.target,
        target_unit=source.target_unit,
        parameters=parameters,
        schema=source.schema,
        encoder=data.encoder,
        function=Function(typical.function.branches, np.array([data.sd / data.unit]), 0.0),
        output=data.output,
        uncertainty=Uncertainty(
            posterior=Posterior(first.root),
            noise=Noise(first.variance),
            calibration=curves.calibrations[0],
            spread=data.sd,
            row_variance=of_rows,
            likelihood=source.likelihood,
            deviation_unit=data.deviation_unit,
        ),
        support=changed(support, bounds=bounds),
        provenance=provenance,
        explanation=ExplanationRecord(
            audit=audit(_most_telling(fitted).fit),
            formula=_formula(typical),
            terms=(),
            effects=(),
            interactions=(),
            origins=stated_origins(expression, data),
            law=typical.settings.get("law"),
        ),
        spec=source.spec,
        fingerprint=source.fingerprint,
        curves=curves,
    )
