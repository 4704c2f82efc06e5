"""The reasons why a Levenberg-Marquardt solver stops, whether it is compiled or not."""

from enum import IntEnum


class Stop(IntEnum):
    """The reason why a solver stopped. It is an integer, so arrays and kernels can hold it."""

    CONVERGED = 0  # Steps no longer changed the cost by the tolerance, or nothing could move.
    STEP_LIMIT = 1  # The allowed steps ran out.
    NO_DESCENT = 2  # No step lowered the cost, however damped. An exact minimum can end so too.
    NOT_FINITE = 3  # The cost at the start was infinite or undefined.
