"""Fitting every named law under each likely kind of noise, and ranking them by their evidence.

Each law is screened at starts that cover its constants' ranges. The best starts take a few steps,
and only the laws that may still win go on to their minima.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.dataset import Dataset
from basisfit.data.likelihood import AnyLikelihood, Proportional
from basisfit.data.noise_choice import candidates
from basisfit.methods.law.curve import Columns, LawCurve, RowLoss
from basisfit.methods.law.evidence import Evidence, Scorer
from basisfit.methods.law.inputs import Input, categories_of, numeric_inputs, sample_of
from basisfit.methods.law.named import LAWS, NO_LAW, Law
from basisfit.methods.law.placement import Placement, placements
from basisfit.model.fit import Fit
from basisfit.numerics.nonlinear.many_models import End, Start, descend_together, screened

# Starts are screened, and take their first steps, on this many rows.
_SCREENING_ROWS = 100
_FIRST_STEPS = 5
# A law with one nonlinear constant goes on from its best start, and any other from this many.
_STARTS_FOLLOWED = 3
# Under each kind of noise, this many laws go on to their minima, in up to so many steps.
_LAWS_FINISHED = 14
_LAST_STEPS = 40
# Until the evidence is worked out, a constant is taken to cost this many nats,
_ROUGH_NATS_PER_CONSTANT = 2.0
# and no more than this many rows count, since a misfit is allowed for.
_ROUGH_ROWS = 20
# The constants of this many leading laws are tried by label, in up to so many rounds.
_LAWS_BY_LABEL = 5
_LABEL_ROUNDS = 4
# Where the noise multiplies the target, the effects of several inputs seldom add.
_NATS_AGAINST_A_SUM_WITH_GROWING_NOISE = 3.0
# A law leaves at least this many rows to show the noise.
_SPARE_ROWS = 2


class Guess(NamedTuple):
    """A placed law under some noise, with the constants of the handbook's formula by name."""

    placement: Placement
    likelihood: AnyLikelihood
    values: dict[str, float]


@dataclass(frozen=True, eq=False)
class Scored:
    """A law at its minimum on some `rows`, and the evidence for it.

    `jacobian` has the slopes of its `curve` at those rows by each constant.
    """

    guess: Guess
    rows: Dataset
    curve: Floats
    jacobian: Floats
    evidence: Evidence
    log_prior: float

    @property
    def law(self) -> Law:
        return self.guess.placement.law

    @property
    def likelihood(self) -> AnyLikelihood:
        return self.guess.likelihood

    @property
    def text(self) -> str:
        """The formula in the table's own names."""
        return self.guess.placement.text(self.rows)

    @property
    def values(self) -> dict[str, float]:
        """The constants of `text`, by name."""
        return self.guess.placement.table_values(self.guess.values, self.rows)

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the rows, given the law and the noise."""
        return self.evidence.log

    @property
    def log_posterior(self) -> float:
        """The log of the law's weight among others, less a constant."""
        return self.evidence.log + self.log_prior


class _Trial(NamedTuple):
    """A law under some noise, and where its descent has come to."""

    curve: LawCurve
    likelihood: AnyLikelihood
    end: End


def trial_noises(data: Dataset) -> list[AnyLikelihood]:
    """Return a few kinds of noise that span those which the rows may have.

    They run from constant noise to noise that grows in proportion.
    """
    options = candidates(data)
    if data.constraints.tolerance:
        # A tolerance is the same for all rows.
        return options[:1]
    floored = [each for each in options if isinstance(each, Proportional) and each.floor]
    plain = [each for each in options if each not in floored]
    # Lognormal and proportional noise look alike, and a fit to the logarithms is the usual one.
    relative = [each for each in plain if each.kind in ("lognormal", "proportional")]
    others = [each for each in plain if each not in relative]
    return list(dict.fromkeys([*others, *floored[-2:][:1], *(relative or floored)[:1]]))


