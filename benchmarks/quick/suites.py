"""The trials of the quick run. Each suite is a small cut of one of the benchmarks beside this.

A suite yields its trials group by group. It imports its benchmark only when it is run, so that a
missing package skips that suite alone.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The public and the ordinary tables are cut to this many training rows.
MAX_TRAINING_ROWS = 300


class Scope(NamedTuple):
    """How many times the usual trials to run, from which seed, and the folder of public data."""

    size: int
    first_seed: int
    data: Path

    def seeds(self, usual_count):
        return range(self.first_seed, self.first_seed + self.size * usual_count)

    def some_of(self, items, usual_count):
        """Return a seeded choice of the items, which a larger size extends."""
        items = list(items)
        order = np.random.default_rng(self.first_seed).permutation(len(items))
        return [items[place] for place in order[: self.size * usual_count]]


class Trial(NamedTuple):
    """`run(*arguments)` returns a dictionary of figures, which are averaged over the `group`."""

    group: str
    name: str | int
    run: Callable
    arguments: tuple


def _default_fit(x, y, new, observed, budget=None):
    from basisfit import Regressor

    fit = Regressor(budget=budget).fit(x[:MAX_TRAINING_ROWS], y[:MAX_TRAINING_ROWS])
    lower, upper = fit.predict_interval(new)
    return {
        "RMSE": np.sqrt(np.mean((fit.predict(new) - observed) ** 2)) / np.std(y),
        "in 90%": np.mean((lower <= observed) & (observed <= upper)),
        "width": np.mean(upper - lower) / np.std(y),
    }


def public(scope):
    from benchmarks import problems

    for name in problems.TABLES:
        x, y = problems.table(name, scope.data / "tables")
        splits = list(problems.standard_splits(x, y, scope.seeds(1).stop))
        for seed in scope.seeds(1):
            yield Trial(name, seed, _default_fit, (*splits[seed], 500))


def ordinary(scope):
    from benchmarks.ordinary import tables

    for name, x, y in scope.some_of(tables(["development"]), 5):
        order = np.random.default_rng(0).permutation(len(y))
        test, train = np.split(order, [len(y) // 5])
        rows = x.iloc[train], y.to_numpy()[train], x.iloc[test], y.to_numpy()[test]
        yield Trial("development", name, _default_fit, rows)


def simulators(scope):
    from benchmarks import problems

    for name in problems.SIMULATORS:
        for seed in scope.seeds(1):
            yield Trial(name, seed, _default_fit, problems.simulator_runs(name, 60, seed))


def small_studies(scope):
    from benchmarks.small_studies import outcome_of
    from benchmarks.studies import KINDS, draw

    def run(kind, seed):
        study = draw(kind, seed)
        outcome = outcome_of(study)
        return {
            "RMSE": outcome.error / study.y.std(),
            "RMSE over estimate": outcome.error / outcome.claim,
            "in 90%": outcome.coverage,
            "width": outcome.width,
        }

    for kind in KINDS:
        for seed in scope.seeds(1):
            yield Trial(kind, seed, run, (kind, seed))


def coverage(scope):
    from benchmarks.coverage import KINDS, draw, intervals

    def run(kind, seed):
        case = draw(kind, seed)
        lower, upper = intervals(case)
        held = (lower <= case.observed) & (case.observed <= upper)
        return {"in 90%": held.mean(), "width": np.median(upper - lower) / case.y.std()}

    for kind in KINDS:
        # The weighted studies are quick, and come in five sorts.
        for seed in scope.seeds(5 if kind == "weighted" else 1):
            yield Trial(kind, seed, run, (kind, seed))


def real_laws(scope):
    from benchmarks.law_match import read_tables
    from benchmarks.real_laws import naming

    def run(table):
        verdict = naming(table, hide_names=False)["verdict"]
        return {"first": verdict == "match", "listed": verdict in ("match", "listed")}

    with_law = [table for table in read_tables(scope.data / "real") if table.entry["formula"]]
    for table in scope.some_of(with_law, 11):
        yield Trial("tuned on", table.entry["name"], run, (table,))


def laws(scope):
    from benchmarks.law_problems import Problem, engineering
    from benchmarks.laws import TOOLS

    def run(name, law):
        problem = Problem(name, law["formula"], law["ranges"], rows=200, noise=0.01, seed=0)
        return {"recovered": problem.is_recovered(TOOLS["law"](problem.x, problem.y))}

    for name, law in scope.some_of(engineering(held_out=False).items(), 3):
        yield Trial("development", name, run, (name, law))


def walks(scope):
    from benchmarks.correlation import KINDS
    from benchmarks.walks import has_law

    def run(seed):
        x, y = KINDS["a walk, on time"](np.random.default_rng(seed), 40)
        return {"false law": has_law(x, y, "law")}

    for seed in scope.seeds(4):
        yield Trial("40 rows", seed, run, (seed,))


def formulas(scope):
    from benchmarks.formulas import constants_of, intervals_hold, is_solved, values_of
    from benchmarks.planted_formulas import planted

    def run(problem):
        constants = constants_of(problem)
        return {
            "solved": is_solved(problem, values_of(problem, constants)),
            "in 95%": np.mean(intervals_hold(problem, constants)),
        }

    for problem in scope.some_of(planted(range(1)), 7):
        yield Trial("planted", problem.name, run, (problem,))


def breaks(scope):
    from benchmarks.breaks import CASES, trial

    def run(name, seed):
        missed, is_open, *held = trial(CASES[name], 40, np.random.default_rng(seed))
        return {"missed": missed, "place is open": is_open, "in 95%": np.mean(held)}

    for name in CASES:
        for seed in scope.seeds(1):
            yield Trial("40 rows", f"{name} {seed}", run, (name, seed))


def noise(scope):
    from benchmarks.noise import KINDS, chosen_kind, held

    def run(kind, seed):
        constants, thirds = held(kind, seed)
        return {"in 95%": np.mean([*constants.values()]), "in 90%": thirds.mean()}

    def choose(kind, seed):
        return {"right": chosen_kind(kind, seed) == kind}

    for kind in KINDS:
        for seed in scope.seeds(2):
            yield Trial("coverage", f"{kind} {seed}", run, (kind, seed))
    for kind in ("constant", "proportional", "lognormal", "poisson"):
        for seed in scope.seeds(3):
            yield Trial("choice", f"{kind} {seed}", choose, (kind, seed))


def many_curves(scope):
    from benchmarks.many_curves import NAMES, constants, fitted, holds, measured

    def apart(seed):
        rng = np.random.default_rng(seed)
        truth = constants(rng, 60)
        table = fitted(measured(rng, truth)).table()
        held = [holds(table, name, at) for name, at in zip(NAMES, truth.T, strict=True)]
        return {"in 95%": np.mean(held), "called flat": (table["status"] == "flat").mean()}

    def flat(seed):
        rng = np.random.default_rng(seed)
        truth = constants(rng, 60)
        truth[:, 0] = truth[:, 1]
        return {"called flat": (fitted(measured(rng, truth)).table()["status"] == "flat").mean()}

    for run in (apart, flat):
        for seed in scope.seeds(1):
            yield Trial(run.__name__, seed, run, (seed,))


def pooling(scope):
    from benchmarks.pooling import ALIKE, DIFFERENCES, detection, false_alarm

    def alike(kind, seed):
        return {"false alarm": false_alarm(kind, np.random.default_rng(seed))}

    def different(kind, seed):
        return {"found": detection(kind, 2, np.random.default_rng(seed))}

    for run, kinds in ((alike, ALIKE), (different, DIFFERENCES)):
        for kind in kinds:
            for seed in scope.seeds(20):
                yield Trial(run.__name__, f"{kind} {seed}", run, (kind, seed))


def screening(scope):
    from benchmarks.screening import DESIGNS, TRUTHS, coded_design, planted, score

    def run(truth, design, seed):
        rng = np.random.default_rng(seed)
        table = coded_design(*design)
        tally = defaultdict(list)
        score(table, planted(truth, list(table), 3.0, rng), rng, tally)
        return {heading: np.mean(values) for heading, values in tally.items()}

    for truth in TRUTHS:
        for seed in scope.seeds(3):
            yield Trial(truth, seed, run, (truth, DESIGNS[3 * seed % len(DESIGNS)], seed))


def outliers(scope):
    from benchmarks.outliers import CURVES, FEATURES, draw, screen, with_slip

    def slip(seed):
        _, x, y, row = with_slip(np.random.default_rng(seed))
        named, lost = screen(x, y)
        return {"named": row in named, "rows lost": lost}

    def no_slip(curves, heavy_tails, seed):
        curve = list(curves.values())[seed % len(curves)]
        named, lost = screen(*draw(curve, np.random.default_rng(seed), heavy_tails)[:2])
        return {"false alarm": bool(named), "rows lost": lost}

    for seed in scope.seeds(30):
        yield Trial("slips", seed, slip, (seed,))
    for group, curves in (("clean", CURVES), ("peaks", FEATURES), ("heavy tails", CURVES)):
        for seed in scope.seeds(12):
            yield Trial(group, seed, no_slip, (curves, group == "heavy tails", seed))


def correlation(scope):
    from benchmarks.correlation import KINDS, trial

    def run(draw, seed):
        rows = (30, 100)[seed % 2]
        return dict(zip(("widened", "in 95%", "p < 0.001"), trial(draw, rows, seed), strict=True))

    for name, draw in KINDS.items():
        for seed in scope.seeds(8):
            yield Trial(name, seed, run, (draw, seed))


def outside(scope):
    from benchmarks.outside import DISTRIBUTIONS, INPUTS, designed_trial, designs, scattered_trial

    def run(trial, *arguments):
        flagged, missed = trial(*arguments)
        return {"false alarm": flagged.mean(), "missed": missed.mean()}

    for name, draw in DISTRIBUTIONS.items():
        for seed in scope.seeds(len(INPUTS)):
            arguments = scattered_trial, draw, 50, INPUTS[seed % len(INPUTS)], seed
            yield Trial("scattered", f"{name} {seed}", run, arguments)
    for name, *design in designs():
        for seed in scope.seeds(1):
            yield Trial("designs", f"{name} {seed}", run, (designed_trial, *design, seed))


def calibration(scope):
    from benchmarks.calibration import CASES, trial

    def run(case, seed):
        figures = trial(*case, np.random.default_rng(seed))
        return dict(zip(("in 90%", "false alarm", "shift caught"), figures, strict=True))

    for name, case in CASES.items():
        for seed in scope.seeds(1):
            yield Trial("readings", f"{name} {seed}", run, (case, seed))


def monotone(scope):
    from benchmarks.monotone import PROBLEMS, trial

    def run(truth):
        error, *_, covered, wrong_slope, beyond = trial(truth, "auto", 0, peers=())
        return {"RMSE": error, "in 90%": covered, "broken": max(wrong_slope, beyond) > 1e-9}

    for name, truth in scope.some_of(PROBLEMS.items(), 1):
        yield Trial("70 rows", name, run, (truth,))


def planning(scope):
    import basisfit
    from benchmarks import constrained_optima, next_runs, optimal_designs, sobol_indices

    def regret(function, inputs, least, runs):
        first = np.random.default_rng(0).random((next_runs.FIRST_RUNS, inputs))
        _, in_batches, _ = next_runs.regrets(function, first, least, runs, 0, alone=True)
        return {"regret": in_batches}

    def design(*case):
        return {"D-efficiency": optimal_designs.efficiency(*case)}

    def optimum(texts, gaps):
        truth, gradient, model, span = constrained_optima.problem(0)
        found = truth(constrained_optima.optimum(model, texts))
        return {"shortfall": (found - constrained_optima.scipys_best(truth, gradient, gaps)) / span}

    def indices(seed):
        model = sobol_indices.ishigami_fit(300, formula=sobol_indices.FORMULA)
        found = basisfit.sensitivity(model, within=sobol_indices.RANGES, random_state=seed)
        return {"largest miss": sobol_indices.misses_and_errors(found)[0].max()}

    for name, problem in scope.some_of(next_runs.PROBLEMS.items(), 1):
        yield Trial("next runs", name, regret, problem)
    for number, case in scope.some_of(enumerate(optimal_designs.CASES), 2):
        yield Trial("optimal designs", number, design, case)
    for name, region in scope.some_of(constrained_optima.REGIONS.items(), 1):
        yield Trial("constrained optima", name, optimum, region)
    for seed in scope.seeds(1):
        yield Trial("Sobol indices", seed, indices, (seed,))


SUITES = {
    suite.__name__: suite
    for suite in (
        *(public, ordinary, simulators, small_studies, coverage, monotone),
        *(real_laws, laws, walks, formulas, breaks, noise, many_curves, screening),
        *(pooling, outliers, correlation, outside, calibration, planning),
    )
}
