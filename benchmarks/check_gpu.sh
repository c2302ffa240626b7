#!/usr/bin/env bash
# Run the CUDA tests and the GPU benchmarks. Each row goes to results.json as soon as it is measured,
# a failed step does not stop the next, and the steps that call torch.compile, the slowest, are last.
cd "$(dirname "$0")/.." || exit
export PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1
status=0

run_step() {
    local timeout_seconds=$1
    shift
    echo "[$SECONDS s] python3 -m $*"
    timeout "$timeout_seconds" python3 -m "$@" || status=1
}

OMP_NUM_THREADS=1 run_step 150 pytest -q --tb=short -n 8 tests/test_cuda.py -k "not inductor"
run_step 240 benchmarks.gpu train_eager
run_step 180 benchmarks.gpu decode
run_step 300 pytest -q --tb=short -n 4 tests/test_cuda.py -k inductor
run_step 900 benchmarks.gpu train
run_step 900 benchmarks.gpu compiled_trainer
exit $status
