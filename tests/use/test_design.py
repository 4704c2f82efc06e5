import json
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import qmc
from statsmodels.stats.power import TTestIndPower
from support import run

import basisfit
from basisfit.use.planning.choice import KINDS
from benchmarks.optimal_designs import CASES, efficiency, efficiency_of_categories, model_matrix

PROCESS = {"temp": (130, 170), "time": (20, 40)}


def coded(count, *arguments, **options):
    design = basisfit.design({f"x{j}": (-1, 1) for j in range(count)}, *arguments, **options)
    return design, design.table().drop("run").to_numpy()


def words(x, length):
    """Count the products of so many columns that are constant."""
    return sum(
        abs(x[:, own].prod(axis=1).sum()) == len(x) for own in combinations(range(len(x.T)), length)
    )


@pytest.mark.parametrize(
    ("factors", "runs", "pattern"),
    # The words of length 3, 4 and 5 in Chen, Sun and Wu's (1993) designs of minimum aberration.
    [
        (4, 8, (0, 1, 0)),
        (7, 8, (7, 7, 0)),
        (5, 16, (0, 0, 1)),
        (8, 16, (0, 14, 0)),
        (9, 16, (4, 14, 8)),
        (11, 16, (12, 26, 28)),
        (7, 32, (0, 1, 2)),
        (9, 32, (0, 6, 8)),
        (10, 32, (0, 10, 16)),
        (8, 64, (0, 0, 2)),
    ],
)
def test_a_fraction_is_orthogonal_and_has_minimum_aberration(factors, runs, pattern):
    design, x = coded(factors, "screening", runs)
    np.testing.assert_array_equal(x.T @ x, runs * np.eye(factors))
    assert tuple(words(x, length) for length in (3, 4, 5)) == pattern
    assert design.resolution == 3 + np.flatnonzero(pattern)[0]


@pytest.mark.parametrize(("factors", "runs"), [(7, 12), (11, 12), (11, None), (23, 24), (2, None)])
def test_a_screening_design_is_orthogonal_and_balanced(factors, runs):
    matrix = model_matrix(coded(factors, "screening", runs)[1], "linear")
    np.testing.assert_array_equal(matrix.T @ matrix, len(matrix) * np.eye(factors + 1))


def test_the_stated_aliases_are_those_of_the_runs():
    design, x = coded(6, "screening", 16)
    columns = {f"x{j}*x{k}": x[:, j] * x[:, k] for j, k in combinations(range(6), 2)}
    same = {(a, b) for a, b in combinations(columns, 2) if abs(columns[a] @ columns[b]) == 16}
    assert {pair for terms in design.aliases for pair in combinations(terms, 2)} == same
    assert coded(11, "screening", 12)[0].partial_aliasing == pytest.approx(1 / 3, abs=1e-3)


@pytest.mark.parametrize(
    ("factors", "kind", "runs"), [(6, "screening", 13), (9, "definitive", None)]
)
def test_definitive_main_effects_are_clear_of_all_second_order_terms(factors, kind, runs):
    _, x = coded(factors, kind, runs)
    products = x.T @ model_matrix(x, "quadratic")
    np.testing.assert_array_equal(products[:, 1 + factors :], 0)
    assert set(x.ravel()) == {-1, 0, 1}


@pytest.mark.parametrize(("factors", "runs"), [(2, 13), (3, 20), (4, 31), (5, 32)])
def test_a_composite_design_is_rotatable_and_stays_in_its_ranges(factors, runs):
    _, x = coded(factors, "composite")
    assert len(x) == runs
    assert np.abs(x).max() == 1
    directions = np.random.default_rng(0).normal(size=(50, factors))
    sphere = model_matrix(
        0.7 * directions / np.linalg.norm(directions, axis=1)[:, None], "quadratic"
    )
    matrix = model_matrix(x, "quadratic")
    variances = np.diag(sphere @ np.linalg.inv(matrix.T @ matrix) @ sphere.T)
    np.testing.assert_allclose(variances, variances.mean(), rtol=1e-3)


def test_box_behnken_runs_are_the_middles_of_edges():
    design, x = coded(3, "box-behnken")
    assert sorted(np.abs(x).sum(axis=1)) == 3 * [0] + 12 * [2]
    assert (design.model, design.residual_dof, design.pure_error_dof) == ("quadratic", 5, 2)


def test_a_factorial_has_every_combination_in_natural_units():
    factors = ["temp=130:170", "catalyst=A,B,C", "passes=4,1"]
    table = basisfit.design(factors, "factorial", 24).table()
    assert table["run"].to_list() == list(range(1, 25))
    assert sorted(table.drop("run").rows()) == sorted(2 * [*product((130, 170), "ABC", (1, 4))])


