"""Check an experiment's model and sequence lengths before any of its runs trains."""

from hinting.core.errors import add_error_context
from hinting.core.fileio import write_json, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_examples
from hinting.evaluation.preflight import (
    check_saving_and_decoding,
    count_cropped_inputs,
    count_truncated_targets,
)
from hinting.hints.config import ExamplesConfig
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig, configure_runtime, log_device
from hinting.modeling.task_model import initialize_model
from hinting.tasks.registry import TASKS
from hinting.training.config import OptimizationConfig
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    configure_runtime()
    device_config = DeviceConfig.detect(params.get("predict.precision"))
    log_device(device_config)
    section, paths = f"experiments.{experiment}", ExperimentPaths(experiment)
    task = TASKS[params.get(f"{section}.task")]
    split_names = ("train", "validation", "test", *paths.list_extra_test_splits())
    splits = {name: read_examples(paths.get_split_path(name)) for name in split_names}
    allow_truncation = params.load(f"{section}.examples", ExamplesConfig).truncate_targets
    with add_error_context(section):
        config = params.load(f"{section}.model", ModelConfig)
        lora = params.load(f"{section}.recipe", OptimizationConfig).lora
        model = initialize_model(task, config, 0, None, lora, device_config.precision)
        metrics = count_truncated_targets(model, splits, allow_truncation)
        metrics |= count_cropped_inputs(model, splits)
        check_saving_and_decoding(model, read_examples(paths.queries), device_config)
    write_json(paths.length_metrics, metrics)
    write_text(paths.preflight_stamp, "passed\n")


if __name__ == "__main__":
    run_stage(main)
