import errno
import json
import os

import pytest
from running.helpers import contest, hold, rows, snapshot, substance

import basisfit
from basisfit.contest.records import Record
from basisfit.contest.running import folder
from basisfit.contest.running.store import open_store
from basisfit.contest.study import Study
from basisfit.errors import InputError, RunError
from basisfit.report import page


@pytest.fixture(autouse=True)
def blank_report(monkeypatch):
    """Drawing is slow, and has its own tests."""
    monkeypatch.setattr(page, "write_report", lambda place, *_: (place / folder.REPORT).touch())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


@pytest.fixture
def fits(monkeypatch):
    """The trials and final models that are fitted."""
    made = []
    for name in ("run", "final_model"):

        def spy(self, *what, fit=getattr(Study, name)):  # noqa: B008
            made.append(what)
            return fit(self, *what)

        monkeypatch.setattr(Study, name, spy)
    return made


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_refused(out, message, study=None):
    before = snapshot(out)
    with pytest.raises(InputError, match=message):
        hold(study, out=out)
    assert snapshot(out) == before


def test_a_finished_study_is_neither_fitted_nor_written_again(out, fits):
    first, before = hold(out=out), snapshot(out)
    fits.clear()
    assert hold(out=out) == first == json.loads((out / "result.json").read_text())
    assert not fits
    after, lock = snapshot(out), out / folder.LOCK
    assert after | {lock: None} == before | {lock: None}


def test_an_interrupted_study_goes_on_to_the_same_folder(out, tmp_path, fits):
    def interrupt(records):
        if len(records) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hold(out=out, watch=interrupt)
    with pytest.raises(InputError, match="not finished"):
        folder.read_results(out)
    scratch = out / "trials" / ".0123456789ab.partial"
    scratch.touch()
    fits.clear()
    resumed = hold(out=out)
    assert [what[0] for what in fits if len(what) == 1] == contest().trials()[4:]
    assert not scratch.exists()
    assert substance(resumed) == substance(hold(out=tmp_path / "unbroken"))
    for name in (folder.PLOTS, resumed["results"][0]["model"]):
        assert (out / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_failed_and_damaged_work_is_done_again(out, fits):
    first, news = hold(out=out), []
    failed, cut, altered = contest().trials()[:3]
    folder.write_trial(out, Record(failed, "failed", "MemoryError"))
    folder.trial_path(out, cut).write_text("{")
    path = folder.trial_path(out, altered)
    path.write_text(path.read_text().replace('"test_rows":', '"test_rows":1'))
    (out / first["results"][0]["model"]).write_text("")
    fits.clear()
    assert substance(hold(out=out, tell=news.append)) == substance(first)
    assert fits == [(failed,), (cut,), (altered,), (0, "rbf", 15)]
    assert sum("is damaged" in text for text in news) == 2


def test_final_models_fitted_side_by_side_are_the_same(out, tmp_path):
    study = contest(methods=["rbf"], budget=[15, 20], repeats=2)
    hold(study, out=out, jobs=2)
    hold(study, out=tmp_path / "serial")
    models = sorted(out.glob("models/*"))
    assert len(models) >= 2
    for path in models:
        assert path.read_bytes() == (tmp_path / "serial" / "models" / path.name).read_bytes()


def test_a_different_study_is_refused(out):
    hold(out=out)
    (out / folder.LOCK).unlink(missing_ok=True)
    assert_refused(out, "differs in seed", contest(seed=1))
    assert_refused(out, "differs in repeats", contest(repeats=4))
    backwards = contest(methods=contest().methods[::-1])
    assert_refused(out, "differs in the order of methods", backwards)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"basisfit": "0.0.1"}, "from basisfit 0.0.1"),
        ({"format_version": 4, "setup": None}, "newer.*Upgrade"),
        ({"format": "other"}, "not from basisfit"),
        ({"setup": {}}, "damaged"),
    ],
)
def test_a_folder_with_another_label_is_refused(out, change, message):
    out.mkdir(parents=True)
    folder.write_label(out, contest().setup())
    edit(out / "study.json", **change)
    assert_refused(out, message)


@pytest.mark.parametrize("name", ["result.json", "report.html", "study.json", "models/m", "trials"])
def test_someone_elses_files_are_refused(out, name, fits):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    assert_refused(out, "another folder")
    assert not fits


def test_files_that_are_not_in_the_way_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    hold(out=tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_in_use_is_refused(out, fits):
    with open_store(out, contest().setup(), print), pytest.raises(InputError, match="Another run"):
        hold(out=out)
    assert not fits


@pytest.mark.parametrize("name", ["file", "file/below", "x" * 300])
def test_a_hopeless_place_is_refused_before_the_work(tmp_path, name, fits):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        hold(out=tmp_path / name)
    assert not fits


def test_a_folder_without_permission_is_refused(tmp_path, monkeypatch):
    # Permissions mean nothing to root, as whom tests often run.
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert_refused(tmp_path, "permission denied")


def test_a_run_that_saved_nothing_does_not_reserve_the_folder(out):
    with pytest.raises(InputError):
        hold(out=out, cluster=5)
    assert hold(contest(seed=1), out=out)["setup"]["seed"] == 1


@pytest.mark.parametrize("room", [0, 4, 10, 12])
def test_a_full_disk_leaves_earlier_files_whole(out, monkeypatch, room):
    files_left = iter(range(room, -99, -1))

    def fsync(_):
        if next(files_left) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    news = []
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        with pytest.raises(RunError, match="No space left"):
            hold(out=out)
    assert not list(out.rglob("*.partial"))
    assert substance(hold(out=out, tell=news.append)) == substance(hold())
    assert not any("is damaged" in text for text in news)


def test_save_writes_a_folder_that_a_run_would_resume(out, fits):
    options = {"methods": ["linear", "rbf"], "repeats": 2, "budget": 15}
    comparison = basisfit.compare(*rows(), **options, n_jobs=1)
    comparison.save(out)
    comparison.save(str(out))
    assert basisfit.load(out / comparison.results[0].model).predict(rows()[0]).shape == (60,)
    fits.clear()
    assert hold(contest(**options), out=out) == comparison.to_dict()
    comparison.save(out.with_name("second"))
    assert (out.with_name("second") / comparison.results[0].model).exists()
    assert not fits
    with pytest.raises(InputError, match="different study"):
        basisfit.compare(*rows(), methods=["linear"], n_jobs=1).save(out)


def test_reading_results(out):
    with pytest.raises(InputError, match="holds no results"):
        folder.read_results(out)
    hold(out=out)
    results, plots = folder.read_results(out)
    assert set(results.results[0].methods) == set(plots[0].plot_data)
    (out / "drawings.json").write_text("[]")
    with pytest.raises(InputError, match=r"drawings\.json is damaged"):
        folder.read_results(out)
    edit(out / "result.json", format_version=4, results="changed")
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
        folder.read_results(out)
    (out / "result.json").write_text('{"results": [')
    with pytest.raises(InputError, match=r"result\.json is damaged"):
        folder.read_results(out)
