"""Prompted models, checkpoints and predictions files as answers to an experiment's queries."""

from pathlib import Path

import pandas as pd
import pytest
import transformers

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.errors import HintingError
from hinting.core.paths import ExperimentPaths
from hinting.data.parquet import to_row, write_examples, write_rows
from hinting.evaluation.outside_systems import SystemPredictor
from hinting.evaluation.predict import decode_queries
from hinting.evaluation.predictions import QUERY_COLUMNS, QueryGroup
from hinting.evaluation.prompted_model import InstructionPromptBuilder, load_prompted_model
from hinting.evaluation.system_config import SystemConfig
from hinting.generation.config import PredictConfig
from hinting.modeling.config import ModelConfig
from hinting.tasks.registry import TASKS
from tests.utils.tiny_models import CPU

PROMPT = "Story: {story}\n{relation} of: {sentence}\nUse: {hint}\nAnswer:\n"
TASK = TASKS["assertions"]
TRAIN = [
    Example(name, Story(name, (f"{name}.",)), 0, relation, (f"{name} answer",))
    for name, relation in (("Rain", "cause"), ("Sun", "effect"))
]
TEST = [
    Example(f"item{index}", Story(str(index), ("A {hint}.", f"Day {index}.")), 1, relation, ("x",))
    for index, relation in enumerate(("cause", "effect", "effect"))
]
HINTED = TEST[1].with_hint(Hint((("object", "joy"),)))


@pytest.fixture
def predict_rows(tmp_path, monkeypatch):
    """The queries leave out the last test item, as `queries.max_test` does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HINTING_DEVICE", "cpu")
    paths = ExperimentPaths("e")
    write_examples(paths.get_split_path("train"), TRAIN)
    write_examples(paths.get_split_path("test"), TEST)
    queries = [(QueryGroup("test"), item) for item in TEST[:2]]
    queries.append((QueryGroup("test", "own"), HINTED))
    rows = [to_row(example, **group._asdict()) for group, example in queries]
    write_rows(paths.queries, rows, **QUERY_COLUMNS)

    def predict_rows(**options):
        configs = ModelConfig("", 256, 6, 1), PredictConfig("fp32", 8, None)
        SystemPredictor(SystemConfig("e", **options), TASK, *configs).write_predictions(Path("out"))
        return pd.read_parquet("out")

    return predict_rows


def test_prompt_has_shots_of_the_same_relation_and_hints_only_when_hinted(
    predict_rows, tiny_models
):
    inputs = predict_rows(model=str(tiny_models / "gpt2"), prompt=PROMPT, shots=1)["input"]
    assert inputs[0] == (
        "Story: Rain.\ncause of: Rain.\nAnswer: Rain answer\n\n"
        "Story: A {hint}. Day 0.\ncause of: Day 0.\nAnswer:"
    )
    assert inputs[2] == (
        "Story: Sun.\neffect of: Sun.\nUse: Sun answer\nAnswer: Sun answer\n\n"
        "Story: A {hint}. Day 1.\neffect of: Day 1.\nUse: joy\nAnswer:"
    )


@pytest.mark.parametrize("name", ["flan", "llama"])
def test_prompted_outputs_match_transformers(predict_rows, tiny_models, name):
    rows = predict_rows(model=str(tiny_models / name), prompt=PROMPT)
    model = load_prompted_model(TASK, ModelConfig(str(tiny_models / name), 256, 6, 1), CPU)
    for prompt, output in zip(rows["input"], rows["output"], strict=True):
        input_ids = model.tokenizer(prompt, return_tensors="pt").input_ids
        config = transformers.GenerationConfig(
            max_new_tokens=6,
            suppress_tokens=model.get_suppressed_token_ids(),
            eos_token_id=model.eos_token_id,
            decoder_start_token_id=0,
        )
        token_ids = model.hf_model.generate(input_ids, config)[0].tolist()
        start = 1 if model.is_encoder_decoder else input_ids.shape[1]
        assert output == model.decode([i for i in token_ids[start:] if i != model.eos_token_id])


def test_prompt_uses_the_chat_template_and_output_ends_at_a_line_break(tiny_models):
    model = load_prompted_model(TASK, ModelConfig(str(tiny_models / "llama"), 256, 6, 1), CPU)
    model.tokenizer.chat_template = (
        "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
        "{% if add_generation_prompt %}[assistant]{% endif %}"
    )
    prompts = InstructionPromptBuilder(model, "{sentence}", TRAIN, 1)
    assert prompts.build_prompt(TEST[1]) == (
        "[user]Sun.[assistant]Sun answer[user]Day 1.[assistant]"
    )
    assert model.decode(model.tokenizer.encode("\n one  two\nStory: three")) == "one two"


@pytest.mark.parametrize("name", ["flan", "gpt2"])
def test_prompted_model_decodes_under_constraints(tiny_models, glucose_examples, name):
    task, config = TASKS["glucose"], ModelConfig(str(tiny_models / name), 900, 24, 1)
    model = load_prompted_model(task, config, CPU)
    model.prompts = InstructionPromptBuilder(model, PROMPT, glucose_examples[1:], 1)
    example = glucose_examples[0].with_hint(Hint((("general.subject", "Someone_A waits"),)))
    queries = [to_row(example, constrained=True)]
    (row,) = decode_queries(model, queries, PredictConfig("fp32", 8, None))
    assert "Use: general.subject: Someone_A waits" in row["input"]
    assert task.relations[example.relation].description in row["input"]
    assert task.parse_output(example, row["output"])["general.subject"] == "Someone_A waits"


def test_prompt_needs_the_relation_if_there_are_several(predict_rows):
    with pytest.raises(HintingError, match=r"`prompt` lacks \{relation\}"):
        predict_rows(model="unread", prompt=PROMPT.replace("{relation}", ""))


def test_checkpoint_must_have_the_experiments_task(predict_rows, trained_models):
    with pytest.raises(HintingError, match="trained for the task glucose, but e has the task"):
        predict_rows(checkpoint=str(trained_models / "glucose"))


def test_predictions_file_answers_whole_groups(predict_rows):
    def read_file(text):
        Path("p.csv").write_text(f"id,condition,output\n{text}")
        return predict_rows(predictions="p.csv")[["id", "condition", "output"]].values.tolist()

    unhinted = "item2,,c\nitem1,,b\nitem0,,a\n"
    expected = [["item0", "unhinted", "a"], ["item1", "unhinted", "b"]]
    assert read_file(unhinted) == expected
    assert read_file(f"{unhinted}item1,own,joy") == [*expected, ["item1", "own", "joy"]]
    with pytest.raises(HintingError, match=r"p.csv \(test, own\): missing ids: item1"):
        read_file(f"{unhinted}item0,own,joy")
    with pytest.raises(HintingError, match=r"\(test, unhinted\): missing ids: item0, item1"):
        read_file("item1,own,joy")
