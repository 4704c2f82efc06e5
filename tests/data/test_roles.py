import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basisfit.api.sources import rows_of
from basisfit.data.encoder import Encoder, Output
from basisfit.data.screening import far_values
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.numerics.warp import unwarp, warp

RNG = np.random.default_rng(0)
X, NOISE = RNG.random((2, 40))


def dataset(columns, **roles):
    table = pl.DataFrame({"y": X + NOISE} | columns)
    return rows_of(table, "y", FitSpec(**roles)).datasets[0]


def used(data):
    return [column.name for column in data.schema.columns if column.used]


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("Sample ID", RNG.permutation(40) + 500, "identifier"),
        ("n", np.arange(1, 41), None),
        ("line", np.arange(1, 41), "identifier"),
        ("year", np.arange(1980, 2020), None),
        ("remark", [f"note {i}" for i in range(40)], "free text"),
        ("gravity", np.full(40, 9.81), "constant"),
        ("x in inches", X / 0.0254, "a copy of 'x'"),
    ],
)
def test_useless_columns_are_left_out_with_a_note(name, values, why):
    data = dataset({"x": X, name: values})
    assert used(data) == (["x"] if why else ["x", name])
    assert [why in note for note in data.notes] == [True] * bool(why)


def test_a_named_or_only_input_is_no_identifier():
    assert used(dataset({"x": X, "id": np.arange(40)}, inputs=("id", "x"))) == ["id", "x"]
    assert used(dataset({"id": np.arange(40)})) == ["id"]


def test_rows_without_a_target_are_left_out():
    data = dataset({"x": X, "y": np.where(X < 0.2, np.nan, NOISE)})
    assert len(data) == np.sum(X >= 0.2)
    assert f"Left out {np.sum(X < 0.2)} rows without a value of 'y'." in data.notes


def test_an_input_that_gives_the_target_away_is_noted():
    assert "'leak' all but gives 'y' away" in dataset({"x": X, "leak": np.exp(X + NOISE)}).notes[0]


def test_weights_and_groups_are_no_inputs():
    data = dataset({"x": X, "w": NOISE, "g": np.arange(40) % 5}, weights="w", group="g")
    assert used(data) == ["x"]
    with pytest.raises(InputError, match="negative"):
        dataset({"x": X, "w": NOISE - 0.5}, weights="w")


def test_rows_of_weight_zero_are_left_out_with_a_note():
    data = dataset({"x": X, "w": 1.0 * (np.arange(40) >= 3)}, weights="w")
    assert sorted(data.lines) == list(range(4, 41))
    assert data.notes == ("Left out 3 rows of weight zero.",)


def test_a_gap_is_filled_from_the_training_rows_and_marked():
    data = dataset({"x": np.where(NOISE < 0.2, np.nan, X)})
    value, gap = Encoder.learn(data.schema, data.x, data.weights).features
    assert value.value == pytest.approx(X[NOISE >= 0.2].mean())
    assert gap.encode(np.array([np.nan, 0.5])).tolist() == [1, -1]


@given(st.floats(-4, 4).filter(lambda h: abs(h) > 0.01))
def test_a_warp_rises_and_is_undone(h):
    z = np.linspace(-3, 3, 61)
    assert (np.diff(warp(z, h)) > 0).all()
    np.testing.assert_allclose(warp(np.array([-1.0, 1.0]), h), [-1, 1], atol=1e-11)
    np.testing.assert_allclose(unwarp(warp(z, h), h), z, atol=1e-10)


def test_a_warped_target_stays_a_logarithm_beyond_the_values_seen():
    y = np.array([0.7, 1, 3, np.exp(2), 11])
    output = Output.with_headroom((1 + np.exp(2)) / 2, (np.exp(2) - 1) / 2, 1.0)
    np.testing.assert_allclose(output.encode(y), (np.log(y) - 1) / 1.5, atol=1e-12)


@pytest.mark.parametrize("rows", [12, 40, 400])
def test_skewed_and_log_spaced_inputs_are_seldom_taken_for_typos(rows):
    rng = np.random.default_rng(0)
    assert not far_values(np.repeat(np.r_[0, 10.0 ** np.arange(-4, 5)], 3)).any()
    for draw in (rng.normal, rng.exponential, lambda size: rng.lognormal(0, 1, size)):
        assert np.mean([far_values(draw(size=rows)).any() for _ in range(200)]) < 0.04
