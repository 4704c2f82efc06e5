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

# Where tests run side by side every core is busy, and workers would only add their start-up.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"


@pytest.fixture
def one_fold(monkeypatch):
    """For tests of a named method's fit, which its refits never change, and not of its claim."""
    from basisfit.fitting.judge import Judge

    refits = Judge.refits
    monkeypatch.setattr(
        Judge, "refits", lambda self, method, pins, folds: refits(self, method, pins, folds[:1])
    )
