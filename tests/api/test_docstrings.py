"""Every public name has a docstring whose examples run."""

import doctest

import pytest

import basisfit

PUBLIC = [name for name in basisfit.__all__ if name != "__version__"]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_of_a_public_name_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(basisfit, name)
    test = doctest.DocTestParser().get_doctest(public.__doc__, {}, name, None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted > 0
    assert results.failed == 0
