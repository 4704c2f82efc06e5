"""Running trials is a map. Where and in what order they run changes no record."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from basisfit.errors import InputError
from basisfit.study.fitting import one_thread
from basisfit.study.records import Record, Trial
from basisfit.study.study import Study

_adopted: list[Study] = []


def job_count(jobs: int | None) -> int:
    """None and -1 mean every core; -2 all but one, as in scikit-learn."""
    from joblib import cpu_count

    if jobs == 0:
        raise InputError("The number of jobs cannot be 0. Give 1 or more, or -1 for every core.")
    return jobs if jobs and jobs > 0 else max(1, cpu_count() + 1 + (jobs or -1))


def _run_adopted(trial: Trial) -> Record:
    with one_thread():
        return _adopted[0].run(trial)


def _adopt(study: Study) -> None:
    _adopted.append(study)


def run_trials(
    study: Study, trials: Sequence[Trial], jobs: int | None = None, cluster: Any = None
) -> Iterator[Record]:
    """Each trial's record, as it ends."""
    jobs = min(job_count(jobs), len(trials))
    if jobs <= 1:
        with one_thread():
            yield from map(study.run, trials)
    elif study.runs_on_threads:
        with one_thread(), ThreadPoolExecutor(jobs) as threads:
            for future in as_completed([threads.submit(study.run, trial) for trial in trials]):
                yield future.result()
    else:
        from joblib.externals.loky import ProcessPoolExecutor

        with ProcessPoolExecutor(jobs, initializer=_adopt, initargs=(study,)) as pool:
            for future in as_completed([pool.submit(_run_adopted, trial) for trial in trials]):
                yield future.result()
