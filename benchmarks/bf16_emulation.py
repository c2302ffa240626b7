"""bf16 arithmetic at the speed of fp32, for CPUs without bf16 instructions."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_MATRIX_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "linear", "matmul")


def emulate_bf16(enabled: bool = True) -> AbstractContextManager[object]:
    """Return a context that emulates bf16 matrix products, or a no-op one if not `enabled`."""
    return _Bf16Emulation() if enabled else nullcontext()  # type: ignore[no-untyped-call]


class _Bf16Emulation(TorchDispatchMode):
    """Computes bf16 matrix products as the hardware does: bf16 in and out, with fp32 sums."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_product = func.overloadpacket.__name__ in _MATRIX_PRODUCTS
        if not is_product or args[0].dtype != torch.bfloat16:
            return func(*args, **kwargs or {})
        upcast = (value.float() if torch.is_tensor(value) else value for value in args)
        return func(*upcast, **kwargs or {}).bfloat16()
