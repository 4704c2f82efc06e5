"""What every Levenberg-Marquardt solver returns: where it ended, at what cost, and why."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels.stopping import Stop

__all__ = ["Solution", "Stop"]

# An array (starts, parameters), or a list of arrays where the starts differ in size.
Points = TypeVar("Points", Floats, list[Floats])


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