def test_the_detectable_effect_is_that_of_a_power_calculation():
    design = basisfit.design({"temp": (130, 170)}, "factorial", 12)
    expected = TTestIndPower().solve_power(nobs1=6, alpha=0.05, power=0.8)
    assert design.detectable_effect == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("case", [c for c in CASES if c[1] in (6, 9, 11, 14)], ids=str)
def test_an_optimal_design_reaches_the_known_optimum(case):
    assert 0.99 < efficiency(*case) < 1.0001


def test_an_optimal_design_of_categories_is_an_orthogonal_array():
    assert efficiency_of_categories([2] + [3] * 7, 18, seed=1) == pytest.approx(1)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["0:1", "-5:1e4", "A,B", "A,B,C", "1,2,8"]), min_size=1, max_size=4),
    st.sampled_from([None, *KINDS]),
    st.none() | st.integers(2, 30),
)
def test_a_design_has_its_runs_within_the_factors_or_is_refused(values, kind, runs):
    try:
        table = basisfit.design(
            {f"x{j}": each for j, each in enumerate(values)}, kind, runs
        ).table()
    except basisfit.InputError as error:
        if error.code in ("too-few-runs", "unsuitable-design", "empty-region"):
            return
        raise
    assert len(table) == (runs or len(table))
    for column, each in zip(table.drop("run"), values, strict=True):
        if ":" in each:
            assert column.is_between(*map(float, each.split(":"))).all()
        else:
            assert {str(cell).removesuffix(".0") for cell in column} <= set(each.split(","))
        assert column.n_unique() > 1


def test_an_optimal_design_balances_categories_and_meets_its_conditions():
    factors = PROCESS | {"catalyst": ["A", "B", "C"]}
    design = basisfit.design(factors, runs=18, subject_to="temp*time <= 6000 - 500*catalyst[B]")
    table = design.table()
    assert (design.kind, design.model) == ("optimal", "quadratic")
    assert (
        table["temp"] * table["time"] + 500 * (table["catalyst"] == "B").cast(int)
    ).max() <= 6000 + 1e-7
    assert set(table["catalyst"].value_counts()["count"]) <= {5, 6, 7}


@pytest.mark.parametrize(
    ("ranges", "total", "runs"),
    [
        ([(0, 1)] * 3, 1, None),
        ([(0, 100)] * 4, 100, 14),
        ([(0.1, 0.6), (0.2, 0.5), (0.1, 0.7)], 1, 9),
    ],
)
def test_a_mixture_keeps_its_sum_and_supports_scheffes_quadratic(ranges, total, runs):
    design = basisfit.design({f"x{j}": ends for j, ends in enumerate(ranges)}, "mixture", runs)
    x = design.table().drop("run").to_numpy()
    np.testing.assert_allclose(x.sum(axis=1), total, rtol=1e-10)
    assert ((np.transpose(ranges)[0] <= x) & (x <= np.transpose(ranges)[1])).all()
    scheffe = model_matrix(x / total, "interactions")[:, 1:]
    assert np.linalg.matrix_rank(scheffe) == scheffe.shape[1]


def test_a_space_filling_design_is_a_better_hypercube_than_most():
    x = (coded(3, "space-filling", 20)[1] + 1) / 2
    np.testing.assert_array_equal(np.sort((20 * x).astype(int), axis=0).T, 3 * [range(20)])
    plain = [qmc.discrepancy(qmc.LatinHypercube(3, rng=seed).random(20)) for seed in range(20)]
    assert qmc.discrepancy(x) < min(plain)
    _, x = coded(2, "space-filling", 12, subject_to="x0^2 + x1^2 <= 1")
    assert np.linalg.norm(x, axis=1).max() <= 1
    assert pdist(x).min() > 0.35


@pytest.mark.parametrize(
    ("count", "options", "kind"),
    [
        (3, {}, "composite"),
        (4, {"runs": 16}, "optimal"),
        (3, {"runs": 13}, "box-behnken"),
        (8, {}, "screening"),
        (5, {"runs": 8}, "screening"),
        (2, {"subject_to": "x0 <= x1"}, "optimal"),
    ],
)
def test_a_kind_is_chosen_with_a_reason(count, options, kind):
    design, x = coded(count, **options)
    assert design.kind == kind
    assert design.reason in " ".join(str(design).split())
    assert len(x) == options.get("runs", len(x))