def _suits(law: Law, data: Dataset) -> bool:
    """Tell whether a law could give the target's values."""
    if data.likelihood.kind == "binomial":
        return law.is_probability or law is NO_LAW
    if law.is_probability:
        return bool(((data.y >= 0) & (data.y <= 1)).all())
    return law.reciprocal_above is None or bool((data.y > law.reciprocal_above).all())


class Survey:
    """Fits named laws to a sample of a table's rows, and weighs them.

    The sample of a fold lies `within` that of all rows, if that is given.
    """

    def __init__(self, data: Dataset, within: Dataset | None = None) -> None:
        self._data = data
        self.rows = sample_of(data) if within is None else within[np.isin(within.lines, data.lines)]
        self._columns = Columns(self.rows, self.rows)
        self._log_prior = cache(lambda placement: placement.log_prior(self.rows))
        inputs = [each.filled(self.rows) for each in numeric_inputs(self.rows)]
        self.scorer = Scorer(self.rows, inputs)

    def _loss(self, curve: LawCurve, likelihood: AnyLikelihood, columns: Columns) -> RowLoss:
        return columns.loss(likelihood, curve.placement.law.reciprocal_above)

    def _is_affordable(self, curve: LawCurve) -> bool:
        constants = curve.linear + len(curve.low)
        settings = len(np.unique(self.rows.points))
        return constants <= max(min(len(self.rows) - _SPARE_ROWS, settings), 1)

    def _best_starts(
        self, curve: LawCurve, noises: Sequence[AnyLikelihood], columns: Columns
    ) -> Iterator[tuple[AnyLikelihood, Start]]:
        """Yield the most promising starts of a law under each kind of noise."""
        points = curve.starts()
        losses = [self._loss(curve, likelihood, columns) for likelihood in noises]
        coefficients, costs = screened(curve, losses, points)
        costs[~curve.meets_conditions(points, coefficients)] = np.inf
        count = _STARTS_FOLLOWED if len(curve.placement.law.roles) > 1 else 1
        for likelihood, loss, own in zip(noises, losses, costs, strict=True):
            for k in np.argsort(own)[:count]:
                if np.isfinite(own[k]):
                    yield likelihood, Start(curve, loss, points[k])

    def _rough_score(self, trial: _Trial) -> float:
        constants = len(trial.end.jacobian)
        fit = min(len(self.rows), _ROUGH_ROWS) / 2 * math.log(trial.end.cost + 1e-300)
        return self._log_prior(trial.curve.placement) - fit - _ROUGH_NATS_PER_CONSTANT * constants

    def _promising(
        self, placed: Iterable[Placement], noises: list[AnyLikelihood], keep_all: bool
    ) -> list[Guess]:
        """Return the laws that lead after a few steps, and always the plainest ones."""
        columns = Columns(sample_of(self.rows, _SCREENING_ROWS), self.rows)
        curves = filter(self._is_affordable, (LawCurve(each, columns) for each in placed))
        starts = [pair for curve in curves for pair in self._best_starts(curve, noises, columns)]
        ends = descend_together([start for _, start in starts], _FIRST_STEPS)
        best: dict[tuple[Placement, AnyLikelihood], _Trial] = {}
        descents = zip(starts, ends, strict=True)
        for (likelihood, start), end in sorted(descents, key=lambda pair: pair[1].cost):
            curve = start.model
            assert isinstance(curve, LawCurve)
            if (curve.placement, likelihood) not in best and _bears_its_name(curve, end, keep_all):
                best[curve.placement, likelihood] = _Trial(curve, likelihood, end)
        ranked = sorted(best.values(), key=self._rough_score, reverse=True)
        if keep_all:
            return [_guess_of(*trial) for trial in ranked]
        kept = []
        for likelihood in noises:
            own = [trial for trial in ranked if trial.likelihood is likelihood]
            kept += own[:_LAWS_FINISHED]
            kept += [each for each in own[_LAWS_FINISHED:] if _is_always_kept(each)]
        return [_guess_of(*trial) for trial in kept]

    def _scored(self, curve: LawCurve, likelihood: AnyLikelihood, end: End) -> Scored:
        loss = self._loss(curve, likelihood, self._columns)
        heights = loss.heights(end.curve)
        jacobian = end.jacobian * loss.height_slopes(end.curve)
        evidence = self.scorer.weigh(likelihood, heights, jacobian)
        log_prior = self._log_prior(curve.placement) - curve.nats_against(end.point)
        law = curve.placement.law
        if law.is_baseline and law.inputs and likelihood != self.rows.likelihood:
            log_prior -= _NATS_AGAINST_A_SUM_WITH_GROWING_NOISE
        guess = _guess_of(curve, likelihood, end)
        return Scored(guess, self.rows, heights, jacobian, evidence, log_prior)

    def rough_log_posterior(self, scored: Scored) -> float:
        """Return a quick score, on these rows alone, of a law that was fitted to more rows."""
        rows = self.rows
        likelihood = scored.likelihood
        kept = np.isin(scored.rows.lines, rows.lines)
        curve = likelihood.admitted(rows.y, scored.curve[kept])
        scales = np.sqrt(rows.weights) / likelihood.deviations(curve)
        errors = scales * likelihood.errors(rows.y, curve)
        slopes = scales * scored.jacobian[:, kept]
        slopes /= np.abs(slopes).max(axis=1, keepdims=True) + 1e-300
        if not (np.isfinite(errors).all() and np.isfinite(slopes).all()):
            return -math.inf
        residuals = errors - slopes.T @ np.linalg.lstsq(slopes.T, errors)[0]
        misfit = math.log(residuals @ residuals + 1e-300) / 2 - float(np.log(scales).mean())
        size = _ROUGH_NATS_PER_CONSTANT * len(slopes)
        return scored.log_prior - min(len(rows), _ROUGH_ROWS) * misfit - size

    def weighed_anew(self, scored: Scored) -> Scored:
        """Return a law that was fitted to more rows, with the evidence of these rows alone.

        The evidence integrates over the constants, so it does not matter which rows gave them.
        """
        kept = np.isin(scored.rows.lines, self.rows.lines)
        curve = scored.curve[kept]
        jacobian = scored.jacobian[:, kept]
        evidence = self.scorer.weigh(scored.likelihood, curve, jacobian)
        return replace(scored, rows=self.rows, curve=curve, jacobian=jacobian, evidence=evidence)

    def weigh_fit(self, fit: Fit) -> Evidence:
        """Return the evidence for any fitted formula."""
        expression = fit.function.expression
        assert expression is not None
        z = fit.data.encoder.encode(self.rows.x)
        curves, jacobians = expression.at(
            z, expression.values[None], range(len(expression.constants))
        )
        return self.scorer.weigh(fit.data.source.likelihood, curves[0], jacobians[0])

    def finished(self, guesses: Sequence[Guess], keep_all: bool) -> list[Scored]:
        """Descend from some guesses, and return those that end as their laws, the best first."""
        curves = {each.placement: LawCurve(each.placement, self._columns) for each in guesses}
        order = list(curves)
        guesses = sorted(guesses, key=lambda guess: order.index(guess.placement))
        guesses = [each for each in guesses if self._is_affordable(curves[each.placement])]
        with np.errstate(all="ignore"):
            starts = []
            for placement, likelihood, values in guesses:
                curve = curves[placement]
                loss = self._loss(curve, likelihood, self._columns)
                starts.append(Start(curve, loss, curve.point_of(values)))
            ends = descend_together(starts, _LAST_STEPS)
            found = [
                self._scored(curves[guess.placement], guess.likelihood, end)
                for guess, end in zip(guesses, ends, strict=True)
                if _bears_its_name(curves[guess.placement], end, keep_all)
            ]
        return best_first(found)

    def _with_labels(
        self, found: list[Scored], categories: list[str], keep_all: bool
    ) -> list[Scored]:
        """Let one constant after another differ by label, or stop differing, in the best laws."""
        tried = {(each.guess.placement, each.likelihood) for each in found}
        for _ in range(_LABEL_ROUNDS):
            leaders: dict[Law, Scored] = {}
            for each in found:
                leaders.setdefault(each.law, each)
            guesses = [
                Guess(placement, leader.likelihood, leader.guess.values)
                for leader in list(leaders.values())[:_LAWS_BY_LABEL]
                if leader.law is not NO_LAW
                for placement in _relabelled(leader.guess.placement, categories)
                if (placement, leader.likelihood) not in tried
            ]
            tried |= {(guess.placement, guess.likelihood) for guess in guesses}
            found = best_first([*found, *self.finished(guesses, keep_all)])
        return found

    def ranked(self, inputs: Sequence[Input], among: Sequence[Law] | None = None) -> list[Scored]:
        """Return the leading laws of exactly these inputs, the best first.

        A law may come several times: under each kind of noise, and in each of its placements.
        One that is asked for is kept even if a constant runs to the end of its range.
        """
        rows = self.rows
        keep_all = bool(among)
        laws = among or [law for law in (NO_LAW, *LAWS.values()) if _suits(law, self._data)]
        placed = [each for law in laws for each in placements(law, inputs, rows)]
        if not among:
            placed = [each for each in placed if each.has_needed_words(rows)]
        categories = categories_of(rows)
        placed += [
            _with_linear_by(each, category)
            for category in categories
            for each in placed
            if each.law is not NO_LAW
        ]
        with np.errstate(all="ignore"):
            guesses = self._promising(dict.fromkeys(placed), trial_noises(self._data), keep_all)
        found = self.finished(guesses, keep_all)
        return self._with_labels(found, categories, keep_all) if categories else found


