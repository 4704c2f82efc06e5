"""A network's flat vector of parameters as the layers of a model."""

from basisfit.arrays import Floats
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense
from basisfit.numerics.networks.network import Shape


def network_function(shape: Shape, flat: Floats) -> Function:
    *hidden, (weights, bias) = shape.split(flat)
    layers = tuple(Dense(w.copy(), b.copy(), "tanh") for w, b in hidden)
    return Function((Branch(layers, trained=True),), weights[0].copy(), float(bias[0]))
