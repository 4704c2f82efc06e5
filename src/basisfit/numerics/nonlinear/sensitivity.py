"""What a Jacobian tells of its parameters: their covariance, and which it cannot separate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints, chunks

# Between exact aliasing, at 1e-16, and the worst of NIST's well-posed problems, at 1e-10.
_RANK_TOLERANCE = 1e-12
# A parameter with less of a share in a null direction is only there by rounding.
_LEAST_SHARE = 1e-6
# A parameter with smaller derivatives counts as having no effect: its variance could overflow.
_LEAST_EFFECT = 1e-140
# Double precision cannot show a larger condition number than this.
_MAX_CONDITION = 1e16
# Nor can it show a singular value below this share of the largest.
_LEAST_SINGULAR_SHARE = 1e-16


def _aliased_sets(null_directions: Floats) -> list[Ints]:
    """Return the sets of parameters that the null directions link, directly or through others."""
    is_linked = np.abs(null_directions.T @ null_directions) > _LEAST_SHARE
    # Each squaring doubles the length of the chains of links that are followed.
    for _ in range(len(is_linked).bit_length()):
        is_linked = is_linked @ is_linked
    sets = {tuple(np.flatnonzero(row).tolist()) for row in is_linked if row.any()}
    return [np.array(members) for members in sorted(sets)]


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """How well the rows determine each parameter, whatever its unit.

    Attributes
    ----------
    root
        An array (rank, parameters). The covariance is the noise variance times `root.T @ root`.
    aliased
        Each entry lists parameters that can change together without any effect.
    condition
        The condition number of the Jacobian, once each parameter has a like effect.
    """

    root: Floats
    aliased: list[Ints]
    condition: float

    @classmethod
    def of(cls, jacobian: Floats) -> Self:
        """Return the sensitivity of a weighted Jacobian, which is (parameters, rows)."""
        if not len(jacobian):
            return cls(root=np.zeros((0, 0)), aliased=[], condition=1.0)
        sizes = np.maximum(jacobian.max(axis=1), -jacobian.min(axis=1))
        # A parameter whose slopes overflow can be given no error, like one without any effect.
        has_effect = np.isfinite(sizes) & (sizes >= _LEAST_EFFECT)
        sizes[~has_effect] = np.inf
        # The rows are taken in parts, so that a large Jacobian is never copied whole.
        triangle: Floats = np.zeros((0, len(jacobian)))
        for rows in chunks(jacobian.shape[1], len(jacobian)):
            scaled = np.where(has_effect[:, None], jacobian[:, rows], 0) / sizes[:, None]
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, scaled.T]), mode="r"))
        _, singular, right = np.linalg.svd(triangle)
        rank = int(np.sum(singular > _RANK_TOLERANCE * singular[0]))
        smallest = max(singular[-1], _LEAST_SINGULAR_SHARE * singular[0])
        return cls(
            root=right[:rank] / singular[:rank, None] / sizes,
            aliased=_aliased_sets(right[rank:]),
            condition=float(singular[0] / smallest) if rank else _MAX_CONDITION,
        )
