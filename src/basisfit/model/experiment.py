"""What a model says of an experiment: its screened effects and its analysis of variance."""

from typing import NamedTuple

from basisfit.arrays import Floats
from basisfit.plain import Plain


class ScreenedEffect(Plain, frozen=True):
    """One contrast of a screening design, which measures its `term` and any `aliases` alike.

    The `effect` is the change in the target as the term goes from its lowest value to its highest.
    `probability` is that of the term or an alias being active. It is in the model if `selected`.
    """

    term: str
    effect: float
    t_ratio: float
    probability: float
    selected: bool
    aliases: tuple[str, ...]


class Selection(NamedTuple):
    """The `effects` from which a fit's terms were chosen, and its errors with that choice in doubt.

    `sandwich` is the covariance of the fit along its posterior's directions. `errors` are draws of
    its error on a new run of no leverage. Both are in the units of the prepared target.
    """

    effects: tuple[ScreenedEffect, ...]
    sandwich: Floats
    errors: Floats


class AnovaRow(Plain, frozen=True):
    """A source of variation. It has no `f` and no `p_value` unless it can be tested."""

    term: str
    aliases: tuple[str, ...]
    dof: int
    sum_of_squares: float
    mean_square: float | None
    f: float | None
    p_value: float | None
