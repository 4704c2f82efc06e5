"""The default `Regressor()` on small studies: its error, its claim and its intervals.

python -m benchmarks.small_studies [--only composite,grid] [--draws 20] [--first-seed 0]
"""

import argparse
import time
from collections import Counter
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from basisfit import Regressor
from basisfit.fitting.fit import load_kernels
from benchmarks.studies import KINDS, draw


class Outcome(NamedTuple):
    """Errors are RMSE on new observations; `width` is in deviations of the target."""

    method: str
    error: float
    claim: float
    coverage: float
    flagged: float
    width: float
    seconds: float


def rmse(predicted, wanted):
    return float(np.sqrt(np.mean((predicted - wanted) ** 2)))


def outcome_of(study, method="auto"):
    load_kernels([method])
    began = time.process_time()
    fit = Regressor(method).fit(study.x, study.y, groups=study.groups)
    seconds = time.process_time() - began
    (lower, upper), flagged = fit.predict_interval(study.new), fit.outside(study.new)
    return Outcome(
        fit.method_,
        rmse(fit.predict(study.new), study.observed),
        fit.model_.explain().to_dict()["provenance"]["held_out_rmse"],
        float(np.mean(((lower <= study.observed) & (study.observed <= upper))[~flagged])),
        float(flagged.mean()),
        float(np.median(upper - lower) / study.y.std()),
        seconds,
    )


def specialist_error(study):
    return rmse(study.specialist(study.x, study.y, study.new), study.observed)


def both(kind, seed):
    with threadpool_limits(1):
        study = draw(kind, seed)
        return outcome_of(study), specialist_error(study)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(KINDS))
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    seeds, excesses = range(given.first_seed, given.first_seed + given.draws), []
    print("                over specialist      over claim")
    print("kind             geomean  worst   median  worst  in 90% flagged  width seconds  chosen")
    for kind in given.only.split(","):
        pairs = Parallel(given.jobs)(delayed(both)(kind, seed) for seed in seeds)
        ours = Outcome(*map(np.array, zip(*(outcome for outcome, _ in pairs), strict=True)))
        ratio, excess = ours.error / [error for _, error in pairs], ours.error / ours.claim
        excesses += excess.tolist()
        chosen = ", ".join(f"{name} {count}" for name, count in Counter(ours.method).most_common())
        print(
            f"{kind:16} {np.exp(np.log(ratio).mean()):7.2f} {ratio.max():6.2f} "
            f"{np.median(excess):8.2f} {excess.max():6.2f} {ours.coverage.mean():7.1%} "
            f"{ours.flagged.mean():7.1%} {ours.width.max():6.2f} {ours.seconds.mean():7.1f}  "
            + chosen,
            flush=True,
        )
    over = np.mean(np.greater(excesses, 2))
    print(f"Over twice the claimed error: {over:.1%} of {len(excesses)} fits.")


if __name__ == "__main__":
    main()
