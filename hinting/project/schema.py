"""The schema of `params.yaml`, composed of the configs that are defined beside their code."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import NonNegativeFloat, StrictInt

from hinting.alignment.config import AlignmentConfig, AlignmentMethod, get_align_method
from hinting.core.config import BaseConfig
from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.core.paths import EVENTS_DATASET, MANUAL_DIRECTORY, RAW_DIRECTORY, Run, list_runs
from hinting.data.dataset_config import DatasetSource
from hinting.data.registry import DATA_KEYS
from hinting.data.sources import SOURCES
from hinting.data.splits import AssertionSplitConfig, GlucoseSplitConfig
from hinting.evaluation.queries import QueryConfig
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.evaluation.systems.baselines import BASELINE_NAMES
from hinting.evaluation.systems.endpoint_config import EndpointConfig
from hinting.evaluation.systems.system_config import SystemConfig
from hinting.generation.config import PredictConfig
from hinting.hints.config import ExamplesConfig, HintConfig
from hinting.hints.selectors import VARIANTS, get_part_aliases, warn_of_unmatched_parts
from hinting.modeling.config import ModelConfig
from hinting.project.migration import require_current_params
from hinting.tasks.registry import TASKS
from hinting.training.config import OptimizationConfig, TrainConfig
from hinting.verification.config import VerifierConfig

MAX_RUNS = 2000


@dataclass(frozen=True)
class ExperimentConfig(BaseConfig):
    task: str
    examples: ExamplesConfig
    model: ModelConfig
    recipe: OptimizationConfig
    dataset: str | None = None
    """The entry of `datasets` to train on, instead of the task's own data."""
    test_datasets: list[str] = field(default_factory=list)
    align_method: AlignmentMethod | None = None
    """Overrides `align.method`."""

    def __post_init__(self) -> None:
        _check_choices("task", [self.task], TASKS)
        if not self.dataset and self.task not in DATA_KEYS:
            raise ValueError(f"dataset: the task {self.task} needs an entry of `datasets`")
        if self.dataset and self.task in ("paracomet", "glucose"):
            raise ValueError(f"dataset: the task {self.task} has its own data; use `assertions`")
        if self.align_method and self.task != "paracomet":
            raise ValueError(f"align_method: only the task paracomet is aligned, not {self.task}")
        if len(set(self.used_datasets)) < len(self.used_datasets):
            raise ValueError("test_datasets: may name neither `dataset` nor a data set twice")

    @property
    def used_datasets(self) -> list[str]:
        return [*filter(None, [self.dataset]), *self.test_datasets]


