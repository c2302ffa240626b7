#!/usr/bin/env bash
# Run the CUDA tests, an optional profiling command (the arguments) and the GPU benchmark.
# The timeouts add up to less than ten minutes, and a failed step does not stop the next.
cd "$(dirname "$0")/.." || exit
export PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1
status=0
timeout 150 python3 -m pytest --quiet --tb=short tests/test_cuda.py || status=1
[ $# -eq 0 ] || timeout 200 "$@" || status=1
timeout 220 python3 -m benchmarks.gpu || status=1
exit $status
