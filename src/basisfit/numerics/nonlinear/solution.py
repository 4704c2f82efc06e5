"""What every Levenberg-Marquardt solver returns: where it ended, at what cost, and why."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from basisfit.arrays import Floats, Ints

# An array (starts, parameters), or a list of arrays where the starts differ in size.
Points = TypeVar("Points", Floats, list[Floats])


class Stop(IntEnum):
    """The reason why a solver stopped. It is an integer, so arrays and kernels can hold it."""

    CONVERGED = 0  # Steps no longer changed the cost by the tolerance, or nothing could move.
    STEP_LIMIT = 1  # The allowed steps ran out.
    NO_DESCENT = 2  # No step lowered the cost, however damped. An exact minimum can end so too.
    NOT_FINITE = 3  # The cost at the start was infinite or undefined.


@dataclass(frozen=True, eq=False)
class Solution(Generic[Points]):
    """The end of the descent from each of one or more starts, in the order of the starts.

    Attributes
    ----------
    points
        The parameters that each start led to.
    costs
        The sum of squares at each point, with any penalty. It is infinite where undefined.
    stops
        The value of the `Stop` that ended each descent.
    """

    points: Points
    costs: Floats
    stops: Ints

    @property
    def point(self) -> Floats:
        """Return the parameters of a solution that had a single start."""
        (point,) = self.points
        return point

    @property
    def cost(self) -> float:
        """Return the cost of a solution that had a single start."""
        return float(self.costs.item())

    @property
    def stop(self) -> Stop:
        """Return the reason for stopping of a solution that had a single start."""
        return Stop(self.stops.item())
