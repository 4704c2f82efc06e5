"""Write the files that stand for what users have saved in the present version of the format.

Run `python tests/model/freeze.py` once, when a version is released, and commit the new folder. The
answers are those of the fits themselves, before any file is read. All rows are invented.
"""

import datetime
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import basisfit
from basisfit.model.file import VERSION

DECAY = "a*exp(-k*t)"
HILL = "Bottom + (Top - Bottom)/(1 + (dose/EC50)^n)"
TIMES = np.linspace(0, 9, 14).round(2)
DOSES = np.geomspace(0.01, 100, 9).round(4)
LEVELS = (0.9, 0.99)


def decay(t=TIMES):
    return 40 * np.exp(-0.35 * t)


def noise_cases(rng):
    """Yield a name, a table, its target and the options for each kind of noise."""

    def case(name, y, columns=None, **options):
        return name, {"t": TIMES, "y": y, **(columns or {})}, "y", {"formula": DECAY} | options

    def normal(sd):
        return sd * rng.normal(size=len(TIMES))

    def censored(values, limit):
        return [f"<{limit}" if value < limit else f"{value:.3f}" for value in values]

    sigma = 0.2 + 0.03 * decay()
    yield case("weights", decay() + normal(sigma), {"w": sigma**-2}, weights="w")
    yield case("known-sigma", decay() + normal(sigma), {"s": sigma}, sigma="s")
    both = {"sigma": "s", "input_sigma": {"t": 0.05}}
    yield case("both-axes", decay(TIMES + normal(0.05)) + normal(sigma), {"s": sigma}, **both)
    yield case("proportional", decay() * (1 + normal(0.05)), noise="proportional")
    with_zero = decay() - 3 + normal(np.hypot(0.1, 0.05 * decay()))
    yield case("proportional-floor", with_zero, noise="proportional", formula=f"{DECAY} + c")
    yield case("lognormal", decay() * np.exp(normal(0.3)), noise="lognormal")
    yield case("poisson", rng.poisson(decay()), noise="poisson")
    yield case("overdispersed", 6 * rng.poisson(decay()), noise="poisson")
    yield case("censored", censored(decay() + normal(0.5), 4))
    limited = censored(decay() * np.exp(normal(0.2)), 4)
    yield case("censored-lognormal", limited, noise="lognormal")
    tested = rng.integers(15, 25, len(DOSES))
    assay = {"dose": DOSES, "dead": rng.binomial(tested, DOSES / (1 + DOSES)), "tested": tested}
    yield "binomial", assay, "dead", {"formula": "1/(1 + (LD50/dose)^b)", "trials": "tested"}


def formula_cases(rng):
    """Yield formulas and laws, with all that is reported beside their constants."""
    conc = np.tile([0.1, 0.2, 0.5, 1, 2, 5, 10], 2)
    batch = np.repeat(["fresh", "stored"], 7)
    rate = np.where(batch == "fresh", 110, 80) * conc / (0.7 + conc) + rng.normal(0, 1.5, 14)
    options = {
        "formula": "c + Vmax[batch]*conc/(Km + conc)",
        "derive": {"efficiency": "Vmax/Km", "half": "x_at(40)", "total": "area(0, 10)"},
        "settings": {"fixed": {"c": 0}, "limits": {"Km": (0, None)}},
    }
    yield "derived", {"conc": conc, "batch": batch, "rate": rate}, "rate", options
    yield "named-law", {"conc": conc[:7], "rate": rate[:7]}, "rate", {}

    # Over so short a time, several laws fit about equally well.
    early = decay(TIMES[:6]) + np.array([0.4, -0.9, 0.8, -0.3, -0.7, 0.6])
    yield "tied-laws", {"u": 1 + TIMES[:6], "y": early}, "y", {"method": "law"}

    slipped = decay() + rng.normal(0, 0.2, len(TIMES))
    slipped[4] *= 10
    yield "outlier", {"t": TIMES, "y": slipped}, "y", {"method": "law", "leave_out": [9]}

    oral = 30 * (np.exp(-0.2 * TIMES) - np.exp(-1.5 * TIMES)) + rng.normal(0, 0.3, len(TIMES))
    options = {"formula": "D*ka/(ka - ke)*(exp(-ke*t) - exp(-ka*t))"}
    yield "twins", {"t": TIMES, "conc": oral}, "conc", options

    edge = np.tanh(TIMES - 3) + 2 * (TIMES > 6) + rng.normal(0, 0.05, len(TIMES))
    options = {"formula": "a*erf((t - t0)/w) + where(t > b, h, 0)"}
    yield "jump", {"t": TIMES, "y": edge}, "y", options

    days = [datetime.date(2020, 3, 1) + datetime.timedelta(days=k) for k in range(len(TIMES))]
    table = {"day": [day.isoformat() for day in days], "y": decay() + rng.normal(0, 0.3, len(days))}
    yield "dates", table, "y", {"formula": "a*exp(-day/tau)"}

    lots = np.repeat(np.arange(7), 2)
    y = decay() * np.exp(rng.normal(0, 0.1, 7)[lots] + rng.normal(0, 0.02, len(TIMES)))
    table = {"t": TIMES, "lot": [f"lot {each}" for each in lots], "y": y}
    yield "left-side-groups", table, "y", {"formula": "log(y) = a - k*t", "group": "lot"}


