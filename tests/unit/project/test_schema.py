"""Tests of the parsing and validation of `params.yaml`."""

from functools import reduce

import pytest
import yaml
from dvc.utils.serialize import load_yaml

from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.data.dataset_config import DatasetSource
from hinting.project.profiles import BASE_PROFILE
from hinting.project.schema import PipelineConfig
from tests.utils.tiny_models import ROOT

SYSTEM = {"experiment": "glucose_t5"}
PROMPTED = SYSTEM | {"model": "owner/name"}
ENDPOINT = PROMPTED | {"url": "http://127.0.0.1/v1", "prompt": "{story}{sentence}\n{hint}"}


@pytest.fixture
def load_with_override(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)

    def load_with_override(key, value):
        params = ParamsFile(BASE_PROFILE).values
        *sections, name = key.split(".")
        reduce(dict.get, sections, params)[name] = value
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(params))
        return ParamsFile(tmp_path / "params.yaml").load("", PipelineConfig)

    return load_with_override


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("hint.p", 1.5, "hint.p: .* less than or equal to 1, not 1.5"),
        ("hint.p", "often", "hint.p: .* valid number.*, not 'often'"),
        ("hint.prob", 0.3, "hint.prob: unknown key"),
        ("hint.position", "middle", "hint.position: .* 'start', 'target' or 'end'"),
        ("hint.parts", ["verb"], "hint.parts: 'verb' is not one of general, "),
        ("hint.parts", [], "hint.parts: needs at least one"),
        ("assertions.test_share", 0.95, "assertions: .* nothing to train on"),
        ("watch.bleu", -1, "watch.bleu: .* greater than or equal to 0"),
        ("hint.p", True, "hint.p: expected a number, got a boolean"),
        ("seeds", list(range(300)), "seeds: the grid has 2,700 runs; the limit is 2,000"),
        ("seed", [0], "seed: unknown key"),
        ("seeds", [0, 0], "seeds: .* none twice"),
        ("seeds", [0.5], "seeds.0: .* integer"),
        ("configs", ["none", "hnit"], "configs: 'hnit' is not one of none, hint, "),
        ("fetch", ["squad"], "fetch: 'squad' is not one of "),
        ("data.gold", "nowhere.jsonl", "data.gold: nowhere.jsonl does not exist"),
        ("data.gold", "data/raw/paracomet_gold", "data.gold: nothing in `fetch` provides"),
        ("experiments.glucose_t5.task", "glukose", "experiments.glucose_t5: task: 'glukose'"),
        ("experiments.glucose_t5.recipe.batch_size", 0, "recipe.batch_size: .* greater than"),
        (
            "experiments.glucose_t5.dataset",
            "a",
            "glucose_t5: dataset: the task glucose has its own",
        ),
        ("experiments.glucose_t5.test_datasets", ["a"], "`datasets` has no entry 'a'"),
        ("datasets.a", {"path": "a", "colums": {}}, "datasets.a.colums: unknown key"),
        ("datasets.a", {"path": "a", "files": {"test": "../b"}}, "must be inside `path`"),
        ("datasets.a", {"path": "a", "split": "test", "files": {"test": "b"}}, "only one of"),
        ("datasets.a b", {"path": "a"}, "datasets: 'a b' may have only letters"),
        ("systems.a", SYSTEM, "systems.a: set exactly one of"),
        ("systems.a", PROMPTED | {"prompt": "{story}"}, r"lacks .* \{sentence\}, \{hint\}$"),
        ("systems.a", PROMPTED | {"prompt": "{storey}"}, "unknown placeholder {storey}"),
        ("systems.a", PROMPTED | {"prompt": "{story}{sentence}{hint}"}, "on a line without other"),
        ("systems.a", SYSTEM | {"predictions": "b.csv"}, "predictions: b.csv does not exist"),
        ("systems.copy", SYSTEM | {"checkpoint": "b"}, "'copy' is the name of a configuration or"),
        ("systems.a", {"experiment": "b", "checkpoint": "c"}, "experiment: 'b' is not one of"),
        ("endpoints.a", ENDPOINT | {"experiment": "b"}, "endpoints.a.experiment: 'b' is not one"),
        ("endpoints.copy", ENDPOINT, "endpoints: 'copy' is the name of a configuration or"),
        ("endpoints.a b", ENDPOINT, "endpoints: 'a b' may have only letters"),
        ("export.model", "glucose_t5-hint-9", "export.model: .* is not a run of the grid"),
        ("align.method", "sparse", "align.method: .* 'heuristic' or 'dense', not 'sparse'"),
        ("align.dense.temperature", 0, "align.dense.temperature: .* greater than or equal to"),
        ("experiments.paracomet_t5.align_method", "x", "align_method: .* 'heuristic' or 'dense'"),
        ("experiments.glucose_t5.align_method", "dense", "only the task paracomet is aligned"),
        ("train.precision", "fp16", "train.precision: .* 'auto', 'bf16' or 'fp32'"),
    ],
)
def test_pipeline_config_error_names_invalid_parameter(load_with_override, key, value, message):
    with pytest.raises(HintingError, match=f"params.yaml: .*{message}"):
        load_with_override(key, value)


def test_hub_dataset_needs_a_commit():
    DatasetSource(f"owner/name@{'0' * 40}").check_location()
    for path in ("owner/name", "owner/name@main"):
        with pytest.raises(ValueError, match="not a hub data set as ID@COMMIT"):
            DatasetSource(path).check_location()


def test_pipeline_config_parses_scientific_notation_learning_rate(load_with_override):
    config = load_with_override("experiments.glucose_t5.recipe.learning_rate", "2e-5")
    assert config.experiments["glucose_t5"].recipe.learning_rate == 2e-5


def test_params_file_accepts_bom_and_crlf_and_rejects_tabs(tmp_path):
    text = (ROOT / "params.yaml").read_text(encoding="utf-8")
    (tmp_path / "a.yaml").write_text(f"\n{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    assert ParamsFile(tmp_path / "a.yaml").values == ParamsFile(ROOT / "params.yaml").values
    (tmp_path / "a.yaml").write_text(text.replace("\n  p:", "\n\tp:"), encoding="utf-8")
    with pytest.raises(HintingError, match="not valid YAML"):
        ParamsFile(tmp_path / "a.yaml")


def test_params_file_parses_scalars_like_dvc(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    path, text = tmp_path / "params.yaml", BASE_PROFILE.read_text(encoding="utf-8")
    path.write_text(text.replace("seeds: [0, 1]", "seeds: [011]"))
    assert ParamsFile(path).load("", PipelineConfig).seeds == load_yaml(path)["seeds"] == [11]
    path.write_text(text.replace("  p: 0.5", "  p: on"))
    with pytest.raises(HintingError, match=r"hint\.p: .* valid number.*, not 'on'"):
        ParamsFile(path).load("", PipelineConfig)


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 3000 + "]" * 3000,
        "a: &a [*a]",
        f"seeds: {list(range(30_000))}",
        "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
    ],
    ids=["deep", "recursive", "long", "aliases"],
)
def test_params_file_rejects_oversized_documents(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(HintingError, match="more than 20,000 values or 20 nested levels"):
        ParamsFile(tmp_path / "params.yaml")
