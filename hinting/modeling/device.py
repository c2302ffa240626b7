"""Device and precision selection, and process-wide runtime configuration."""

import ctypes
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import transformers

from hinting.core.config import Precision
from hinting.core.errors import HintingError

logger = logging.getLogger(__name__)

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}
"""fp16 is not supported, because T5 activations overflow in it."""

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_DEVICE_DIRECTORY = Path("/dev")


@dataclass(frozen=True)
class DeviceConfig:
    """A torch device and the compute precision, `bf16` or `fp32`."""

    device: torch.device
    precision: str

    @classmethod
    def detect(cls, precision: Precision) -> Self:
        """Select the device. `precision="auto"` selects bf16 if the device supports it natively.

        Raises:
            HintingError: If `HINTING_DEVICE` is unavailable, or if it is unset and torch cannot
                use the NVIDIA GPU.
        """
        device = _find_device()
        if precision == "auto":
            precision = "bf16" if _has_native_bf16(device) else "fp32"
        return cls(device, precision)

    @property
    def device_name(self) -> str:
        """The GPU's product name, or the device type, such as `cpu`. It has no device index."""
        is_cuda = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if is_cuda else self.device.type

    def autocast(self) -> torch.autocast:
        """Return a bf16 autocast context, which is disabled if the precision is fp32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")


def configure_runtime() -> None:
    """Configure logging, the allocator and CUDA determinism for the whole process.

    Call this from entry points such as stages, never from library functions.
    """
    silence_transformers()
    if platform.libc_ver()[0] == "glibc":
        # By default malloc creates a new mmap for each large tensor, so every step page-faults.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    if (device := _find_device()).type == "cuda":
        torch.cuda.set_device(device.index or 0)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)


def silence_transformers() -> None:
    """Disable transformers' progress bars and its log messages below the error level."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()


def log_device(device_config: DeviceConfig) -> None:
    """Print the device and precision to stderr."""
    logger.info("device: %s, precision: %s", device_config.device, device_config.precision)


@contextmanager
def handle_out_of_memory(advice: str) -> Iterator[None]:
    """Convert `torch.OutOfMemoryError` to a `HintingError` whose message ends with `advice`."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise HintingError(f"the GPU ran out of memory: {advice}") from error


def _find_device() -> torch.device:
    """Return `HINTING_DEVICE`, else CUDA, else the CPU. Other accelerators are untested."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device_type = accelerator.type if accelerator else "cpu"
    if not (name := os.environ.get("HINTING_DEVICE")):
        if device_type != "cuda" and _has_visible_nvidia_gpu():
            raise HintingError(
                f"this machine has an NVIDIA GPU that torch {torch.__version__} cannot use: "
                "update the driver or install a torch build for it, or set HINTING_DEVICE=cpu"
            )
        return torch.device("cuda" if device_type == "cuda" else "cpu")
    device_count = torch.accelerator.device_count() if accelerator else 0
    available = sorted(
        {"cpu", device_type, *(f"{device_type}:{index}" for index in range(device_count))}
    )
    if name not in available:
        raise HintingError(
            f"HINTING_DEVICE is {name}; the available devices are {', '.join(available)}"
        )
    return torch.device(name)


def _has_visible_nvidia_gpu() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(_DEVICE_DIRECTORY.glob("nvidia[0-9]*"))


def _has_native_bf16(device: torch.device) -> bool:
    """Return whether `device` has bf16 instructions. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))
