"""Every stage of the `paper` profile, with its models, on data of the full corpora's size.

Each stage reads and writes files of the full size, but calls its model only a few times. One run of
each experiment is trained and decoded. The other runs get links to its files, and its outputs in
another order, so that the scoring stages see the whole grid.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, closing
from functools import partial
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import pandas as pd

from benchmarks.harness import measure_single_call
from benchmarks.results import ResultRows
from benchmarks.scaled_corpora import write_scaled_corpora
from hinting.alignment.reranking import Reranker
from hinting.core.datatypes import Example
from hinting.core.fileio import remove_path, write_text
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import Run
from hinting.generation.batch_size import select_batch_size
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import GenerationOutput, TextGenerator
from hinting.project.profiles import apply_profile, render_params
from hinting.project.scaffold import create_project
from hinting.project.subprocess_utils import get_stage_base_name, run_dvc
from hinting.runner.stage_graph import open_stage_graph
from hinting.training.batching import Batch, make_batches
from hinting.training.trainer import Trainer

_CONFIG, _SEED = "hint_syn_ant", 0
_RERANKING_INTERVAL = 10_000
_CANDIDATE_BATCH_COUNT = 256
_LINKED_OUTPUTS = {"augment": ["train_set_path"], "train": ["model_directory", "loss_curve_path"]}


def rehearse_paper_profile(project: Path) -> ResultRows:
    """Return the peak memory of each stage, and the disk usage. `project` is unused."""
    with TemporaryDirectory() as directory:
        root = Path(directory)
        _create_scaled_project(root)
        with chdir(root):
            peaks: dict[str, int] = {}
            for rotation, (stage, module, arguments) in enumerate(_list_stages()):
                is_run = get_stage_base_name(stage) in ("augment", "train", "predict")
                if is_run and arguments[1:] != [_CONFIG, str(_SEED)]:
                    run = Run(arguments[0], arguments[1], int(arguments[2]))
                    _simulate_stage(get_stage_base_name(stage), run, rotation)
                    continue
                function = partial(_run_stage, module, arguments)
                peaks[stage] = measure_single_call(stage, function, root).peak_mb
            sizes = {name: _measure_megabytes(Path(name)) for name in ("models", "data", "outputs")}
    return {"rehearsal_peak_mb": peaks, "rehearsal_disk_mb": sizes}


def _create_scaled_project(root: Path) -> None:
    create_project(root, "small")
    run_dvc(root, "repro", "fetch@atomic_dev_test", "fetch@glucose_dev")
    write_scaled_corpora(root / "data/raw", root / "data/manual", fraction=1)
    remove_path(root / "data/raw")  # A stage expects DVC to have removed its outputs.
    apply_profile(root, "paper")
    overlay = Path(__file__).with_name("rehearsal.yaml")
    write_text(root / PARAMS_PATH, render_params(root / PARAMS_PATH, overlay))


def _list_stages() -> list[tuple[str, str, list[str]]]:
    """Return each stage's name, module and arguments, with the real runs before the simulated."""
    with open_stage_graph([]) as graph:
        dependencies = dict(graph.dependencies)
        for name in dependencies:
            real_name = f"{name.partition('-')[0]}-{_CONFIG}-{_SEED}"
            if real_name in dependencies and real_name != name:
                dependencies[name] |= {real_name}
        names = TopologicalSorter(dependencies).static_order()
        commands = {name: graph.stages[name].cmd.split() for name in names}
    return [(name, module, arguments) for name, (_, _, module, *arguments) in commands.items()]


def _run_stage(module: str, arguments: list[str]) -> None:
    os.environ["HINTING_CHECKPOINT_SECONDS"] = "20"
    replacements = {
        "hinting.alignment.job.Reranker": _SparseReranker,
        "hinting.training.job.Trainer": _create_one_step_trainer,
        "hinting.training.job.make_batches": _iter_longest_batch,
        "hinting.evaluation.predict.TextGenerator": _OneBatchGenerator,
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        import_module(module).main(ParamsFile(), *arguments)


class _SparseReranker(Reranker):
    """Ranks one cell in `_RERANKING_INTERVAL`. The others keep their first candidates."""

    _call_indices = count()

    def select_top_candidates(self, queries: Sequence[Example]) -> list[tuple[str, ...]]:
        if next(self._call_indices) % _RERANKING_INTERVAL == 0:
            return super().select_top_candidates(queries)
        return [query.references[: self._config.inferences_per_cell] for query in queries]


def _create_one_step_trainer(*arguments: Any, **options: Any) -> Trainer:
    model, recipe, device_config, epochs, _, *others = arguments
    return Trainer(model, recipe, device_config, epochs, 1, *others, **options)


def _iter_longest_batch(*arguments: Any) -> Iterator[Batch]:
    with closing(make_batches(*arguments)) as batches:  # type: ignore[type-var]
        candidates = list(islice(batches, _CANDIDATE_BATCH_COUNT))
    yield max(candidates, key=lambda batch: sum(len(e.source) + len(e.target) for e in batch))


class _OneBatchGenerator(TextGenerator):
    """Decodes one batch of the longest inputs. Each other output is its item's reference."""

    def generate(
        self, examples: Sequence[Example], config: DecodingConfig
    ) -> list[list[GenerationOutput]]:
        lengths = dict(
            zip(examples, map(len, self.model.prompts.encode_inputs(examples)), strict=True)
        )
        row_count = config.batch_size or select_batch_size(self.model)
        batch_size = row_count // config.resolve_num_beams(self.model.config.beams)
        batch = sorted(examples, key=lambda example: -lengths[example])[:batch_size]
        outputs = dict(zip(batch, super().generate(batch, config), strict=True))
        return [
            outputs.get(example, [GenerationOutput(example.references[0], {}, 0.0)])
            for example in examples
        ]


def _simulate_stage(base_name: str, run: Run, rotation: int) -> None:
    real_run = Run(run.experiment, _CONFIG, _SEED)
    if base_name in _LINKED_OUTPUTS:
        for name in _LINKED_OUTPUTS[base_name]:
            getattr(run, name).symlink_to(getattr(real_run, name).resolve())
        return
    rows = pd.read_parquet(real_run.predictions_path)
    outputs = rows["output"].tolist()
    rows.assign(output=outputs[rotation:] + outputs[:rotation]).to_parquet(
        run.predictions_path, compression="zstd"
    )


def _measure_megabytes(directory: Path) -> int:
    """Return the size of `directory`, counting each link as a copy of its target."""
    paths = (
        Path(root, name)
        for root, _, names in os.walk(directory, followlinks=True)
        for name in names
    )
    return round(sum(path.stat().st_size for path in paths) / 1e6)