@dataclass(frozen=True)
class PipelineConfig(BaseConfig):
    seeds: list[StrictInt]
    configs: list[str]
    hint: HintConfig
    fetch: list[str]
    data: dict[str, Path]
    align: AlignmentConfig
    glucose: GlucoseSplitConfig
    assertions: AssertionSplitConfig
    experiments: dict[str, ExperimentConfig]
    train: TrainConfig
    queries: QueryConfig
    predict: PredictConfig
    bootstrap: BootstrapSampler
    watch: dict[str, NonNegativeFloat]
    datasets: dict[str, DatasetSource] = field(default_factory=dict)
    systems: dict[str, SystemConfig] = field(default_factory=dict)
    endpoints: dict[str, EndpointConfig] = field(default_factory=dict)
    export: dict[str, str] = field(default_factory=dict)
    """The run to export under each name."""
    verifiers: dict[str, VerifierConfig] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._validate_grid()
        self._validate_data()
        self._validate_datasets()
        self._validate_systems()
        run_names = [run.name for run in self.runs] if self.export else []
        for name, run_name in self.export.items():
            if run_name not in run_names:
                raise ValueError(
                    f"export.{name}: {run_name!r} is not a run of the grid, such as {run_names[0]}"
                )
        if self.hint.parts == []:
            raise ValueError("hint.parts: needs at least one entry, or null for all")
        parts = (part for task in TASKS.values() for part in task.parts)
        aliases = sorted({alias for part in parts for alias in get_part_aliases(part)})
        _check_choices("hint.parts", self.hint.parts or (), aliases)

    @property
    def runs(self) -> list[Run]:
        return [
            run for name in self.experiments for run in list_runs(name, self.configs, self.seeds)
        ]

    @property
    def used_tasks(self) -> set[str]:
        """The tasks whose own data, under `data`, an experiment trains on."""
        return {config.task for config in self.experiments.values() if not config.dataset}

    @property
    def used_align_methods(self) -> set[AlignmentMethod]:
        experiments = [config for config in self.experiments.values() if config.task == "paracomet"]
        return {get_align_method(vars(config), self.align.method) for config in experiments}

    @property
    def used_datasets(self) -> set[str]:
        return {name for config in self.experiments.values() for name in config.used_datasets}

    @property
    def unused_model_keys(self) -> set[str]:
        keys = {"heuristic": "align.reranker", "dense": "align.dense.encoder"}
        return {key for method, key in keys.items() if method not in self.used_align_methods}

    @property
    def used_data_keys(self) -> set[str]:
        return {key for name in self.used_tasks for key in DATA_KEYS[name]}

    @property
    def unfetched_paths(self) -> dict[str, Path]:
        """The entries of `data` that are in `data/raw/`, but in none of the sources in `fetch`."""
        return {
            key: path
            for key, path in self.data.items()
            if path.is_relative_to(RAW_DIRECTORY)
            and not any(path.is_relative_to(RAW_DIRECTORY / source) for source in self.fetch)
        }

    @property
    def used_sources(self) -> list[str]:
        """The entries of `fetch`, except those that only the data of unused tasks refers to."""
        used_keys = self.used_data_keys

        def is_used(directory: Path) -> bool:
            keys = [key for key, path in self.data.items() if path.is_relative_to(directory)]
            # DVC requires a dependency on a file inside the directory to exist in any case.
            return not keys or any(key in used_keys or self.data[key] != directory for key in keys)

        return [source for source in self.fetch if is_used(RAW_DIRECTORY / source)]

    def _validate_grid(self) -> None:
        _check_choices("configs", self.configs, VARIANTS)
        for name in set(VARIANTS) & set(BASELINE_NAMES):
            raise HintingError(f"{VARIANTS.describe_entry(name)} has the name of a baseline")
        for key in ("seeds", "configs", "experiments"):
            values = getattr(self, key)
            if not values or len(set(values)) < len(values):
                raise ValueError(f"{key}: needs at least one entry, and none twice")
        run_count = len(self.experiments) * len(self.configs) * len(self.seeds)
        if run_count > MAX_RUNS:
            raise ValueError(f"seeds: the grid has {run_count:,} runs; the limit is {MAX_RUNS:,}")
        if not all(0 <= seed < 2**32 for seed in self.seeds):
            raise ValueError(f"seeds: each must be from 0 to {2**32 - 1}")
        for key in ("experiments", "datasets", "systems", "endpoints", "export", "verifiers"):
            for name in getattr(self, key):
                if not re.fullmatch(r"\w+", name, re.ASCII):
                    raise ValueError(f"{key}: {name!r} may have only letters, digits and _")

    def _validate_datasets(self) -> None:
        if self.align.test_events and EVENTS_DATASET in self.datasets:
            raise ValueError(f"datasets: {EVENTS_DATASET!r} is the name of `align.test_events`")
        for name, experiment in self.experiments.items():
            for dataset in set(experiment.used_datasets) - set(self.datasets):
                raise ValueError(f"experiments.{name}: `datasets` has no entry {dataset!r}")
            if (path := Path(experiment.model.pretrained)).is_relative_to(MANUAL_DIRECTORY):
                _check_exists(f"experiments.{name}.model.pretrained", path)
        for name in sorted(self.used_datasets):
            if (path := Path(self.datasets[name].path)).is_relative_to(MANUAL_DIRECTORY):
                _check_exists(f"datasets.{name}.path", path)
            try:
                self.datasets[name].check_location()
                self.datasets[name].get_split_config(self.assertions)
            except ValueError as error:
                raise ValueError(f"datasets.{name}: {error}") from error

    def _validate_systems(self) -> None:
        for name in self.systems.keys() & self.endpoints.keys():
            raise ValueError(f"endpoints: {name!r} is also the name of an entry of `systems`")
        for name, entry in (self.systems | self.endpoints).items():
            key = "systems" if name in self.systems else "endpoints"
            _check_choices(f"{key}.{name}.experiment", [entry.experiment], self.experiments)
            if name in (*VARIANTS, *BASELINE_NAMES):
                raise ValueError(f"{key}: {name!r} is the name of a configuration or a baseline")
        for name, system in self.systems.items():
            if system.predictions:
                _check_exists(f"systems.{name}.predictions", Path(system.predictions))
            elif Path(system.source).is_relative_to(MANUAL_DIRECTORY):
                _check_exists(f"systems.{name}", Path(system.source))

    def _validate_data(self) -> None:
        _check_choices("fetch", self.fetch, SOURCES)
        keys = [key for task_keys in DATA_KEYS.values() for key in task_keys]
        _check_choices("data", self.data, keys)
        for key in keys:
            if (path := self.data.get(key)) is None:
                raise ValueError(f"data.{key}: missing key")
            if not path.is_relative_to(RAW_DIRECTORY):
                _check_exists(f"data.{key}", path)
            elif key in self.unfetched_paths and key in self.used_data_keys:
                raise ValueError(f"data.{key}: nothing in `fetch` provides {path}")


def load_pipeline_config(params: ParamsFile) -> PipelineConfig:
    config = params.load("", PipelineConfig)
    require_current_params(params)
    for name, experiment in config.experiments.items():
        warn_of_unmatched_parts(name, TASKS[experiment.task], config.hint.parts)
    return config


def _check_exists(key: str, path: Path) -> None:
    if path.exists():
        return
    advice = ""
    if path.parent.is_relative_to(MANUAL_DIRECTORY):
        entry = MANUAL_DIRECTORY / path.relative_to(MANUAL_DIRECTORY).parts[0]
        advice = (
            f": get it with `dvc pull {entry}.dvc`"
            if Path(f"{entry}.dvc").exists()
            else f". Git ignores {MANUAL_DIRECTORY}/: to share it from another clone, run "
            f"`dvc add {entry}` there, commit and `dvc push`"
        )
    raise ValueError(f"{key}: {path} does not exist{advice}")


def _check_choices(key: str, values: Iterable[str], choices: Collection[str]) -> None:
    for value in values:
        if value not in choices:
            raise ValueError(f"{key}: {value!r} is not one of {', '.join(choices)}")
