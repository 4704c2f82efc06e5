"""One of many curves as a model of its own, such as a single fit gives."""

from msgspec.structs import replace

from basisfit.fitting.curves.estimates import Estimated, stored_covariance
from basisfit.fitting.curves.record import noise_of
from basisfit.fitting.finish import finish
from basisfit.fitting.fit import Fitted
from basisfit.inference.curve_error import with_confidence
from basisfit.inference.explanation.audit import audit
from basisfit.inference.explanation.constants_formula import written
from basisfit.inference.explanation.effects import effects_of
from basisfit.inference.intervals.assessment import Assessment
from basisfit.inference.intervals.noise import student
from basisfit.inference.intervals.row_variance import row_variance
from basisfit.inference.noise_report import noise_summary
from basisfit.inference.support.dependence import with_needed_inputs
from basisfit.methods.shared.method import Task
from basisfit.model.curves import CurveRecord
from basisfit.model.explanation import ExplanationRecord
from basisfit.model.model import ModelRecord
from basisfit.model.uncertainty import Noise


def fitted_alone(whole: ModelRecord, record: CurveRecord, own: Estimated) -> Fitted:
    """Return the finished model of one curve of the model `whole`, from its estimates."""
    fit = own.fit
    data = fit.data
    source = data.source
    assert whole.explanation is not None
    assessment = Assessment(
        mean_square=own.held_out_rmse**2,
        noise=Noise((noise_of(own) * data.sd) ** 2),
        calibration=student(own.inference.free),
        row_variance=row_variance(fit),
    )
    task = Task.of(data, fit.parameters, source.spec.random_state, True)
    model = with_needed_inputs(finish(whole.method, task, fit, assessment), data)
    model = with_confidence(model, fit, own.inference)
    effects, interactions = effects_of(model, source.x)
    explanation = ExplanationRecord(
        audit=audit(fit),
        formula=written(fit),
        terms=(),
        effects=effects,
        interactions=interactions,
        origins=whole.explanation.origins,
        constants=record.constants,
        statistics=record.statistics,
        law=whole.explanation.law if record.constants else None,
        derived=record.derived,
        covariance=stored_covariance(own.covariance, len(record.constants) - len(own.constants)),
    )
    reasons = [record.reason] if record.reason and record.status == "flat" else []
    provenance = replace(
        model.provenance,
        notes=(*reasons, *record.notes),
        noise=noise_summary(fit, own.inference),
        error_is_measured=own.inference.noise is not None,
    )
    model = replace(
        model,
        explanation=explanation,
        provenance=provenance,
        spec=source.spec,
        fingerprint=source.fingerprint,
    )
    return Fitted(model, fit, source)
