"""Designs for mixtures, whose components have a fixed sum."""

from dataclasses import replace

import numpy as np
import pydoe

from basisfit.arrays import Floats
from basisfit.errors import InputError
from basisfit.expr.parsing import as_typed
from basisfit.messages import Option
from basisfit.use.planning.optimal import optimal
from basisfit.use.planning.request import Layout, Request

# Shares sum to 1, and percentages to 100.
_TOTALS = (1, 100)


def with_fixed_sum(request: Request) -> Request:
    """Return the request with the condition that its ranges sum to 1 or 100, unless it has one."""
    if request.has_equation:
        return request
    axes = [factor.axis for factor in request.factors if not factor.is_listed]
    least = sum(axis.low for axis in axes)
    most = sum(axis.high for axis in axes)
    highest = max((axis.high for axis in axes), default=0)
    summed = " + ".join(as_typed(axis.name) for axis in axes)
    if len(axes) < 2:
        raise InputError(
            "A mixture needs at least two components with a range, like resin=0:1.",
            code="unsuitable-design",
        )
    for total in _TOTALS:
        if least < total < most and highest <= total:
            return request.subject_to([f"{summed} = {total}"])
    raise InputError(
        f"The components sum to between {least:g} and {most:g}, which leaves no room for a total "
        "of 1 or 100. Change their ranges, or state the total, like ",
        Option("subject_to", f"{summed} = {(least + most) / 2:.3g}"),
        ".",
        code="empty-region",
    )


def _vertices(request: Request) -> Floats | None:
    """Return the purest blend of each component, if the region is the simplex between those."""
    if any(factor.axis.whole for factor in request.factors):
        return None
    low, high = np.array([(axis.low, axis.high) for axis in request.region.axes]).T
    totals = request.sample.sum(axis=1)
    vertices = low + (np.median(totals) - low.sum()) * np.eye(len(low))
    has_fixed_sum = np.allclose(totals, totals[0])
    are_in_range = (vertices <= high + 1e-9 * (high - low)).all()
    is_only_condition = len(request.limits.conditions) == 1
    return (
        vertices.clip(low, high) if has_fixed_sum and are_in_range and is_only_condition else None
    )


def _classical_blends(components: int) -> list[tuple[str, Floats]]:
    """Return the classical designs on a simplex with their names, the usual one first."""
    lattice = pydoe.simplex_lattice_design(components, 2)
    axial = pydoe.mixture_axial_design(components)
    return [
        ("augmented simplex-lattice design", np.vstack([lattice, axial])),
        ("simplex-lattice design", lattice),
        ("simplex-lattice design with its centroid", np.vstack([lattice, axial[:1]])),
    ]


def mixture(request: Request) -> Layout:
    """Return a simplex lattice where the region and the runs allow, or else a D-optimal design."""
    vertices = _vertices(request)
    if vertices is not None:
        for name, blends in _classical_blends(len(vertices)):
            if request.runs in (None, len(blends)):
                remark = "It has the purest blend of each component, and each pair half and half."
                return Layout(name, blends @ vertices, remark)
    return replace(optimal(request), name="D-optimal mixture design")
