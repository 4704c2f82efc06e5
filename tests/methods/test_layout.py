"""`methods/` holds the catalogue and its methods. What they share belongs in `shared/`."""

import importlib
import pkgutil

from basisfit import methods
from basisfit.methods.catalogue import FORMULA, METHODS, SCREENING

NOT_METHODS = ("catalogue", "running", "settings", "shared")


def test_each_module_is_one_method_of_the_catalogue():
    listed = {each.name.replace("-", "_"): each for each in (*METHODS.values(), FORMULA, SCREENING)}
    found = pkgutil.iter_modules(methods.__path__)
    modules = [each for each in found if each.name not in NOT_METHODS]
    assert {each.name for each in modules} == set(listed)
    for each in modules:
        module = f"{each.name}.method" if each.ispkg else each.name
        home = importlib.import_module(f"{methods.__name__}.{module}")
        assert getattr(home, each.name.upper()) is listed[each.name]
