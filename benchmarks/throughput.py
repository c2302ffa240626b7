"""Throughput benchmarks on the data and the model of a project with the `small` profile."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import alignment, decoding, training
from benchmarks.harness import run_interleaved, split_into_trials
from benchmarks.results import ResultRows, compare_timings
from hinting.alignment.config import AlignmentConfig
from hinting.core.datatypes import Hint, select_stable_subset
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import WORDNET_ARCHIVE, Run
from hinting.data.io.parquet import read_examples
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.data.readers.rocstories import read_stories
from hinting.tasks.registry import TASKS
from hinting.training.config import OptimizationConfig

RUN = Run("glucose_t5", "hint", 0)


def load_experiment_config(project: Path, experiment: str) -> tuple[str, OptimizationConfig]:
    """Return the pretrained model name and the optimization config of `experiment`."""
    params, section = ParamsFile(project / PARAMS_PATH), f"experiments.{experiment}"
    pretrained = params.get(f"{section}.model.pretrained")
    return pretrained, params.load(f"{section}.recipe", OptimizationConfig)


def measure_glucose_training(project: Path) -> ResultRows:
    """Compare training with the published recipe, `Seq2SeqTrainer` and three ablations."""
    examples = read_examples(project / RUN.train_set_path)[:408]
    pretrained, config = load_experiment_config(project, RUN.experiment)
    workload = training.TrainingWorkload(
        "glucose", pretrained, config, examples, steps_per_trial=5, trial_count=10
    )
    ablations = ("packing", "dropout", "allocator")
    ablation_workload = replace(workload, trial_count=2)
    timings = run_interleaved(
        {
            "ours": partial(training.run_hinting, workload),
            "recipe": partial(training.run_published_recipe, workload),
            "trainer": partial(training.run_seq2seq_trainer, workload),
            **{
                name: partial(training.run_hinting, ablation_workload, ablation=name)
                for name in ablations
            },
        }
    )
    speedups = {name: compare_timings(timings, name, "")["ratio"] for name in ablations}
    return {
        "train_glucose": compare_timings(timings, "recipe", "examples/s") | {"gain_from": speedups},
        "train_vs_trainer": compare_timings(timings, "trainer", "examples/s"),
    }


def measure_paracomet_training(project: Path) -> ResultRows:
    """Compare T5 and GPT-2 training with the published recipe.

    The examples come from the gold set, half of them hinted, so that no alignment run is needed.
    """
    gold_examples = read_paracomet_gold(project / "data/raw/paracomet_gold").records
    examples = select_stable_subset(gold_examples, 124)
    task = TASKS["paracomet"]
    examples[::2] = [
        example.with_hint(Hint.from_assertion(task.parse_reference(example), ["subject", "object"]))
        for example in examples[::2]
    ]
    rows = {}
    for experiment in ("paracomet_t5", "paracomet_gpt2"):
        pretrained, config = load_experiment_config(project, experiment)
        workload = training.TrainingWorkload(
            "paracomet", pretrained, config, examples, steps_per_trial=10, trial_count=3
        )
        # The recipe's batches all have the same shape, so one step per trial is enough.
        recipe_workload = replace(workload, steps_per_trial=1)
        timings = run_interleaved(
            {
                "ours": partial(training.run_hinting, workload),
                "recipe": partial(training.run_published_recipe, recipe_workload),
            }
        )
        rows[f"train_{experiment}"] = compare_timings(timings, "recipe", "examples/s")
    return rows


def measure_batch_decoding(project: Path) -> ResultRows:
    """Compare batched beam search with the published recipe, CTranslate2 and one ablation."""
    test_examples = read_examples(project / "data/prepared/glucose/test.parquet")
    trials = split_into_trials(select_stable_subset(test_examples, 256), 2)
    batch_size = ParamsFile(project / PARAMS_PATH).get("predict.batch_size")
    workload = decoding.DecodingWorkload(project / RUN.model_directory, trials, batch_size)
    first_trial = replace(workload, trials=trials[:1])
    timings = run_interleaved(
        {
            "ours": partial(decoding.run_hinting, workload),
            "fp32": partial(decoding.run_ctranslate2, workload, compute_type="float32"),
            "recipe": partial(decoding.run_published_recipe, first_trial),
            "int8": partial(decoding.run_ctranslate2, first_trial, compute_type="int8"),
            "library": partial(decoding.run_hinting, first_trial, ablation="shared beams"),
        }
    )
    speedups = {"shared beams": compare_timings(timings, "library", "")["ratio"]}
    return {
        "decode": compare_timings(timings, "recipe", "items/s") | {"gain_from": speedups},
        "decode_vs_ctranslate2": compare_timings(timings, "fp32", "items/s"),
        "decode_vs_ctranslate2_int8": compare_timings(timings, "int8", "items/s"),
    }


def measure_single_input_decoding(project: Path) -> ResultRows:
    """Compare greedy decoding at batch size 1, as in the web UI or a loop, with CTranslate2."""
    test_examples = read_examples(project / "data/prepared/glucose/test.parquet")
    trials = split_into_trials(select_stable_subset(test_examples, 30), 6)
    workload = decoding.DecodingWorkload(
        project / RUN.model_directory, trials, batch_size=1, num_beams=1
    )
    ablations = ("drafts", "few-rows products")
    timings = run_interleaved(
        {
            "ours": partial(decoding.run_hinting, workload),
            "fp32": partial(decoding.run_ctranslate2, workload, compute_type="float32"),
            **{name: partial(decoding.run_hinting, workload, ablation=name) for name in ablations},
        }
    )
    speedups = {name: compare_timings(timings, name, "")["ratio"] for name in ablations}
    row = compare_timings(timings, "fp32", "items/s") | {"gain_from": speedups}
    return {"decode_one_vs_ctranslate2": row}


def measure_alignment(project: Path) -> ResultRows:
    """Compare with the original procedure, with the `paper` profile's reranker and no shortlist."""
    overrides = ParamsFile(project / "profiles/paper.yaml").get("align")
    config = replace(ParamsFile(project / PARAMS_PATH).load("align", AlignmentConfig), **overrides)
    stories = read_stories(project / "data/raw/glucose_dev").records[:36]
    atomic_path = project / "data/raw/atomic_dev_test"
    workload = alignment.AlignmentWorkload(
        atomic_path, project / WORDNET_ARCHIVE, config, split_into_trials(stories, 3)
    )
    timings = run_interleaved(
        {
            "ours": partial(alignment.run_hinting, workload),
            "original": partial(alignment.run_original_alignment, workload),
        }
    )
    return {"align": compare_timings(timings, "original", "stories/s")}
