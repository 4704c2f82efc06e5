"""The ticks of an axis are true, and have room."""

import warnings

import numpy as np
import pytest
from plot.checks import layout_faults, tick_labels

from basisfit.plot.fits.scales import Scale
from basisfit.plot.fits.sheet import Chart, Sheet

NEW_YEAR_2020 = 1_577_836_800
PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹\N{MINUS SIGN}", "-0123456789-")


def drawn(scale):
    """The places and labels of the ticks of a horizontal axis, and its name."""
    with warnings.catch_warnings(action="error"):
        figure = Sheet([Chart("", lambda ax: scale.apply(ax, "x") or [])]).figure()
        assert layout_faults(figure) == []
    (ax,) = figure.axes
    labels = tick_labels(ax.xaxis)
    return (
        [each.get_position()[0] for each in labels],
        [each.get_text() for each in labels],
        ax.get_xlabel(),
    )


def number(label):
    if label.translate(PLAIN).lstrip("-") != label.lstrip("\N{MINUS SIGN}"):
        digits, _, power = label.rpartition("\N{MULTIPLICATION SIGN}")
        return float(f"{digits.translate(PLAIN) or 1}e{power[2:].translate(PLAIN)}")
    return float(label.translate(PLAIN))


@pytest.mark.parametrize(
    "ends",
    [
        (0, 1),
        (-1e9 - 2e-3, -1e9),
        (1, 1 + 3e-9),
        (-3e-15, 2e-15),
        (1e9, 1e9 + 0.5),
        (-7e30, 1e30),
        (5, 5),
        (1999.2, 2001.1),
    ],
)
def test_even_labels_are_true(ends):
    scale = Scale("name", "linear", *ends)
    places, labels, _ = drawn(scale)
    assert list(map(number, labels)) == pytest.approx(places, rel=0, abs=1e-3 * np.ptp(scale.span))
    assert len(set(labels)) == len(labels) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("has_zero", [False, True])
@pytest.mark.parametrize("decades", [0.01, 0.5, 1.2, 2.4, 5, 15])
@pytest.mark.parametrize("start", [-9.3, -2.56, 0, 4.5])
def test_logarithmic_labels_are_true(start, decades, has_zero):
    places, labels, _ = drawn(Scale("name", "log", 10**start, 10 ** (start + decades), has_zero))
    assert list(map(number, labels)) == pytest.approx(places, rel=1e-6, abs=0)
    assert len(labels) >= 2


def test_logarithmic_labels_are_plain_only_while_they_are_short():
    assert drawn(Scale("", "log", 1, 12))[1] == ["1", "2", "5", "10"]
    assert drawn(Scale("", "log", 0.01, 100))[1] == ["0.01", "0.1", "1", "10", "100"]
    assert drawn(Scale("", "log", 10, 1e5))[1] == ["10¹", "10²", "10³", "10⁴", "10⁵"]


@pytest.mark.parametrize(
    ("days", "label", "day", "name"),
    [
        (4_000, "2024", 1_461, "name"),
        (200, "Mar", 60, "name"),
        (9, "05", 4, "name (Jan 2020)"),
        (0.3, "02:00", 2 / 24, "name (2020-01-01)"),
    ],
)
def test_dates_are_labelled_in_a_unit_that_suits_their_range(days, label, day, name):
    scale = Scale("name", "date", NEW_YEAR_2020, NEW_YEAR_2020 + days * 86_400)
    places, labels, shown = drawn(scale)
    assert places[labels.index(label)] == pytest.approx(NEW_YEAR_2020 / 86_400 + day, abs=1e-6)
    assert shown == name


@pytest.mark.slow
@pytest.mark.parametrize("seconds", np.geomspace(1, 4e11, 25))
def test_any_range_of_dates_has_ticks(seconds):
    scale = Scale("name", "date", 1.6e9 - 0.3 * seconds, 1.6e9 + 0.7 * seconds)
    assert len(drawn(scale)[0]) >= 2
