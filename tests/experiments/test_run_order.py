"""A run sheet goes straight into a fit: its numbering is no factor, but is checked for drift."""

import numpy as np
import pytest
import statsmodels.api as sm

import basisfit

pytestmark = pytest.mark.usefixtures("one_fold")


def sheet(drift, factors="abcdefgh", kind="fractional"):
    table = basisfit.design(dict.fromkeys(factors, (0, 1)), kind).table()
    columns = {name: table[name].to_numpy().astype(float) for name in table.columns}
    noise = np.random.default_rng(0).normal(size=len(table))
    return columns | {"y": 20 * columns["a"] + drift * columns["run"] + noise}


def notes(result):
    return {note.code: note for note in result.notes}


def test_the_drift_is_the_slope_of_the_run_in_the_same_regression():
    table = sheet(drift=-0.8, factors="abcd", kind="factorial")
    note = notes(basisfit.fit(table, "y", method="linear"))["run-drift"]
    columns = np.column_stack([table[name] for name in (*"abcd", "run")])
    expected = sm.OLS(table["y"], sm.add_constant(columns)).fit()
    change = -expected.params[-1] * np.ptp(table["run"])
    assert f"falls by {change:.3g} " in note
    assert float(note.split("(p ")[1].split(")")[0]) == pytest.approx(expected.pvalues[-1], rel=0.1)


@pytest.mark.parametrize(
    "options", [{}, {"formula": "c0 + c1*a"}, {"method": "linear", "inputs": ["a", "b"]}]
)
def test_a_drift_is_named_and_its_absence_too(options):
    assert "run-drift" in notes(basisfit.fit(sheet(drift=0.6), "y", **options))
    assert "run-order" in notes(basisfit.fit(sheet(drift=0), "y", **options))


def test_a_flexible_fit_is_checked_on_its_held_out_rows(monkeypatch):
    monkeypatch.undo()
    for drift, code in ((0.5, "run-drift"), (0, "run-order")):
        table = sheet(drift, factors="ab", kind="space-filling")
        assert code in notes(basisfit.fit(table, "y", method="gp"))


def test_the_order_is_that_of_the_column_and_survives_a_lost_run():
    table = sheet(drift=0.6)
    table["y"][5] = np.nan
    order = np.argsort(table["b"], kind="stable")
    shuffled = {name: values[order] for name, values in table.items()}
    expected = notes(basisfit.fit(table, "y"))["run-drift"]
    assert notes(basisfit.fit(shuffled, "y"))["run-drift"] == expected


def test_the_numbering_of_even_four_runs_is_no_input_unless_it_is_named():
    table = sheet(drift=0, factors="ab", kind="factorial")
    table |= {"StdOrder": np.array([3, 1, 4, 2])}
    table["RunOrder"] = table.pop("run")
    result = basisfit.fit(table, "y", method="linear")
    assert [row.term for row in result.anova[1:-2]] == ["a", "b"]
    named = basisfit.fit(table, "y", method="linear", inputs=["a", "RunOrder"])
    assert [row.term for row in named.anova[1:-2]] == ["a", "RunOrder"]


def test_runs_in_the_order_of_a_factor_cannot_be_checked():
    x = np.arange(12.0)
    table = {"run": x + 1, "x": x**1.1, "y": x + np.random.default_rng(0).normal(size=12)}
    assert "runs-not-shuffled" in notes(basisfit.fit(table, "y", method="linear"))
    ignored = basisfit.fit(table, "y", method="linear", ignore=["run"])
    assert not any("'run'" in note for note in ignored.notes)
