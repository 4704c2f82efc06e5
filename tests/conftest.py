import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Where tests run side by side every core is busy, and workers or threads would only wait.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1")


@pytest.fixture
def one_fold(monkeypatch):
    """For tests of a named method's fit, which its refits never change, and not of its claim."""
    from basisfit.selection.cross_validation import CrossValidation

    fold_fits = CrossValidation.fold_fits
    monkeypatch.setattr(
        CrossValidation,
        "fold_fits",
        lambda self, method, pins, folds: fold_fits(self, method, pins, folds[:1]),
    )
