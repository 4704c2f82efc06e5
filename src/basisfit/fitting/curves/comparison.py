"""How the curves differ: a test for each constant, and ratios to a reference curve."""

from collections.abc import Sequence

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.fitting.curves.batches import batches_of
from basisfit.fitting.curves.estimates import Estimated
from basisfit.fitting.curves.global_fit import GlobalFit
from basisfit.inference.curves.differences import p_value_with_one_noise, p_value_with_own_noises
from basisfit.inference.curves.ratios import ratio_of
from basisfit.model.curves import Difference
from basisfit.model.explanation import Estimate
from basisfit.numerics.nonlinear.blocks import places_in_whole
from basisfit.parametric.curves.stacks import stack_of


def _errors(estimated: Sequence[Estimated]) -> Floats:
    """Return the standard errors as (curves, constants), with NaN where there is none."""
    return np.array([[each.std_error for each in own.constants] for own in estimated], float)


def _variances(own: Estimated) -> Floats:
    """Return for each constant the rise in a curve's cost at which Student's t is 1."""
    inference = own.inference
    assert inference.noise is not None
    root = own.fit.posterior.root[:, : len(own.constants)]
    # Groups and correlated residuals widen the test as they widen the standard error.
    with np.errstate(all="ignore"):
        directions = root / np.abs(root).max(axis=0, initial=0)
        directions /= np.linalg.norm(directions, axis=0)
        noises = np.fmax(inference.std_errors(directions.T), inference.noise)
    return (noises * inference.widening) ** 2 * inference.cost_factor


def differences_of_separate(estimated: Sequence[Estimated]) -> list[Difference]:
    """Test each constant for being the same in curves that each have their own noise."""
    expression = estimated[0].fit.function.expression
    assert expression is not None
    names = expression.names
    noisy = [own for own in estimated if own.inference.noise and not own.inference.is_exact]
    if len(noisy) < 2:
        return [Difference(name, None) for name in names] if len(estimated) > 1 else []
    batches = batches_of([own.fit.data for own in noisy])
    stacks = [stack_of(expression, [noisy[k].fit.data for k in batch]) for batch in batches]
    noisy = [noisy[k] for batch in batches for k in batch]
    points = np.array([[each.value for each in own.constants] for own in noisy])
    errors = _errors(noisy)
    variances = np.array([_variances(own) for own in noisy])
    dofs = np.array([own.inference.free for own in noisy], float)
    return [
        Difference(
            name,
            p_value_with_own_noises(
                stacks, points, k, errors=errors, variances=variances[:, k], dofs=dofs
            ),
        )
        for k, name in enumerate(names)
    ]


def differences_of_global(fit: GlobalFit) -> list[Difference]:
    """Test each constant that is not shared, by the fit in which it is."""
    if len(fit.points) < 2:
        return []
    noise = fit.noise
    errors = _errors(fit.estimated)
    differences = []
    for k in np.flatnonzero(~fit.joint.shared).tolist():
        p_value = None
        if noise.deviation:
            variance = (noise.deviation * noise.widening) ** 2
            p_value = p_value_with_one_noise(
                fit.joint.blocks,
                fit.points,
                k,
                errors=errors,
                variance=variance,
                dof=noise.free,
            )
        differences.append(Difference(fit.joint.form.expression.names[k], p_value))
    return differences


def _correlations(own: Estimated) -> Floats:
    """Return the correlations of a curve's constants, with 0 for one that has no error."""
    errors = np.sqrt(np.diagonal(own.covariance))
    with np.errstate(all="ignore"):
        return np.nan_to_num(own.covariance / errors / errors[:, None])


def _loadings(own: Estimated, shared: Bools) -> Floats:
    """Return how a curve's constants follow the shared ones, as (constants, shared).

    Curves bear on each other only through those, so the correlations of two curves' constants are
    the products of their loadings.
    """
    correlations = _correlations(own)
    values, vectors = np.linalg.eigh(correlations[np.ix_(shared, shared)])
    sizes = np.sqrt(np.where(values > np.finfo(float).eps, values, np.inf))
    return np.asarray(correlations[:, shared] @ (vectors / sizes) @ vectors.T)


def covariance_of_all(estimated: Sequence[Estimated], shared: Bools) -> Floats:
    """Return the covariance of all distinct constants, in the order of `places_in_whole`."""
    places = places_in_whole(len(estimated), shared)
    count = int(places.max()) + 1
    errors = np.empty(count)
    errors[places] = _errors(estimated)
    loadings = np.empty((count, int(shared.sum())))
    loadings[places] = [_loadings(own, shared) for own in estimated]
    covariance = loadings @ loadings.T * errors * errors[:, None]
    for own_places, own in zip(places, estimated, strict=True):
        covariance[np.ix_(own_places, own_places)] = own.covariance
    return covariance


def ratios_of(
    own: Estimated, reference: Estimated, shared: Bools, *, is_global: bool
) -> tuple[Estimate, ...]:
    """Return a curve's own constants and derived quantities, each over that of the reference."""
    correlations = np.sum(_loadings(own, shared) * _loadings(reference, shared), axis=1)
    dofs = own.inference.free if is_global else (own.inference.free, reference.inference.free)
    ratios = [
        ratio_of(own.constants[k], reference.constants[k], correlation=correlations[k], dofs=dofs)
        for k in np.flatnonzero(~shared)
    ]
    # Without their correlation, which shared constants make positive, these are a little wide.
    of_reference = {each.name: each for each in reference.derived}
    ratios += [
        ratio_of(each, of_reference[each.name], correlation=0.0, dofs=dofs)
        for each in own.derived
        if each.name in of_reference
    ]
    return tuple(filter(None, ratios))
