"""The command that runs all the benchmarks at a small size, and its comparison of two runs."""

import json

import pytest

from benchmarks.quick.__main__ import main
from benchmarks.quick.figures import Move, moves
from benchmarks.quick.suites import SUITES, Trial


def test_only_figures_that_differ_in_a_common_trial_have_moved():
    same = {"RMSE": 1e-12, "in 90%": 0.9, "seconds": 1}
    before = {"a/b": {"0": same | {"RMSE": 2}, "1": same | {"RMSE": 8}}, "a/c": {"0": same}}
    after = {
        "a/b": {"0": same | {"RMSE": 2}, "1": same | {"RMSE": 2}, "2": same},
        "a/c": {"0": {"RMSE": 1e-14, "in 90%": 0.9001, "seconds": 5}},
        "a/d": {"0": same},
    }
    wanted = Move("a/b", "RMSE", pytest.approx(4), pytest.approx(2), rose=0, fell=1, trials=2)
    assert moves(before, after) == [wanted]


def test_a_run_is_compared_with_a_saved_one(tmp_path, capsys):
    saved = tmp_path / "before.json"
    main(["outside/designs", "--save", str(saved)])
    run = json.loads(saved.read_text())
    assert list(run) == ["outside/designs"]
    next(iter(run["outside/designs"].values()))["missed"] += 1
    saved.write_text(json.dumps(run))
    main(["outside/designs", "--against", str(saved)])
    output = capsys.readouterr().out
    assert "1 figures moved" in output
    assert "rose in 0 and fell in 1" in output


def test_missing_data_and_failures_are_reported_with_their_reason(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(SUITES, "broken", lambda _: [Trial("group", 0, divmod, (1, 0))])
    main(["public", "broken", "--data", str(tmp_path)])
    skipped, failed, summary = capsys.readouterr().out.splitlines()
    assert "skipped" in skipped
    assert "yacht.csv" in skipped
    assert "ZeroDivisionError" in failed
    assert summary.endswith("failed 1")
