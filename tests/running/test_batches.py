import pytest
from running.helpers import contest

from basisfit.contest.running import batches
from basisfit.contest.running.batches import batches_of


@pytest.mark.parametrize("jobs", [2, 3, 16, 100])
def test_every_trial_is_in_one_batch_of_one_repeat_and_no_job_is_idle(jobs):
    study = contest(repeats=7)
    made = batches_of(study, study.trials(), jobs)
    assert [trial for batch in made for trial in batch] == study.trials()
    assert {len({trial.repeat for trial in batch}) for batch in made} == {1}
    assert len(made) >= min(jobs, len(study.trials()))


def test_repeats_stay_whole_until_the_end_or_on_many_rows(monkeypatch):
    study = contest(repeats=4)
    assert list(map(len, batches_of(study, study.trials(), 2))) == [3, 3, 3, 1, 1, 1]
    monkeypatch.setattr(batches, "_LARGEST_BATCH", 100)
    assert set(map(len, batches_of(study, study.trials(), 2))) == {1}
