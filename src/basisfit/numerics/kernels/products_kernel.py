"""The entry of the kernel that fits the formulas of `nonlinear.products`."""

import numpy as np
from numba import typeof, types

from basisfit.arrays import Floats, Ints
from basisfit.numerics.kernels import products_layout as layout
from basisfit.numerics.kernels.products_descent import choose_parameters, descend
from basisfit.numerics.kernels.products_layout import Workspace, new_workspace
from basisfit.numerics.kernels.products_snapping import snap
from basisfit.numerics.kernels.products_value import evaluate, linearise
from basisfit.numerics.kernels.stopping import Stop

# Every workspace has the same type as this smallest one.
_EXAMPLE = new_workspace(
    logs=np.zeros((1, 1)),
    signs=np.ones((1, 1)),
    kinds=np.zeros(1, np.intp),
    simple={0: 0},
    free_length=1,
)

SIGNATURE = (
    typeof(_EXAMPLE),  # space
    types.float64[:, ::1],  # matrix
    types.intp[::1],  # bounds
    types.intp,  # task
    types.intp,  # moving
    types.intp,  # steps
    types.float64[::1],  # squares
    types.intp[::1],  # stops
)


def entry(
    space: Workspace,
    matrix: Floats,
    bounds: Ints,
    task: int,
    moving: int,
    steps: int,
    squares: Floats,
    stops: Ints,
) -> int:
    """Do the `task` on each formula in place, and return how many parameters the last one moves.

    Formula k is `matrix[bounds[k] : bounds[k + 1]]`. Its sum of squares goes to `squares[k]`, and
    the reason why its fit stopped, before any snapping, to `stops[k]`.
    """
    count = 0
    for k in range(len(squares)):
        nodes = matrix[bounds[k] : bounds[k + 1]]
        squares[k] = evaluate(space, nodes) if len(nodes) <= layout.MAX_NODES else np.inf
        stop = Stop.STEP_LIMIT
        if squares[k] < np.inf:
            count = choose_parameters(space, nodes, moving)
            if task == layout.LINEARISE:
                linearise(space, nodes, count)
            else:
                squares[k], stop = descend(space, nodes, count, steps, squares[k])
            if task == layout.FIT_AND_SNAP:
                squares[k] = snap(space, nodes, count, squares[k])
        stops[k] = stop.value if squares[k] < np.inf else Stop.NOT_FINITE.value
    return count
