"""Pooling one method's records over the repeats."""

import numpy as np
from msgspec.structs import replace

from basisfit.contest.records import LEVELS, MAIN_LEVEL, Record, Scores
from basisfit.contest.results import MethodResult
from basisfit.methods import catalogue

# Times are kept to a tenth of a millisecond.
_DECIMALS_OF_SECONDS = 4


def _pooled(scores: list[Scores], values: list[float | None]) -> float | None:
    """Return the mean of a value over all test rows, or None if some repeat lacks it."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return None
    return float(np.average(known, weights=[score.test_rows for score in scores]))


def _r_squared(scores: list[Scores]) -> float | None:
    variance = sum(score.test_variance for score in scores)
    return 1 - sum(score.test_mse for score in scores) / variance if variance > 0 else None


def _with_model_scores(result: MethodResult, scores: list[Scores]) -> MethodResult:
    """Return the result with the scores that only a model with coefficients has."""
    evidence = _pooled(scores, [score.log_evidence for score in scores])
    is_exact = all(score.evidence_is_exact for score in scores)
    return replace(
        result,
        max_abs_coefficient=tuple(score.max_abs_coefficient or 0.0 for score in scores),
        coefficient_norm=tuple(score.coefficient_norm or 0.0 for score in scores),
        log_evidence=evidence,
        evidence_is_exact=None if evidence is None else is_exact,
    )


def _with_interval_scores(result: MethodResult, scores: list[Scores]) -> MethodResult:
    rows = [score.test_rows for score in scores]
    coverages = np.average([score.coverages for score in scores], axis=0, weights=rows)
    return replace(
        result,
        coverage=float(coverages[LEVELS.index(MAIN_LEVEL)]),
        coverages=dict(zip(map(str, LEVELS), coverages.tolist(), strict=True)),
        interval_width=_pooled(scores, [score.interval_width for score in scores]),
        log_likelihood=_pooled(scores, [score.log_likelihood for score in scores]),
    )


def method_result(records: list[Record]) -> MethodResult:
    """Return a method's result from its record of each repeat.

    One repeat that failed or was skipped decides the whole result. The notes are those of the
    largest fit.
    """
    first = records[0]
    kind = catalogue.find(first.trial.method).kind
    for status in ("failed", "skipped"):
        for record in records:
            if record.status == status:
                return MethodResult(record.status, kind, record.reason)
    scores = [record.scores for record in records if record.scores]
    largest = max(records, key=lambda record: record.scores.parameters if record.scores else 0)
    result = MethodResult(
        "ok",
        kind,
        parameters=max(score.parameters for score in scores),
        stored=max(score.stored for score in scores),
        train_mse=tuple(score.train_mse for score in scores),
        test_mse=tuple(score.test_mse for score in scores),
        fit_seconds=tuple(round(score.seconds, _DECIMALS_OF_SECONDS) for score in scores),
        r2=_r_squared(scores),
        audit=first.audit,
        kernel=first.kernel,
        settings=first.settings,
        notes=largest.notes,
    )
    if scores[0].max_abs_coefficient is not None:
        result = _with_model_scores(result, scores)
    return _with_interval_scores(result, scores) if scores[0].coverages else result
