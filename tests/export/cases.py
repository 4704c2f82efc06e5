"""Models to export, each fitted once, with rows to ask them about."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

import basisfit
from basisfit.api.inputs import raw_matrix
from basisfit.methods.catalogue import METHODS
from basisfit.model.function import Branch, Function
from basisfit.model.layers import Dense, Polynomials, Product, Radial, Splines
from basisfit.model.probes import probe_rows
from basisfit.model.uncertainty import Posterior, Ramp

RELEASED = Path(__file__).parents[1] / "model" / "version_1"
LEVEL = 0.8
EVERYTHING = {"gradient": True, "interval": LEVEL}
AWKWARD = (
    'say "hi" """',
    "*/ int broken; /*",
    "/*/ ??/",
    "back\\",
    "two\r\nlines ",
    "nul\0here",
    "=1+1",
    "温度 é \u202eevil\u2066",
    "<r>&</r>",
    "{=A1} $_x %s {}",
    "http://example.invalid",
    "coding: rot13 _x0041_",
    "`${x}` </script><!--",
    "constructor",
    "w*",
    "W*",
    "long" * 80,
)


@dataclass(frozen=True)
class Case:
    """`frame` and `x` are the same rows, as a user holds them and raw."""

    model: basisfit.Model
    frame: pd.DataFrame
    sd: float

    @property
    def plain(self):
        return self.model._model

    @property
    def x(self):
        return raw_matrix(self.plain.schema, self.frame)

    def check(self, answers, name=""):
        """`answers` has some of the outputs of an export, with an interval at LEVEL."""
        model, frame = self.model, self.frame
        np.testing.assert_array_equal(answers["outside"], model.outside(frame), name)
        lower, upper = model.predict_interval(frame, LEVEL)
        for key, expected, share in [
            ("prediction", model.predict(frame), 1e-9),
            ("lower", lower, 1e-7),
            ("upper", upper, 1e-7),
        ]:
            if key in answers:
                np.testing.assert_allclose(answers[key], expected, 0, share * self.sd, err_msg=name)
        if "gradient" in answers:
            given, expected = answers["gradient"] * self.spans, model.gradient(frame) * self.spans
            np.testing.assert_allclose(given, expected, 1e-9, 1e-7 * self.sd, err_msg=name)

    @property
    def spans(self):
        """Of each column in training, or 1."""
        seen = {b.column: b.seen[1] - b.seen[0] for b in self.plain.support.bounds}
        return np.array([seen.get(j) or 1 for j in range(len(self.model.inputs))])


def mixed_table(rows, seed, stretch=1.0):
    rng = np.random.default_rng(seed)
    u, v = 0.5 + stretch * rng.uniform(-0.5, 0.5, (2, rows))
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(1_700_000_000 + np.round(86_400 * u), unit="s"),
            "serial": [f"row {seed} {i}" for i in range(rows)],
            "dose": np.where(rng.random(rows) < 0.1, np.nan, 1e5 * v),
            "site": rng.choice(np.array(["north", "south", "west", None]), rows),
            "gears": pd.Categorical(rng.choice([3, 4.5, 10], rows)),
        }
    )
    y = np.sin(2 * np.pi * u) + v**2 + (frame["site"] == "west") + 0.05 * rng.normal(size=rows)
    return frame, 100 + 10 * y.to_numpy()


def _mixed(method, budget=34):
    frame, y = mixed_table(90, 0)
    strange = mixed_table(12, 2, stretch=1.5)[0].astype({"gears": float})
    strange.loc[0, "site"], strange.loc[1, "gears"], strange.loc[2, "when"] = "east", 7, pd.NaT
    strange.loc[3, "gears"], strange.loc[4, "site"] = np.nan, "West"
    asked = pd.concat([mixed_table(20, 1)[0].astype({"gears": float}), strange], ignore_index=True)
    return Case(basisfit.Regressor(method, budget=budget).fit(frame, y).model_, asked, y.std())


def with_function(model, function, **changes):
    posterior = Posterior(np.random.default_rng(0).normal(0, 0.1, (3, function.tangent_size)))
    ramps = (
        Ramp(0, np.array([-0.5, 0.1, 0.7]), np.array([0.3, -0.2, 0.5])),
        Ramp(None, np.array([-0.4, 0.4]), np.array([-1.0, 1.0])),
        Ramp(0, np.zeros(1), np.full(1, 0.2)),
    )
    noise = replace(model._model.uncertainty.noise, ramps=ramps)
    uncertainty = replace(
        model._model.uncertainty, posterior=posterior, noise=noise, confidence=None
    )
    changed = replace(model._model, function=function, uncertainty=uncertainty, **changes)
    return basisfit.Model(changed)


