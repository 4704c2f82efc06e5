"""The choice of a method, and its optimism, on planted errors."""

from dataclasses import replace

import numpy as np
import pytest

from basisfit.selection.choice import choose, is_mostly_degenerate, optimism
from basisfit.selection.fold_fit import effective_rows, log_robust_error
from basisfit.selection.paired import is_clearly_better
from tests.selection.made_up import fold_fits, method, noise, on_folds

FIRST = method("first")
SECOND = method("second")
LINE = method("line", "baseline")
FLEXIBLE = method("flexible", log_odds_against=6.5)


def test_the_lower_error_wins_between_like_methods():
    errors = noise(50)
    assert choose({FIRST: fold_fits(errors), SECOND: fold_fits(0.99 * errors)}) is SECOND
    assert choose({FIRST: fold_fits(errors), SECOND: fold_fits(1.01 * errors)}) is FIRST


@pytest.mark.parametrize(("rmse", "winner"), [(1.03, SECOND), (1.05, FIRST)])
def test_a_model_twenty_times_smaller_may_have_four_percent_more_error(rmse, winner):
    errors = noise(50)
    large = fold_fits(errors, parameters=200)
    small = fold_fits(rmse * errors, parameters=10)
    assert choose({FIRST: large, SECOND: small}) is winner


@pytest.mark.parametrize(("rows", "winner"), [(10, LINE), (200, FLEXIBLE)])
def test_the_prior_fades_with_rows(rows, winner):
    errors = noise(rows)
    assert choose({FLEXIBLE: fold_fits(0.85 * errors), LINE: fold_fits(errors)}) is winner


@pytest.mark.parametrize(("rmse", "winner"), [(0.98, LINE), (0.96, FLEXIBLE)])
def test_a_baseline_keeps_a_small_lead_on_any_table(rmse, winner):
    errors = noise(5_000)
    assert choose({FLEXIBLE: fold_fits(rmse * errors), LINE: fold_fits(errors)}) is winner


@pytest.mark.parametrize(("is_named", "winner"), [(True, FLEXIBLE), (False, LINE)])
def test_a_named_law_needs_less_evidence(is_named, winner):
    errors = noise(20)
    law = fold_fits(0.8 * errors, is_named_form=is_named)
    assert choose({FLEXIBLE: law, LINE: fold_fits(errors)}) is winner


def test_an_exact_fit_overcomes_the_prior_on_few_rows():
    assert (
        choose({LINE: fold_fits(1e-6 * noise(10)), FLEXIBLE: fold_fits(np.zeros(10))}) is FLEXIBLE
    )


def test_errors_of_rounding_are_equal_so_the_smaller_model_wins():
    large = fold_fits(1e-15 * noise(20), parameters=50)
    small = fold_fits(1e-12 * noise(20), parameters=3)
    assert choose({FIRST: large, SECOND: small}) is SECOND


@pytest.mark.parametrize(("degenerate_folds", "winner"), [(2, FIRST), (3, SECOND)])
def test_a_mostly_degenerate_search_cannot_win(degenerate_folds, winner):
    errors = noise(50)
    search = fold_fits(0.1 * errors, degenerate_folds=degenerate_folds)
    assert choose({FIRST: search, SECOND: fold_fits(errors)}) is winner


def test_exactly_half_is_not_mostly():
    assert not is_mostly_degenerate([True, True, False, False])
    assert is_mostly_degenerate([True, True, True, False])


@pytest.mark.parametrize(("floor", "winner"), [(0.9, FIRST), (1.1, SECOND)])
def test_a_known_floor_counts_in_place_of_a_lower_error(floor, winner):
    errors = noise(50)
    both = {FIRST: fold_fits(0.5 * errors), SECOND: fold_fits(errors)}
    assert choose(both, {FIRST: floor}) is winner


def test_one_dominant_error_leaves_few_effective_rows():
    errors = noise(2_000)
    assert effective_rows(fold_fits(errors)) == pytest.approx(2_000, rel=0.1)
    errors[0] = 1e4
    assert effective_rows(fold_fits(errors)) == pytest.approx(3, rel=0.01)


