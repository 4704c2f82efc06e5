"""What a model keeps of its fit's standard errors, so that its file can give a confidence band."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.plain import Plain, require


class Confidence(Plain, frozen=True):
    """The errors of a fit without a penalty, on the scale of the model's sum.

    Attributes
    ----------
    noise
        Turns a standard error for unit noise into the real one. It is None if no row was spare.
    dof
        The degrees of freedom of Student's t. They are None where the noise is known.
    widening
        A factor on each quantile, for a `noise` that censored rows leave too small.
    sandwich
        For residuals that are not independent, the covariance along the posterior's directions.
    """

    noise: float | None
    dof: float | None
    widening: float = 1.0
    sandwich: Floats | None = None

    def __post_init__(self) -> None:
        require(self.dof is None or self.dof >= 1, "the errors have no degrees of freedom")

    def std_errors(self, directions: Floats) -> Floats:
        """Return the error of each row of `directions`: at least that of independent residuals."""
        noise = np.nan if self.noise is None else self.noise
        errors = noise * np.linalg.norm(directions, axis=1)
        if self.sandwich is None:
            return errors
        variances = np.einsum("ij,ij->i", directions @ self.sandwich, directions)
        return np.maximum(errors, np.sqrt(np.maximum(variances, 0)))
