from basisfit.study.backlog import Backlog
from basisfit.study.records import Trial


def trials(repeats, methods="abc"):
    return [Trial(0, repeat, method, 10) for repeat in range(repeats) for method in methods]


def test_lanes_keep_to_their_repeats_and_share_the_last():
    backlog = Backlog(trials(3))
    taken = [backlog.take(lane).repeat for lane in "xyxyxyxyx"]
    assert taken == [0, 1, 0, 1, 0, 1, 2, 2, 2]
    assert backlog.take("y") is None


def test_a_spare_lane_joins_the_repeat_with_the_most_to_go():
    backlog = Backlog(trials(2))
    assert [backlog.take(lane).repeat for lane in "xxyz"] == [0, 0, 1, 1]


def test_a_trial_given_back_is_taken_again():
    backlog = Backlog(trials(1, "a"))
    trial = backlog.take("x")
    assert len(backlog) == 0
    backlog.give_back("x", trial)
    assert backlog.take("y") == trial
