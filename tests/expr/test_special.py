"""The special functions and the steps: the library and the exports' routines against mpmath."""

import mpmath as mp
import numpy as np
import pytest

from basisfit import InputError
from basisfit.expr.bounds import bounds
from basisfit.expr.derivatives import derivatives
from basisfit.expr.evaluation import all_values
from basisfit.expr.monotony import is_monotone_on
from basisfit.expr.node import ordered
from basisfit.expr.parsing import Symbol, parse, reserved_names, symbols
from basisfit.expr.printing import as_formula, as_latex
from basisfit.expr.rewriting import rewritten
from basisfit.expr.routines import ROUTINES
from basisfit.expr.stable_forms import stabilised

X, Y, Z = (Symbol(name).node for name in "xyz")


def at(graph, *columns):
    given = {y: np.array([each], float) for y, each in zip((X, Y, Z), columns, strict=False)}
    return np.broadcast_to(all_values(ordered([graph]), given)[graph], (1, len(columns[0])))[0]


def graph_of(text):
    return stabilised(parse(text).right)


def exported(graph):
    return rewritten({"y": graph}, ROUTINES)["y"]


def exact_voigt(x, sigma, gamma):
    z = (x + 1j * abs(gamma)) / (abs(sigma) * mp.sqrt(2))
    return (mp.exp(-z * z) * mp.erfc(-1j * z)).real / (abs(sigma) * mp.sqrt(2 * mp.pi))


def grid(*axes):
    return [each.ravel() for each in np.meshgrid(*axes)]


SIZES = np.geomspace(1e-12, 25, 30)
CASES = {
    "erf(x)": (mp.erf, [np.r_[-SIZES[:-2], 0, SIZES[:-2], 3, 5]]),
    "erfc(x)": (mp.erfc, [np.r_[-5, -1, -0.1, 0, SIZES, 6.28, 6.29]]),
    "gamma(x)": (mp.gamma, [np.r_[SIZES, 0.5, 150, -0.5, -1.001, -2.999, -7.3, -40.6]]),
    "lambertw(x)": (
        lambda x: mp.lambertw(x).real,
        [np.r_[-0.3678, -0.36, -0.2, -1e-5, -1e-10, 0, SIZES, 1e9, 1e200]],
    ),
    "lambertw(y*exp(x)/2)": (
        lambda x, y: mp.lambertw(y * mp.exp(x) / 2).real,
        [[-30, 0, 2, 45, 800, 1e5, -3, 1], [1, 0, 3, 1e-9, 1e-12, 2, -1, -0.25]],
    ),
    "voigt(x, y, z)": (
        exact_voigt,
        grid([-40, -2.1, 0.01, 0.25, 1, 7], [1e-6, 0.02, 0.5**0.5, -3], [1e-5, 0.3, -6.2, 50]),
    ),
}


@pytest.mark.parametrize("form", [lambda graph: graph, exported], ids=["library", "routine"])
@pytest.mark.parametrize("text", CASES)
def test_values_and_slopes_agree_with_mpmath(text, form):
    exact, columns = CASES[text]
    graph = graph_of(text)
    slopes = derivatives(graph, [X, Y, Z][: len(columns)])
    with mp.workdps(90):
        rows = [[mp.mpf(float(each)) for each in row] for row in zip(*columns, strict=True)]
        values = np.array([exact(*row) for row in rows], float)
        np.testing.assert_allclose(at(form(graph), *columns), values, 2e-12)
        for k, slope in enumerate(slopes):
            expected = []
            for row in rows:
                h = (abs(row[k]) or 1) * mp.mpf(10) ** -25
                up, down = ([*row[:k], row[k] + step, *row[k + 1 :]] for step in (h, -h))
                expected.append(float((exact(*up) - exact(*down)) / (2 * h)))
            np.testing.assert_allclose(at(form(slope), *columns), expected, 2e-6)


@pytest.mark.parametrize("form", [lambda graph: graph, exported], ids=["library", "routine"])
def test_limits_and_undefined_values(form):
    x = np.array([-2, 0, 0.7])
    voigt = form(graph_of("voigt(x, y, z)"))
    gauss = np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(at(voigt, x, [1] * 3, [0] * 3), gauss, 1e-13)
    np.testing.assert_allclose(at(voigt, x, [0] * 3, [1] * 3), 1 / (np.pi * (1 + x * x)), 1e-13)
    lambertw = at(form(graph_of("lambertw(x)")), [-1 / np.e, -0.4, np.nan])
    np.testing.assert_array_equal(lambertw, [-1, np.nan, np.nan])
    assert not np.isfinite(at(form(graph_of("gamma(x)")), [0, -3, 180, np.nan])).any()


@pytest.mark.parametrize(
    "text",
    [
        "erf(x*y)",
        "gamma(x + y)",
        "lambertw(y*exp(x))",
        "voigt(x, y, x*y)",
        "where(x < 1, y, y*sqrt(x - 1))",
    ],
)
def test_second_derivatives_agree_with_finite_differences(text):
    x, y = np.array([0.3, 1.7, 2.2]), np.array([0.8, 0.5, 1.9])
    (slope,) = derivatives(graph_of(text), [Y])
    (second,) = derivatives(slope, [X])
    expected = (at(slope, x + 1e-6, y) - at(slope, x - 1e-6, y)) / 2e-6
    np.testing.assert_allclose(at(second, x, y), expected, 1e-6, 1e-9, equal_nan=False)


