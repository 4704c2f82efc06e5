"""A network's flat vector of parameters as the layers of a model."""

from basisfit.arrays import Floats
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense
from basisfit.numerics.networks.network import Shape


def network_function(shape: Shape, flat: Floats) -> Function:
    """Return the tanh network of this shape, with copies of the weights in `flat`."""
    *hidden, (weights, bias) = shape.split(flat)
    layers = tuple(Dense(w.copy(), b.copy(), "tanh") for w, b in hidden)
    branch = Branch(layers, trained=True)
    return Function((branch,), coefficients=weights[0].copy(), intercept=float(bias[0]))