def _every_layer():
    """The whole vocabulary, whichever parts of it the methods happen to choose."""
    base, draw = case("linear"), np.random.default_rng(0).normal
    first, second, *rest = base.plain.encoder.features
    features = (replace(first, warp=-0.3), replace(second, warp=1.2), *rest)
    n = len(features)

    def dense(outputs, inputs, activation):
        return Dense(draw(size=(outputs, inputs)), draw(size=outputs), activation)

    def radial(rows, inputs, shape):
        return Radial(draw(size=(4, inputs)), 0.3 * np.abs(draw(size=(rows, inputs))), shape)

    factors = (
        Polynomials(0, np.full(4, 1.1), np.full(4, 0.4), reach=1.05),
        Polynomials(1, np.ones(0), np.ones(0)),
        Polynomials(1, np.ones(2), np.full(2, 0.4)),
        Polynomials(2, np.full(4, 1.1), np.full(4, 0.4), reach=1.05),
        Polynomials(2, np.full(1, 1.7), np.zeros(1)),
        Splines(0, np.array([-0.8, -0.7, -0.2, 0, 0.1, 0.3, 0.5, 0.6, 0.9])),
        Splines(1, np.array([-0.5, 0.5])),
    )
    listed = 1 + sum(factor.outputs for factor in factors)
    product = Product(factors, np.column_stack([np.arange(listed), np.arange(listed)[::-1] // 2]))
    branches = (
        Branch((dense(3, n, "identity"), dense(4, 3, "tanh"), dense(2, 4, "sin")), trained=True),
        Branch((radial(1, n, "matern52"),)),
        Branch((radial(4, n, "gaussian"),), trained=True),
        Branch((dense(2, n, "tanh"), radial(1, 2, "matern32"))),
        Branch((product,)),
        Branch((dense(3, n, "sin"), product, dense(1, listed, "tanh"))),
        Branch((Product((), np.zeros((1, 1), int)),)),
    )
    function = Function(branches, 0.1 * draw(size=sum(b.outputs for b in branches)), 0.1)
    encoder = replace(base.plain.encoder, features=features)
    output = replace(base.plain.output, warp=1.3)
    model = with_function(base.model, function, encoder=encoder, output=output)
    return Case(model, base.frame, base.sd)


def _fitted(frame, y, method="linear"):
    model = basisfit.Regressor(method).fit(frame, y).model_
    return Case(model, frame.head(30), np.std(y) or 1.0)


def _awkward_text():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((8 * len(AWKWARD), len(AWKWARD))), columns=AWKWARD)
    frame["prediction"] = pd.Categorical(AWKWARD * 8)
    y = frame.iloc[:, :-1].sum(axis=1) + frame["prediction"].cat.codes
    return _fitted(frame, y.rename("\n".join(AWKWARD)))


def _only_categories():
    frame = pd.DataFrame({"on": pd.Categorical([True, False] * 15), "mix": ["1", "2", "a"] * 10})
    frame = frame.astype("category")
    return _fitted(frame, np.arange(30) % 2 + np.arange(30) % 3 + np.linspace(0, 0.1, 30))


def _only_gaps():
    frame = pd.DataFrame({"a": [1.0, np.nan] * 10})
    return _fitted(frame, np.arange(20) % 2 + np.linspace(0, 0.1, 20))


def _released(name):
    """A file of format version 1, with rows like those it was fitted on."""
    model = basisfit.load(RELEASED / name)
    x = probe_rows(model._model, 20)
    frame = pd.DataFrame(x, columns=model.inputs)
    for column in model._model.schema.columns:
        if column.kind == "category":
            frame[column.name] = frame[column.name].map(
                dict(zip(column.codes, column.labels, strict=True))
            )
        elif column.kind == "date":
            frame[column.name] = pd.to_datetime(frame[column.name].round(), unit="s")
    return Case(model, frame, model.predict(frame).std())


def _formula(text):
    frame, y = mixed_table(60, 0)
    frame = frame.rename(columns={"dose": '*/ "dose" ${x}'})
    asked = (
        mixed_table(20, 1, stretch=1.1)[0].set_axis(frame.columns, axis=1).astype({"gears": float})
    )
    asked.iloc[:, 2] = asked.iloc[:, 2].abs()
    asked.loc[0, "gears"] = 7
    model = basisfit.Regressor(formula=text.replace("DOSE", f"`{frame.columns[2]}`")).fit(frame, y)
    return Case(model.model_, asked, y.std())


_EVERY_FUNCTION = (
    "1/(y + 10) = a[gears] + b*sin(2*pi*(when - 1.7e9)/86400) + c*log10(1 + (DOSE/5e4)^1.5) + "
    "1e-4*(asin(DOSE/3e5) - acos(-DOSE/3e5) + atan(DOSE/1e4) + tan(DOSE/1e5) + sinh(DOSE/1e5) + "
    "cosh(DOSE/1e5) + abs(tanh(DOSE/1e5 - 0.5)) + max(0.3, min(sqrt(DOSE)/300, 0.8)) + "
    "cos(DOSE/1e5))"
)


def _doses():
    frame = pd.DataFrame({"dose": np.repeat(10.0 ** np.arange(-4, 4), 3)})
    y = 100 / (1 + frame["dose"] ** -0.7) + np.random.default_rng(0).normal(size=24)
    fitted = _fitted(frame, y, "rbf")
    return Case(fitted.model, pd.DataFrame({"dose": np.geomspace(1e-5, 1e4, 30)}), fitted.sd)


def _constrained():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((80, 2)), columns=["*/ up", "down"])
    y = (2 * frame["*/ up"] - frame["down"] ** 2 + 0.1 * rng.normal(size=80)).clip(0.1, 0.7)
    regressor = basisfit.Regressor(
        "spline", budget=20, monotonic_cst=[1, -1], target_range=(0.1, 0.7)
    )
    return Case(regressor.fit(frame, y).model_, 1.2 * frame.head(40) - 0.1, y.std())


def _law():
    frame = mixed_table(40, 0)[0][["when", "dose", "gears"]].dropna()
    y = frame["gears"].astype(float) * frame["dose"] / (2e4 + frame["dose"])
    return _fitted(frame, y + np.random.default_rng(0).normal(0, 0.02, len(y)), "law")


def _noisy(noise):
    """A formula under noise that changes with the curve, asked also beyond its rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.linspace(0, 10, 30)})
    curve = 1 / (1 + np.exp(frame["x"] - 4))
    y, options = {
        "proportional": (curve * rng.normal(1, 0.1, 30), {}),
        "floor": (rng.normal(curve, 0.1 * np.hypot(0.1, curve)), {"noise": "proportional"}),
        "lognormal": (curve * rng.lognormal(0, 0.5, 30), {}),
        "poisson": (rng.poisson(50 * curve), {}),
        "binomial": (rng.binomial(20, curve), {"trials": 20}),
    }[noise]
    height = "1" if noise == "binomial" else "a"
    formula = f"{height}/(1 + exp(k*(x - m)))"
    result = basisfit.fit(frame, y, formula=formula, **{"noise": noise} | options)
    return Case(result.model, pd.DataFrame({"x": np.linspace(-2, 12, 30)}), 1.0)


_NOISES = ("proportional", "floor", "lognormal", "poisson", "binomial")
_SPECIAL = {
    **{f"{noise} noise": partial(_noisy, noise) for noise in _NOISES},
    "law": _law,
    "constrained": _constrained,
    "seven decades": _doses,
    "version 1": lambda: _released("bent-target.basisfit"),
    "formula": lambda: _formula("log(y) = a[site] + b/(1 + exp((c - DOSE)/w)) + d*(DOSE/1e5)^2.5"),
    "every function": lambda: _formula(_EVERY_FUNCTION),
    "every layer": _every_layer,
    "awkward text": _awkward_text,
    "only categories": _only_categories,
    "only gaps": _only_gaps,
    "constant target": lambda: _fitted(pd.DataFrame({"a": np.arange(20.0)}), np.full(20, 5.0)),
    "no feature": lambda: _fitted(pd.DataFrame({"a": np.ones(20)}), np.arange(20.0)),
}
NAMES = [*(name for name, method in METHODS.items() if method.saves and name != "law"), *_SPECIAL]


@cache
def case(name):
    return _SPECIAL[name]() if name in _SPECIAL else _mixed(name)
