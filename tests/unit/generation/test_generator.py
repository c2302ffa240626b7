from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch
from torch.overrides import TorchFunctionMode

from hinting.core.datatypes import Hint
from hinting.generation.batch_size import fit_batch_size, select_batch_size
from hinting.generation.beam_search import run_beam_search
from hinting.generation.config import MAX_BATCH_SIZE, DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.generation.incremental import Seq2SeqIncrementalDecoder, create_incremental_decoder
from hinting.generation.logits_processors import SamplingProcessor, SuppressTokensProcessor
from hinting.modeling.task_model import load_model
from hinting.tasks.glucose import CONNECTIVES
from tests.utils.tiny_models import CPU, load_tiny_model, train_tiny_model

UNCONSTRAINED = DecodingConfig(free=True)


@pytest.fixture(scope="module", params=["flan", "gpt2", "bart", "llama"])
def model_directory(request, tiny_models, paracomet_examples, tmp_path_factory):
    base, model_directory = tiny_models / request.param, tmp_path_factory.mktemp("trained")
    return train_tiny_model(base, "paracomet", paracomet_examples[:18], model_directory, 40, 10)


@pytest.mark.parametrize("beams", [1, 5])
def test_generator_matches_unbatched_transformers_generate(
    model_directory, paracomet_examples, beams
):
    model, expected = load_model(model_directory, CPU), []
    for source in model.prompts.encode_inputs(paracomet_examples):
        [tokens] = model.hf_model.generate(
            torch.tensor([source]),
            num_beams=beams,
            early_stopping=True,
            suppress_tokens=model.get_suppressed_token_ids(),
            pad_token_id=model.eos_token_id,
        ).tolist()
        start = 1 if model.hf_model.config.is_encoder_decoder else len(source)
        expected.append(
            model.decode([token for token in tokens[start:] if token != model.eos_token_id])
        )

    assert len(set(expected)) > 3
    for input_count in (20, 1):  # Greedy decoding of one input uses prompt lookup.
        decoding_config = replace(UNCONSTRAINED, beams=beams, batch_size=input_count * beams)
        assert (
            TextGenerator(model).generate_best_texts(paracomet_examples, decoding_config)
            == expected
        )


@pytest.mark.parametrize("beams", [1, 3])
def test_shared_cache_matches_standard_cache_on_long_outputs(tiny_models, glucose_examples, beams):
    model = load_tiny_model(tiny_models / "flan", max_target_tokens=40)
    model.hf_model.eval()
    sources = model.prompts.encode_inputs(glucose_examples[:20])
    search_arguments = SuppressTokensProcessor(model), beams, model.stop_token_ids
    with torch.inference_mode():
        expected = run_beam_search(Seq2SeqIncrementalDecoder(model, sources), *search_arguments)
        decoder = create_incremental_decoder(model, glucose_examples[:20], sources, beams)
        actual = run_beam_search(decoder, *search_arguments)
    assert max(len(hypotheses[0].tokens) for hypotheses in expected) == 40
    for actual_beams, expected_beams in zip(actual, expected, strict=True):
        assert actual_beams == [
            (tokens, pytest.approx(score, abs=1e-4)) for tokens, score in expected_beams
        ]


def test_constrained_decoding_preserves_correct_unconstrained_outputs(
    model_directory, paracomet_examples
):
    generator = TextGenerator(load_model(model_directory, CPU))
    outputs = generator.generate_best_texts(paracomet_examples[:18], UNCONSTRAINED)
    correct_examples = [
        example
        for output, example in zip(outputs, paracomet_examples, strict=False)
        if output == example.references[0]
    ]
    assert correct_examples
    assert not any("<" in output for output in outputs)
    assert generator.generate_best_texts(correct_examples, DecodingConfig()) == [
        example.references[0] for example in correct_examples
    ]


@pytest.mark.parametrize("name", ["ascii", "gpt2", "bart"])
@pytest.mark.parametrize(
    "decoding_config",
    [
        DecodingConfig(),
        DecodingConfig(top=3, beams=4),
        DecodingConfig(sample=True, top=2, temperature=5),
    ],
)
def test_constrained_decoding_enforces_hints_for_untrained_model(
    tiny_models, glucose_examples, name, decoding_config
):
    model = load_tiny_model(tiny_models / name, max_input_tokens=512, max_target_tokens=12)
    model.hf_model.eval()
    task, examples = model.task, []
    for subset in range(64):  # Each bitmask selects one subset of the six parts.
        rule = glucose_examples[7 * subset]
        parts = [part for index, part in enumerate(task.parts) if subset >> index & 1]
        hint = Hint.from_assertion(task.parse_reference(rule), parts) if parts else None
        examples.append(rule.with_hint(hint))

    for example, outputs in zip(
        examples, TextGenerator(model).generate(examples, decoding_config), strict=True
    ):
        assert 1 <= len({text for text, *_ in outputs}) == len(outputs) <= decoding_config.top
        for text, parts, score, _ in outputs:
            assert parts == task.parse_output(example, text)
            assert parts.items() >= set(example.hint.parts if example.hint else ())
            connectives = {parts["specific.relation"], parts["general.relation"]}
            assert connectives == {CONNECTIVES[example.relation]}
            assert -100 < score < 0