def curve_cases(rng):
    """Yield many curves, of which one is flat, one has not levelled off and one fails."""
    midpoints = {"A": 0.3, "B": 1, "C": 4, "weak": 400, "flat": np.inf}
    dose = np.r_[np.tile(DOSES, len(midpoints)), 1, 10]
    compound = [*np.repeat(list(midpoints), len(DOSES)), "short", "short"]
    middle = np.array([midpoints.get(name, 1) for name in compound])
    response = 5 + 95 / (1 + dose / middle) + rng.normal(0, 1.5, len(dose))
    table = {"compound": compound, "dose": dose, "response": response}
    options = {"by": "compound", "formula": HILL, "derive": {"pEC50": "-log10(EC50)"}}
    yield "curves-apart", table, "response", options | {"reference": "A"}
    yield "curves-shared", table, "response", options | {"shared": "Top,Bottom", "reference": "A"}

    tank = np.repeat(["north", "south"], len(TIMES))
    counts = rng.poisson(np.r_[5 * decay(), 3 * decay(1.5 * TIMES)])
    table = {"tank": tank, "t": np.tile(TIMES, 2), "count": counts}
    yield "curves-law", table, "count", {"by": "tank", "noise": "poisson"}


def design_cases(rng):
    """Yield a screening with two responses, a response surface and a mixture."""
    a, b, c, d = np.array(list(itertools.product([-1, 1], repeat=4))).T
    table = {"temp": 150 + 10 * a, "time": 30 + 5 * b, "speed": 4 + c, "gap": 2 + d}
    table |= {"primer": np.where(a * b * c > 0, "yes", "no")}
    table["strength"] = 20 + 3 * a - 2 * b + 1.5 * a * b + rng.normal(0, 0.4, 16)
    table["gloss"] = 60 + 4 * d + 2 * a * b * c + rng.normal(0, 0.5, 16)
    yield "screening", table, ["strength", "gloss"], {}

    a = np.array([-1, -1, 1, 1, -1.414, 1.414, 0, 0, 0, 0, 0, 0])
    b = np.array([-1, 1, -1, 1, 0, 0, -1.414, 1.414, 0, 0, 0, 0])
    gain = 80 + 3 * a + b - 2 * a**2 - b**2 + a * b + rng.normal(0, 0.3, len(a))
    table = {"temp": 80 + 10 * a, "time": 50 + 20 * b, "gain": gain}
    yield "composite", table, "gain", {"method": "quadratic"}

    resin, filler, solvent = rng.dirichlet([3, 3, 3], 16).T
    table = {"resin": resin, "filler": filler, "solvent": solvent, "passes": np.arange(16) % 4 + 1}
    table["y"] = 5 * resin + 2 * filler + 0.3 * table["passes"] + rng.normal(0, 0.1, 16)
    yield "mixture", table, "y", {"method": "linear"}


