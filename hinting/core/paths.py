"""The paths in a project, relative to its root, as `dvc.yaml` declares them."""

from dataclasses import dataclass
from pathlib import Path

SAMPLE_DIRECTORY = Path("data/sample")
MANUAL_DIRECTORY = Path("data/manual")
RAW_DIRECTORY = Path("data/raw")
ALIGNED_DIRECTORY = Path("data/aligned")
PREPARED_DIRECTORY = Path("data/prepared")
DATASETS_DIRECTORY = Path("data/datasets")
LINKS_DIRECTORY = Path("data/links")
RATINGS_DIRECTORY = Path("data/ratings")
EXTERNAL_DIRECTORY = Path("data/external")
FINGERPRINTS_DIRECTORY = Path("data/fingerprints")
WORDNET_ARCHIVE = Path("data/wordnet.zip")
OUTPUTS_DIRECTORY = Path("outputs")
METRICS_DIRECTORY = Path("metrics")
CURVES_DIRECTORY = METRICS_DIRECTORY / "curves"
EXPORTS_DIRECTORY = Path("exports")
EVENTS_DATASET = "atomic_events"
"""The NAME in `test_NAME.parquet` of the test set that `align.test_events` holds out."""
PLACEHOLDER_NAME = ".keep"
PLACEHOLDER_TEXT = "Stages depend on this directory, so it must exist.\n"
"""An output that lets a stage depend on a directory that may have no other file."""


@dataclass(frozen=True, slots=True)
class ExperimentPaths:
    """The files that the runs of one experiment share."""

    experiment: str

    @property
    def splits_directory(self) -> Path:
        return Path("data/splits", self.experiment)

    def get_split_path(self, split: str) -> Path:
        """Return the examples of `split`: train, validation, test, showcase or `test_NAME`."""
        return self.splits_directory / f"{split}.parquet"

    def list_extra_test_splits(self) -> list[str]:
        """Return `test_NAME` for each of the experiment's test sets other than `test`."""
        return sorted(path.stem for path in self.splits_directory.glob("test_*.parquet"))

    @property
    def augmented_directory(self) -> Path:
        return Path("data/augmented", self.experiment)

    @property
    def validation_set(self) -> Path:
        return self.augmented_directory / "validation.parquet"

    @property
    def queries(self) -> Path:
        return Path("data/queries", f"{self.experiment}.parquet")

    @property
    def preflight_stamp(self) -> Path:
        return Path("data/preflight", self.experiment)

    @property
    def length_metrics(self) -> Path:
        return METRICS_DIRECTORY / "lengths" / f"{self.experiment}.json"

    @property
    def baselines(self) -> Path:
        return OUTPUTS_DIRECTORY / "baselines" / f"{self.experiment}.parquet"

    @property
    def systems_directory(self) -> Path:
        """Has `NAME.parquet` for each outside system of the experiment."""
        return OUTPUTS_DIRECTORY / "systems" / self.experiment

    @property
    def scores_directory(self) -> Path:
        return OUTPUTS_DIRECTORY / "scores" / self.experiment


@dataclass(frozen=True, slots=True)
class VerifierPaths:
    """The files of one entry of `verifiers`."""

    name: str

    @property
    def directory(self) -> Path:
        return Path("verifiers", self.name)

    @property
    def features(self) -> Path:
        return OUTPUTS_DIRECTORY / "verifiers" / self.name / "features.parquet"

    @property
    def predictions(self) -> Path:
        return self.features.with_name("predictions.parquet")

    @property
    def metrics_directory(self) -> Path:
        return METRICS_DIRECTORY / "verifiers" / self.name


@dataclass(frozen=True, slots=True)
class Run:
    """One point of the grid. `variant` is a value of `configs`."""

    experiment: str
    variant: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.experiment}-{self.variant}-{self.seed}"

    @property
    def train_set_path(self) -> Path:
        directory = ExperimentPaths(self.experiment).augmented_directory
        return directory / f"{self.variant}-{self.seed}.parquet"

    @property
    def train_metadata_path(self) -> Path:
        return self.train_set_path.with_suffix(".json")

    @property
    def model_directory(self) -> Path:
        return Path("models", self.name)

    @property
    def loss_curve_path(self) -> Path:
        return OUTPUTS_DIRECTORY / "curves" / f"{self.name}.csv"

    @property
    def predictions_path(self) -> Path:
        return OUTPUTS_DIRECTORY / "predictions" / self.experiment / self.train_set_path.name


def list_runs(experiment: str, variants: list[str], seeds: list[int]) -> list[Run]:
    return [Run(experiment, variant, seed) for variant in variants for seed in seeds]
