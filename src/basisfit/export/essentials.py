"""A model without its idle parts, since C, ONNX and spreadsheets have no empty arrays."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.function import Branch
from basisfit.model.layers import Factor, Product
from basisfit.model.model import Model


def summands(model: Model) -> tuple[float, list[tuple[Branch, Floats]]]:
    """The constant, and the branches that add to it with their coefficients."""
    if not model.encoder.features:
        return float(model.function(np.empty((1, 0)))[0]), []
    parts = [(branch, own) for branch, own in model.function.parts() if len(own)]
    return float(model.function.intercept), parts


def factors(layer: Product) -> list[Factor]:
    return [factor for factor in layer.factors if factor.outputs]


def has_cloud(model: Model) -> bool:
    """Whether the joint shape of the inputs can put a row outside."""
    return bool(model.support.whitening.any())
