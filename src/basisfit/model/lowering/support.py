"""A model's support as a graph: `outside`, and the rows that get no prediction."""

from collections.abc import Sequence

import numpy as np

from basisfit.expr import node as build
from basisfit.expr.node import Node, apply, constant, gather, reduce, select
from basisfit.model.model import ModelRecord
from basisfit.model.relations import SMALLEST, Relation
from basisfit.model.support import Bands, Bounds, Envelope, Support


def to_anchors(support: Support, z: Node | None) -> Node | None:
    """Return the squared distance to each anchor, or None if the balls can flag no row."""
    if z is None or not support.whitening.any():
        return None
    whitening = constant(support.whitening, "whitening", "Makes the training rows a round cloud.")
    anchors = constant(support.anchors, "anchors", "Centres of the balls that cover that cloud.")
    return build.distances((whitening @ z).named("whitened"), anchors)


def _any_of(faults: Sequence[Node]) -> Node:
    while len(faults) > 1:  # Pairwise, so that no expression is deep.
        faults = [*faults[2:], faults[0] | faults[1]]
    return faults[0] if faults else constant(False)


def _columns(
    x: Node, columns: Sequence[int], names: Sequence[str], name: str, about: str
) -> tuple[Node, list[str]]:
    """Return some raw columns, and their names. `name` is that of the table of their positions."""
    items = [names[j] for j in columns]
    return gather(x, constant(columns, name, about, items)).named("raw", items=items), items


def _out_of_range(ranged: Sequence[Bounds], x: Node, names: Sequence[str]) -> Node:
    """Return whether any number is beyond its range, or is missing where it may not be."""
    raw, items = _columns(x, [b.column for b in ranged], names, "range_column", "Numbers.")
    allowed = np.array([bounds.allowed for bounds in ranged], float)
    about = "The range seen in training, with a margin."
    known = constant(allowed[:, 0], "range_low", about, items) <= raw
    known &= raw <= constant(allowed[:, 1], "range_high", "Its upper end.", items)
    known = known.named("in_range", items=items)
    gaps = np.array([bool(bounds.allows_gaps) for bounds in ranged])
    if gaps.all():
        known |= apply("isnan", raw)
    elif gaps.any():
        allows_gaps = constant(gaps, "has_gaps", "Missing in training, or not needed.")
        known = select(allows_gaps, known | apply("isnan", raw), known)
    return reduce("any", (~known).named("unknown", items=items)).named("out_of_range")


def _unseen(bounds: Bounds, x: Node, names: Sequence[str]) -> Node:
    """Return whether a category has a code that training did not have."""
    raw = gather(x, [bounds.column])
    known = constant(False)
    if bounds.codes:
        about = f"The codes of column {bounds.column} that were seen in training."
        codes = constant(np.array(bounds.codes, float), f"codes_{bounds.column}", about)
        known = reduce("any", apply("equal", raw, codes)).named("seen")
    if bounds.allows_gaps:
        known |= apply("isnan", raw)
    return (~known).named("unseen", items=[names[bounds.column]])


def _logarithm(values: Node) -> Node:
    return apply("log", apply("maximum", values, SMALLEST))


def _broken(relation: Relation, x: Node, names: Sequence[str]) -> Node:
    about = "Inputs that kept an exact relation in training."
    raw, items = _columns(x, relation.columns, names, "relation_column", about)
    gaps = apply("isnan", raw).named("missing", items=items)
    # A spreadsheet cannot multiply an empty cell, so a gap is filled, though its row passes.
    terms = select(gaps, 1, raw)
    terms = (_logarithm(terms) if relation.logarithmic else terms).named("terms", items=items)
    weights = constant(np.array(relation.weights, float), "relation_weights", "Their weights.")
    total = constant(float(relation.total), "relation_total", "Their weighted sum in training.")
    tolerance = constant(float(relation.tolerance), "relation_tolerance", "The largest miss.")
    miss = apply("abs", terms @ weights - total).named("miss")
    return ((tolerance < miss) & ~reduce("any", gaps)).named("breaks_relation")


def _beyond_envelope(envelope: Envelope, x: Node, names: Sequence[str]) -> Node:
    about = "The factors of the design."
    raw, items = _columns(x, envelope.columns, names, "design_column", about)
    values = raw
    logged = np.array([offset is not None for offset in envelope.offsets])
    if logged.any():
        offsets = np.array([offset or 0 for offset in envelope.offsets], float)
        shifted = raw + constant(offsets, "design_offset", "Added before a logarithm.", items)
        is_logged = constant(logged, "design_is_logged", "Factors that step by ratios.")
        values = select(is_logged, _logarithm(shifted), raw)
    center = constant(envelope.center, "design_center", "The centre of the design.", items)
    centred = select(apply("isnan", raw), 0, values - center).named("centred", items=items)
    whitening = constant(envelope.whitening, "design_whitening", "Makes the design round.")
    coded = (whitening @ centred).named("coded")
    reach = constant(float(envelope.radius) ** 2, "design_reach", "Its squared radius.")
    return (~(reduce("sum", coded * coded) <= reach)).named("beyond_design")


def _beyond_bands(bands: Bands, x: Node, names: Sequence[str]) -> Node:
    raw, items = _columns(x, bands.columns, names, "band_column", "Correlated inputs.")
    gaps = apply("isnan", raw).named("missing", items=items)
    center = constant(bands.center, "band_center", "Their means.", items)
    centred = select(gaps, 0, raw - center).named("centred", items=items)
    weights = constant(bands.weights, "band_weights", "Each row is the difference of a pair.")
    differences = (weights @ centred).named("difference")
    apart = (~(apply("abs", differences) <= 1)).named("apart")
    return (reduce("any", apart) & ~reduce("any", gaps)).named("beyond_bands")


def outside(model: ModelRecord, x: Node, z: Node | None, total: Node) -> Node:
    """Return whether a row is outside, from its raw values, its features and the model's sum."""
    support = model.support
    names = model.schema.names
    ranged = [bounds for bounds in support.bounds if bounds.codes is None]
    faults = [_out_of_range(ranged, x, names)] if ranged else []
    faults += [_unseen(bounds, x, names) for bounds in support.bounds if bounds.codes is not None]
    faults += [_broken(relation, x, names) for relation in support.relations]
    if support.envelope:
        faults.append(_beyond_envelope(support.envelope, x, names))
    if support.bands:
        faults.append(_beyond_bands(support.bands, x, names))
    squared = to_anchors(support, z)
    if squared:
        reach = constant(support.radius**2, "squared_radius", "The size of those balls.")
        faults.append(~reduce("any", squared <= reach).named("near_training_rows"))
    if model.function.expression:
        faults.append(apply("isnan", total - total).named("undefined"))
    return _any_of(faults)


def no_number(model: ModelRecord, x: Node) -> Node | None:
    """Return a term that is NaN where a needed input is unknown and else 0, if any can be."""
    needed = [bounds for bounds in model.support.bounds if bounds.needed]
    names = model.schema.names
    faults = [_unseen(bounds, x, names) for bounds in needed if bounds.codes is not None]
    columns = [each.column for each in needed if each.codes is None and not each.may_be_missing]
    if columns:
        raw, items = _columns(x, columns, names, "needed_column", "Numbers that must be given.")
        faults.append(reduce("any", apply("isnan", raw).named("missing", items=items)))
    if not faults:
        return None
    # Not every target can spell NaN, but 0/0 is no number in any of them.
    known = select(_any_of(faults), 0, 1).named("inputs_known")
    about = "0, or no number if a needed input is missing or has an unseen category."
    return (0 / known).named("no_number", about)
