"""Test error of `Regressor(method="auto", budget=500)` beside its peers, on the same rows.

python -m benchmarks.accuracy [--only yacht,borehole] [--splits 20] [--contenders] [--data FOLDER]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from basisfit import Regressor
from basisfit.fitting.fit import load_kernels
from basisfit.methods.catalogue import contenders
from benchmarks import problems

# Beyond this, scikit-learn's exact process takes many minutes for each split.
MOST_GP_ROWS = 2_000


def ours(method, x, y, test):
    fit = Regressor(method, budget=500).fit(x, y)
    return *fit.predict(test, return_std=True), fit.predict_interval(test), fit.n_parameters_


def boosting(x, y, test):
    trees = HistGradientBoostingRegressor(
        max_iter=500, min_samples_leaf=5, early_stopping=False
    ).fit(x, y)
    return trees.predict(test), None, None, sum(len(tree.nodes) for (tree,) in trees._predictors)


def normal(mean, deviation, parameters):
    deviation = np.maximum(deviation, 1e-150)
    return mean, deviation, norm.interval(0.9, mean, deviation), parameters


def process(x, y, test):
    # The default bounds are so wide that the optimiser's first step can strand it.
    scales = Matern(np.ones(x.shape[1]), (1e-2, 1e3), nu=2.5)
    kernel = ConstantKernel(1, (1e-2, 1e4)) * scales + WhiteKernel(0.01, (1e-8, 1))
    fit = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True)).fit(
        x, y
    )
    return normal(*fit.predict(test, return_std=True), len(y) + x.shape[1] + 2)


def kriging(x, y, test):
    from smt.surrogate_models import KRG

    fit = KRG(print_global=False)
    fit.set_training_values(x, y)
    fit.train()
    deviation = np.sqrt(np.maximum(fit.predict_variances(test)[:, 0], 0))
    return normal(fit.predict_values(test)[:, 0], deviation, len(y) + x.shape[1] + 1)


def score(entrant, x, y, test, truth):
    """RMSE, mean log-likelihood, coverage of 90% intervals, parameters and CPU seconds."""
    load_kernels(["auto"])
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        began = time.process_time()
        mean, deviation, interval, parameters = entrant(x, y, test)
        seconds = time.process_time() - began
    likelihood = covered = np.nan
    if deviation is not None:
        likelihood = norm.logpdf(truth, mean, deviation).mean()
        covered = np.mean((interval[0] <= truth) & (truth <= interval[1]))
    return np.sqrt(np.mean((mean - truth) ** 2)), likelihood, covered, parameters, seconds


def contest(name, splits, entrants, jobs):
    means = {}
    for label, entrant in entrants.items():
        scores = Parallel(jobs)(delayed(score)(entrant, *split) for split in splits)
        rmse, likelihood, covered, parameters, seconds = means[label] = np.mean(scores, axis=0)
        figures = f"{rmse:10.4g} {likelihood:10.3g} {covered:8.1%} {parameters:7.0f} {seconds:8.2f}"
        print(
            f"{name:16} {label:18} {figures}".replace("nan%", "   -").replace("nan", "  -"),
            flush=True,
        )
    return means


def report(what, ratios):
    if ratios:
        print(f"{what}, geometric mean: {np.exp(np.mean(np.log(ratios))):.3g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join([*problems.TABLES, *problems.SIMULATORS]))
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--designs", type=int, default=5, help="of each size, for a simulator")
    parser.add_argument("--runs", type=int, nargs="+", default=[60, 150], help="of a simulator")
    parser.add_argument("--contenders", action="store_true", help="also fit each one alone")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--data", type=Path, default=problems.DEFAULT_FOLDER)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    singles = [method.name for method in contenders() if given.contenders]
    own = {method: partial(ours, method) for method in ["auto", *singles]}
    peers = {} if given.no_peers else {"sklearn boosting": boosting, "sklearn GP": process}
    to_single, time_to_all, to_kriging = [], [], []
    print(f"{'':35} {'RMSE':>10} {'log lik':>10} {'in 90%':>8} {'params':>7} {'seconds':>8}")
    for name in given.only.split(","):
        if name in problems.SIMULATORS:
            for runs in given.runs:
                splits = [
                    problems.simulator_runs(name, runs, seed) for seed in range(given.designs)
                ]
                entrants = own | peers | ({"SMT kriging": kriging} if peers else {})
                means = contest(f"{name} {runs}", splits, entrants, given.jobs)
                to_kriging += [means["auto"][0] / means["SMT kriging"][0]] if peers else []
        elif (given.data / f"{name}.csv").exists():
            x, y = problems.table(name, given.data)
            able = {
                k: peer
                for k, peer in peers.items()
                if peer is not process or len(y) <= MOST_GP_ROWS
            }
            means = contest(
                name, list(problems.standard_splits(x, y, given.splits)), own | able, given.jobs
            )
            if singles:
                to_single.append(means["auto"][0] / min(means[method][0] for method in singles))
                time_to_all.append(means["auto"][-1] / sum(means[method][-1] for method in singles))
        else:
            print(
                f"{name:16} skipped: {given.data} has no {name}.csv. Name its folder with --data."
            )
    report("RMSE of auto over that of kriging", to_kriging)
    report("RMSE of auto over that of the best single contender", to_single)
    report("Time of auto over that of each contender once", time_to_all)


if __name__ == "__main__":
    main()
