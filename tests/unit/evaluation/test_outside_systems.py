"""Prompted models, checkpoints and predictions files as answers to an experiment's queries."""

import shutil
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.errors import HintingError
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_rows, to_row, write_examples, write_rows
from hinting.evaluation.predict import PredictionJob, decode_queries
from hinting.evaluation.predictions import QUERY_COLUMNS, QueryGroup
from hinting.evaluation.systems import outside_systems
from hinting.evaluation.systems.conversations import ConversationBuilder, fill_template
from hinting.evaluation.systems.outside_systems import SystemPredictor
from hinting.evaluation.systems.prompt_config import PromptConfig
from hinting.evaluation.systems.prompted_model import InstructionPromptBuilder, load_prompted_model
from hinting.evaluation.systems.system_config import SystemConfig
from hinting.generation.config import PredictConfig
from hinting.generation.token_masks import TokenMasks
from hinting.modeling.config import ModelConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.pretrained import load_pretrained, load_tokenizer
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
CHAT_TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
CHAT_REPLIES = ["<think>It rains.\n</think>\nShe is wet", "Sure! Here is one:\nHe is warm", "joy"]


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

    def predict_rows(beams=1, chat=False, **options):
        configs = ModelConfig("", 256, 6, beams, chat), PredictConfig("fp32", 8, None)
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


def test_prompted_model_ignores_the_experiments_chat_setting(predict_rows, tiny_models):
    options = {"model": str(tiny_models / "gpt2"), "prompt": PROMPT}
    assert predict_rows(chat=True, **options).equals(predict_rows(**options))


def generate_reference(directory, prompts, **options):
    """Return the text of transformers' `generate` for each prompt, and whether it has no EOS."""
    hf_model, tokenizer = load_pretrained(str(directory))
    stop_ids = torch.tensor(hf_model.generation_config.eos_token_id).flatten().tolist()
    results = []
    for prompt in prompts:
        input_ids = tokenizer(prompt, return_tensors="pt").input_ids
        start = 1 if hf_model.config.is_encoder_decoder else input_ids.shape[1]
        token_ids = hf_model.generate(input_ids, **options)[0, start:].tolist()
        text_ids = list(takewhile(lambda token_id: token_id not in stop_ids, token_ids))
        results.append(
            [tokenizer.decode(text_ids, skip_special_tokens=True), text_ids == token_ids]
        )
    return results


@pytest.fixture(scope="module")
def chat_model(tiny_models, tmp_path_factory):
    """A model trained on `CHAT_REPLIES`. Only its generation config declares `<end>` as an EOS."""
    hf_model, tokenizer = load_pretrained(str(tiny_models / "llama"))
    torch.manual_seed(0)
    tokenizer.add_tokens(["<think>"])
    tokenizer.add_tokens(["</think>", "<end>"], special_tokens=True)
    tokenizer.chat_template = CHAT_TEMPLATE
    hf_model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    hf_model.generation_config.eos_token_id = [1, tokenizer.convert_tokens_to_ids("<end>")]
    texts = [
        f"[user]{fill_template(TASK, PROMPT.strip(), example)}[assistant]{reply}<end>more text"
        for example, reply in zip([*TEST[:2], HINTED], CHAT_REPLIES, strict=True)
    ]
    sequences = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
    optimizer = torch.optim.Adam(hf_model.parameters(), 0.01)
    for _ in range(100):
        optimizer.zero_grad()
        sum(hf_model(ids, labels=ids).loss for ids in sequences).backward()
        optimizer.step()
    directory = tmp_path_factory.mktemp("chat")
    hf_model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@pytest.mark.parametrize("name", ["flan", "llama"])
def test_prompted_outputs_match_transformers(predict_rows, tiny_models, name):
    rows = predict_rows(model=str(tiny_models / name), prompt=PROMPT)
    expected = generate_reference(tiny_models / name, rows["input"], max_new_tokens=6)
    assert rows[["raw_output", "hit_limit"]].values.tolist() == expected


