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
    """Divide trials into batches for so many jobs.

    Trials of a repeat stay together, because they share their rows and a costly pilot fit. Batches
    shrink toward the end, so that all jobs finish together (guided self-scheduling).
    """
    batches = []
    trials_left = len(trials)
    for (target, _), group in groupby(trials, lambda trial: (trial.target, trial.repeat)):
        pending = list(group)
        max_size = _LARGEST_BATCH // len(study.all_rows(target))
        while pending:
            size = max(1, min(max_size, trials_left // jobs))
            batch, pending = pending[:size], pending[size:]
            batches.append(batch)
            trials_left -= len(batch)
    return batches


def run_batch(study: Study, batch: Batch) -> list[Record]:
    load_kernels(trial.method for trial in batch)
    return [study.run(trial) for trial in batch]
