"""Tests of the inference API, on models trained for a few steps."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import hinting
from hinting import HintingError, Question
from hinting.core.datatypes import Example, Hint, Story
from hinting.data.io.parquet import read_rows, to_row, write_rows
from hinting.evaluation.predict import PredictionJob
from hinting.generation.config import PredictConfig
from hinting.inference.inputs import QuestionValidator, split_story
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.task_model import load_model
from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import CPU

SENTENCES = ["Ana woke up late.", "She missed the bus.", "She walked to work."]
STORY = " ".join(SENTENCES)
QUESTION_FLAGS = ["--story", STORY, "--sentence", "2", "--relation", "event_after"]


def test_infer_accepts_equivalent_argument_forms(model):
    [answer] = model.infer(STORY, 2, 6)
    assert list(answer.parts) == list(model.parts)
    assert answer["general.relation"] == "Causes/Enables"
    for sentence, relation in ((SENTENCES[1], "6"), ("2", "Event after")):
        assert model.infer(SENTENCES, sentence, relation) == [answer]


def test_answer_includes_target_sentence(model, run_infer):
    [answer] = model.infer("Ana woke up late\nShe missed the bus\nShe walked", 2, 6)
    assert (answer.sentence, answer.sentence_text) == (2, "She missed the bus")
    assert run_infer(*QUESTION_FLAGS).splitlines()[0] == "sentence 2: She missed the bus."
    [record] = json.loads(run_infer(*QUESTION_FLAGS, "--json"))
    assert (record["sentence"], record["sentence_text"]) == (2, SENTENCES[1])
    edges = model.graph(SENTENCES, relations=[6]).edges(data=True)
    assert {(edge["sentence"], edge["sentence_text"]) for *_, edge in edges} == {
        *enumerate(SENTENCES, 1)
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: hinting.load(None), "model must be of type"),
        (lambda model: model.infer_batch([(STORY, 2, 6)]), "question 1: .* of type Question"),
        (lambda model: model.graph(STORY, depth="2"), "depth must be of type int"),
        (lambda model: model.graph(STORY, relations="10"), "relations must be a list"),
    ],
)
def test_library_rejects_arguments_of_the_wrong_type(model, call, message):
    with pytest.raises(HintingError, match=message):
        call(model)


def test_library_preserves_global_state(trained_models):
    program = f"""
import os, random, torch, transformers, hinting
from transformers import logging
def get_state():
    return (
        logging.get_verbosity(), logging.is_progress_bar_enabled(), random.getstate(),
        torch.get_rng_state().tolist(), torch.is_grad_enabled(), os.environ.get("OMP_WAIT_POLICY"),
    )
