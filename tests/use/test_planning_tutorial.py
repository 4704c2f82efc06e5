"""The tutorial's answers are those of the process behind it. test_manual.py runs its commands."""

import re
import runpy

import numpy as np
import pytest
from support import ROOT


def test_the_tutorial_finds_the_true_setting_and_its_scrap():
    printed = (ROOT / "docs" / "guides" / "planning-tutorial.md").read_text("utf-8")
    lab = runpy.run_path(ROOT / "examples" / "coating_lab.py")
    strength = lab["strength"]

    setting = [
        float(re.search(rf"(?ms)^input +setting.*?^{name} +(\S+)$", printed)[1])
        for name in ("temp", "time", "thickness")
    ]
    temps, thicknesses = np.meshgrid(np.linspace(130, 170, 200), np.linspace(40, 80, 200))
    assert setting == pytest.approx([152, 33, 53], abs=0.6)
    assert setting[0] * setting[1] == pytest.approx(5000)
    assert strength(*setting) > strength(temps, 5000 / temps, thicknesses).max() - 0.05

    shares = re.findall(r"Out of specification \(at least 30\): ([\d.]+)%", printed)
    draws = np.random.default_rng(0).normal(size=(4, 200_000))
    for share, scatter in zip(shares, (0.12, 0.04), strict=True):
        inputs = 152 + 3 * draws[0], 33 + 0.5 * draws[1], 53 * (1 + scatter * draws[2])
        true_share = np.mean(strength(*inputs) + lab["NOISE"] * draws[3] < 30)
        # Twenty runs leave the curve and the noise uncertain by about this much.
        assert 0.5 < float(share) / 100 / true_share < 2
