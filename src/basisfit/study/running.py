"""Running trials is a map. Where and in what order they run changes no record."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from basisfit.errors import InputError
from basisfit.methods import catalogue
from basisfit.study.backlog import Keep, Tell
from basisfit.study.lane import load_trainer
from basisfit.study.pool import Pool
from basisfit.study.records import Trial
from basisfit.study.study import Study


def job_count(jobs: int | None) -> int:
    """None and -1 mean every core; -2 all but one, as in scikit-learn."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs == 0):
        raise InputError(
            f"The number of jobs cannot be {jobs!r}. Give 1 or more, or -1 for every core."
        )
    if jobs is not None and jobs > 0:
        return int(jobs)
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + int(jobs or -1))


def _is_built_in(method: str) -> bool:
    """Whether a fresh process would find the same method under this name."""
    return getattr(catalogue.find(method).fit, "__module__", "").startswith("basisfit.")


def run_trials(
    study: Study,
    trials: Sequence[Trial],
    keep: Keep,
    *,
    jobs: int = 1,
    cluster: Any = None,
    tell: Tell = lambda _: None,
) -> None:
    """Hand each trial's record to `keep` as it ends: from any thread, but one at a time."""
    if not trials:
        return
    methods = {trial.method for trial in trials}
    if cluster is not None:
        from basisfit.study.cluster import run_on_cluster

        run_on_cluster(study, trials, keep, cluster, tell)
        return
    # Before any worker starts, so that they all find it in the cache.
    load_trainer(methods, tell)
    jobs = min(jobs, len(trials)) if all(map(_is_built_in, study.methods)) else 1
    Pool(study, trials, keep, tell).run(jobs)
