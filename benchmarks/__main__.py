"""`python -m benchmarks [PART ...]` runs the given parts, or all, and updates `results.json`."""

import argparse
from pathlib import Path

from benchmarks import (
    augmentation,
    constrained_decoding,
    dense_alignment,
    few_shot_decoding,
    latency,
    lora_training,
    overhead,
    parity,
    pipeline,
    rehearsal,
    scaling,
    throughput,
    verifier,
)
from benchmarks.results import save_results
from hinting.core.errors import exit_on_error
from hinting.core.fileio import write_text
from hinting.core.params import PARAMS_PATH
from hinting.project.profiles import render_params
from hinting.project.scaffold import create_project
from hinting.project.subprocess_utils import run_dvc

_PARTS = {
    "train_glucose": throughput.measure_glucose_training,
    "train_paracomet": throughput.measure_paracomet_training,
    "train_lora": lora_training.measure_lora_training,
    "decode": throughput.measure_batch_decoding,
    "decode_one": throughput.measure_single_input_decoding,
    "decode_llama": few_shot_decoding.measure_few_shot_decoding,
    "align": throughput.measure_alignment,
    "align_dense": dense_alignment.measure_dense_alignment,
    "verify": verifier.measure_verifier,
    "same_loss": parity.check_loss_parity,
    "same_bleu": parity.check_bleu_parity,
    "same_alignment": parity.check_alignment_parity,
    "constraints": constrained_decoding.measure_constrained_decoding,
    "interfaces": latency.measure_interface_latency,
    "overhead": overhead.measure_overhead,
    "pipeline": pipeline.measure_pipeline,
    "augment": augmentation.measure_augmentation,
    "scale": scaling.measure_scaling,
    "rehearsal": rehearsal.rehearse_paper_profile,
}
_PARTS_WITHOUT_PROJECT = {
    "train_lora",
    "decode_llama",
    "overhead",
    "pipeline",
    "augment",
    "rehearsal",
}


def main() -> None:
    """Prepare the benchmark project, and run the parts named on the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument(
        "--project", type=Path, default=Path(".bench"), help="project directory; created if missing"
    )
    arguments = parser.parse_args()
    if unknown_parts := sorted(set(arguments.parts) - set(_PARTS)):
        parser.error(f"PART must be one of {', '.join(_PARTS)}, got {unknown_parts[0]}")
    project = arguments.project.resolve()
    parts = arguments.parts or list(_PARTS)
    if not _PARTS_WITHOUT_PROJECT.issuperset(parts):
        _prepare_project(project, parts)
    for name in parts:
        save_results(_PARTS[name](project))


def _prepare_project(project: Path, parts: list[str]) -> None:
    if not project.exists():
        create_project(project, "small")
        overlay = Path(__file__).with_name("as_published.yaml")
        write_text(project / PARAMS_PATH, render_params(project / PARAMS_PATH, overlay))
    fetch_stages = ("fetch@atomic_dev_test", "fetch@paracomet_gold")
    runs = parity.RUNS if "same_loss" in parts else [throughput.RUN]
    run_dvc(project, "repro", *fetch_stages, *(f"train@{run.name}" for run in runs))


if __name__ == "__main__":
    with exit_on_error():
        main()
