"""This machine's devices and their memory. The functions that return devices import torch."""

from pathlib import Path
from typing import NamedTuple

import psutil

from hinting.core.config import Precision

_PROCESS_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller: cgroup v2, and v1."""


class DeviceInfo(NamedTuple):
    name: str
    native_precision: str
    memory_bytes: int | None
    """A GPU's total memory or the available RAM, or None for a GPU of another machine."""

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    def select_precision(self, precision: Precision) -> str:
        return self.native_precision if precision == "auto" else precision


def list_gpus() -> list[str]:
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def detect_device() -> DeviceInfo:
    """Return the device that a stage would select."""
    import torch

    from hinting.modeling.device import DeviceConfig

    config = DeviceConfig.detect("auto")
    if config.device.type == "cuda":
        memory_bytes = torch.cuda.get_device_properties(config.device).total_memory
    else:
        memory_bytes = get_available_memory()
    return DeviceInfo(str(config.device), config.precision, memory_bytes)


def get_available_memory() -> int:
    """Return the bytes of available RAM, or the limit of a container or Slurm job if it is less."""
    limits = [psutil.virtual_memory().available]
    for line in _PROCESS_CGROUPS.read_text().splitlines() if _PROCESS_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if file_name := _CGROUP_LIMIT_FILES.get(controller):
            group = Path(name.lstrip("/"))
            paths = (_CGROUP_ROOT / controller / g / file_name for g in (group, *group.parents))
            values = (path.read_text().strip() for path in paths if path.exists())
            limits += (int(value) for value in values if value != "max")
    return min(limits)