@pytest.mark.parametrize("beams", [1, 3])
def test_prompted_model_stops_at_the_eos_of_its_generation_config(predict_rows, chat_model, beams):
    rows = predict_rows(beams, model=str(chat_model), prompt=PROMPT, max_target_tokens=30)
    options = {"num_beams": beams, "early_stopping": True} if beams > 1 else {}
    expected = generate_reference(chat_model, rows["input"], max_new_tokens=30, **options)
    raw_outputs = rows["raw_output"].str.replace("</think>", "")  # The reference skips it.
    assert list(map(list, zip(raw_outputs, rows["hit_limit"], strict=True))) == expected
    assert rows["hit_limit"].tolist() == [False] * 3


def test_prompted_predictions_have_the_answer_and_the_raw_output(predict_rows, chat_model):
    rows = predict_rows(model=str(chat_model), prompt=PROMPT, max_target_tokens=30)
    assert rows["raw_output"].tolist() == CHAT_REPLIES
    assert rows["output"].tolist() == ["She is wet", "He is warm", "joy"]
    assert rows["is_cut"].tolist() == [True, True, False]

    rows = predict_rows(model=str(chat_model), prompt=PROMPT, max_target_tokens=2)
    assert rows.loc[0, ["output", "is_cut", "hit_limit"]].tolist() == ["", True, True]


def test_prompt_uses_the_chat_template_with_a_fixed_date(tiny_models):
    model = load_prompted_model(TASK, ModelConfig(str(tiny_models / "flan"), 256, 6, 1), CPU)
    model.tokenizer.chat_template = "{{ strftime_now('%d %b %Y %H:%M') }}" + CHAT_TEMPLATE
    config = PromptConfig(prompt="{sentence}", shots=1)
    prompts = InstructionPromptBuilder(model, ConversationBuilder(TASK, config, TRAIN))
    expected = "26 Jul 2024 00:00[user]Sun.[assistant]Sun answer[user]Day 1.[assistant]"
    assert prompts.build_prompt(TEST[1]) == expected
    # As in `apply_chat_template`, the tokenizer appends no special token of its own.
    assert model.tokenizer.decode(prompts.encode_inputs([TEST[1]])[0]) == expected


def test_system_prompt_comes_first_or_is_rejected(tiny_models):
    model = load_prompted_model(TASK, ModelConfig(str(tiny_models / "gpt2"), 256, 6, 1), CPU)
    config = PromptConfig(prompt="{sentence}", system_prompt="Be brief.\n", shots=1)
    prompts = InstructionPromptBuilder(model, ConversationBuilder(TASK, config, TRAIN))
    assert prompts.build_prompt(TEST[1]) == "Be brief.\n\nSun. Sun answer\n\nDay 1."
    model.tokenizer.chat_template = CHAT_TEMPLATE
    assert prompts.build_prompt(TEST[1]).startswith("[system]Be brief.[user]Sun.[assistant]")
    for template, message in {
        "{{ raise_exception('System role not supported') }}": "chat template of .*: System role",
        "{{ messages[-1].content }}": "omits `system_prompt`",
    }.items():
        model.tokenizer.chat_template = template
        with pytest.raises(HintingError, match=message):
            prompts.build_prompt(TEST[1])


def test_prompted_model_decodes_no_token_after_a_stop_string(predict_rows, chat_model, monkeypatch):
    monkeypatch.setattr(outside_systems, "add_answer_columns", lambda row, _: row)
    rows = predict_rows(model=str(chat_model), prompt=PROMPT, max_target_tokens=30, stop=["\n"])
    assert rows["output"].tolist() == ["<think>It rains.\n", "Sure! Here is one:\n", "joy"]


@pytest.mark.parametrize("beams", [1, 3])
def test_prompted_output_ends_before_its_first_stop_string(predict_rows, chat_model, beams):
    options = {"prompt": PROMPT, "max_target_tokens": 30, "stop": ["warm", " is w"]}
    rows = predict_rows(beams, model=str(chat_model), **options)
    expected = ["<think>It rains.\n</think>\nShe", "Sure! Here is one:\nHe", "joy"]
    assert rows["raw_output"].tolist() == expected
    assert rows["output"].tolist() == ["She", "He", "joy"]


