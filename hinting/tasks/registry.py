"""Every task by name. A module in this package registers one by assigning it to `TASK`."""

from importlib import import_module
from pathlib import Path

from hinting.core.errors import HintingError
from hinting.tasks.base import Task

TASK_MODULES = [
    f"hinting.tasks.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("*.py"))
    if path.stem not in ("__init__", "base", "registry")
]
TASKS: dict[str, Task] = {
    module.TASK.name: module.TASK for module in map(import_module, TASK_MODULES)
}


def get_task(name: str) -> Task:
    if name not in TASKS:
        raise HintingError(f"unknown task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]
