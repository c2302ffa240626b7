"""Allocation of CPU cores and GPUs to stages that run in parallel."""

import os
from collections.abc import Collection, Sequence

_DEFAULT_CPU_JOBS, _DEFAULT_CLUSTER_JOBS = 4, 8
Environment = dict[str, str]


class ResourceAllocator:
    """Assigns a thread count and a device to each stage, through environment variables.

    Args:
        gpu_stages: The stages that get a GPU, if the machine has one.
        jobs: The maximum number of concurrent stages, or None to derive it from the hardware.
        per_gpu: The number of stages that may use one GPU concurrently.
        has_cluster: Whether a cluster does the heavy work, and assigns its own GPUs.

    Attributes:
        environment: The variables that all stages share.
        cpu_jobs: The default number of concurrent stages on this machine's cores.
    """

    def __init__(
        self, gpu_stages: Collection[str], jobs: int | None, per_gpu: int, has_cluster: bool
    ) -> None:
        has_affinity = hasattr(os, "sched_getaffinity")
        core_count = (len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()) or 1
        self.cpu_jobs = min(core_count, _DEFAULT_CPU_JOBS)
        self.jobs = jobs or (_DEFAULT_CLUSTER_JOBS if has_cluster else self.cpu_jobs)
        thread_count = 1 if has_cluster else max(core_count // self.jobs, 1)
        self.environment = {
            "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or str(thread_count)
        }
        self.gpu_stages = gpu_stages
        self._is_jobs_fixed = jobs is not None
        self._runs_per_gpu = 0 if has_cluster else per_gpu
        self._free_gpu_slots: list[str] = []
        self._assigned_gpus: dict[str, str] = {}

    def set_gpus(self, gpus: Sequence[str]) -> None:
        """Use `gpus`, or the one device that `HINTING_DEVICE` selects if it is set."""
        if device := os.environ.get("HINTING_DEVICE"):
            gpus = [] if device == "cpu" else [device]
        self._free_gpu_slots = list(gpus) * self._runs_per_gpu
        if not self._is_jobs_fixed:
            self.jobs = max(self.jobs, len(self._free_gpu_slots))

    def count_slots(self, stage: str) -> int:
        """Return the number of stages like `stage` that gain from running concurrently."""
        gpus = {*self._free_gpu_slots, *self._assigned_gpus.values()}
        return min(self.jobs, len(gpus)) if self._needs_gpu(stage) else self.jobs

    def can_start(self, stage: str) -> bool:
        return bool(self._free_gpu_slots) or not self._needs_gpu(stage)

    def acquire_resources(self, stage: str) -> Environment:
        """Return the variables of `stage`, for which `can_start` must be true."""
        if not self._needs_gpu(stage):
            return {}
        self._assigned_gpus[stage] = self._free_gpu_slots.pop(0)
        return {"HINTING_DEVICE": self._assigned_gpus[stage]}

    def release_resources(self, stage: str) -> None:
        if stage in self._assigned_gpus:
            self._free_gpu_slots.append(self._assigned_gpus.pop(stage))

    def _needs_gpu(self, stage: str) -> bool:
        has_gpu = bool(self._free_gpu_slots or self._assigned_gpus)
        return has_gpu and stage in self.gpu_stages
