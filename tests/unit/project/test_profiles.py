"""Every profile is complete, valid and pinned, and the docs cover every parameter."""

import re

import pytest
import yaml
from dvc.repo import Repo

from hinting.alignment.config import DenseConfig
from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.project.profiles import BASE_PROFILE, apply_profile, render_params
from hinting.project.scaffold import create_project
from hinting.project.schema import PipelineConfig
from tests.utils.tiny_models import ROOT


@pytest.mark.parametrize(
    ("profile", "run_count"),
    [("demo", 18), ("single", 1), ("small", 60), ("medium", 80), ("paper", 60), ("alignment", 4)],
)
def test_profile_resolves_to_its_grid_and_switches_back(tmp_path, monkeypatch, profile, run_count):
    create_project(tmp_path, profile)
    monkeypatch.chdir(tmp_path)
    runs = ParamsFile().load("", PipelineConfig).runs
    with Repo(".") as repo:
        stages = {stage.name for stage in repo.index.graph}
    assert len(runs) == run_count
    assert {f"{name}@{run.name}" for run in runs for name in ("train", "predict")} <= stages

    apply_profile(tmp_path, "demo")
    assert ParamsFile().values == ParamsFile(ROOT / BASE_PROFILE).values


@pytest.mark.parametrize("profile", ["small", "paper"])
def test_apply_profile_restores_removed_experiments(tmp_path, profile):
    create_project(tmp_path / "direct", profile)
    create_project(tmp_path / "switched", "single")
    apply_profile(tmp_path / "switched", profile)
    expected, actual = (
        ParamsFile(tmp_path / name / "params.yaml") for name in ("direct", "switched")
    )
    assert actual.values == expected.values


def test_apply_profile_ignores_and_backs_up_workspace_values(tmp_path):
    create_project(tmp_path, "paper")
    path = tmp_path / "params.yaml"
    expected = path.read_text()
    edited = expected.replace("  p: 0.5", "  p: 0.2") + "own_key: 1\n"
    path.write_text(edited)
    assert apply_profile(tmp_path, "paper") == ["hint.p: 0.2 -> 0.5", "own_key: removed"]
    assert (path.read_text(), (tmp_path / "params.yaml.bak").read_text()) == (expected, edited)


def test_apply_profile_keeps_every_earlier_file(tmp_path):
    create_project(tmp_path, "demo")
    path = tmp_path / "params.yaml"
    annotated = path.read_text() + "# Ask Ravi about the seeds.\n"
    path.write_text(annotated)
    for profile in ("demo", "small", "paper", "paper"):
        apply_profile(tmp_path, profile)
    backups = {path.name: path.read_text() for path in tmp_path.glob("params.yaml.bak*")}
    assert len(backups) == 3
    assert backups["params.yaml.bak.1"] == annotated
    assert "t5-small" in backups["params.yaml.bak"]


@pytest.mark.parametrize("profile", ["demo", "single", "small", "medium", "paper"])
def test_profile_clips_gradients_and_quotes_no_own_data(profile):
    params = yaml.safe_load(render_params(ROOT / BASE_PROFILE, ROOT / f"profiles/{profile}.yaml"))
    recipe = params["experiments"]["glucose_t5"]["recipe"]
    assert recipe["clip_norm"] == (None if profile == "paper" else 1)
    assert params["assertions"]["own"] is False


@pytest.mark.parametrize("profile", ["demo", "single", "small", "medium", "paper"])
def test_profile_pins_every_model(profile):
    params = yaml.safe_load(render_params(ROOT / BASE_PROFILE, ROOT / f"profiles/{profile}.yaml"))
    models = [experiment["model"]["pretrained"] for experiment in params["experiments"].values()]
    models += [system["model"] for system in params["systems"].values()]
    for name in (*models, params["align"]["reranker"], params["align"]["dense"]["encoder"]):
        assert re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", name)


def test_alignment_profile_differs_only_in_the_method():
    params, small = (
        yaml.safe_load(render_params(ROOT / BASE_PROFILE, ROOT / f"profiles/{name}.yaml"))
        for name in ("alignment", "small")
    )
    expected = params["experiments"]["paracomet_t5"]
    assert params["data"] == small["data"]
    assert expected["model"] == small["experiments"]["paracomet_t5"]["model"]
    assert params["experiments"] == {
        "paracomet_t5": expected,
        "paracomet_t5_dense": expected | {"align_method": "dense"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: other", "`extends: other` names no profile"),
        ("extends: own", "`extends: own` is a cycle"),
        ("experiments: {a: {extends: b}}", "experiments.a: `extends: b` names no experiment"),
    ],
)
def test_render_params_rejects_a_bad_parent(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(HintingError, match=f"own.yaml: {message}"):
        render_params(ROOT / BASE_PROFILE, tmp_path / "own.yaml")


def test_base_profile_has_the_dense_defaults():
    assert ParamsFile(ROOT / BASE_PROFILE).load("align.dense", DenseConfig) == DenseConfig()


def iter_dotted_keys(values, prefix=""):
    for key, value in values.items():
        if isinstance(value, dict) and key != "watch":
            yield from iter_dotted_keys(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def test_parameter_docs_have_exactly_the_keys_of_the_base_profile():
    """A row's first cell names keys, relative to its heading if that is a key too."""
    documented, prefix = set(), ""
    manual = (ROOT / "docs/parameters.md").read_text(encoding="utf-8")
    for line in manual.partition("## Environment variables")[0].splitlines():
        if line.startswith("## "):
            prefix = "".join(f"{name}." for name in re.findall("`(.+?)`", line))
        elif line.startswith("| `"):
            documented |= {prefix + name for name in re.findall("`(.+?)`", line.split("|")[1])}
    keys = iter_dotted_keys(ParamsFile(ROOT / BASE_PROFILE).values)
    expected = {re.sub(r"^experiments\.\w+", "experiments.NAME", key) for key in keys}
    assert documented == {"experiments", *expected}
