"""Raw rows like those in training, drawn from a model's support: it holds no rows itself."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import Model
from basisfit.warp import unwarp

_SHARE_MISSING = 0.05


def _raw_rows(model: Model, whitened: Floats, rng: np.random.Generator) -> Floats:
    """Rows at these points of the support's space, within the ranges seen in training."""
    x = np.zeros((len(whitened), len(model.schema.columns)))
    z = whitened @ np.linalg.pinv(model.support.whitening).T
    for feature, values in zip(model.encoder.features, z.T, strict=True):
        if feature.kind == "number":
            x[:, feature.column] = feature.center + feature.scale * unwarp(values, feature.warp)
    for bounds in model.support.bounds:
        column = x[:, bounds.column]
        column[:] = rng.choice(bounds.codes, len(x)) if bounds.codes else column.clip(*bounds.seen)
    return x


def typical_row(model: Model) -> Floats:
    """The row, with no gaps, at the anchor nearest to the middle of the data."""
    anchors = model.support.anchors
    middle = np.argmin(((anchors - anchors.mean(axis=0)) ** 2).sum(axis=1))
    return _raw_rows(model, anchors[[middle]], np.random.default_rng(0))[0]


def probe_rows(model: Model, count: int) -> Floats:
    """Rows at all distances from the anchors, out to the edge of the support."""
    rng, support = np.random.default_rng(0), model.support
    anchors = support.anchors[np.arange(count) % len(support.anchors)]
    steps = rng.standard_normal(anchors.shape)
    steps *= support.radius * rng.random((count, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
    x = _raw_rows(model, anchors + steps, rng)
    for bounds in support.bounds:
        if bounds.may_be_missing:
            x[rng.random(count) < _SHARE_MISSING, bounds.column] = np.nan
    inside = ~model.outside(x)
    return x[inside] if inside.any() else x
