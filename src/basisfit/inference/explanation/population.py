"""Rows that are distributed like the training rows, without their chance correlations.

Shares of variance describe a distribution of the inputs, of which the rows are only a sample.
Inputs that depend on each other form a family and keep their rows. Different families are combined
afresh, by a quasi-random sequence, so that averages over them converge quickly.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.inference.ranks import rank_shares
from basisfit.model.model import ModelRecord
from basisfit.seeds import generator

# A Sobol sequence is balanced at powers of two. This many rows give a share to about a point.
_ROWS = 2_048
# Among dependent inputs a share is only a rough guide, so fewer rows will do.
_ROWS_WITH_DEPENDENCE = 512
# The chance that any two inputs of a table of independent ones are taken for dependent.
_FALSE_ALARM = 0.01
# If more of the recombined rows are outside the support, the inputs depend on each other after all.
_MOST_OUTSIDE = 0.3


def _scores(values: Floats) -> Floats:
    """Return centred ranks and their squares, which between them show slopes and bends."""
    ranks = rank_shares(values) - 0.5
    scores = np.array([ranks, ranks**2 - np.mean(ranks**2)])
    return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)


def _families(model: ModelRecord, x: Floats, columns: list[int]) -> list[list[int]]:
    """Return the columns in sets that are joined by significant rank correlations."""
    from scipy.sparse.csgraph import connected_components

    scores = np.vstack([_scores(values) for values in model.encoder.encode(x).T])
    owners = np.repeat([feature.column for feature in model.encoder.features], 2)
    tests = len(scores) * (len(scores) - 1) / 2
    # Fisher's transformation of a correlation is normal, with a variance of 1 / (rows - 3).
    critical = -NormalDist().inv_cdf(_FALSE_ALARM / tests / 2) / np.sqrt(max(len(x) - 3, 1))
    joined = (np.abs(scores @ scores.T) > np.tanh(critical)) | (owners[:, None] == owners)
    family = dict(zip(owners.tolist(), connected_components(joined)[1].tolist(), strict=True))
    numbers = sorted({family[j] for j in columns})
    return [[j for j in columns if family[j] == number] for number in numbers]


@dataclass(frozen=True, eq=False)
class Population:
    """Three independent `samples` of raw rows, and the `families` of dependent columns."""

    families: list[list[int]]
    samples: tuple[Floats, ...]

    @classmethod
    def of(cls, model: ModelRecord, x: Floats, columns: list[int]) -> Self:
        """Return the population of shuffled training rows `x`, whose `columns` the model reads."""
        families = _families(model, x, columns) if len(columns) > 1 else [columns]
        if len(families) > 1:
            samples = _recombined(x, families)
            if model.outside(samples[0]).mean() <= _MOST_OUTSIDE:
                return cls(families, samples)
        rng = generator("pairs")
        return cls([columns], (x, rng.permutation(x), rng.permutation(x)))

    def is_independent(self, column: int) -> bool:
        return [column] in self.families


def _recombined(x: Floats, families: list[list[int]]) -> tuple[Floats, ...]:
    """Return three samples in which each family takes its values from a row of its own."""
    from scipy.stats import qmc

    rows = _ROWS if max(map(len, families)) == 1 else _ROWS_WITH_DEPENDENCE
    sequence = qmc.Sobol(3 * len(families), seed=generator("population")).random(rows)
    samples = []
    for places in np.split(sequence, 3, axis=1):
        sample = np.tile(x[0], (rows, 1))
        for family, own in zip(families, places.T, strict=True):
            in_order = x[np.lexsort(x[:, family].T)]
            sample[:, family] = in_order[(own * len(x)).astype(int)][:, family]
        samples.append(sample)
    return tuple(samples)
