"""Every task by name."""

from hinting.core.errors import check_choice
from hinting.core.registry import Registry
from hinting.tasks.assertions import AssertionsTask
from hinting.tasks.base import Task
from hinting.tasks.glucose import GlucoseTask
from hinting.tasks.paracomet import ParaCometTask

TASKS = Registry[Task]("task", __name__)


def register_task(task_class: type[Task]) -> type[Task]:
    """Add a subclass of `Task` under its `name`."""
    TASKS.add_entry(task_class.name, task_class())
    return task_class


def get_task(name: str) -> Task:
    check_choice("task", name, TASKS)
    return TASKS[name]


for _task_class in (ParaCometTask, GlucoseTask, AssertionsTask):
    register_task(_task_class)
