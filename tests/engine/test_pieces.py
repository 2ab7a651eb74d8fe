"""A task that hands pieces of its work to the other workers."""

from cohorts import assert_same_cube

import metalica_grid as mg

STUDY = '[grid]\nomics = "TM"\n[methods.pcmci]\nalpha = 0.8'


def test_pieces_run_on_the_cluster_give_the_same_cube_and_are_timed(run, client):
    def limit(seconds, tests):
        from metalica_grid.networks.learners.pcmci import learner

        before = learner._LONGEST_ROUND, learner._FEW_TESTS
        learner._LONGEST_ROUND, learner._FEW_TESTS = seconds, tests
        return before

    whole = run(STUDY, out="whole")
    usual = client.run(limit, 0, 10.0).popitem()[1]
    try:
        cut = run(STUDY, out="cut")
    finally:
        client.run(limit, *usual)
    assert_same_cube(cut, whole)
    few, many = (
        [pieces for task in mg.status(one.path).projection.recorded.tasks for pieces in task.rounds]
        for one in (whole, cut)
    )
    assert not few and max(map(len, many)) > 2 and min(map(min, many)) > 0
