"""The default fit on a screening design: which effects it names, and how sure it says it is."""

from itertools import combinations, product

import numpy as np
import pydoe
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from support import public

import basisfit
from basisfit.api.sources import rows_of
from basisfit.data.prepared import Prepared
from basisfit.data.screening_design import is_screening_design
from basisfit.data.spec import FitSpec
from basisfit.numerics.linear import subsets

pytestmark = pytest.mark.usefixtures("one_fold")

FRACTION = pydoe.fracfact("a b c d abc abd acd bcd")
PLACKETT_BURMAN = pydoe.pbdesign(11)
DEFINITIVE = pydoe.definitive_screening_design(8)


def table_of(design):
    return {chr(ord("A") + j): column for j, column in enumerate(design.T)}


def screened(design, y, **options):
    return basisfit.fit(table_of(design) | {"y": y}, "y", **options)


def chosen(result):
    return {each.term for each in result.screening if each.selected}


def codes(result):
    return {note.code for note in result.notes}


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def test_a_fraction_gives_its_few_effects_with_their_aliases_and_honest_intervals():
    result = basisfit.fit(public("hard/screen.csv"), "y")
    assert (result.method, chosen(result)) == ("screening", {"A", "C", "E", "A*C"})
    aliases = {row.term: row.aliases for row in result.anova}
    assert (aliases["A"], aliases["A*C"]) == ([], ["B*G", "D*F", "E*H"])
    assert "A*C = B*G = D*F = E*H" in result.summary()
    for term, true in zip(result.terms, (50, 5, -3, 2, 2.5), strict=True):
        assert term.lower < true < term.upper
    full = basisfit.read_table(public("hard/screen_full.csv"))
    y = full["y"].to_numpy()
    for level in (0.9, 0.95):
        lower, upper = result.predict_interval(full, level)
        assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(level, abs=0.04)


def test_an_effect_is_the_difference_of_two_means_in_any_units():
    y = 3 * FRACTION[:, 1] + noise(16)
    result = screened(150 + 0.1 * FRACTION, y)
    high = FRACTION[:, 1] > 0
    assert result.screening[0].term == "B"
    assert result.screening[0].effect == pytest.approx(y[high].mean() - y[~high].mean())
    assert len(result.screening) == 15


def test_of_aliases_the_one_with_active_parents_is_named():
    for first, second in ((0, 1), (2, 4), (3, 5)):
        a, b = FRACTION[:, first], FRACTION[:, second]
        names = [chr(ord("A") + j) for j in (first, second)]
        result = screened(FRACTION, 6 * (a + b + a * b) + noise(16))
        assert chosen(result) >= {*names, "*".join(names)}


def test_an_interaction_is_found_where_it_is_partly_aliased_with_every_main_effect():
    a, c = PLACKETT_BURMAN[:, 0], PLACKETT_BURMAN[:, 2]
    result = screened(PLACKETT_BURMAN, 5 * a - 4 * c + 4 * a * c + noise(12))
    assert {each.term for each in result.screening if each.probability > 0.9} == {"A", "C", "A*C"}
    assert "partly-aliased" in codes(result)


def test_a_definitive_design_says_which_factor_bends_and_centre_runs_do_not():
    def truth(z):
        return 4 * z[:, 0] + 3 * z[:, 3] - 7 * z[:, 3] ** 2 + noise(len(z)) / 2

    result = screened(DEFINITIVE, truth(DEFINITIVE))
    assert chosen(result) >= {"A", "D", "D^2"}
    assert "unassigned-curvature" not in codes(result)
    with_centre = np.vstack([FRACTION, np.zeros((3, 8))])
    assert "unassigned-curvature" in codes(screened(with_centre, truth(with_centre)))


@pytest.mark.parametrize(
    "coefficients", [(1_000, 2, 0, 0, 0, 0, 0, 0), (3, -4, 5, 2, 6, -3, 2.5, 4)]
)
def test_effects_are_found_beside_a_huge_one_and_when_all_are_active(coefficients):
    expected = {name for name, size in zip("ABCDEFGH", coefficients, strict=True) if size}
    assert chosen(screened(FRACTION, FRACTION @ coefficients + noise(16))) == expected


def test_noise_alone_mostly_gives_the_mean_and_no_noise_gives_the_exact_terms():
    results = [screened(FRACTION, noise(16, seed)) for seed in range(8)]
    empty = [result for result in results if not chosen(result)]
    assert len(empty) >= 6
    assert all("no-active-effect" in codes(result) for result in empty)
    assert chosen(screened(PLACKETT_BURMAN, PLACKETT_BURMAN[:, :2] @ [np.pi, 0.001])) == {"A", "B"}


def test_a_doubtful_effect_has_a_wider_interval_than_least_squares_gives_it():
    a, b = FRACTION[:, 0], FRACTION[:, 1]
    residuals = noise(16)
    residuals -= b * (b @ residuals) / 16
    result = screened(FRACTION, 5 * a + 0.55 * b + residuals)
    assert chosen(result) == {"A", "B"}
    usual = result.statistics.residual_sd / 4
    _, sure, doubtful = result.terms
    assert sure.std_error == pytest.approx(usual, rel=0.15)
    assert doubtful.std_error > 1.3 * usual
    assert "doubtful-effects" in codes(result)


