"""Formulas with planted constants: the kinds that make NIST's nonlinear problems hard, and more."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats

NUMPY = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "pi")}
NUMPY |= {"atan": np.arctan, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class Planted:
    name: str
    formula: str
    columns: dict[str, Floats]
    y: Floats
    truth: dict[str, float]

    @property
    def function(self) -> Callable[..., Floats]:
        """Of the constants in the order of `truth`, by Python's own arithmetic."""
        code = compile(self.formula, self.name, "eval")
        return lambda *values: eval(
            code, NUMPY | self.columns | dict(zip(self.truth, values, strict=True))
        )


_PEAK = "{0}*exp(-(x-{1})**2/{2}**2)"
_WAVE = "{0}*cos(2*pi*x/{2}) + {1}*sin(2*pi*x/{2})"
_CUBICS = "(a + b*x + c*x**2 + d*x**3)/(1 + e*x + f*x**2 + g*x**3)"
# A formula; the first and last x, the rows, and the noise as a share of the spread; and the range
# of each constant.
_KINDS = {
    "saturation": ("a*x/(k + x)", "0.02 2 12 0.05", "a 100 300, k 0.03 0.5"),
    "rise": ("a*(1 - (1 + k*x/2)**(-2))", "70 800 14 0.003", "a 200 500, k 2e-4 1e-3"),
    "root rise": ("a*(1 - (1 + 2*k*x)**(-0.5))", "70 800 14 0.003", "a 300 700, k 1e-4 5e-4"),
    "isotherm": ("a*k*x/(1 + k*x)", "70 800 14 0.003", "a 300 600, k 2e-4 2e-3"),
    "dose": ("d + (a - d)/(1 + (x/c)**b)", "0 50 24 0.03", "d 0 10, a 80 110, c 3 20, b 0.7 3"),
    "growth": ("a/(1 + exp(b - c*x))**(1/d)", "1 15 15 0.03", "a 500 900, b 4 7, c .6 1, d .8 2"),
    "Vogel": ("a*exp(b/(x + c))", "50 125 16 3e-4", "a 0.003 0.03, b 4000 8000, c 250 400"),
    "Arrhenius": ("a*exp(-E/(8.314*x))", "300 380 12 0.01", "a 1e9 1e11, E 5e4 9e4"),
    "shifted power": ("a*(b + x)**(-1/c)", "7 12 150 2e-3", "a -3000 -1000, b 30 60, c 0.8 1.1"),
    "hinge": ("a + b*max(0, x - c)", "0 10 30 0.05", "a 1 2, b 1 3, c 2 8"),
    "arctangent": (
        "a - b*x - atan(c/(x - d))/pi",
        "-5000 -450 25 0.03",
        "a 0.1 0.3, b -1e-5 0, c 800 1500, d -300 -50",
    ),
    "two decays": (
        "a + b*exp(-c*x) + d*exp(-e*x)",
        "0 300 33 0.004",
        "a 0.2 0.5, b 1.5 2.5, c 0.008 0.014, d -1.8 -1, e 0.022 0.04",
    ),
    "three decays": (
        "a*exp(-b*x) + c*exp(-d*x) + e*exp(-f*x)",
        "0 1.2 24 1e-6",
        "a 0.05 0.3, b 0.7 1.3, c 0.5 1, d 2.5 3.5, e 1 2, f 4.5 7",
    ),
    "two peaks": (
        f"a*exp(-b*x) + {_PEAK.format(*'cde')} + {_PEAK.format(*'fgh')}",
        "1 250 250 0.06",
        "a 80 120, b 0.008 0.014, c 70 120, d 100 118, e 18 26, f 50 90, g 140 155, h 16 22",
    ),
    "three peaks": (
        "z + " + " + ".join(f"{a}/(1 + ((x - {m})/{w})**2)" for a, m, w in ("abc", "def", "ghi")),
        "400 700 200 0.05",
        "z 0 1, a 2 9, b 440 500, c 3 15, d 2 9, e 520 550, f 5 20, g 1 4, h 570 650, i 2 10",
    ),
    "three waves": (
        "z + " + " + ".join(_WAVE.format(*names) for names in ("abc", "def", "ghi")),
        "1 170 170 0.5",
        "z 5 15, a -2 -1, b 0 1, c 35 60, d 0 1, e 1 2, f 20 28, g 2 3, h 0 1, i 3 14",
    ),
    "damped wave": (
        "a*exp(-x/t)*sin(w*x + p) + c",
        "0 2 120 0.1",
        "a 1 5, t 0.4 2, w 10 120, p -3 3, c -1 1",
    ),
    "cubics, rising": (
        _CUBICS,
        "15 850 230 0.015",
        "a .8 1.3, b -.13 -.1, c .0035 .0045, d -2e-6 -1e-6, e -.007 -.005, f 2e-4 3e-4, g -1e-7 0",
    ),
    "cubics, a step": (
        _CUBICS,
        "-3 2.2 37 0.025",
        "a 1200 1350, b 1400 1550, c 560 620, d 70 80, e 0.9 1, f 0.38 0.43, g 0.04 0.05",
    ),
}


def planted(seeds: range) -> Iterator[Planted]:
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for name, (formula, design, ranges) in _KINDS.items():
            first, last, rows, noise = map(float, design.split())
            triples = map(str.split, ranges.split(","))
            truth = {key: rng.uniform(float(low), float(high)) for key, low, high in triples}
            columns = {"x": np.linspace(first, last, int(rows))}
            clean = Planted(name, formula, columns, np.zeros(0), truth).function(*truth.values())
            y = clean + noise * clean.std() * rng.standard_normal(len(clean))
            yield Planted(name, formula, columns, y, truth)
