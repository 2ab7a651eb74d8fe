"""A run's recorded times, and what they say of more workers."""

import time

import pytest

import metalica_grid as mg
from metalica_grid.cli.text import status_text
from metalica_grid.engine.running import stopwatch
from metalica_grid.engine.running.projection import PIECE_SECONDS, RunTimes, TaskTime, project


def projected(*tasks, workers, driver=0):
    """Each task is its seconds, its stage and what it waits for. They are named a, b, c..."""
    listed = [TaskTime(chr(ord("a") + at), *task) for at, task in enumerate(tasks)]
    found = project(RunTimes(0, driver, listed), workers)
    return list(found.seconds.values()), "".join(task.name for task in found.chain)


def test_a_free_worker_takes_the_next_task_in_the_list():
    # On two: a c e beside b d. The best order would take 6.
    assert projected([3], [3], [2], [2], [2], workers=[1, 2, 3, 5]) == ([12, 7, 5, 3], "a")
    assert projected([1], [1], [4], workers=[2], driver=10) == ([15], "c")


def test_a_task_waits_for_all_that_it_needs_and_lets_later_ones_pass():
    # On two: e runs beside a until 4, so c follows b at 3, and d starts at 8.
    tasks = [1], [2, 0, [0]], [5, 0, [0]], [1, 0, [1, 2]], [4]
    assert projected(*tasks, workers=[1, 2, 3]) == ([13, 9, 7], "acd")


def test_tasks_that_end_together_free_their_followers_together():
    # At 1, c and d go before e, which has been ready for longer.
    tasks = [1], [1], [1, 0, [1]], [1, 0, [1]], [5]
    assert projected(*tasks, workers=[2]) == ([7], "e")


def test_a_stage_waits_for_the_whole_of_the_last():
    tasks = [1], [4], [2, 1], [3, 1], [2, 1, [0]]
    assert projected(*tasks, workers=[1, 2]) == ([12, 8], "bce")


def test_the_driver_is_alone_whenever_no_task_runs(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stopwatch, "time", type("Clock", (), {}))
        stopwatch.time.monotonic = iter([100, 105, 107, 108, 113, 120]).__next__
        watch = stopwatch.Stopwatch()
        for place, seconds in ((2, 2), (1, 1), (0, 4), (3, 3)):  # busy for 103-108 and 110-113
            watch.ended(place, TaskTime(str(place), 1), seconds)
        times = watch.times()
    assert times[:2] == (20, 12) and [task.name for task in times.tasks] == [*"0123"]


def test_only_a_command_counts_from_the_start_of_its_process():
    with stopwatch.from_process_start():
        whole = stopwatch.Stopwatch()
    assert whole.times().driver_seconds > time.thread_time() > 0.5
    assert stopwatch.Stopwatch().times().driver_seconds < whole.times().driver_seconds - 0.5


def test_status_projects_a_finished_run_from_its_record(demo):
    status = mg.status(demo[0].path)
    times, seconds, chain = status.projection
    assert 0 < times.driver_seconds < times.wall_seconds
    assert {"evidence.zarr", "cube.zarr/dbn", "links.csv"} < {task.name for task in times.tasks}
    waiting = [(task.name, times.tasks[at].name) for task in times.tasks for at in task.after]
    assert {(name, other) for name, other in waiting if name != other} == {
        ("chains omics=TGM", "links omics=TGM")
    }
    assert [task.stage for task in chain[-5:]] == [0, 1, 2, 3, 4]
    shortest = times.driver_seconds + sum(task.cpu_seconds for task in chain)
    assert seconds[16] >= seconds[256] == pytest.approx(shortest)
    text = status_text(status)
    assert "A projection" in text and " on 256 workers." in text and "> report.html." in text


def test_each_round_of_pieces_waits_for_the_last_and_so_does_what_needs_their_task():
    tasks = [1, 0, [], [[2, 2, 1], [3, 1]]], [1, 0, [0]]
    seconds, chain = projected(*tasks, workers=[1, 2, 3])
    assert seconds == pytest.approx([one + 5 * PIECE_SECONDS for one in (11, 8, 7)])
    assert chain == "aaab"
