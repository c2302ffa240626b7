from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chisquare

from hinting.core.datatypes import Hint, Story
from hinting.core.paths import Run
from hinting.hints.selectors import VARIANTS, generate_hinted_epochs, warn_of_unmatched_parts
from hinting.hints.transforms import WordSubstituter, keep_keywords
from hinting.tasks.registry import TASKS
from tests.utils.tiny_models import HINT_CONFIG

STORY = Story("s", ("Rose woke up happy.", "Her friend Mark bought a car.", "Rose won the game."))


@pytest.fixture(scope="module")
def substituter(wordnet):
    return WordSubstituter(wordnet)


@pytest.fixture(scope="module")
def sample_epoch(substituter, glucose_examples, paracomet_examples):
    def sample_epoch(
        task="glucose", variant="hint", seed=0, epoch=1, epochs=None, size=None, **overrides
    ):
        examples = (glucose_examples if task == "glucose" else paracomet_examples)[:size]
        hint_config, run = replace(HINT_CONFIG, **overrides), Run("experiment", variant, seed)
        sampled = generate_hinted_epochs(
            TASKS[task], examples, run, hint_config, substituter, epochs or epoch
        )
        return [example for epoch_number, example in sampled if epoch_number == epoch]

    return sample_epoch


@given(
    st.sampled_from(["glucose", "paracomet"]),
    st.sampled_from(list(VARIANTS)),
    st.integers(0, 2**32),
)
def test_hint_is_proper_subset_of_parts_and_preserves_target(sample_epoch, task, variant, seed):
    unhinted_examples = sample_epoch(task, "none", seed, size=20)
    for example, unhinted in zip(
        sample_epoch(task, variant, seed, size=20, p=1), unhinted_examples, strict=True
    ):
        assert example.with_hint(None) == unhinted
        assert TASKS[task].format_target(example) == TASKS[task].format_target(unhinted)
        if variant != "none":
            names = [name for name, _ in example.hint.parts]
            assert 1 <= len(names) < len(TASKS[task].parts)
            assert names == [name for name in TASKS[task].parts if name in names]


@pytest.mark.parametrize("p", [0, 0.1, 0.3, 0.5, 0.9, 1])
def test_hint_rate_matches_p(sample_epoch, p):
    hinted = [
        example.hint is not None for seed in range(10) for example in sample_epoch(seed=seed, p=p)
    ]
    assert binomtest(sum(hinted), len(hinted), p).pvalue > 0.001


def test_hint_sizes_and_parts_are_uniform(sample_epoch):
    hints = [example.hint for seed in range(10) for example in sample_epoch(seed=seed, p=1)]
    sizes = Counter(len(hint.parts) for hint in hints)
    parts = Counter(name for hint in hints for name, _ in hint.parts)
    assert (len(sizes), len(parts)) == (5, 6)
    assert chisquare(list(sizes.values())).pvalue > 0.001
    assert chisquare(list(parts.values())).pvalue > 0.001


def test_hints_are_resampled_each_epoch(sample_epoch):
    first_hints, second_hints = (
        {example.id: example.hint for example in sample_epoch(epoch=epoch, p=1)} for epoch in (1, 2)
    )
    assert sum(
        first_hints[example_id] == second_hints[example_id] for example_id in first_hints
    ) < 0.1 * len(first_hints)
    assert sample_epoch(epoch=2) == sample_epoch(epoch=2)


def test_unhinted_variant_ignores_hint_config(sample_epoch):
    ablations = {"position": "start", "parts": ["object"], "keywords": 1, "final_p": 0}
    assert sample_epoch(variant="none", p=0.1, swap_p=0) == sample_epoch(
        variant="none", p=0.9, **ablations
    )


@pytest.mark.parametrize("variant", ["hint_syn", "hint_ant", "hint_syn_ant"])
def test_hinted_variants_sample_identical_parts(sample_epoch, variant):
    substitution_types = set()
    for baseline, example in zip(sample_epoch(), sample_epoch(variant=variant), strict=True):
        if example != baseline:
            assert dict(example.hint.parts).keys() == dict(baseline.hint.parts).keys()
            assert example.hint.parts != baseline.hint.parts
            substitution_types.add(example.hint.rewording)
    assert substitution_types == set(variant.split("_")[1:])


def test_substitution_rate_matches_swap_p(sample_epoch):
    def count_substituted_hints(swap_p):
        sampled = (
            example
            for seed in range(4)
            for example in sample_epoch("glucose", "hint_syn", seed, swap_p=swap_p)
        )
        return sum(bool(example.hint and example.hint.rewording) for example in sampled)

    assert count_substituted_hints(0) == 0
    assert binomtest(count_substituted_hints(0.5), count_substituted_hints(1), 0.5).pvalue > 0.001