def test_intervals_allow_for_an_interaction_that_passes_for_a_main_effect():
    design = pydoe.fracfact("a b c d abc bcd acd abd abcd ab ac")
    a, b = design[:, 0], design[:, 1]
    result = screened(design, 10 * (a + b + a * b) + noise(16))
    assert chosen(result) >= {"A", "B", "J"}
    new = np.random.default_rng(0).choice([-1.0, 1.0], (200, 11))
    y = 10 * (new[:, 0] + new[:, 1] + new[:, 0] * new[:, 1]) + noise(200)
    lower, upper = result.predict_interval(table_of(new), level=0.9)
    assert np.mean((lower <= y) & (y <= upper)) > 0.7


def test_one_bad_run_is_named_and_a_sound_experiment_has_none():
    y = 20 + 3 * FRACTION[:, 0] + 2 * FRACTION[:, 1] + noise(16) / 2
    assert "outlying-run" not in codes(screened(FRACTION, y))
    y[3] += 6
    assert any("outlier in row 4" in note for note in screened(FRACTION, y).notes)


@settings(max_examples=5)
@given(st.permutations(range(12)), st.floats(0.01, 100))
def test_the_order_of_the_rows_and_the_unit_of_the_target_change_nothing(order, unit):
    y = PLACKETT_BURMAN[:, :3] @ [3, 2, 1] + noise(12)
    plain = screened(PLACKETT_BURMAN, y).screening[:3]
    other = screened(PLACKETT_BURMAN[order], unit * y[order]).screening[:3]
    assert [each.term for each in other] == [each.term for each in plain]
    assert [each.probability for each in other] == pytest.approx(
        [each.probability for each in plain], abs=0.01
    )


def test_a_saved_screening_explains_itself_and_can_be_fitted_again(tmp_path):
    y = 3 * FRACTION[:, 0] + noise(16)
    result = screened(FRACTION, y, output=tmp_path / "y.basisfit")
    assert basisfit.load(tmp_path / "y.basisfit").explain().to_dict() == result.to_dict()
    again = screened(FRACTION, y + 4 * FRACTION[:, 1], like=tmp_path / "y.basisfit")
    assert chosen(again) == {"A", "B"}


def test_the_report_and_the_figure_have_a_half_normal_plot(tmp_path):
    result = screened(FRACTION, 3 * FRACTION[:, 0] + noise(16))
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Half-normal plot" in page
    assert "type II" in page
    ax = result.plot().axes[0]
    assert [text.get_text() for text in ax.texts] == ["A"]
    assert sum(len(line.get_xdata()) for line in ax.lines[:2]) == 15


def lattice_of_shares():
    return np.array([row for row in product((0, 0.5, 1), repeat=4) if sum(row) == 1])


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        (FRACTION, True),
        (FRACTION[1:], True),
        (pydoe.ff2n(3), True),
        (PLACKETT_BURMAN, True),
        (DEFINITIVE, True),
        (np.tile(pydoe.ff2n(2), (3, 1)), False),
        (pydoe.bbdesign(4), False),
        (pydoe.ccdesign(3, face="ccf"), False),
        (pydoe.fullfact([3, 3, 3]), False),
        (lattice_of_shares(), False),
        (noise((16, 8)), False),
    ],
)
def test_only_screening_designs_are_taken_for_them(design, expected):
    (data,) = rows_of(design, noise(len(design)), FitSpec()).datasets
    assert is_screening_design(Prepared.of(data)) == expected


def test_the_odds_on_a_term_agree_with_numerical_integration():
    column = np.repeat([-1.0, 1.0], 10)
    y = 0.5 * column + noise(20)
    y -= y.mean()
    problem = subsets.Regression(column[:, None], y, dof=19, least_variance=0)
    found = subsets.likely_subsets(problem, [((0, 1),)], most_terms=1)
    probability = found.probabilities @ found.includes[:, 0]

    def likelihood(slope, sd):
        return sd**-20 * np.exp(-np.sum((y - slope * column) ** 2) / (2 * sd**2))

    def prior(slope, sd):
        large = np.sqrt(4 * sd**2 + y @ y / 19)
        return (norm.pdf(slope, 0, 2 * sd) + norm.pdf(slope, 0, large)) / 2

    slopes = np.linspace(-2, 3, 101)[:, None]
    sds = np.linspace(0.3, 3, 101)
    joint = np.vectorize(likelihood)(slopes, sds) * prior(slopes, sds)
    with_term = np.trapezoid(np.trapezoid(joint, sds), slopes[:, 0])
    without = np.trapezoid(np.vectorize(likelihood)(0, sds), sds)
    prior_odds = 3 / 6
    odds = probability / (1 - probability)
    assert odds == pytest.approx(prior_odds * with_term / without, rel=0.05)


def test_the_beam_finds_what_a_search_of_all_subsets_finds(monkeypatch):
    z = PLACKETT_BURMAN[:, :5]
    pairs = list(combinations(range(5), 2))
    terms = [((j, 1),) for j in range(5)] + [((j, 1), (k, 1)) for j, k in pairs]
    columns = np.column_stack([z, *(z[:, j] * z[:, k] for j, k in pairs)])
    y = columns[:, [0, 1, 5]] @ [1.5, 1, 1] + noise(12)
    problem = subsets.Regression(columns, y - y.mean(), dof=11, least_variance=1e-12)
    beam = subsets.likely_subsets(problem, terms, most_terms=6)
    monkeypatch.setattr(subsets, "_BEAM_WIDTH", 20_000)
    whole = subsets.likely_subsets(problem, terms, most_terms=6)
    assert beam.probabilities @ beam.includes == pytest.approx(
        whole.probabilities @ whole.includes, abs=0.02
    )
