import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from typer.testing import CliRunner

import hinting
from hinting import HintingError
from hinting.cli import app
from hinting.core.params import ParamsFile
from hinting.verification.linear_head import LinearHead
from hinting.verification.pair_encoder import PairEncoder
from hinting.verification.verifier import DEFAULT_DIRECTORY
from tests.utils.tiny_models import ROOT, build_tiny_variant

SENTENCES = ["Ana woke up late.", "She missed the bus."]
STORY = " ".join(SENTENCES)
PAIRS = [(STORY, "Ana is late."), ("Hi.", "Zoë naps"), (STORY * 9, "Ana walks to her office.")]


@pytest.fixture
def run_command(verifier_directory, monkeypatch):
    monkeypatch.setattr("hinting.modeling.device.configure_runtime", lambda: None)

    def run_command(*arguments):
        argv = [*map(str, arguments), f"--verifier={verifier_directory}"]
        return CliRunner().invoke(app, argv, catch_exceptions=False).stdout

    return run_command


@pytest.mark.parametrize(
    ("model_type", "auto_class", "options"),
    [
        ("deberta-v2", None, None),
        ("deberta", "AutoModel", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
        ("bert", "AutoModelForMaskedLM", {}),  # It has no pooler.
    ],
)
def test_encoder_matches_unbatched_transformers(
    verifier_directory, tiny_models, tmp_path, model_type, auto_class, options
):
    name = str(verifier_directory / "encoder")
    if auto_class:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        auto_class = getattr(transformers, auto_class)
        name = build_tiny_variant(tiny_models, tmp_path, model_type, auto_class, **options)
        tokenizer.save_pretrained(name)
    hf_model = transformers.AutoModel.from_pretrained(name)
    tokenizer, encoder = transformers.AutoTokenizer.from_pretrained(name), PairEncoder(name)
    for pair, batched in zip(PAIRS, encoder.encode_pairs(PAIRS), strict=True):
        inputs = tokenizer(*pair, return_tensors="pt")
        *_, before_last, last = hf_model(**inputs, output_hidden_states=True).hidden_states
        span = slice(-1 - len(tokenizer.tokenize(pair[1])), -1)
        expected = torch.cat([last[0, 0], before_last[0, span].mean(0), last[0, span].mean(0)])
        for actual in (batched, encoder.encode_pairs([pair])[0]):
            torch.testing.assert_close(torch.from_numpy(actual), expected, atol=1e-3, rtol=0)


def test_verifier_gives_one_result_in_a_batch_alone_and_in_threads(verifier):
    expected = [verifier.verify(*pair) for pair in PAIRS]
    assert len(set(expected)) == 3
    assert all(0 < value < 1 for value in expected)
    assert verifier.verify_batch(PAIRS * 2) == pytest.approx(expected * 2, abs=1e-4)
    assert verifier.verify(SENTENCES, " Ana  is\nlate.") == expected[0]
    assert verifier.verify_batch([]) == []
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: verifier.verify(*pair), PAIRS * 5)) == expected * 5


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((" ", "a"), "pair 2: the story is empty"),
        (("a", "\ud800"), "pair 2: the statement is empty"),
        ((None, "a"), "a story must be text"),
        (("a", 1), "a statement must be text"),
        ("ab", "expected a story and a statement"),
        (("a" * 10**7, "a"), "10,000,001 characters, and the verifier's limit is 10,000"),
        (("李" * 200, "a"), r"pair 2: .* take 6\d\d tokens, and the verifier's limit is 512"),
    ],
)
def test_verify_batch_rejects_invalid_pairs(verifier, pair, message):
    with pytest.raises(HintingError, match=message):
        verifier.verify_batch([PAIRS[0], pair])


def test_load_verifier_rejects_invalid_directories(verifier_directory, tiny_models, tmp_path):
    with pytest.raises(HintingError, match=r"it has no verifier\.json"):
        hinting.load_verifier(tmp_path)
    for encoder, message in (
        (verifier_directory / "encoder", "has 1 weights, but .* gives 48 features"),
        (tiny_models / "t5", "not a BERT-like encoder"),
    ):
        LinearHead(str(encoder), 0, [1]).write_file(tmp_path)
        with pytest.raises(HintingError, match=message):
            hinting.load_verifier(tmp_path)
    (tmp_path / "verifier.json").write_text('{"format": 2}')
    with pytest.raises(HintingError, match="its format is 2, not 1"):
        hinting.load_verifier(tmp_path)


def test_verify_command_matches_the_library(verifier, run_command, tmp_path):
    value = verifier.verify(*PAIRS[0])
    flags = "verify", "--story", json.dumps(SENTENCES), "--statement", PAIRS[0][1]
    assert run_command(*flags) == f"{value:.2f}  Ana is late.\n"
    expected = {"story": STORY, "statement": "Ana is late.", "plausibility": round(value, 4)}
    assert json.loads(run_command(*flags, "--json")) == expected
    (tmp_path / "a.csv").write_text(
        f"id,Story,statement\n007,{STORY},Ana is late.\n8,{'李' * 200},a\n"
    )
    with pytest.raises(HintingError, match=r"a\.csv, \w+ 3: the story and the statement take"):
        run_command("verify", "--input", tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text(f"id,Story,statement\n007,{STORY},Ana is late.\n")
    output = run_command("verify", "--input", tmp_path / "a.csv", "--json")
    assert json.loads(output) == {"id": "007"} | expected


def test_answers_carry_their_plausibility_and_are_filtered_by_it(
    trained_models, verifier, run_command
):
    model = hinting.load(trained_models / "glucose", "fp32", verifier)
    answers = model.infer(STORY, 2, 6, top=3, sample=True)
    values = [answer.plausibility for answer in answers]
    expected = [verifier.verify(STORY, answer.statement) for answer in answers]
    assert values == pytest.approx(expected, abs=1e-4)
    filtered = model.infer(STORY, 2, 6, top=3, sample=True, min_plausibility=max(values))
    assert filtered == [answers[values.index(max(values))]]
    assert model.infer(STORY, 2, 6, min_plausibility=1) == []

    flags = "--story", STORY, "--sentence=2", "--relation=6", "--top=3", "--sample", "--json"
    output = run_command("infer", trained_models / "glucose", "--precision=fp32", *flags)
    assert json.loads(output) == [answer.as_dict() for answer in answers]
    with pytest.raises(HintingError, match="min_plausibility needs a verifier"):
        model.with_verifier(None).infer(STORY, 2, 6, min_plausibility=0.5)


def test_answers_are_verified_in_a_window_that_fits(trained_models, verifier):
    model = hinting.load(trained_models / "paracomet", "fp32", verifier)
    [answer] = model.infer([SENTENCES[1], "李" * 200], 1, "xWant")
    assert answer.plausibility == verifier.verify(SENTENCES[1], answer.statement)


def test_default_head_belongs_to_the_verifier_profile():
    head = LinearHead.from_directory(DEFAULT_DIRECTORY)
    assert head.encoder == ParamsFile(ROOT / "profiles/verifier.yaml").get("verifiers.nli.encoder")
    assert len(head.weights) == 3 * 768