def test_one_missed_row_of_a_small_table_does_not_hide_a_gain_on_all_the_others():
    errors = 0.15 * noise(15)
    errors[0] = 1.6
    assert choose({LINE: fold_fits(noise(15, seed=1)), FLEXIBLE: fold_fits(errors)}) is FLEXIBLE


def test_a_gain_on_one_row_of_a_small_table_alone_does_not_overcome_the_prior():
    errors = noise(15)
    with_a_miss = np.r_[5.0, errors[1:]]
    assert choose({LINE: fold_fits(with_a_miss), FLEXIBLE: fold_fits(errors)}) is LINE


def test_a_ruinous_row_of_a_small_table_still_loses():
    errors = 0.15 * noise(15)
    errors[0] = 8.0
    assert choose({FIRST: fold_fits(errors), SECOND: fold_fits(noise(15, seed=1))}) is SECOND


@pytest.mark.parametrize(("rows", "winner"), [(100, FIRST), (200, SECOND)])
def test_on_a_large_table_only_the_mean_square_counts(rows, winner):
    uneven = np.resize([0.1, 0.1, 0.1, 0.1, 2.3], rows)
    assert choose({FIRST: fold_fits(uneven), SECOND: fold_fits(np.ones(rows))}) is winner


def test_the_robust_error_of_normal_errors_is_their_variance_whatever_their_weights():
    weights = np.geomspace(0.1, 10, 20_000)
    fits = [
        replace(each, test=replace(each.test, weights=weights[each.fold.test]))
        for each in fold_fits(3 * noise(20_000) / np.sqrt(weights))
    ]
    assert np.exp(log_robust_error(fits)) == pytest.approx(9 / weights.mean(), rel=0.02)


@pytest.mark.parametrize(("rows", "is_clear"), [(10, False), (500, True)])
def test_a_gap_is_clear_only_on_enough_rows(rows, is_clear):
    better = fold_fits(0.75 * noise(rows, seed=1))
    worse = fold_fits(noise(rows, seed=2))
    assert is_clearly_better(better, worse) == is_clear
    assert not is_clearly_better(worse, better)


def test_one_of_two_equals_is_seldom_clearly_better_on_eight_rows():
    pairs = np.random.default_rng(0).normal(size=(400, 2, 8))
    alarms = [is_clearly_better(*(fold_fits(own, count=1) for own in pair)) for pair in pairs]
    assert np.mean(alarms) < 0.06


def test_a_clear_winner_has_no_optimism():
    both = {FIRST: fold_fits(noise(100, seed=1)), SECOND: fold_fits(3 * noise(100, seed=2))}
    assert optimism(both, FIRST, {}) == 1


def test_the_optimism_of_choosing_among_equals_is_that_of_nested_cross_validation():
    errors = np.random.default_rng(0).normal(size=(20, 5, 24))
    equals = {method(f"equal{k}"): fold_fits(own.ravel()) for k, own in enumerate(errors)}
    by_fold = np.mean(errors**2, axis=2)
    chosen_by_others = np.argmin(by_fold.sum(axis=1, keepdims=True) - by_fold, axis=0)
    nested = by_fold[chosen_by_others, range(5)].mean()

    found = optimism(equals, choose(equals), {})
    assert found == pytest.approx(nested / by_fold.mean(axis=1).min())
    assert found > 1.05


def test_a_flexible_winner_on_few_rows_is_optimistic_even_without_a_rival():
    few = optimism({FLEXIBLE: fold_fits(noise(10))}, FLEXIBLE, {})
    many = optimism({FLEXIBLE: fold_fits(noise(1_000))}, FLEXIBLE, {})
    assert few > 1.5
    assert 1 < many < 1.01


def test_one_wild_fold_of_a_rival_at_most_doubles_the_estimated_rmse():
    errors = noise(50)
    wild = on_folds(errors, [0.5, 0.5, 0.5, 0.5, 100])
    assert optimism({FIRST: fold_fits(errors), SECOND: fold_fits(wild)}, FIRST, {}) == 4


def test_a_single_fold_shows_no_optimism():
    assert optimism({FLEXIBLE: fold_fits(noise(10), count=1)}, FLEXIBLE, {}) == 1
