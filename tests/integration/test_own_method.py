"""The guide docs/own-method.md, followed from its own code blocks."""

import json
import re
import shlex
from copy import deepcopy

import pandas as pd
import pytest
import yaml

from tests.utils.project import select_trained_runs
from tests.utils.tiny_models import ROOT

pytestmark = pytest.mark.system
GUIDE = (ROOT / "docs/own-method.md").read_text(encoding="utf-8")
PLUGIN = "plugins/story_word.py"


def list_code_blocks(language, start, end):
    section = GUIDE[GUIDE.index(start) :].partition(end)[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def list_changed_files(project):
    return {line[3:] for line in project.run("git", "status", "--porcelain").splitlines()}


def write_guide_plugin(project):
    blocks = list_code_blocks("python", "# Your own method", "## Reference")
    (project.root / PLUGIN).write_text("\n\n".join(blocks))
    (params_block,) = list_code_blocks("yaml", "# Your own method", "## Reference")
    with project.edit_params() as params:
        params.update(yaml.safe_load(params_block))


def test_plugin_reaches_the_results_and_an_edit_reruns_only_what_uses_it(glucose_project):
    project = glucose_project
    write_guide_plugin(project)
    with project.edit_params() as params:
        params["seeds"], params["queries"]["max_test"] = [0, 1], None
    assert list_changed_files(project) == {PLUGIN, "params.yaml"}
    (commands,) = list_code_blocks("sh", "## 4.", "## Reference")
    run_output, comparison = (project.run(*shlex.split(line)) for line in commands.splitlines())
    assert "train@glucose_t5-hint-0" not in run_output
    assert re.search(r"\nnovelty .* (yes|no|no variance)\n", comparison)
    assert "\nprobe_contains_story_word " in comparison
    for text in (
        "| hint_word vs none |",
        "| hint_word vs hint |",
        "| novel words |",
        "| a word of the story: contains the hint | a word of the story: BLEU of the rest |",
    ):
        assert text in project.report

    items = pd.read_parquet(project.root / "outputs/scores/glucose_t5/items.parquet")
    test_items = items.query("split == 'test' and condition == 'unhinted'")
    novelty = test_items.groupby("config")["novelty"].mean()
    summary = project.summary["glucose_t5"]["hint_word"]
    assert novelty["hint_word"] == pytest.approx(summary["novelty"], abs=1e-3)
    assert novelty["copy"] < novelty["nearest"]
    hinted = items.query("config == 'hint_word' and condition == 'story_word'")
    assert len(hinted) == 4
    for (word,), sentences in zip(hinted["hint_texts"], hinted["sentences"], strict=True):
        assert word in " ".join(sentences).lower()

    project.replace_text(PLUGIN, "100 * len(novel_words)", "-1 * len(novel_words)")
    stages = project.run_stages("repro", "aggregate")
    assert not [stage for stage in stages if stage.startswith(("train", "predict"))]
    baselines = pd.read_csv(project.root / "metrics/baselines.csv").set_index(["config", "metric"])
    expected = -novelty["nearest"] / 100
    assert baselines["value"]["nearest", "novelty"] == pytest.approx(expected, abs=1e-3)

    project.commit_all()
    project.replace_text(PLUGIN, "rng.random() < context.hint.p", "progress < 0.9")
    retrained = select_trained_runs(project.run_stages("exp", "run", "train"))
    assert retrained == {"glucose_t5-hint_word-0", "glucose_t5-hint_word-1"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "import re\n",
            "import regexes\n",
            "line 1: ModuleNotFoundError: No module named 'regexes'",
        ),
        ("import re\n", "import re)\n", "line 1: SyntaxError: unmatched ')'"),
        ('"novelty"', '"meteor"', "the metric name 'meteor' is in use by the library"),
        ('"story_word"', '"foreign"', "the test condition name 'foreign' is in use"),
        ('"hint_word"', '"hint"', "the configuration name 'hint' is in use"),
        (
            "{part: rng",
            "{'verb': rng",
            "configuration hint_word returned a hint for the unknown part",
        ),
        (
            "{context.task.get_inferred_part(item):",
            "{'verb':",
            "story_word returned a hint for the",
        ),
    ],
)
def test_faulty_plugin_gets_one_line_before_training(glucose_project, old, new, message):
    write_guide_plugin(glucose_project)
    glucose_project.replace_text(PLUGIN, old, new)
    output = glucose_project.run("dvc", "repro", ok=False)
    (line,) = (line for line in output.splitlines() if line.startswith("error: "))
    assert PLUGIN in line
    assert message in line
    assert "Traceback" not in output
    assert "Running stage 'train" not in output


def test_model_of_a_selector_is_a_dependency(glucose_project):
    project = glucose_project
    write_guide_plugin(project)
    project.replace_text(PLUGIN, '"hint_word")', '"hint_word", model="data/manual/ranker")')
    assert "is neither in data/manual/ nor a hub model" in project.run("dvc", "repro", ok=False)
    (project.root / "data/manual/ranker").mkdir()
    for weights in ("first", "second"):
        (project.root / "data/manual/ranker/weights").write_text(weights)
        stages = project.run_stages("repro", "augment")
        assert {stage.partition("@")[0] for stage in stages} == {"check", "augment"}


def test_new_task_and_rewording_reach_the_report(glucose_project):
    project = glucose_project
    blocks = list_code_blocks("python", "### A rewording", "### A stage")
    for name, block in zip(("hypernyms", "emotion"), blocks, strict=True):
        (project.root / f"plugins/{name}.py").write_text(block)
    with project.edit_params() as params:
        params["configs"] = ["hint", "hint_hyper"]
        params["datasets"] = {"diary": {"path": "data/sample/assertions.csv"}}
        experiment = deepcopy(params["experiments"]["glucose_t5"])
        params["experiments"]["feelings"] = experiment | {"task": "emotion", "dataset": "diary"}

    assert select_trained_runs(project.run_stages("repro")) == {
        *("feelings-hint-0", "feelings-hint_hyper-0", "glucose_t5-hint_hyper-0")
    }
    for text in ("| feelings | hint_hyper |", "| glucose_t5 | hint_hyper |"):
        assert text in project.report
    tokenizer = project.root / "models/glucose_t5-hint_hyper-0/tokenizer.json"
    assert "<|hyper|>" in tokenizer.read_text()
    question = ("--story=It rained.", "--sentence=1", "--show-prompt", "--json")
    relation = json.loads((project.root / "models/feelings-hint-0/hinting.json").read_bytes())
    arguments = ("models/feelings-hint-0", f"--relation={relation['training']['relations'][0]}")
    assert "emotion: " in project.run("hinting", "infer", *arguments, *question)


def test_new_stage_gets_a_gpu_from_its_declaration(glucose_project):
    project = glucose_project
    (script,), (declaration,) = (
        list_code_blocks(language, "### A stage", "## Glossary") for language in ("python", "yaml")
    )
    (project.root / "stages/device.py").write_text(script)
    project.replace_text("dvc.yaml", "\nstages:\n", f"\nstages:\n{declaration}")
    assert list_changed_files(project) == {"stages/device.py", "dvc.yaml"}
    # This stands in for the machine's GPUs.
    fake_gpus = "def list_gpus() -> list[str]:\n    return ['cuda:3']\n"
    project.replace_text("hinting/runner/hardware.py", "def list_gpus() -> list[str]:\n", fake_gpus)
    project.run("hinting", "run", "device", HINTING_DEVICE="")
    assert (project.root / "device.txt").read_text() == "cuda:3"
