"""What a Jacobian tells of its parameters: their covariance, and which it cannot separate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from basisfit.arrays import Floats, Ints

# Between exact aliasing, at 1e-16, and the worst of NIST's well-posed problems, at 1e-10.
_RANK_TOLERANCE = 1e-12
# A parameter with less of a share in a null direction is only there by rounding.
_INVOLVED = 1e-6


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The covariance is the noise's variance times root' root; `root` is (rank, parameters).

    Each of `aliased` lists parameters that can change together without any effect.
    """

    root: Floats
    aliased: list[Ints]
    condition: float

    @classmethod
    def of(cls, jacobian: Floats) -> Self:
        """`jacobian` is weighted, and (parameters, rows). No unit of a parameter matters."""
        if not len(jacobian):
            return cls(np.zeros((0, 0)), [], 1.0)
        # A parameter whose slopes overflow can be given no error, like one without any effect.
        jacobian = np.where(np.isfinite(jacobian).all(axis=1, keepdims=True), jacobian, 0)
        sizes = np.abs(jacobian).max(axis=1)
        sizes[sizes < 1e-140] = np.inf
        _, singular, right = np.linalg.svd(np.linalg.qr((jacobian / sizes[:, None]).T, mode="r"))
        rank = int(np.sum(singular > _RANK_TOLERANCE * singular[0]))
        linked = np.abs(right[rank:].T @ right[rank:]) > _INVOLVED
        for _ in range(len(linked).bit_length()):
            linked = linked @ linked
        sets = sorted({tuple(np.flatnonzero(row).tolist()) for row in linked if row.any()})
        condition = singular[0] / max(singular[-1], 1e-16 * singular[0]) if rank else 1e16
        root = right[:rank] / singular[:rank, None] / sizes
        return cls(root, [np.array(each) for each in sets], float(condition))
