import csv
import json
import shutil
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from hinting import HintingError, Question
from hinting.cli import app
from hinting.core.datatypes import Hint
from hinting.data.io.parquet import to_row, write_rows
from hinting.data.readers.glucose import read_glucose
from hinting.generation.generator import TextGenerator
from hinting.inference.input_files import parse_hint_arguments
from tests.unit.inference.test_model import QUESTION_FLAGS, SENTENCES, STORY
from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import SAMPLE


def test_infer_command_prints_finished_answers_before_an_interrupt(
    trained_models, tmp_path, monkeypatch
):
    rows = (f"Day {index} began{' early' * (index % 3)}.,1,xWant\n" for index in range(10))
    (tmp_path / "a.csv").write_text("story,sentence,relation\n" + "".join(rows))
    original_generate, calls = TextGenerator.generate, []

    def interrupt_third_batch(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return original_generate(*arguments)

    monkeypatch.setattr("hinting.modeling.device.configure_runtime", lambda: None)
    monkeypatch.setattr(TextGenerator, "generate", interrupt_third_batch)
    options = ["--input", str(tmp_path / "a.csv"), "--json", "--batch-size=3"]
    result = CliRunner().invoke(app, ["infer", str(trained_models / "paracomet"), *options])
    days = [json.loads(line)[0]["subject"].split()[1] for line in result.stdout.splitlines()]
    assert (days, result.exit_code) == (list("012345"), 130)


@given(st.lists(st.text()))
def test_parse_hint_arguments_handles_arbitrary_text(pairs):
    try:
        hint = parse_hint_arguments(pairs)
    except HintingError:
        return
    assert [pair.partition("=")[2] for pair in pairs] == list(hint.values())


@pytest.mark.parametrize("options", [{}, {"free": True}, {"top": 2}])
def test_infer_command_matches_library(model, run_infer, options):
    flags = [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()
    ]
    output = run_infer(
        *QUESTION_FLAGS, "--hint", "specific.object=x = y", "--json", "--show-prompt", *flags
    )
    question = Question(STORY, 2, 6, {"specific.object": "x = y"})
    [answers] = model.infer_batch([question], **options)
    prompt_field = {"prompt": model.format_prompt(question)}
    assert json.loads(output) == [
        dict.fromkeys(model.parts) | answer.as_dict() | prompt_field for answer in answers
    ]


def test_infer_command_reads_csv_and_jsonl_input(model, run_infer, tmp_path):
    hint = {"specific.object": "NA"}
    rows = [
        (STORY, 2, 6, "NA"),
        ("None", 1, "emotion_after", ""),
        (json.dumps(SENTENCES), 3, 1, ""),
    ]
    with (tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        header = ("Story", "SENTENCE", "relation", "hint.specific.object")
        csv.writer(file, delimiter=";").writerows([header, *rows])
    questions = [Question(STORY, 2, 6, hint), Question("None", 1, 7), Question(SENTENCES, 3, 1)]
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps(vars(question)) + "\n" for question in questions)
    )

    expected = [
        [answer.as_dict() for answer in answers] for answers in model.infer_batch(questions)
    ]
    for name in ("a.csv", "a.jsonl"):
        output = run_infer("--input", tmp_path / name, "--json")
        assert list(map(json.loads, output.splitlines())) == expected
    (tmp_path / "a.jsonl").write_text(json.dumps({"story": "Hi.", "sentence": 2, "relation": 1}))
    with pytest.raises(HintingError, match=r"a\.jsonl, line 1: `sentence` is 2"):
        run_infer("--input", tmp_path / "a.jsonl")
    (tmp_path / "a.jsonl").write_text(json.dumps(vars(questions[1]) | hint))
    with pytest.raises(HintingError, match=r"rename it to `hint\.specific\.object`"):
        run_infer("--input", tmp_path / "a.jsonl")


def test_infer_command_reads_the_output_of_inspect(model, run_infer, tmp_path):
    listing = CliRunner().invoke(app, ["inspect", "glucose", str(SAMPLE / "glucose_test.csv")])
    (tmp_path / "items.jsonl").write_text("\n".join(listing.stdout.splitlines()[:3]))
    lines = run_infer("--input", tmp_path / "items.jsonl", "--json").splitlines()
    items = read_glucose(SAMPLE / "glucose_test.csv").records[:3]
    for item, [answer] in zip(items, map(json.loads, lines), strict=True):
        [expected] = model.infer(item.story.sentences, item.sentence_index + 1, item.relation)
        assert (answer["id"], answer["sentence_text"]) == (item.id, item.sentence)
        assert answer["text"] == expected.text


def test_infer_command_reads_the_pipelines_parquet(run_infer, glucose_examples, tmp_path):
    example, hint = glucose_examples[0], Hint((("general.object", "Someone_A naps"),))
    write_rows(tmp_path / "a.parquet", [to_row(example), to_row(example.with_hint(hint))])
    lines = run_infer("--input", tmp_path / "a.parquet", "--json", "--show-prompt").splitlines()
    [unhinted], [hinted] = map(json.loads, lines)
    assert f"*{example.sentence}*" in unhinted["prompt"]
    assert "hint:" not in unhinted["prompt"]
    assert hinted["general.object"] == "Someone_A naps"
    write_rows(tmp_path / "a.parquet", [to_row(example.with_hint(replace(hint, rewording="syn")))])
    with pytest.raises(HintingError, match="row 1: `hint_rewording` is 'syn'"):
        run_infer("--input", tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "arguments", [["--help"], ["infer", "glucose", *QUESTION_FLAGS[:-1], "eleven"]]
)
def test_cli_help_and_validation_errors_do_not_import_torch(trained_models, arguments):
    command = (sys.executable, "-X", "importtime", "-m", "hinting", *arguments)
    output = TemporaryProject(trained_models).run(*command, ok=len(arguments) == 1)
    assert " typer\n" in output
    assert " torch\n" not in output
    assert "Traceback" not in output


def test_infer_command_loads_hub_id(trained_models, tmp_path, model):
    repository = tmp_path / "models--someone--hinted"
    shutil.copytree(trained_models / "glucose", repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)

    def run_with_hub_cache(name, ok):
        command = ("hinting", "infer", name, *QUESTION_FLAGS, "--precision=fp32")
        return TemporaryProject(tmp_path).run(*command, ok=ok, HF_HUB_CACHE=tmp_path)

    assert model.infer(STORY, 2, 6)[0].text in run_with_hub_cache("someone/hinted", ok=True)
    assert "neither a directory nor a hub model" in run_with_hub_cache("someone/else", ok=False)
