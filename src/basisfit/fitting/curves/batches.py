"""Curves in batches, each of which is solved as one stack and may go to another process."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from basisfit.data.prepared import Prepared
from basisfit.errors import Tell, say_nothing
from basisfit.fitting.threads import one_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

# Takes a function and some arguments, and gives each one's position with its result, in any order.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[tuple[int, Any]]]

# In a stack of this many curves, the solver's own overhead is a small part of the time.
STACKED_CURVES = 400
# Curves that each take a search of their own go in small batches, so that progress shows.
SLOW_CURVES = 4
# A stack has at most this many rows, padding included, since each start has a copy of its curve's.
_MAX_STACKED_ROWS = 10_000


def spread_positions(count: int, most: int) -> list[int]:
    """Return up to `most` of so many positions, at even steps."""
    return list(np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist())


def batches_of(curves: Sequence[Prepared], size: int = STACKED_CURVES) -> list[list[int]]:
    """Return the positions of the curves in each batch. Those in one are alike in length and kind.

    The batches do not depend on the number of jobs, and so neither do the results.
    """
    batches: list[list[int]] = []
    for is_censored in (False, True):
        alike = [k for k, c in enumerate(curves) if (c.source.censoring is not None) == is_censored]
        batch: list[int] = []
        for k in sorted(alike, key=lambda k: len(curves[k])):
            if not batch or len(batch) == size or len(batch) * len(curves[k]) > _MAX_STACKED_ROWS:
                batch = []
                batches.append(batch)
            batch.append(k)
    return batches


def _on_one_thread(work: Callable[[Item], Result], batch: Item) -> Result:
    with one_thread():
        return work(batch)


@dataclass(frozen=True)
class Workers:
    """Where batches are worked on, and who is told of the `progress`."""

    spread: Spread
    progress: Tell = say_nothing

    def each(
        self,
        work: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        batches: Sequence[Sequence[int]],
        doing: str,
    ) -> list[Result]:
        """Return the result for each item, which `work` gives a batch at a time."""
        results: dict[int, Result] = {}
        parcels = [[items[k] for k in batch] for batch in batches]
        for position, found in self.spread(partial(_on_one_thread, work), parcels):
            results.update(zip(batches[position], found, strict=True))
            self.progress(f"{doing}: {len(results):,} of {len(items):,} curves")
        return [results[k] for k in range(len(items))]
