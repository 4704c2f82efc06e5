import re
import subprocess
import sys
from html import escape, unescape

import pytest
from plot.tables import HILL, plate

import basisfit
from basisfit.contest.running.folder import read_results
from basisfit.report.notebook import curves_html, results_html


def test_a_comparison_shows_its_verdicts_and_every_method(awkward):
    results = read_results(awkward)[0]
    html = results_html(results)
    assert all(result.verdict.text in unescape(html) for result in results.results)
    assert results.sizes[0].text in unescape(html)
    assert all(name in html for name in ("<table>", "linear", "rbf failed", "gp skipped"))
    assert not re.search("<(script|i|u|em)>", html)


@pytest.mark.slow
def test_an_explanation_shows_its_formula_terms_and_audit(awkward, awkward_names):
    model = basisfit.load(awkward / read_results(awkward)[0].results[-1].recommended_model)
    html = model.explain()._repr_html_()
    assert all(escape(name) in html for name in awkward_names)
    assert all(part in html for part in ('"bf-formula"', "std error", "condition number"))
    assert "<script" not in html


@pytest.mark.slow
def test_styles_stay_inside_the_view_and_take_the_notebooks_colours(curve):
    style = re.search("<style>(.*)</style>", results_html(read_results(curve)[0]), re.DOTALL)[1]
    selectors = [part for rule in re.findall(r"([^{}]+)\{", style) for part in rule.split(",")]
    assert all(selector.strip().startswith(".basisfit") for selector in selectors)
    assert set(re.findall(r"\bcolor: ([^;]+)", style)) == {"inherit"}


def test_the_views_do_not_import_matplotlib():
    code = "import sys, basisfit.report.notebook; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_many_curves_are_a_table_whose_labels_stay_text():
    table = plate(5).replace({"compound": {"C1": "<b>C1</b>"}})
    result = basisfit.fit(table, "resp", by="compound", formula=HILL, n_jobs=1)
    html = curves_html(result._model)
    assert html.count("<tbody class=") == 5
    assert "&lt;b&gt;C1&lt;/b&gt;" in html
    assert "<b>" not in html
