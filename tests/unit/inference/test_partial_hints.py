import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import hinting
from hinting import HintingError
from hinting.cli import app

STORY = "Ana woke up late. She missed the bus."
RELATIONS = {"glucose": "event_after", "paracomet": "xWant"}
WORDS = st.sampled_from(["bus", "Zoë", "the", "calls her", "李明", "don't", "3.50", "🐶x", "ﬁne"])
PHRASES = WORDS | st.text("abcXYZ019é-", min_size=1, max_size=8)
OPTIONS = st.sampled_from([{}, {"top": 2}, {"sample": True, "top": 2, "temperature": 3.0}])


@pytest.fixture(scope="module")
def models(trained_models):
    return {name: hinting.load(trained_models / name, "fp32") for name in RELATIONS}


@pytest.mark.parametrize("name", RELATIONS)
@settings(max_examples=30)
@given(
    prefix=st.none() | PHRASES,
    keywords=st.lists(PHRASES, max_size=3),
    options=OPTIONS,
    data=st.data(),
)
def test_every_answer_has_its_prefix_and_keywords(models, name, prefix, keywords, options, data):
    model = models[name]
    part = data.draw(st.sampled_from(model.validator.task.generated_parts))
    hints = {"prefix": {part: prefix} if prefix else None, "keywords": {part: keywords}}
    start = rf"{re.escape(prefix)}(?!\w)" if prefix else ""
    pattern = start + "".join(rf".*(?<!\w){re.escape(word)}(?!\w)" for word in keywords)
    answers = model.infer(STORY, 2, RELATIONS[name], **hints, **options)
    assert answers
    for answer in answers:
        assert re.match(pattern, answer[part])
        assert answer[part] != prefix or keywords
        assert answer[part] in answer.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prefix": {"subject": "Ana"}}, "must be for object, got 'subject'"),
        ({"prefix": {"object": "to"}, "hint": {"object": "x"}}, "object has a hint"),
        ({"prefix": {"object": "a > b"}}, "cannot contain"),
        ({"prefix": {"object": " "}}, "the prefix for object is empty"),
        ({"prefix": "to"}, "prefix must be of type Mapping"),
        ({"keywords": {"object": "bus"}}, "must be of type list or tuple"),
        ({"keywords": {"object": ["a"] * 9}}, "9 entries, and the limit is 8"),
        ({"keywords": {"object": ["bus"]}, "free": True}, "`free` cannot be combined"),
    ],
)
def test_infer_rejects_invalid_partial_hints(models, arguments, message):
    with pytest.raises(HintingError, match=message):
        models["paracomet"].infer(STORY, 2, "xWant", **arguments)


def test_command_and_input_files_match_the_library(models, trained_models, tmp_path, monkeypatch):
    monkeypatch.setattr("hinting.modeling.device.configure_runtime", lambda: None)
    hints = {"prefix": {"object": "to"}, "keywords": {"object": ["boss", "her car"]}}
    [expected] = models["paracomet"].infer(STORY, 2, "xWant", **hints)
    question = {"story": STORY, "sentence": 2, "relation": "xWant"}
    (tmp_path / "a.jsonl").write_text(json.dumps(question | hints))
    (tmp_path / "a.csv").write_text(
        "story,sentence,relation,prefix.object,keywords.object\n"
        f'{STORY},2,xWant,to,"boss, her car"\n'
    )
    flags = [f"--{name}={value}" for name, value in question.items()]
    for arguments in (
        [*flags, "--prefix=object=to", "--keywords=object=boss,her car"],
        [f"--input={tmp_path}/a.jsonl"],
        [f"--input={tmp_path}/a.csv"],
    ):
        argv = [
            "infer",
            str(trained_models / "paracomet"),
            "--precision=fp32",
            "--json",
            *arguments,
        ]
        assert json.loads(CliRunner().invoke(app, argv).stdout) == [expected.as_dict()]