@pytest.mark.parametrize("form", [lambda graph: graph, exported], ids=["library", "routine"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x < 1", [1, 0, 0]),
        ("y = x <= 1", [1, 1, 0]),
        ("x>1", [0, 0, 1]),
        ("x>=1", [0, 1, 1]),
        ("0 < x \u2264 1", [0, 1, 0]),
        ("(x < 1) - (x > 1) + (2 > 1)", [2, 1, 0]),
        ("x + 1 < 2*x + 0.5", [0, 1, 1]),
        ("sign(x - 1)", [-1, 0, 1]),
        ("-3*(x - 1)/2/abs(x - 1)", [1.5, 0, -1.5]),
        ("where(x - 1, 5, 7)", [5, 7, 5]),
        ("where(x > 1, log(x - 1), 3)", [3, 3, 0]),
    ],
)
def test_steps_give_numbers_and_stay_undefined_on_nan(text, expected, form):
    np.testing.assert_array_equal(at(form(graph_of(text)), [0, 1, 2, np.nan]), [*expected, np.nan])
    assert parse(as_formula(parse(text).right)).right is parse(text).right


@pytest.mark.parametrize(
    "text",
    [
        "where(x > 0, y*log(x), y*x)",
        "y*where(x < 0, y, where(x < 2, sqrt(y*x), y*log(x - 2) + sqrt(y*x)))",
        "where(x > 0, x^y, 0) + where(x > 2, y*x^y, exp(x*y))",
        "where(x < 2, y*x, exp(y*1000*(2 - x)))",
    ],
)
def test_a_branch_that_is_not_taken_harms_no_slope(text):
    x, y = np.array([-1.5, 0.5, 3.0]), np.full(3, 1.3)
    graph = graph_of(text)
    by_x, by_y = derivatives(graph, [X, Y])
    for slope, (dx, dy) in ((by_x, (1e-6, 0)), (by_y, (0, 1e-6))):
        expected = (at(graph, x + dx, y + dy) - at(graph, x - dx, y - dy)) / 2e-6
        np.testing.assert_allclose(at(slope, x, y), expected, 1e-7, equal_nan=False)


def test_a_name_is_a_function_only_before_a_bracket():
    graph = parse("gamma*gamma(sign) + voigt(x, sigma, gamma)").right
    assert [symbol.name for symbol in symbols(graph)] == ["gamma", "sign", "x", "sigma"]
    assert "gamma" in reserved_names(graph)
    assert "sign" not in reserved_names(graph)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a*(x == 1)", "The comparisons are"),
        ("a*(x => 1)", "The comparisons are"),
        ("a*(x != 1)", "The comparisons are"),
        ("(x > 1) & (x < 2)", "both of two conditions"),
        ("voigt(x, s)", r"voigt\(x, sigma, gamma\)"),
        ("where(x < 1, a)", r"where\(condition, a, b\)"),
        ("a*round(x)", "none of its functions"),
    ],
)
def test_a_mistake_names_its_cure(text, words):
    with pytest.raises(InputError, match=words):
        parse(text)


def test_latex():
    assert as_latex(parse("gamma(x)*(x >= b)").right) == (
        r"\Gamma\left(x\right)\,\left[x \geq b\right]"
    )
    assert as_latex(parse("where(x < b, 1, x)").right) == (
        r"\begin{cases} 1 & \text{if } x < b \\ x & \text{otherwise} \end{cases}"
    )


@pytest.mark.parametrize("text", ["gamma(x)", "voigt(x, 0.5, 0.2)"])
@pytest.mark.parametrize("low", [-2.9, -0.7, 0.2, 1.1, 3])
def test_bounds_hold_the_first_two_derivatives(text, low):
    graph = graph_of(text)
    for _ in range(3):
        least, most = bounds(ordered([graph]), {X: np.array([[low], [low + 0.6]])})[:, 0]
        values = at(graph, np.linspace(low, low + 0.6, 50))
        assert least - 1e-9 <= values.min() <= values.max() <= most + 1e-9
        (graph,) = derivatives(graph, [X])


@pytest.mark.parametrize(
    ("text", "rises"),
    [
        ("erf(x - 2) + lambertw(x)", True),
        ("gamma(x + 1.5)", True),
        ("gamma(x + 1)", False),
        ("voigt(x - 4, 1, 0.5)", True),
        ("voigt(x - 2, 1, 0.5)", False),
        ("where(x < 1.3, x, 2*x - 1.3)", True),
        ("x + sign(x - 1.3)", True),
        ("x - 0.01*(x > 1.3)", False),
        ("where(x < 1.3, x, 2.6 - x)", False),
    ],
)
def test_a_rise_is_proved_only_where_no_slope_or_jump_falls(text, rises):
    assert is_monotone_on(parse(text).right, X, 1, {X: (0.0, 3.0)}) == rises