def layer_cases(rng):
    """Yield each kind of layer, and each kind of constraint."""
    u = rng.uniform(0, 2, 48)
    v = u + rng.normal(0, 0.4, 48)
    y = np.exp(np.sin(2 * u) + 0.5 * v + rng.normal(0, 0.03, 48))
    for method, budget in {"polynomial": 20, "rbf": 20, "fourier": 20, "mlp": 17}.items():
        yield method, {"u": u, "v": v, "y": y}, "y", {"method": method, "budget": budget}
    yield "gp", {"u": u[:16], "v": v[:16], "y": y[:16]}, "y", {"method": "gp"}

    x = np.linspace(0, 6, 90)
    growing = np.sin(x) + (0.02 + 0.05 * x) * rng.normal(size=len(x))
    gappy = np.where(np.arange(len(x)) % 9, rng.normal(size=len(x)), np.nan)
    table = {"x": x, "size": gappy, "y": growing}
    yield "spline", table, "y", {"method": "spline", "budget": 16}
    peak = 3 * np.exp(-((x - 2) ** 2)) + rng.normal(0, 0.05, len(x))
    yield "gaussians", {"x": x, "y": peak}, "y", {"method": "gaussians"}
    wave = np.sin(5 * x) + rng.normal(0, 0.1, len(x))
    yield "harmonics", {"x": x, "y": wave}, "y", {"method": "harmonics"}

    dose = np.geomspace(0.001, 100, 30)
    table = {"dose": dose, "y": np.exp(np.sin(np.log(dose) / 2) + rng.normal(0, 0.01, 30))}
    yield "warped", table, "y", {"method": "rbf", "budget": 20}

    table = {"x": x[::3], "y": np.tanh(x[::3]) + rng.normal(0, 0.01, 30)}
    limits = {"increasing": "x", "target_range": (0, 1)}
    yield "monotone-bounded", table, "y", {"method": "spline", "budget": 10} | limits
    yield "tolerance", table, "y", {"method": "polynomial", "tolerance": 0.05}


def blend_cases(rng):
    """Yield a default fit whose smooth part and steps call for a blend of methods."""
    a, b, c = rng.uniform(-1, 1, (3, 200))
    y = np.sin(3 * a + b) + (b > 0.2) * (c > -0.1) + 0.5 * np.abs(c) + rng.normal(0, 0.15, 200)
    yield "blend", {"a": a, "b": b, "c": c, "y": y}, "y", {"budget": 60}


def new_rows(table, inputs):
    """Return three rows of a table, one beyond its ranges, and one with labels that are new."""
    rows = {}
    for name in inputs:
        values = np.asarray(table[name])
        own = values[[1, len(values) // 2, -4]].tolist()
        if values.dtype.kind in "fi":
            span = np.nanmax(values) - np.nanmin(values)
            rows[name] = [*own, float(np.nanmax(values) + span / 2), own[0]]
        else:
            rows[name] = [*own, own[0], own[0] if name == "day" else "unseen"]
    return rows


def answers_of(model, rows):
    """Return all that a model answers, as JSON holds it."""
    explanation = model.explain().to_dict()
    # This counts the operations of today's exports, and is no part of the file.
    del explanation["cost"]
    numbers = {
        "prediction": model.predict(rows),
        "deviation": model.predict(rows, return_std=True)[1],
        "intervals": [model.predict_interval(rows, level) for level in LEVELS],
        "gradient": model.gradient(rows),
    }
    numbers = {key: np.where(np.isnan(own), None, own).tolist() for key, own in numbers.items()}
    return numbers | {"outside": model.outside(rows).tolist(), "explanation": explanation}


def write_models(folder):
    answers = {}
    for cases in (noise_cases, formula_cases, curve_cases, design_cases, layer_cases, blend_cases):
        for name, table, target, options in cases(np.random.default_rng(VERSION)):
            fitted = basisfit.fit(table, target, n_jobs=1, **options)
            results = {name: fitted}
            if isinstance(fitted, basisfit.Responses):
                results = {f"{name}-{own}": result for own, result in fitted.items()}
            for stem, result in results.items():
                result.save(folder / f"{stem}.basisfit")
                rows = new_rows(table, result.inputs)
                band = np.array(result.confidence_band(rows))
                band = np.where(np.isnan(band), None, band).tolist()
                answers[stem] = {"rows": rows, "band": band} | answers_of(result, rows)
    (folder / "answers.json").write_text(json.dumps({"models": answers}) + "\n")


def write_results(folder):
    """Write a comparison of nested formulas under Poisson noise, which a line cannot enter."""
    counts = np.random.default_rng(VERSION).poisson(5 * decay() + 10)
    comparison = basisfit.compare(
        {"t": TIMES},
        counts,
        methods=["linear"],
        formulas=[DECAY, f"{DECAY} + c"],
        noise="poisson",
        repeats=2,
        n_jobs=1,
    )
    comparison.save(folder)
    # These are drawn again from the others.
    shutil.rmtree(folder / "figures")
    (folder / "report.html").unlink()
    (folder / ".basisfit.lock").unlink(missing_ok=True)


def main():
    kept = Path(__file__).with_name(f"version_{VERSION}")
    if kept.exists():
        sys.exit(f"{kept} stands for files that users have saved, so it is never written again.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, kept.name)
        folder.mkdir()
        write_models(folder)
        write_results(folder / "results")
        shutil.copytree(folder, kept)


if __name__ == "__main__":
    main()
