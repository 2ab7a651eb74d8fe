"""The time left, for tasks whose true times are known."""

from types import SimpleNamespace

import pytest

from metalica_grid.engine.running.outlook import Help, Outlook
from metalica_grid.question.tasks import Task


def tasks_of(label, count, seconds):
    jobs = (SimpleNamespace(label=label, names=[f"{label} {at}"]) for at in range(count))
    return [Task(job, None, seconds) for job in jobs]


@pytest.mark.parametrize("workers", [1, 4])
def test_many_quick_tasks_do_not_hide_a_kind_that_is_slower_than_planned(workers):
    quick, slow = tasks_of("quick", 100, 1), tasks_of("slow", 100, 1)
    outlook = Outlook(quick + slow)
    assert outlook.seconds_left() is None
    for task, seconds in [*((one, 0.1) for one in quick), *((one, 10) for one in slow[:20])]:
        outlook.ended(task, seconds)
    outlook.observe([], workers, now=0)
    assert outlook.seconds_left() == pytest.approx(80 * 10 / workers, rel=0.15)


def test_workers_cannot_share_one_task_and_one_that_overruns_is_not_about_to_end():
    first, last = tasks_of("any", 2, 100)
    outlook = Outlook([first, last])
    outlook.ended(first, 100)
    left = []
    for now in (0, 40, 400):
        outlook.observe([last], 64, now)
        left.append(outlook.seconds_left())
    assert left == pytest.approx([100, 60, 200], abs=15)


@pytest.mark.parametrize(("helpers", "left"), [(0, 100), (8, 400 * 8 / 2 / 8)])
def test_a_task_in_pieces_overruns_by_what_they_took_and_not_by_its_waiting(helpers, left):
    first, last = tasks_of("any", 2, 100)
    outlook = Outlook([first, last])
    outlook.ended(first, 100)
    for now in (0, 400):
        outlook.observe([last], 8, now, Help([last], helpers))
    assert outlook.seconds_left() == pytest.approx(left, abs=20)
