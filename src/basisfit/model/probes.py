"""Raw rows like those in training, drawn from a model's support: it holds no rows itself."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.model import ModelRecord
from basisfit.model.relations import onto
from basisfit.numerics.warp import unwarp

# An input that had gaps in training is left out of this share of the rows.
_SHARE_MISSING = 0.05


def _middle_row(model: ModelRecord) -> Floats:
    """Return the middle of the ranges or of the design, for inputs that have no feature."""
    row = np.zeros(len(model.schema.columns))
    for bounds in model.support.bounds:
        row[bounds.column] = bounds.allowed[0] / 2 + bounds.allowed[1] / 2
    envelope = model.support.envelope
    if envelope:
        for j, offset, at in zip(envelope.columns, envelope.offsets, envelope.center, strict=True):
            row[j] = at if offset is None else np.exp(at) - offset
    return row


def _raw_rows(model: ModelRecord, whitened: Floats, rng: np.random.Generator) -> Floats:
    """Return rows at these points of the support's space, within the ranges seen in training."""
    x = np.tile(_middle_row(model), (len(whitened), 1))
    z = whitened @ np.linalg.pinv(model.support.whitening).T
    for feature, values in zip(model.encoder.features, z.T, strict=True):
        if feature.kind == "number":
            x[:, feature.column] = feature.center + feature.scale * unwarp(values, feature.warp)
    low, high = np.zeros((2, x.shape[1]))
    for bounds in model.support.bounds:
        j = bounds.column
        low[j], high[j] = bounds.seen
        x[:, j] = rng.choice(bounds.codes, len(x)) if bounds.codes else x[:, j].clip(*bounds.seen)
    return onto(model.support.relations, x, low, high)


def typical_row(model: ModelRecord) -> Floats:
    """Return the row, with no gaps, at the anchor nearest to the middle of the data."""
    anchors = model.support.anchors
    middle = np.argmin(((anchors - anchors.mean(axis=0)) ** 2).sum(axis=1))
    return _raw_rows(model, anchors[[middle]], np.random.default_rng(0))[0]


def probe_rows(model: ModelRecord, count: int) -> Floats:
    """Return up to `count` rows at all distances from the anchors, out to the support's edge."""
    rng = np.random.default_rng(0)
    support = model.support
    anchors = support.anchors[np.arange(count) % len(support.anchors)]
    steps = rng.standard_normal(anchors.shape)
    steps *= support.radius * rng.random((count, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
    x = _raw_rows(model, anchors + steps, rng)
    for bounds in support.bounds:
        if bounds.may_be_missing:
            x[rng.random(count) < _SHARE_MISSING, bounds.column] = np.nan
    inside = ~model.outside(x)
    return x[inside] if inside.any() else x
