"""Small studies, and ways to watch the processes that run them."""

import time

import numpy as np
import psutil
from prepared_rows import datasets_of

from basisfit.api.comparison import conduct
from basisfit.contest.plan import plan_contest
from basisfit.contest.summary import origin_of

DEADLINE = 120
METHODS = ("mean", "linear", "rbf")


def rows():
    rng = np.random.default_rng(0)
    x = rng.random((60, 2))
    return x, np.sin(5 * x[:, 0]) + x[:, 1] + 0.1 * rng.standard_normal(60)


def contest(**options):
    options = {"methods": METHODS, "repeats": 3, "budget": 15} | options
    return plan_contest(datasets_of(*rows()), **options)


def hold(study=None, **options):
    return conduct(study or contest(), origin_of(), **{"jobs": 1} | options).to_dict()


def substance(document):
    """The results, less what may differ from run to run."""
    if isinstance(document, dict):
        varying = ("fit_seconds", "origin", "model", "recommended_model")
        return [(key, substance(value)) for key, value in document.items() if key not in varying]
    return list(map(substance, document)) if isinstance(document, list) else document


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers_of(process):
    def is_worker(child):
        try:
            return "popen_loky" in " ".join(child.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_worker, process.children()))


def snapshot(folder):
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }
