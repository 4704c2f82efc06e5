"""Every entry of the handbook is well formed, and is found again in rows that follow it."""

import numpy as np
import pytest
from prepared_rows import datasets_of

from basisfit.expr.parsing import parse, symbols
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.law.named import LAWS, key_of, law_named
from basisfit.methods.law.placement import Placement
from basisfit.methods.law.roles import Axis, range_of
from basisfit.methods.law.survey import survey

FUNCTIONS = vars(np) | {"min": np.minimum, "max": np.maximum}

# The names that release 0.1.0 listed.
RELEASED = """
line proportional parabola power-law power-law-offset shifted-power power-law-cutoff logarithm
hyperbola michaelis-menten saturation-offset saturation-linear substrate-inhibition hill-from-zero
hill-to-zero hill hill-asymmetric exponential-decay exponential-growth exponential-rise
exponential-plateau exponential-offset shockley stretched-exponential weibull two-exponentials
two-exponentials-offset three-exponentials bateman arrhenius andrade antoine vogel steinhart-hart
steinhart-hart-celsius logistic logistic-offset gompertz richards gaussian gaussian-offset
gaussian-on-line two-gaussians lorentzian lorentzian-offset low-pass sinusoid damped-wave
damped-wave-offset rational-quadratic rational-cubic
"""


def test_released_names_shapes_and_other_names_select_a_law():
    assert all(law_named(name).name == name for name in RELEASED.split())
    assert all(law_named(key_of(law.shape)) is law for law in LAWS.values())
    assert law_named("Langmuir") is law_named("Monod") is LAWS["michaelis-menten"]


def test_conditions_and_derived_quantities_use_only_the_law_s_constants():
    for law in LAWS.values():
        for text in (*law.positive, *law.derived.values()):
            used = {symbol.name for symbol in symbols(parse(text).right)}
            assert used <= {*law.constants, "pi"}, law.name


def planted(law, inputs, data, rng):
    """Return the law's curve for random constants within their usual ranges."""
    placement = Placement(law, tuple(numeric_inputs(data)))
    for reach in np.linspace(0.2, 0.5, 500):
        values = {name: rng.uniform(0.2, 1) * rng.choice([1, 1, -1]) for name in law.linear}
        if law.reciprocal_above is not None:
            values = {name: abs(value) for name, value in values.items()}
        for name in law.roles:
            role, column = placement.role_of(name)
            usual = range_of(role, Axis.of(column.filled(data)))
            values[name] = float(usual.values(np.array(0.5 + rng.uniform(-reach, reach))))
        curve = eval(law.formula, FUNCTIONS, values | inputs)
        is_sound = np.isfinite(curve).all() and np.ptp(curve) < 12 * np.std(curve)
        if is_sound and all(eval(text, {}, values) > 0 for text in law.positive):
            return curve
    raise AssertionError("the conditions of the law were never met")


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_the_survey_fits_a_planted_law_down_to_the_noise(law):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 10, (40, len(law.inputs)))
    (blank,) = datasets_of(x, np.arange(40.0))
    curve = planted(law, dict(zip(law.inputs, x.T, strict=True)), blank, rng)
    noise = 0.003 * np.std(curve)
    (data,) = datasets_of(x, curve + noise * rng.normal(size=40))
    best = survey(data, among=[law])[0]
    assert np.sqrt(np.mean((best.curve - data.y) ** 2)) < 2 * noise
