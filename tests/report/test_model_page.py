"""What the pages on a fit say, and in which order."""

import base64
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from plot.tables import HILL, MICHAELIS, design, plate
from support import ROOT

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")
X = np.repeat(np.arange(1.0, 9), 3)
NOISE = np.random.default_rng(0).normal(0, 0.2, len(X))


def body_of(result, folder):
    result.report(folder / "page.html")
    return unescape((folder / "page.html").read_text("utf-8").partition("<body>")[2])


def texts_of_first_figure(body):
    encoded = re.search(r'src="data:image/svg\+xml;base64,([^"]*)"', body)[1]
    drawing = ElementTree.fromstring(base64.b64decode(encoded))
    return {"".join(text.itertext()) for text in drawing.findall(".//{*}text")}


def in_order(body, *parts):
    places = [body.index(part) for part in parts]
    return places == sorted(places)


def test_two_batches_get_a_named_curve_each_on_a_logarithmic_axis(tmp_path):
    result = basisfit.fit(ROOT / "examples" / "enzyme.csv", "rate", formula=MICHAELIS)
    texts = texts_of_first_figure(body_of(result, tmp_path))
    assert {"fresh", "stored", "rate", "0.1", "1", "10"} <= texts


def test_a_failed_lack_of_fit_test_comes_first_and_a_passed_one_is_no_warning(tmp_path):
    bent = body_of(basisfit.fit(X, X**2 + NOISE, formula="a + b*x"), tmp_path)
    assert in_order(bent, 'class="cautions"', "fails the lack-of-fit test", "<img", "<table")
    straight = body_of(basisfit.fit(X, X + NOISE, formula="a + b*x"), tmp_path)
    assert 'class="cautions"' not in straight


def test_a_twin_is_a_warning_unless_it_only_turns_a_sign(tmp_path):
    dose = np.geomspace(0.01, 100, len(X))
    hill = "Bottom + (Top - Bottom)/(1 + (x/EC50)^n)"
    mirrored = body_of(basisfit.fit(dose, 2 + 20 / (1 + dose) + NOISE, formula=hill), tmp_path)
    assert "A twin solution" in mirrored
    assert 'class="cautions"' not in mirrored
    conc = 40 * (np.exp(-0.2 * X) - np.exp(-1.5 * X)) + NOISE
    oral = "D*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))"
    swapped = body_of(basisfit.fit(X, conc, formula=oral), tmp_path)
    assert in_order(swapped, 'class="cautions"', "A twin solution", "<img")


def test_the_figure_and_the_law_come_before_any_coefficient(tmp_path):
    body = body_of(basisfit.fit(design(), "yield", method="quadratic"), tmp_path)
    assert in_order(body, "<img", "bf-formula", "What each input does", "<table")
    assert re.search(r"points are adjusted: [^<]*catalyst = B", body)


def test_the_page_has_the_derived_quantities_and_the_kind_of_noise(tmp_path):
    y = 9 * np.exp(-X / 3 + NOISE / 2)
    result = basisfit.fit(X, y, formula="a*exp(-k*x)", noise="lognormal", derive=["life=1/k"])
    body = body_of(result, tmp_path)
    row = re.search(r'<th scope="row">life</th>\s*<td>([^<]*)', body)
    assert float(row[1]) == pytest.approx(result.derived["life"].value, rel=1e-4)
    assert in_order(body, "The noise is lognormal", "<table", "life = 1/k")


def test_the_page_on_many_curves_names_those_without_constants_and_gives_their_reasons(tmp_path):
    result = basisfit.fit(plate(6), "resp", by="compound", formula=HILL, reference="C1", n_jobs=1)
    body = body_of(result, tmp_path)
    assert in_order(
        body, "could not be fitted: C5.", "no constants: C3.", "<img", '<table id="curves"'
    )
    assert all(str(result.curves[name].reason) in body for name in ("C3", "C5"))
    assert body.count("<svg") == 6
    assert "EC50 ratio" in body
    assert {"C1", "C3 (flat)", "C5 (failed)"} <= texts_of_first_figure(body)
