import re

import numpy as np
import pytest
from formula_fits import explained, noise, values

pytestmark = pytest.mark.usefixtures("one_fold")

TIME = np.array([0.25, 0.5, 1, 1.5, 2, 3, 5, 7, 9, 12, 18, 24])
DOSES = np.repeat(np.geomspace(1e-9, 1e-5, 9), 2)
X = np.linspace(0, 10, 80)
ORAL = "ka/(V*(ka - ke))*(exp(-ke*t) - exp(-ka*t))"


def oral(ka, ke, volume):
    return ka / (volume * (ka - ke)) * (np.exp(-ke * TIME) - np.exp(-ka * TIME))


def twins(found):
    return [each.get("twins", []) for each in found["constants"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_absorption_is_the_faster_rate_and_the_note_says_how_to_get_the_twin(seed):
    arguments = ORAL, {"t": TIME}, oral(1.5, 0.08, 0.5) + noise(0.01, 12)
    found = explained(*arguments, random_state=seed)
    ka, volume, ke = values(found, ["ka", "V", "ke"])
    np.testing.assert_allclose([ka, volume, ke], [1.5, 0.5, 0.08], 0.05)
    np.testing.assert_allclose(twins(found), [[ke], [volume * ke / ka], [ka]], 1e-6)
    assert "twin" in repr(found["model"].explain())
    advice = re.search(r"settings=\{'start': \{'(\w+)': (\S+)\}\}", found["said"])
    name, start = advice.groups()
    other = explained(*arguments, settings={"start": {name: float(start)}}, random_state=seed)
    np.testing.assert_allclose(values(other, ["ka", "V", "ke"]), np.ravel(twins(found)), 1e-6)
    assert not any(twins(explained(*arguments, settings={"limits": {"ke": "0:0.5"}})))


def test_a_twin_that_is_no_swap_is_found():
    formula = "ka/(V*ka - CL)*(exp(-CL/V*t) - exp(-ka*t))"
    found = explained(formula, {"t": TIME}, oral(1.5, 0.08, 0.5) + noise(0.01, 12))
    ka, volume, clearance = values(found, ["ka", "V", "CL"])
    assert ka == pytest.approx(1.5, 0.05)
    expected = [[clearance / volume], [clearance / ka], [clearance]]
    np.testing.assert_allclose(twins(found), expected, 1e-6)


def test_all_levels_get_the_same_twin():
    rates = [1.0, 1.5, 2.0, 0.8]
    y = np.concatenate([oral(ka, 0.08, 0.5) for ka in rates]) + noise(0.005, 48)
    columns = {"t": np.tile(TIME, 4), "g": np.repeat(list("abcd"), 12)}
    found = explained(re.sub("(ka|ke|V)", r"\1[g]", ORAL), columns, y)
    names = [f"ka[{level}]" for level in "abcd"]
    np.testing.assert_allclose(values(found, names), rates, 0.05)
    np.testing.assert_allclose(values(found, names, "twins"), np.full((4, 1), 0.08), 0.05)


@pytest.mark.parametrize(
    ("low", "high"), [("Bottom", "Top"), ("y_min", "y_max"), ("lower", "upper")]
)
@pytest.mark.parametrize("slope", [1.2, -1.2])
def test_plateaus_are_as_their_names_suggest(low, high, slope):
    y = 5 + 93 / (1 + (1e-7 / DOSES) ** slope) + noise(1, 18)
    formula = f"{low} + ({high} - {low})/(1 + 10^((mid - log10(x))*n))"
    found = explained(formula, {"x": DOSES}, y)
    bottom, top, mid, n = values(found, [low, high, "mid", "n"])
    np.testing.assert_allclose([bottom, top, mid, n], [5, 98, -7, slope], 0.2)
    np.testing.assert_allclose(twins(found), [[top], [bottom], [mid], [-n]], 1e-6)


def test_a_lone_emax_may_be_a_fall():
    y = 98 - 93 / (1 + (1e-7 / DOSES) ** 1.2) + noise(1, 18)
    found = explained("E0 + Emax/(1 + (EC50/x)^n)", {"x": DOSES}, y)
    np.testing.assert_allclose(values(found, ["E0", "Emax", "n"]), [98, -93, 1.2], 0.1)


def area(k):
    return f"A{k}/(s{k}*sqrt(2*pi))*exp(-(x - m{k})^2/(2*s{k}^2))"


def peak(center, width):
    return np.exp(-((X - center) ** 2) / (2 * width**2))


DECAYS = 2 * np.exp(-X / 5) + np.exp(-X / 0.5)
WAVE = 2 * np.sin(2 * np.pi * X / 3 - 2)


@pytest.mark.parametrize(
    ("formula", "y", "expected"),
    [
        (
            " + ".join(map(area, (1, 2, 3))),
            peak(2, 0.5) + 2 * peak(5, 0.7) + peak(8, 0.3),
            {"m1": 2, "m2": 5, "m3": 8, "s1": 0.5, "s2": 0.7, "s3": 0.3},
        ),
        ("a*exp(-kfast*x) + b*exp(-kslow*x)", DECAYS, {"kfast": 2, "kslow": 0.2}),
        ("a*exp(-x/t_fast) + b*exp(-x/t_slow)", DECAYS, {"t_fast": 0.5, "t_slow": 5}),
        ("a*exp(j*x) + b*exp(k*x)", DECAYS, {"j": -0.2, "k": -2}),
        ("a*(f*exp(-x/s) + (1 - f)*exp(-x/t))", DECAYS, {"s": 5, "t": 0.5, "f": 2 / 3}),
        ("a*sin(w*x + p)", WAVE, {"a": 2, "w": 2 * np.pi / 3, "p": -2}),
        ("a*sin(2*pi*x/P + pi*p/180)", WAVE, {"a": 2, "P": 3, "p": -360 / np.pi}),
        ("a*sin(2*pi*(x - t0)/P)", WAVE, {"a": 2, "P": 3, "t0": 3 / np.pi}),
    ],
)
def test_signs_turns_and_the_order_of_terms_are_settled_without_a_word(formula, y, expected):
    found = explained(formula, {"x": X}, y + noise(0.002, 80))
    np.testing.assert_allclose(values(found, expected), list(expected.values()), 0.02)
    assert not any(twins(found))
    assert "twin" not in found["said"]