def test_generator_score_equals_mean_log_probability(trained_models, glucose_examples):
    model, reference = (load_model(trained_models / "glucose", CPU) for _ in range(2))
    example = glucose_examples[0].with_hint(
        Hint.from_assertion(model.task.parse_reference(glucose_examples[0]), model.task.parts)
    )
    [[(text, _, score, _)]] = TextGenerator(model).generate([example], DecodingConfig())
    source, target = (
        torch.tensor([model.tokenizer.encode(string)])
        for string in (model.prompts.build_prompt(example), text)
    )
    assert text == example.references[0]
    assert score == pytest.approx(-reference.hf_model(source, labels=target).loss.item(), abs=1e-4)


@pytest.mark.parametrize(("temperature", "weights"), [(1, [0.6, 0.3, 0.1]), (0.5, [36, 9, 1])])
def test_sampling_processor_matches_token_distribution(tiny_models, temperature, weights):
    model, sample_count = load_tiny_model(tiny_models / "t5"), 3000
    log_probs = torch.full((sample_count, 928), -torch.inf)
    log_probs[:, [0, 5, 6, 7]] = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()  # 0 is the pad token.
    processor = SamplingProcessor(
        SuppressTokensProcessor(model), list(map(Random, range(sample_count))), temperature
    )
    counts = Counter(processor.process_logits(log_probs).argmax(1).tolist())
    assert [counts[token] / sample_count for token in (5, 6, 7)] == pytest.approx(
        [weight / sum(weights) for weight in weights], abs=0.025
    )
    assert set(counts) == {5, 6, 7}


@pytest.mark.parametrize(
    ("hint_text", "expected"),
    [("a * b", "a * b"), ("a >Motivates> b", "a >Motivates> b"), ("a ** b", "a b")],
)
def test_constrained_decoding_preserves_unambiguous_reserved_characters(
    trained_models, glucose_examples, hint_text, expected
):
    model = load_model(trained_models / "glucose", CPU)
    example = glucose_examples[0].with_hint(Hint((("specific.object", hint_text),)))
    [output] = TextGenerator(model).generate_best_texts([example], DecodingConfig())
    assert model.task.parse_output(example, output)["specific.object"] == expected


def test_beam_search_reads_no_scalar_for_a_hypothesis(model_directory, paracomet_examples):
    """On a GPU each scalar read would synchronize, so their number must not grow with the batch."""
    model, counts = load_model(model_directory, CPU), Counter()

    class ReadCounter(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            counts[function.__name__] += 1
            return function(*args, **kwargs or {})

    with ReadCounter():
        TextGenerator(model).generate(paracomet_examples, replace(UNCONSTRAINED, beams=5))
    step_count = counts["log_softmax"]
    assert counts["cpu"] == step_count <= 10 < len(paracomet_examples)
    assert (
        sum(counts[name] for name in ("item", "tolist", "__int__", "__float__")) <= 4 * step_count
    )


@pytest.mark.parametrize(
    ("name", "overrides", "num_beams", "kv_size", "prompt_size"),
    [
        ("t5", {}, 1, 32 * (2 * 256 + 64), 0),
        ("t5", {"d_kv": 16}, 4, 64 * (2 * 64 + 64), 0),
        ("gpt2", {}, 4, 32 * 2 * 320, 16 * 32 * 64),
        ("llama", {"num_key_value_heads": 1}, 1, 8 * 2 * 320, 16 * 32 * 256),
    ],
)
def test_fit_batch_size_scales_with_memory(
    tiny_models, name, overrides, num_beams, kv_size, prompt_size
):
    model = load_tiny_model(tiny_models / name)
    model.hf_model.config.update(overrides)
    row_bytes = 4 * (2 * 2 * kv_size + prompt_size + 4 * model.hf_model.config.vocab_size)
    memory_sizes = 1, model.hf_model.get_memory_footprint() + 200 * row_bytes, 2**40
    sizes = [fit_batch_size(model, memory_bytes, num_beams) for memory_bytes in memory_sizes]
    assert sizes == [1, 100, MAX_BATCH_SIZE]
    assert select_batch_size(model) == DecodingConfig().batch_size
