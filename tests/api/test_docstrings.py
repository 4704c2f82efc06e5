"""Every public name has a docstring, which describes each argument and whose examples run."""

import doctest
import inspect
import re
from functools import cached_property

import pytest

import basisfit
from basisfit.api.curves import CurveResult, CurvesResult
from basisfit.api.planning import Design
from basisfit.api.sensitivity import SensitivityResult

PUBLIC = [getattr(basisfit, name) for name in basisfit.__all__ if name != "__version__"]
# Users get these from public functions, and never import them.
RETURNED = [CurvesResult, Design, SensitivityResult]
# Only the command line and the workbench call this.
UNDOCUMENTED = [basisfit.Note.spelled]


def name_of(thing):
    return getattr(thing, "__qualname__", None)


def functions_of(thing):
    """Yield a function, or the public methods and properties that basisfit gives a class."""
    if not inspect.isclass(thing):
        yield thing
        return
    for name, member in inspect.getmembers_static(thing):
        if isinstance(member, property | cached_property):
            member = getattr(member, "fget", None) or member.func
        is_ours = inspect.isfunction(member) and member.__module__.startswith("basisfit")
        if is_ours and not name.startswith("_") and member not in UNDOCUMENTED:
            yield member


FUNCTIONS = list(
    dict.fromkeys(each for own in [*PUBLIC, *RETURNED, CurveResult] for each in functions_of(own))
)
METHODS_WITH_EXAMPLES = [each for each in FUNCTIONS if ">>>" in (each.__doc__ or "")]


@pytest.mark.parametrize(
    "public", dict.fromkeys([*PUBLIC, *RETURNED, *METHODS_WITH_EXAMPLES]), ids=name_of
)
def test_the_examples_of_a_public_name_run(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(public.__doc__, {}, name_of(public), None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_a_docstring_describes_every_argument(function):
    assert function.__doc__
    text = inspect.getdoc(function)
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    headings = " ".join(re.findall(r"^[*\w][\w, *]*", section, re.MULTILINE))
    arguments = set(inspect.signature(function).parameters) - {"self"}
    assert set(re.findall(r"\w+", headings)) == arguments
