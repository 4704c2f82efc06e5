from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prepared_rows import datasets_of
from samples import write_table
from support import run

from basisfit.data.design_notes import design_notes
from basisfit.data.prepared import Prepared
from basisfit.data.splits import level_folds, shared_folds

DOSES = np.repeat(0.01 * 4.0 ** np.arange(7), 3)
CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
COMPOSITE = np.vstack([CORNERS, 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros((6, 3))])


def dataset(x, y=None, **options):
    x = np.reshape(x, (len(x), -1))
    y = np.random.default_rng(0).normal(size=len(x)) if y is None else y
    return datasets_of(x, y, **options)[0]


def grid(*sizes):
    return np.array(list(product(*(np.linspace(0, 1, size) for size in sizes))))


@pytest.mark.parametrize(
    ("x", "line"),
    [
        (DOSES, "'x1' at 7 levels; each setting in 3 rows; 'x1' spaced by ratios"),
        (np.r_[0, 0, 0, DOSES], "'x1' at 8 levels; each setting in 3 rows; 'x1' spaced by ratios"),
        (np.geomspace(1, 500, 12), "'x1' spaced by ratios"),
        (grid(5, 60), "a full grid of 'x1' at 5 levels and 'x2' at 60 levels"),
        (COMPOSITE, "'x1', 'x2' and 'x3' at 5 levels; 1 setting in 6 rows"),
        (
            np.repeat([10, 20, 30, 40], 4) + np.linspace(0, 0.9, 16),
            "'x1' at 4 levels; each setting in 4 rows",
        ),
    ],
)
def test_a_design_is_described(x, line):
    assert design_notes(dataset(x)) == (f"Design: {line}.",)


@given(st.integers(0, 9_999), st.integers(25, 300), st.integers(1, 4))
def test_scattered_rows_have_no_levels(seed, rows, inputs):
    assert not dataset(np.random.default_rng(seed).random((rows, inputs))).design.factors


@pytest.mark.parametrize("ratio", [2, 4, 10])
def test_steps_by_ratios_become_even(ratio):
    z = Prepared.of(dataset(3e-4 * float(ratio) ** np.arange(8))).logarithmic().z
    np.testing.assert_allclose(z[:, 0], np.linspace(-1, 1, 8), atol=1e-8)


@given(st.lists(st.integers(4, 9), min_size=2, max_size=3))
def test_whole_inner_levels_are_held_out(sizes):
    data = dataset(grid(*sizes))
    folds = level_folds(data)
    assert {fold.factor for fold in folds} == set(range(len(sizes)))
    for fold in folds:
        trained, tested = (set(data.x[rows, fold.factor]) for rows in (fold.train, fold.test))
        assert tested
        assert not trained & tested
        assert {0, 1} <= trained


def test_the_levels_of_a_target_at_set_points_are_held_out():
    load, temperature = (grid(6, 4) * [100, 60]).T
    data = dataset(np.c_[load * (1 + 1e-3 * temperature) + 0.01 * temperature, temperature], load)
    folds = [fold for fold in level_folds(data) if fold.factor == 0]
    assert folds
    assert all(not set(data.y[fold.train]) & set(data.y[fold.test]) for fold in folds)
    assert "gives" not in " ".join(data.notes)


def test_codes_in_a_large_table_are_not_levels():
    rng = np.random.default_rng(0)
    assert not level_folds(dataset(np.c_[np.arange(600) % 6, rng.random(600)]))


def test_some_centre_run_always_stays_in_training():
    data = dataset(COMPOSITE)
    assert all((data.x[fold.train] == 0).all(axis=1).any() for fold in shared_folds(data, 0))


@pytest.mark.parametrize("centre", [[380, 380, 430, 430, 390, 390], [400] * 6])
@pytest.mark.parametrize("copies", [1, 2])
def test_replicates_that_read_alike_stay_rows(centre, copies):
    y = np.r_[np.arange(14.0), centre]
    assert len(dataset(np.tile(COMPOSITE, (copies, 1)), np.tile(y, copies))) == 20


def test_a_row_pasted_twice_among_scattered_ones_is_merged():
    table = np.random.default_rng(0).random((20, 3))[[*range(20), 4]]
    assert len(dataset(table[:, :2], table[:, 2])) == 20


@pytest.mark.parametrize(
    ("x", "named"),
    [
        (np.vstack([CORNERS, np.zeros((4, 3))]), "apart: x1^2, x2^2 and x3^2."),
        (np.c_[CORNERS, CORNERS.prod(axis=1)], "x1*x2 and x3*x4; x1*x3 and x2*x4; x1*x4 and x2*x3"),
    ],
)
def test_aliased_terms_are_named(x, named):
    assert named in design_notes(dataset(x))[1]


@pytest.mark.slow
def test_inspect_and_fit_say_what_they_saw(tmp_path):
    table = write_table(tmp_path / "t.csv", dose=DOSES, signal=np.log(DOSES) + np.arange(21) / 99)
    line = "Design: 'dose' at 7 levels; each setting in 3 rows;"
    assert line in run("inspect", table).stdout
    fitted = run("fit", table, "--target", "signal", "--method", "linear", "-o", tmp_path / "m")
    assert line in fitted.stderr
