"""The monitors meet their targets on a small simulation."""

from benchmarks.monitors import accuracy, pipelines


def test_they_find_most_faults_with_few_false_alarms_and_beat_a_z_score():
    score = accuracy.measure(pipelines.simulate, 2027, 150)[accuracy.ALL]
    assert score.recall("ours") >= 0.9
    assert score.false_alarms("ours") < 0.01
    assert score.recall("ours") > score.recall("z-score")
    assert score.false_alarms("ours") < score.false_alarms("z-score")