@pytest.mark.parametrize(
    ("text", "substitution_type", "expected"),
    [
        ("Rose is happy", "ant", {"Rose is unhappy"}),
        ("Someone_A feel(s) happy", "ant", {"Someone_A feel(s) unhappy"}),
        ("mark buys a car", "ant", {"mark sell a car"}),
        ("the car", "syn", {"the auto", "the automobile", "the machine", "the motorcar"}),
        ("a hotdog", "syn", {"a hot dog", "a hotdogger", "a red hot"}),
    ],
)
def test_substitute_words_replaces_only_content_words(
    substituter, text, substitution_type, expected
):
    hint = Hint((("specific.subject", text), ("specific.relation", "Results in")))
    for seed in range(10):
        actual = substituter.substitute_words(hint, substitution_type, STORY, Random(seed))
        assert actual.parts[0][1] in expected
        assert actual.parts[1] == hint.parts[1]
        assert actual.rewording == substitution_type


@pytest.mark.parametrize("substitution_type", ["syn", "ant"])
def test_substitute_words_does_not_tag_unchanged_hint(substituter, substitution_type):
    hint = Hint((("relation", "xWant"), ("object", "Mark is with Someone_B, and rose has it")))
    assert substituter.substitute_words(hint, substitution_type, STORY, Random(0)) == hint


@pytest.mark.parametrize(
    ("task", "overrides", "expected_parts", "expected_sizes"),
    [
        ("glucose", {"parts": ["subject"]}, {"specific.subject", "general.subject"}, {1, 2}),
        ("glucose", {"parts": ["general.object"]}, {"general.object"}, {1}),
        ("glucose", {"max_parts": 2}, set(TASKS["glucose"].parts), {1, 2}),
        ("paracomet", {"max_parts": 9}, {"subject", "relation", "object"}, {1, 2}),
        ("paracomet", {"parts": ["general"]}, {"subject", "relation", "object"}, {1, 2}),
        ("paracomet", {"parts": ["general", "object"]}, {"object"}, {1}),
    ],
)
def test_hint_parts_respect_parts_and_max_parts(
    sample_epoch, task, overrides, expected_parts, expected_sizes
):
    hints = [example.hint for example in sample_epoch(task, p=1, **overrides)]
    assert {name for hint in hints for name, _ in hint.parts} == expected_parts
    assert {len(hint.parts) for hint in hints} == expected_sizes


def test_hint_rate_interpolates_from_p_to_final_p(sample_epoch):
    for epoch, expected_rate in enumerate([1 / 6, 1 / 2, 5 / 6], 1):
        hinted = [
            example.hint is not None
            for example in sample_epoch(epoch=epoch, epochs=3, p=0, final_p=1)
        ]
        assert binomtest(sum(hinted), len(hinted), expected_rate).pvalue > 0.001


def test_substitution_preserves_position_and_keywords(sample_epoch):
    hints = [
        example.hint
        for example in sample_epoch(variant="hint_ant", p=1, swap_p=1, position="start", keywords=1)
    ]
    assert {hint.position for hint in hints} == {"start"}
    sizes = [len(text.split()) for hint in hints for name, text in hint.parts if "specific" in name]
    assert sum(sizes) / len(sizes) < 1.3


@pytest.mark.parametrize(
    ("text", "count", "expected"),
    [
        ("to keep the goat out.", 2, {"keep goat"}),
        (
            "Rose buys a red car",
            3,
            {"buys red car", "Rose red car", "Rose buys car", "Rose buys red"},
        ),
        ("Someone_A is at Somewhere_A (that is cold)", 1, {"cold"}),
        ("Someone_A has it", 1, {"Someone_A has it"}),
    ],
)
def test_keep_keywords_selects_content_words_in_order(text, count, expected):
    hint = Hint((("relation", "Results in"), ("object", text)))
    keyword_parts = [dict(keep_keywords(hint, count, Random(seed)).parts) for seed in range(30)]
    assert {parts["object"] for parts in keyword_parts} == expected
    assert {parts["relation"] for parts in keyword_parts} == {"Results in"}


@pytest.mark.parametrize(
    ("task", "requested", "expected_parts"),
    [
        ("paracomet", ["general"], "subject, relation, object"),
        ("paracomet", ["general", "object"], "object"),
        ("paracomet", None, None),
        ("glucose", ["general"], None),
    ],
)
def test_warn_of_unmatched_parts_names_the_hinted_parts(caplog, task, requested, expected_parts):
    warn_of_unmatched_parts("e", TASKS[task], requested)
    prefix = "hint.parts: the task paracomet has no part general, so the experiment e hints"
    assert caplog.messages == ([f"{prefix} {expected_parts}"] if expected_parts else [])
