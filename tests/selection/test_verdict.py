import numpy as np
import pytest
from scipy import stats

from basisfit.selection.paired import Pairing, holm
from basisfit.selection.verdict import Entrant, verdict_of

SPLITS = Pairing(0.25, 120)


def overlapping_errors(rng, noises, rows=600):
    """Test errors over two rounds of five folds, of lines in rival noisy copies of one input."""
    truth = rng.normal(size=rows)
    y = truth + rng.normal(size=rows)
    errors = np.empty((len(noises), 10))
    copies = [truth + noise * rng.normal(size=rows) for noise in noises]
    tests = [fold for _ in range(2) for fold in rng.permutation(rows).reshape(5, -1)]
    for k, test in enumerate(tests):
        train = np.setdiff1d(np.arange(rows), test)
        for i, x in enumerate(copies):
            errors[i, k] = np.mean(
                (x[test] * (x[train] @ y[train]) / (x[train] @ x[train]) - y[test]) ** 2
            )
    return errors


def share_with_a_sole_winner(noises, runs=400):
    rng = np.random.default_rng(0)
    verdicts = [
        verdict_of(
            {
                f"m{i}": Entrant(e, 10, "dense", "basis")
                for i, e in enumerate(overlapping_errors(rng, noises))
            },
            SPLITS,
        )
        for _ in range(runs)
    ]
    return np.mean([not verdict.tied for verdict in verdicts])


@pytest.mark.slow
@pytest.mark.parametrize("methods", [2, 4])
def test_equally_good_methods_seldom_have_a_sole_winner(methods):
    assert share_with_a_sole_winner([0.5] * methods) <= 0.06


def test_a_gap_of_thirty_percent_usually_has_one():
    # The mean squared errors are 1, and 1 + s^2 / (1 + s^2) = 1.3.
    assert share_with_a_sole_winner([0, np.sqrt(3 / 7)], 100) > 0.9


def test_fresh_repeats_give_the_paired_t_test_of_logarithms():
    reference = np.linspace(1, 2, 10)
    errors = reference * np.exp([0.1, -0.08, 0.12, 0.09, -0.1, 0.11, 0.07, 0.1, 0.13, 0.08])
    wanted = stats.ttest_rel(np.log(errors), np.log(reference)).pvalue
    assert Pairing(0, 100).p_value(errors, reference) == pytest.approx(wanted)


def test_holm_correction():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03}) == pytest.approx(
        {"a": 0.03, "b": 0.06, "c": 0.06}
    )


def entrant(level, parameters=300, kind="dense", advice="basis", readable=False, seed=0):
    wobble = np.random.default_rng([parameters, seed]).permutation(np.linspace(-0.05, 0.05, 10))
    return Entrant(level * (1 + wobble), parameters, kind, advice, "its basis", readable)


MEAN, LINE = entrant(9, 1, "baseline", "none"), entrant(5, 4, "baseline", "linear")


@pytest.mark.parametrize(
    ("rivals", "advice", "take"),
    [
        ({"rbf": entrant(8.9)}, "linear", "linear"),
        ({"rbf": entrant(4.95)}, "linear", "linear"),
        ({"linear": entrant(9.1, 4, "baseline", "linear"), "rbf": entrant(8.95)}, "none", "mean"),
        ({"rbf": entrant(2), "mlp": entrant(1, 290, advice="mlp")}, "mlp", "mlp"),
        ({"rbf": entrant(1), "mlp": entrant(1.01, 290, advice="mlp")}, "tie", "mlp"),
        ({"rbf": entrant(2), "short": entrant(1, 12, "sparse", readable=True)}, "basis", "short"),
    ],
)
def test_advice(rivals, advice, take):
    verdict = verdict_of({"mean": MEAN, "linear": LINE} | rivals, SPLITS)
    assert (verdict.advice, verdict.take) == (advice, take)


def test_a_reference_is_never_best_but_is_named_when_clearly_better():
    verdict = verdict_of({"rbf": entrant(2), "trees": entrant(1, 9_000, "reference")}, SPLITS)
    assert (verdict.best, verdict.better_references) == ("rbf", ("trees",))
    assert "trees (1) is clearly better" in verdict.text


def test_one_ruinous_split_does_not_earn_a_tie():
    wild = Entrant(np.r_[entrant(1.4, 290).errors[:9], 500], 290, "dense", "basis")
    assert verdict_of({"rbf": entrant(1), "wild": wild}, SPLITS).tied == ()


def test_three_repeats_tell_a_vast_gap():
    errors = {"mean": [2300, 3100, 2250], "spline": [480, 1090, 510], "rbf": [500, 1050, 520]}
    rivals = {f"other{i}": Entrant([600 + i, 1100, 560], 50, "dense", "basis") for i in range(8)}
    advice = {"mean": "none"}
    entrants = {
        name: Entrant(e, 1 if name == "mean" else 50, "dense", advice.get(name, "basis"))
        for name, e in errors.items()
    }
    assert verdict_of(entrants | rivals, Pairing(0.25, 26)).advice != "none"


def test_level_on_six_splits_and_ruinous_on_four_is_no_tie():
    steady = entrant(1)
    wild = Entrant(steady.errors * np.repeat([1, 100], [6, 4]), 290, "dense", "basis")
    assert verdict_of({"rbf": steady, "wild": wild}, SPLITS).tied == ()
