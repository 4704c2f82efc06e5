"""Test functions on the unit cube, from the literature on computer experiments.

Each takes a matrix with one column for each input. They differ in how smooth they are, and in how
unevenly their curvature is spread, which is what makes intervals hard to size.
"""

import numpy as np


def _scaled(x, *ranges):
    low, high = np.array(ranges).T
    return (low + x * (high - low)).T


def branin(x):
    a, b = _scaled(x, (-5, 10), (0, 15))
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def franke(x):
    a, b = 9 * x.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def currin(x):
    a, b = _scaled(x, (0, 1), (0.05, 1))
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return (1 - np.exp(-1 / (2 * b))) * ratio


def front(x):
    """A smooth step that runs obliquely across the square."""
    return np.tanh(4 * (x[:, 0] + 0.6 * x[:, 1] - 0.7)) + 0.5 * x[:, 1]


def reactor(x):
    """The yield of the intermediate of two first-order reactions in a row."""
    temperature, time, feed = _scaled(x, (320, 370), (1, 12), (0.5, 2))
    first = 0.3 * np.exp(-5_000 * (1 / temperature - 1 / 345)) * np.sqrt(feed)
    second = 0.04 * np.exp(-7_000 * (1 / temperature - 1 / 345))
    return first / (first - second) * (np.exp(-second * time) - np.exp(-first * time))


def resonance(x):
    """The amplitude of a damped oscillator."""
    frequency, damping, force = _scaled(x, (0.3, 1.8), (0.2, 0.6), (1, 2))
    return force / np.hypot(1 - frequency**2, 2 * damping * frequency)


def friedman(x):
    wave = 10 * np.sin(np.pi * x[:, 0] * x[:, 1])
    return wave + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def circuit(x):
    """The midpoint voltage of an output transformerless push-pull circuit."""
    ranges = (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    base1, base2, feedback, collector1, collector2, gain = _scaled(x, *ranges)
    load = gain * (collector2 + 9)
    voltage = (12 * base2 / (base1 + base2) + 0.74) * load + 11.35 * feedback
    return (voltage + 0.74 * feedback * load / collector1) / (load + feedback)


def piston(x):
    """The time of a piston's cycle."""
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)
    mass, area, start, spring, pressure, ambient, gas = _scaled(x, *ranges)
    force = pressure * area + 19.62 * mass - spring * start / area
    energy = pressure * start * ambient / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / volume**2))


def corner_peak(x):
    return (1 + x @ np.linspace(0.6, 0.1, x.shape[1])) ** -3.0


def ridge(x):
    """A peak along a line, of which two of six inputs know nothing."""
    return np.exp(-4 * (x[:, 0] - x[:, 1]) ** 2) * (1 + x[:, 2]) + 0.3 * np.sqrt(x[:, 3] + 0.05)


# Each function with its number of inputs.
FEW_INPUTS = [(branin, 2), (franke, 2), (currin, 2), (front, 2), (reactor, 3), (resonance, 3)]
MANY_INPUTS = [(friedman, 5), (circuit, 6), (piston, 7), (corner_peak, 4), (ridge, 6)]
