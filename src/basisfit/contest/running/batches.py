"""Trials in batches, which are what a job is handed and what it hands back."""

from collections.abc import Sequence
from itertools import groupby

from basisfit.contest.records import Record, Trial
from basisfit.contest.study import Study
from basisfit.fitting.fit import load_kernels

Batch = list[Trial]

# Trials times rows. A whole repeat on 10,000 rows takes about half a minute, which is as much
# work as an interruption should cost.
_LARGEST_BATCH = 130_000


def batches_of(study: Study, trials: Sequence[Trial], jobs: int) -> list[Batch]:
    """Trials of a repeat stay together, because they share their rows and a costly pilot.

    Batches shrink toward the end, so that all jobs finish together (guided self-scheduling).
    """
    batches, left = [], len(trials)
    for (target, _), group in groupby(trials, lambda trial: (trial.target, trial.repeat)):
        repeat, most = list(group), _LARGEST_BATCH // len(study.all_rows(target))
        while repeat:
            size = max(1, min(most, left // jobs))
            batches.append(repeat[:size])
            left -= len(batches[-1])
            del repeat[:size]
    return batches


def run_batch(study: Study, batch: Batch) -> list[Record]:
    load_kernels(trial.method for trial in batch)
    return [study.run(trial) for trial in batch]
