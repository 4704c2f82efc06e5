import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basisfit import InputError
from basisfit.data.link import Link, Y, values_of
from basisfit.expr.parsing import Symbol, parse, symbols
from basisfit.expr.printing import as_formula, as_latex, as_python
from basisfit.model.expression import Constant, Expression

PYTHON = {"min": np.minimum, "max": np.maximum, "sin": np.sin, "tanh": np.tanh, "abs": abs}
POINTS = np.array([0.3, 1.1, 2.5])
TEXTS = st.recursive(
    st.sampled_from(["y", "y", "2", "0.5", "1", "3e-1"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
        | st.builds("({})^2".format, inner)
        | st.builds("y^-{}".format, st.sampled_from(["y", "2^0.5"]))
        | st.builds("{}({})".format, st.sampled_from(["sin", "tanh", "abs"]), inner)
        | st.builds("max({}, {})".format, inner, inner)
    ),
)


@given(TEXTS)
def test_a_formula_means_what_python_means_and_prints_back(text):
    text = f"y + 0*y + {text}"
    try:
        with np.errstate(all="raise"):
            expected = eval(text.replace("^", "**"), PYTHON | {"y": POINTS})
    except ArithmeticError:
        return
    graph = parse(text).right
    np.testing.assert_allclose(values_of(graph, POINTS), expected, 1e-12, 1e-14)
    np.testing.assert_allclose(
        eval(as_python(graph), PYTHON | {"y": POINTS}), expected, 1e-12, 1e-14
    )


@given(st.text('ax1 .+-*/^()[]`,=_e"\n\u00b2', max_size=12))
def test_any_text_is_a_formula_or_gets_our_error(text):
    try:
        equation = parse(text)
    except InputError as error:
        assert "formula" in str(error)  # noqa: PT017
    else:
        assert equation.right.size == 1


def test_names_are_kept_as_typed():
    found = symbols(parse("lambda*\u00b5 + E[`lot no.`] \u2212 `T (K)`\u00d7in").right)
    assert found == [
        *map(Symbol, ("lambda", "\u00b5")),
        ("E", "lot no."),
        ("T (K)", None),
        ("in", None),
    ]


@pytest.mark.parametrize(
    ("text", "words", "place"),
    [
        ("a + 2x", "write 2\\*x", 5),
        ("a*flow rate", "`flow rate`", 7),
        ("sin x", r"sin\(x\)", 4),
        ("a*(x + 1", "bracket", 2),
        ("a + * x", "syntax error", 4),
        ("x.real", "not arithmetic", 1),
        ("a*open(x)", "calls 'open'", 2),
        ("__import__('os')", "not arithmetic", 11),
        ("ln(x)", "Write log", 0),
        ("x\u00b2", r"x\^2", 1),
        ("x + 9**9**9**9", "too large", 7),
        ("a[1]*x", "category", 2),
        ("exp(a, x)", "Give one", 0),
        ("log(y) = a = x", "not arithmetic", 11),
    ],
)
def test_a_mistake_is_pointed_at(text, words, place):
    with pytest.raises(InputError, match=words) as caught:
        parse(text)
    assert str(caught.value).splitlines()[1:] == [text, " " * place + "^"]


@pytest.mark.parametrize("text", ["(" * 300 + "x" + ")" * 300, "-" * 1_900 + "x", "x+" * 900 + "x"])
def test_depth_is_limited(text):
    with pytest.raises(InputError, match="more than 100 operations deep"):
        parse(text)
    with pytest.raises(InputError, match="the limit is 2,000"):
        parse(text * 4)


@pytest.mark.parametrize(
    "text", ["a[`lot no.`]*`flow + -rate` - b/(x - 3)", "-a*`p - -q`**2 + exp(-b*x)"]
)
def test_a_typed_formula_prints_as_it_was_typed(text):
    assert as_formula(parse(text).right) == text


def test_latex():
    text = as_latex(parse("-a1*exp(-x/2e-9) + (x - 1)^2*sqrt(k_b) - (x + pi)").right)
    assert text == (
        r"-a_{1}\,\exp\left(\frac{-x}{2 \times 10^{-9}}\right) + \left(x - 1\right)^{2}\,"
        r"\sqrt{\text{k\_b}} - \left(x + \pi\right)"
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "text",
    [
        "1/(y + 273.15)",
        "2/y",
        "y^2",
        "y^3",
        "y^-2",
        "log(3 - y)",
        "log10(abs(y))",
        "sqrt(y + 1)/2",
        "-exp(y)*3",
        "2^y",
        "log(1/abs(y) - 1)",
        *(f"{name}(y)" for name in ("sin", "tan", "asin", "acos", "atan", "tanh", "sinh")),
    ],
)
def test_a_link_rises_is_undone_and_has_a_value_everywhere(text, sign):
    y = np.sort(sign * np.array([0.1, 0.4, 0.9]))
    link = Link.of(parse(text).right, y)
    assert (np.diff(link.encode(y)) > 0).all()
    np.testing.assert_allclose(link.decode(link.encode(y)), y, 1e-9)
    np.testing.assert_allclose(
        values_of(parse(link.inverse).right, link.sign * link.encode(y)), y, 1e-9
    )
    beyond = link.decode(np.linspace(-20, 20, 401))
    assert np.isfinite(beyond).all()
    assert (np.diff(beyond) >= 0).all()


@pytest.mark.parametrize("text", ["y^2", "1/y", "y*exp(y)", "max(y, 1)", "sin(9*y)", "0*y", "y^0"])
def test_what_has_no_inverse_on_the_data_is_refused(text):
    assert symbols(parse(text).right) == [Symbol.of(Y)]
    with pytest.raises(
        ValueError, match=r"cannot tell|more than once|no inverse|same value|constant"
    ):
        Link.of(parse(text).right, np.array([-0.5, 0.2, 0.9]))


def test_each_set_of_values_may_have_rows_of_its_own():
    by_level = Constant("a", (0.0, 0.0), "lot", ("p", "q"), (1, 2))
    expression = Expression("a[lot]*exp(-k*x)", {"x": 0}, (by_level, Constant("k", (0.0,))))
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.random((4, 5, 1)), np.eye(2)[rng.integers(2, size=(4, 5))]], axis=2)
    values = rng.random((4, 3))
    outputs, jacobian = expression.at(z, values, [0, 1])
    decay = np.exp(-values[:, 2:] * z[..., 0])
    expected = (values[:, :1] * z[..., 1] + values[:, 1:2] * z[..., 2]) * decay
    slopes = [z[..., 1] * decay, z[..., 2] * decay, -z[..., 0] * expected]
    np.testing.assert_allclose(outputs, expected)
    np.testing.assert_allclose(jacobian, np.stack(slopes, axis=1))