@pytest.mark.parametrize("shots", [0, 2])
def test_prompt_over_the_limit_is_rejected_instead_of_truncated(predict_rows, tiny_models, shots):
    options = {"model": str(tiny_models / "gpt2"), "prompt": PROMPT, "shots": shots}
    prompts = predict_rows(**options)["input"].tolist()
    length = len(load_tokenizer(options["model"]).encode(prompts[2]))
    assert predict_rows(**options, max_input_tokens=length)["input"].tolist() == prompts
    with pytest.raises(HintingError, match=f"of item1, has {length} tokens with shots={shots}"):
        predict_rows(**options, max_input_tokens=length - 1)


def test_line_break_ends_a_constrained_part_of_a_prompted_model(chat_model):
    model = load_prompted_model(TASK, ModelConfig(str(chat_model), 256, 6, 1), CPU)
    expected = set(model.tokenizer.encode("\n<end></s>"))
    assert len(expected) == 3
    assert expected <= set(TokenMasks(model).separator_ids.tolist())


def test_run_predictions_have_the_training_hardware_and_hit_limit(
    trained_models, paracomet_examples, tmp_path, monkeypatch
):
    monkeypatch.setattr("hinting.evaluation.predict.configure_runtime", lambda: None)
    directory = shutil.copytree(trained_models / "paracomet", tmp_path / "model")
    metadata = ModelMetadata.read(directory)
    queries = [to_row(paracomet_examples[0], constrained=value) for value in (False, True)]
    write_rows(tmp_path / "queries", queries, constrained="bool")

    def predict_columns(max_target_tokens, training, *names):
        config = replace(metadata.config, max_target_tokens=max_target_tokens)
        replace(metadata, config=config, training=metadata.training | training).write(directory)
        PredictionJob(PredictConfig("fp32", 8, 1))(
            directory, tmp_path / "queries", tmp_path / "out"
        )
        return [[row[name] for name in names] for row in read_rows(tmp_path / "out")]

    rows = predict_columns(1, {}, "hit_limit", "is_cut", "raw_output", "train_device")
    assert rows == [[True, None, None, None], [None] * 4]
    training = {"devices": ["cpu"], "thread_counts": [3]}
    rows = predict_columns(30, training, "hit_limit", "train_device", "train_threads")
    assert rows == [[False, "cpu", 3], [None, "cpu", 3]]


@pytest.mark.parametrize("name", ["flan", "gpt2"])
def test_prompted_model_decodes_under_constraints(tiny_models, glucose_examples, name):
    task, config = TASKS["glucose"], ModelConfig(str(tiny_models / name), 900, 24, 1)
    model = load_prompted_model(task, config, CPU)
    builder = ConversationBuilder(task, PromptConfig(prompt=PROMPT, shots=1), glucose_examples[1:])
    model.prompts = InstructionPromptBuilder(model, builder)
    example = glucose_examples[0].with_hint(Hint((("general.subject", "Someone_A waits"),)))
    queries = [to_row(example, constrained=True)]
    (row,) = decode_queries(model, queries, PredictConfig("fp32", 8, None))
    assert "Use: general.subject: Someone_A waits" in row["input"]
    assert task.relations[example.relation].description in row["input"]
    assert task.parse_output(example, row["output"])["general.subject"] == "Someone_A waits"


def test_prompted_model_must_be_causal(predict_rows, tiny_models):
    torch.manual_seed(0)
    config = transformers.BertConfig.from_pretrained(tiny_models / "bert", initializer_range=0.5)
    transformers.BertForMaskedLM(config).save_pretrained("masked")
    load_tokenizer(str(tiny_models / "gpt2")).save_pretrained("masked")
    with pytest.raises(HintingError, match="masked is not a causal language model"):
        predict_rows(model="masked", prompt=PROMPT)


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


def test_predictions_file_must_have_the_hints_of_the_queries(predict_rows):
    table = pd.read_parquet(ExperimentPaths("e").queries).assign(output=["a", "b", "c"])
    table.to_csv("p.csv", index=False)
    assert predict_rows(predictions="p.csv")["output"].tolist() == ["a", "b", "c"]
    table.assign(hint_texts=[[], [], ["fear"]]).to_parquet("p.parquet")
    with pytest.raises(HintingError, match=r'row 3: `hint_texts` is \["fear"\], but .* \["joy"\]'):
        predict_rows(predictions="p.parquet")