def _is_always_kept(trial: _Trial) -> bool:
    """Tell whether a law is the mean, a line or a plane, which a fold may prefer to all others."""
    law = trial.curve.placement.law
    return law.is_baseline or law is LAWS["line"]


def best_first(found: Iterable[Scored]) -> list[Scored]:
    """Return the laws that have any evidence, in the order of their weights."""
    defined = [each for each in found if math.isfinite(each.log_posterior)]
    return sorted(defined, key=lambda each: -each.log_posterior)


def _guess_of(curve: LawCurve, likelihood: AnyLikelihood, end: End) -> Guess:
    return Guess(curve.placement, likelihood, curve.values(end.point, end.coefficients))


def _bears_its_name(curve: LawCurve, end: End, may_be_at_limit: bool) -> bool:
    """Tell whether a descent ended at constants that the law allows and the rows can show."""
    if not math.isfinite(end.cost) or (curve.is_at_limit(end.point) and not may_be_at_limit):
        return False
    return bool(curve.meets_conditions(end.point[None], end.coefficients[None])[0])


def _with_linear_by(placement: Placement, category: str) -> Placement:
    """Return the law with its linear constants by label, as it is when only the levels differ."""
    return placement._replace(by=tuple((name, category) for name in sorted(placement.law.linear)))


def _relabelled(placement: Placement, categories: list[str]) -> Iterator[Placement]:
    """Yield the law with one more constant by label, or with one fewer."""
    by = dict(placement.by)
    for name in placement.law.constants:
        others = [pair for pair in placement.by if pair[0] != name]
        changes = [[]] if name in by else [[(name, category)] for category in categories]
        for change in changes:
            yield placement._replace(by=tuple(sorted(others + change)))


def survey(data: Dataset, among: Sequence[Law] | None = None) -> list[Scored]:
    """Return the leading laws of all numeric inputs, from the whole handbook or `among` some."""
    inputs = numeric_inputs(data)
    return Survey(data).ranked(inputs, among) if inputs and np.ptp(data.y) else []
