"""Running trials is a map. Where and in what order they run changes no record."""

from collections.abc import Generator, Sequence
from typing import Any

from basisfit.contest.records import Record, Trial
from basisfit.contest.study import Study
from basisfit.errors import Tell


def run_trials(
    study: Study, trials: Sequence[Trial], jobs: int, cluster: Any, tell: Tell
) -> Generator[Record, None, None]:
    """Yield the record of each trial as it ends. Closing the generator stops the work."""
    if not trials:
        return
    if cluster is None:
        from basisfit.contest.running.local import run_locally

        yield from run_locally(study, trials, jobs, tell)
    else:
        from basisfit.contest.running.cluster import run_on_cluster

        yield from run_on_cluster(study, trials, cluster, tell)
