#!/usr/bin/env bash
# Run the CUDA tests and the GPU benchmarks. Each row goes to results.json as soon as it is measured,
# a failed step does not stop the next, and the steps that call torch.compile, the slowest, are last.
# The first four steps, which give every uncompiled row, have timeouts of ten minutes in total.
cd "$(dirname "$0")/.." || exit
export PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1
status=0

run_step() {
    local timeout_seconds=$1
    shift
    echo "[$SECONDS s] python3 -m $*"
    timeout "$timeout_seconds" python3 -m "$@" || status=1
}

tests=(pytest -q --tb=short tests/test_cuda.py tests/test_cuda_lora.py)
OMP_NUM_THREADS=1 run_step 150 "${tests[@]}" -n 8 -k "not inductor and not llama_1b"
run_step 220 benchmarks.gpu train_eager
run_step 110 benchmarks.gpu decode
run_step 120 benchmarks.gpu train_lora
run_step 300 "${tests[@]}" -k llama_1b
run_step 300 "${tests[@]}" -n 4 -k inductor
run_step 900 benchmarks.gpu train
run_step 900 benchmarks.gpu compiled_trainer
exit $status