before = get_state()
hinting.load("glucose").infer({STORY!r}, 2, 6, sample=True)
print("unchanged:", get_state() == before)
"""
    assert "unchanged: True" in TemporaryProject(trained_models).run(sys.executable, "-c", program)


@pytest.mark.parametrize("position", [None, "start"])
def test_prediction_job_hint_position_matches_library(
    trained_models, paracomet_examples, tmp_path, monkeypatch, position
):
    directory = shutil.copytree(trained_models / "paracomet", tmp_path / "model")
    model_metadata = ModelMetadata.read(directory)
    training = model_metadata.training | {"hint_position": position}
    replace(model_metadata, training=training).write(directory)
    query = paracomet_examples[0].with_hint(Hint((("object", "tea"),), position="target"))
    write_rows(tmp_path / "queries", [to_row(query, constrained=False)], constrained="bool")
    monkeypatch.setattr("hinting.evaluation.predict.configure_runtime", lambda: None)
    PredictionJob(PredictConfig("fp32", 8, 1))(directory, tmp_path / "queries", tmp_path / "out")

    question = Question(
        query.story.sentences, query.sentence_index + 1, query.relation, {"object": "tea"}
    )
    [row] = read_rows(tmp_path / "out")
    assert row["input"] == hinting.load(directory).format_prompt(question)
    assert row["input"].startswith("hint:") == (position == "start")


def test_resolve_relation_distinguishes_similar_custom_names(trained_models):
    model_metadata = ModelMetadata.read(trained_models / "glucose")
    training = model_metadata.training | {"relations": ["is a", "is_a", "v1", "v1.0"]}
    validator = QuestionValidator(ModelMetadata("assertions", model_metadata.config, training))
    actual = [validator.resolve_relation(name) for name in training["relations"]]
    assert actual == training["relations"]
    assert validator.resolve_relation("V1") == "v1"
    with pytest.raises(HintingError, match="could be any of is a, is_a"):
        validator.resolve_relation("Is-A")


def test_infer_returns_distinct_answers_sorted_by_score(model):
    answers = model.infer(STORY, 2, 6, top=4)
    assert len({answer.text for answer in answers}) == 4
    scores = [answer.score for answer in answers]
    assert scores == sorted(scores, reverse=True)


def test_sampling_depends_on_seed_and_not_on_batch(model):
    def sample_texts(questions, seed):
        answers = model.infer_batch(questions, sample=True, top=3, seed=seed)[-1]
        return [answer.text for answer in answers]

    question, other_question = Question(STORY, 2, 6), Question(STORY, 1, 2)
    assert (
        sample_texts([question], 5)
        == sample_texts([other_question, question], 5)
        != sample_texts([question], 6)
    )


def test_infer_batch_preserves_order_and_shows_progress(trained_models, capsys):
    model = hinting.load(trained_models / "paracomet")
    stories = [f"Day {day} began{' early' * (day % 7)}." for day in range(1000)]
    answers = model.infer_batch(Question(story, 1, "xWant") for story in stories)
    assert [answer["subject"] for (answer,) in answers] == stories
    assert "1000/1000" in capsys.readouterr().err
    assert model.infer_batch([]) == []


def test_infer_is_thread_safe(model):
    def infer_texts(relation):
        return [answer.text for answer in model.infer(STORY, 2, relation, top=2)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(infer_texts, range(1, 5))) == list(map(infer_texts, range(1, 5)))


def test_prompt_crops_long_story_to_renumbered_window(trained_models):
    story = " ".join(f"On day {day} it rained." for day in range(1, 61))
    question = Question(story, 55, "xWant", {"object": "to stay dry"})
    assert hinting.load(trained_models / "paracomet").format_prompt(question) == (
        " ".join(f"On day {day} it rained." for day in range(53, 58))
        + " <|sent2|> <|xWant|> hint: (<|obj|> to stay dry) <|sep|>"
    )


def test_split_story_is_consistent_across_chunks():
    sentences = (
        "Dr. Okafor paid $3.50 at 9 a.m. on Main St.",
        '"Keep it! Really." she said.',
        *SENTENCES,
    )
    assert split_story(" ".join(sentences * 100)) == split_story(" ".join(sentences)) * 100
    assert split_story("word " * 1000 + "ends. Next one.")[1:] == ("Next one.",)


@pytest.mark.parametrize(
    "text",
    [
        "a * b ** c >Causes> d hint: <|subj|> </s>",
        "Zoë’s “café” 🐶 {x}",
        "李明 meets Łukasz",
        "＊ ＞a＞",
    ],
)
def test_infer_escapes_reserved_syntax_and_preserves_hint_text(model, text):
    question = Question([text, f"Then {text}", text], 2, 7, {"specific.subject": text})
    [[answer]] = model.infer_batch([question])
    tokenizer = model._generator.model.tokenizer
    decoded_prompt = tokenizer.decode(tokenizer.encode(model.format_prompt(question)))

    assert answer["specific.subject"] == text
    markers = ("*", "hint:", "<|subj|>", "</s>", "<unk>")
    assert [decoded_prompt.count(marker) for marker in markers] == [2, 1, 1, 1, 0]
    assert "<unk>" not in answer.text


@pytest.mark.parametrize("names", ["Zoë met Zoe", "李明 and 王芳 met Søren", "Zoe\u0308 met Ñu"])
def test_oov_names_survive_tokenizer_round_trip(trained_models, names):
    model = load_model(trained_models / "glucose", CPU)
    rule = f"{names} >Causes> {names} ** a >Causes> b"
    example = Example("", Story("", (f"{names}.",)), 0, "7", (rule,))
    [target] = model.encode_target_texts([model.prompts.build_target(example)])
    assert model.tokenizer.unk_token_id in model.tokenizer.encode(names)
    assert (
        model.prompts.get_oov_mapper(example).restore_oov_words(model.decode(target[:-1])) == rule
    )
    hinted_example = replace(example, hint=Hint((("general.object", "Chloë"),)))
    assert model.prompts.get_oov_mapper(hinted_example).restore_oov_words("Chloe") == "Chloë"


@settings(max_examples=25)
@given(story=st.text(max_size=30), hint=st.text(max_size=20), part_index=st.integers(0, 5))
def test_infer_answers_or_raises_hinting_error_for_arbitrary_text(model, story, hint, part_index):
    try:
        [answer] = model.infer(story, 1, 3, {model.parts[part_index]: hint})
    except HintingError:
        return
    assert all(answer.parts.values())
    assert list(answer.parts) == list(model.parts)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sentence": 0}, r"sentences 1 to 3: \(1\) Ana woke up late. \(2\)"),
        ({"sentence": -1}, "sentences 1 to 3"),
        ({"relation": 11}, r"choose from event_before \(1\), .* attribute_after \(10\)"),
        ({"hint": {"subject": "x"}}, "choose from specific.subject, specific.relation"),
        ({"hint": {"general.relation": "Motivates"}}, "can only be Causes/Enables"),
        ({"hint": {"general.object": " ** "}}, "only the reserved characters"),
        ({"hint": {"general.object": "x" * 1001}}, "1,001 characters, and the limit is 1,000"),
        ({"story": "A b. " * 10**6}, "5,000,000 characters, and the limit is 100,000"),
        ({"story": " "}, "the story is empty"),
        ({"story": None}, "must be text, or a list"),
        ({"story": ["One.", "word " * 400]}, "max_input_tokens is 256"),
        ({"batch_size": 10**6}, "from 1 to 16384"),
        ({"top": 3, "beams": 2}, "got beams=2, top=3"),
        ({"temperature": 0.5}, "needs `sample`"),
        ({"hint": "general.object=x"}, "hint must be of type Mapping or None"),
        ({"top": None}, "top must be of type Integral, got None"),
        ({"sample": True, "temperature": "1"}, "temperature must be of type Real"),
        ({"free": "false"}, "free must be of type bool"),
        ({"sentence": True}, "sentence must be of type"),
        ({"relation": "\ud800"}, "there is no relation"),
    ],
)
def test_infer_error_describes_valid_values(model, overrides, message):
    with pytest.raises(HintingError, match=message):
        model.infer(**{"story": STORY, "sentence": 2, "relation": 6} | overrides)


def test_load_rejects_pickled_weights_and_remote_code(trained_models, tmp_path):
    directory = shutil.copytree(trained_models / "paracomet", tmp_path / "pickled")
    hf_model = transformers.AutoModelForCausalLM.from_pretrained(trained_models / "paracomet")
    torch.save(hf_model.state_dict(), directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()
    with pytest.raises(HintingError, match="safetensors"):
        hinting.load(directory)

    directory = shutil.copytree(trained_models / "paracomet", tmp_path / "remote_code")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(HintingError, match="custom code"):
        hinting.load(directory)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["glucose", "paracomet"])
def test_model_card_code_examples_run(trained_models, capsys, name):
    card = (trained_models / name / "README.md").read_text(encoding="utf-8")
    blocks = [block.partition("```")[0] for block in card.split("```python")[1:]]
    assert len(blocks) == 2
    for block in blocks:
        exec(block, {"MODEL_DIRECTORY": str(trained_models / name)})
    assert capsys.readouterr().out.strip()
