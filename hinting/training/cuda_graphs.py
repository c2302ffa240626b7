"""CUDA graph capture and replay.

A step on a small batch runs thousands of short kernels, so it is bound by kernel launch overhead.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

PAD_TO_MULTIPLE_OF = 32
"""Sequence lengths are padded to a multiple of this, so that a run needs only a few graphs."""


class _CapturedGraph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    static_inputs: dict[str, Any]
    static_output: Tensor


class CudaGraphRunner:
    """Runs `function` through one CUDA graph per input signature.

    A signature consists of the shapes of the tensor arguments and the values of the others. The
    first call with a signature runs eagerly, and later calls replay its graph. Any other tensor
    that `function` reads or writes, such as a gradient, must keep its memory address.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._stream = torch.cuda.Stream()
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._seen_signatures: set[object] = set()
        self._graphs: dict[object, _CapturedGraph] = {}

    def __call__(self, **inputs: Any) -> Tensor:
        """Return `function(**inputs)`."""
        signature = tuple(getattr(value, "shape", value) for value in inputs.values())
        if signature not in self._seen_signatures:
            self._seen_signatures.add(signature)
            return self._run_warmup(inputs)
        if signature not in self._graphs:
            self._graphs[signature] = self._capture_graph(inputs)
        captured = self._graphs[signature]
        for name, value in inputs.items():
            if isinstance(value, Tensor):
                captured.static_inputs[name].copy_(value)
        captured.graph.replay()
        # The graphs share a memory pool, so the next replay may overwrite the output.
        return captured.static_output.clone()

    def _run_warmup(self, inputs: dict[str, Any]) -> Tensor:
        """Run eagerly: the lazy initialization for each stream and shape cannot be captured."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            output = self._function(**inputs)
        self._stream.synchronize()
        return output

    def _capture_graph(self, inputs: dict[str, Any]) -> _CapturedGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory_pool, self._stream):
            output = self._function(**inputs)
        return _CapturedGraph(graph, inputs, output)
