"""A task that hands pieces of its work to the other workers."""

import time
from functools import partial

from cohorts import assert_same_cube
from processes import wait_until

import metalica_grid as mg
from metalica_grid.core.pieces import performed
from metalica_grid.engine.clusters.base import Cluster
from metalica_grid.engine.clusters.checks import Expected, versions
from metalica_grid.engine.running.helping import timed_with_help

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


def test_pieces_are_counted_and_one_that_fails_elsewhere_is_done_by_its_task(client, tmp_path):
    def piece(number):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        if number == 1 and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("only once")
        return number

    expected, cluster = Expected(versions(), str(tmp_path)), Cluster(client)
    pieces = [partial(piece, number) for number in range(5)]
    task = client.submit(timed_with_help, expected, partial(performed, pieces))
    wait_until(lambda: cluster.pieces() == 5)
    (tmp_path / "go").touch()
    assert task.result().value == [*range(5)] and (tmp_path / "failed").exists()
    assert cluster.pieces() == 0
