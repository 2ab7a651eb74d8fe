"""Which tasks a plan still needs, and in what order."""

from collections.abc import Collection

from metalica_grid.engine.learning import learning_tasks
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.tasks import Task


def tasks_for(plan: Plan, finished: Collection[str] = ()) -> list[Task]:
    """Link tests wait on each other, and so go first. Then come the learners, longest first."""
    tests = {task.job.names[0]: task for one in plan.assessments for task in one.tasks}
    learning = sorted(learning_tasks(plan, finished), key=lambda task: -task.seconds)
    return [task for name, task in tests.items() if name not in finished] + learning