@pytest.mark.parametrize("kind", ["composite", "optimal", "space-filling"])
def test_the_seed_decides_the_order(kind):
    first, again, other = (basisfit.design(PROCESS, kind, random_state=s).runs for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        (["temp=170:130"], {}, "reversed range. Put the low end first: 130:170"),
        (["temp=5:5"], {}, "no room"),
        (["temp=1:x"], {}, "Give a range"),
        (["temp=1,5:2,5"], {}, "Decimals take a point"),
        (["temp"], {}, "lacks a name or its values"),
        (["cat=A"], {}, "at least two"),
        (["cat=A,A"], {}, "same level twice"),
        (["a=0:1", "a=1:2"], {}, "given twice"),
        (["run=0:1"], {}, "another name"),
        (PROCESS, {"kind": "latin"}, "no kind 'latin'"),
        (PROCESS, {"kind": "optimal", "runs": 2}, "at least 3 runs"),
        (PROCESS, {"model": "quadratic", "runs": 5}, "at least 6 runs"),
        (PROCESS, {"kind": "composite", "runs": 7}, "at least 9 runs"),
        (PROCESS, {"kind": "box-behnken"}, "from 3 to 12 factors"),
        (PROCESS, {"kind": "factorial", "model": "quadratic"}, "cannot estimate"),
        (PROCESS, {"kind": "factorial", "subject_to": "temp + time <= 200"}, "would break"),
        (PROCESS, {"subject_to": ["temp >= 160", "temp + time < 175"]}, "conflict"),
        (["a=0.6:1", "b=0.5:1"], {"kind": "mixture"}, "no room for a total"),
    ],
)
def test_bad_input_names_its_cause(factors, options, message):
    with pytest.raises(basisfit.InputError, match=message):
        basisfit.design(factors, **options)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_blank_sheet_reads_back_and_may_be_replaced(tmp_path, ending):
    path = tmp_path / f"runs.{ending}"
    factors = PROCESS | {"=cat": ["=A1", "é"]}
    basisfit.design(factors, "factorial", output=path)
    table = basisfit.design(factors, "composite", output=path).table()
    assert basisfit.read_table(path).rows() == table.rows()


def test_a_sheet_with_results_is_never_replaced(tmp_path):
    from openpyxl import load_workbook
    from openpyxl.comments import Comment

    design = basisfit.design(PROCESS, output=tmp_path / "runs.xlsx")
    book = load_workbook(tmp_path / "runs.xlsx")
    book.create_sheet("results").append([1.5, 2.5])
    book.save(tmp_path / "runs.xlsx")
    design.save(tmp_path / "remarked.xlsx")
    book = load_workbook(tmp_path / "remarked.xlsx")
    book.active["B2"].comment = Comment("yield 71", "")
    book.save(tmp_path / "remarked.xlsx")
    design.table().with_columns(y=pl.col("temp")).write_csv(tmp_path / "runs.csv")
    (tmp_path / "noted.csv").write_text(design.table().write_csv() + "\n# yields 71, 74, 80\n")
    for name in ("runs.xlsx", "remarked.xlsx", "runs.csv", "noted.csv"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(basisfit.InputError, match="Cannot replace"):
            basisfit.design(PROCESS, output=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.slow
def test_the_command_writes_the_sheet_and_its_json(tmp_path):
    command = ["design", "--factor", "temp=130:170", "--factor", "catalyst=A,B", "--seed", 3]
    document = json.loads(run(*command, "--json", "-o", tmp_path / "runs.csv").stdout)
    assert pl.read_csv(tmp_path / "runs.csv").to_dicts() == document["runs"]
    done = run(*command)
    assert done.stdout == (tmp_path / "runs.csv").read_text()
    assert "standard deviations of the noise" in " ".join(done.stderr.split())


def test_the_order_keeps_a_drift_apart_from_the_effects():
    def likeness(x):
        return np.abs(np.corrcoef(range(len(x)), np.c_[x, x**2].T)[0, 1:]).max()

    rng = np.random.default_rng(0)
    designs = [coded(2, "composite", random_state=seed)[1] for seed in range(20)]
    shuffled = [likeness(rng.permutation(designs[0])) for _ in range(200)]
    assert max(map(likeness, designs)) < np.median(shuffled)
    assert len({x.tobytes() for x in designs}) == 20


def test_the_text_says_what_biases_a_main_effect():
    clear = "No term of second order biases a main effect."
    assert clear in str(coded(7, "screening", 16)[0])
    assert clear not in str(coded(7, "screening", 8)[0]) + str(coded(7, "screening", 12)[0])
    assert coded(2, "factorial")[0].without_curvature == ["x0", "x1"]
    assert coded(2, "factorial", 7)[0].without_curvature == []
