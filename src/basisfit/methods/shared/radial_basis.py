"""Radial functions beside a linear trend, under the prior of a Gaussian process."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from basisfit.arrays import Floats
from basisfit.methods.shared.polynomials import line
from basisfit.model.function import Branch
from basisfit.model.layers import Radial
from basisfit.numerics.linear import cholesky

# This is a slope's prior deviation, where the kernel's is 1. More leaves more to the trend.
_SLOPE_DEVIATION = 0.5
# This keeps the centers' kernel matrix invertible when centers nearly coincide.
_JITTER = 1e-13


def _prior_root(layer: Radial) -> Floats:
    """Return a root of the inverse of the centers' own kernel matrix."""
    return cholesky.inverse_root(cholesky.factor_with_jitter(layer(layer.centers), _JITTER)).T


def radial_basis(layers: Sequence[Radial], slopes: int) -> tuple[list[Branch], Floats]:
    """Return the layers and a trend in so many inputs, and the root of their prior covariance."""
    branches = [Branch((layer,)) for layer in layers]
    priors = [_prior_root(layer) for layer in layers]
    if slopes:
        branches.append(line(slopes))
        priors.append(np.diag(_SLOPE_DEVIATION * np.minimum(layers[0].inverse_scales[0], 1)))
    return branches, block_diag(*priors)
