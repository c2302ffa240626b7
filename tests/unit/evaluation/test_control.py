"""Tests of the control queries, the baselines, and the scores of systems with known behavior."""

from collections import defaultdict
from dataclasses import replace

import pytest

from hinting.core.datatypes import Example, Story
from hinting.data.readers.glucose import read_glucose
from hinting.evaluation.control import ControlScorer
from hinting.evaluation.metrics.bleu import compute_bleu
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.queries import QueryBuilder, QueryConfig
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES
from hinting.evaluation.systems.baselines import BaselinePredictor
from hinting.hints.transforms import WordSubstituter
from hinting.tasks.registry import TASKS
from tests.utils.scores import flatten_keys
from tests.utils.tiny_models import SAMPLE

GLUCOSE = TASKS["glucose"]


@pytest.fixture(scope="module")
def queries(wordnet, paracomet_examples):
    test_sets = {
        "glucose": read_glucose(SAMPLE / "glucose_test.csv").records,
        "paracomet": paracomet_examples,
    }
    config, substituter = QueryConfig(None, None, None), WordSubstituter(wordnet)
    return {
        name: list(QueryBuilder(TASKS[name], config, substituter).build_queries([], test_set, []))
        for name, test_set in test_sets.items()
    }


@pytest.fixture(scope="module")
def score_system(queries):
    def score_system(task, predict):
        groups = defaultdict(list)
        for group, example in queries[task]:
            groups[group].append(Prediction(example, predict(example)))
        scores = flatten_keys(ControlScorer(TASKS[task], NO_RESAMPLES).score_predictions(groups))
        return {name: round(values[0], 6) for name, values in scores.items()}

    return score_system


@pytest.mark.parametrize("task", ["glucose", "paracomet"])
def test_probe_queries_hint_inferred_part_with_non_reference_text(queries, task):
    conditions = ("foreign", "syn", "ant", "keywords")
    probes = [(group, item) for group, item in queries[task] if group.condition in conditions]
    assert len({group.condition for group, _ in probes}) == 4
    for (_, condition, _), example in probes:
        ((name, text),) = example.hint.parts
        assert name == TASKS[task].get_inferred_part(example)
        assert text != TASKS[task].parse_reference(example)[name]
        assert example.hint.rewording == (condition if condition in ("syn", "ant") else None)


def test_inferred_part_overlaps_least_with_target_sentence(glucose_examples):
    def count_shared_words(rule, part):
        part_words = set(GLUCOSE.parse_reference(rule)[part].split())
        return len(part_words & set(rule.sentence[:-1].split()))

    for dimension in map(str, range(1, 11)):
        group = [rule for rule in glucose_examples if rule.relation == dimension]
        parts = ("specific.subject", "specific.object")
        expected = min(
            parts, key=lambda part: sum(count_shared_words(rule, part) for rule in group)
        )
        assert {GLUCOSE.get_inferred_part(rule) for rule in group} == {expected}


@pytest.mark.parametrize("task", ["glucose", "paracomet"])
def test_control_scorer_fails_hint_ignoring_oracle_on_foreign_probe(score_system, task):
    scores = score_system(task, lambda example: example.references[0])
    assert scores["probe_exact_own"] == scores["probe_exact_syn"] == 100
    assert scores["probe_exact_foreign"] == scores["probe_copied_syn"] == 0


def test_control_scorer_rewards_copy_baseline_only_on_copy_metrics(score_system, glucose_examples):
    baselines = BaselinePredictor(GLUCOSE, glucose_examples)
    scores = score_system(
        "glucose", lambda example: baselines.predict_items([example])["copy"][0].output
    )
    for name in ("control_bleu", "control_exact", "probe_exact_foreign", "probe_copied_ant"):
        assert scores[name] == 100
    assert scores["probe_exact_ant"] == scores["probe_exact_keywords"] == 0
    assert scores["control_rest_bleu"] < 30


def test_control_rest_bleu_excludes_hinted_parts(score_system):
    def corrupt_hinted_parts(example):
        hinted_parts = [name for name, _ in example.hint.parts] if example.hint else []
        corrupted = {name: "zzz" for name in hinted_parts if name in GLUCOSE.generated_parts}
        return GLUCOSE.format_output(GLUCOSE.parse_reference(example) | corrupted)

    scores = score_system("glucose", corrupt_hinted_parts)
    assert (scores["control_rest_bleu"], scores["control_exact"]) == (100, 0)
    assert scores["control_bleu_general_subject"] == 0


def test_control_scorer_treats_unparsable_output_as_empty(score_system):
    scores = score_system("glucose", lambda example: example.references[0].replace(" ** ", " "))
    assert set(scores.values()) == {0}


def test_baselines_use_training_examples_of_same_relation():
    def make_example(sentence, relation, *references):
        return Example(sentence, Story(sentence, (sentence,)), 0, relation, references)

    train_set = [
        make_example("The dog ran to the park.", "feels", "happy"),
        make_example("The cat ran to the shop.", "feels", "happy"),
        make_example("A storm broke the window.", "feels", "afraid"),
        make_example("The storm ran on.", "wants", "shelter"),
    ]
    query = make_example("The storm broke.", "feels", "scared", "worried")
    predictor = BaselinePredictor(TASKS["assertions"], train_set)
    predictions = predictor.predict_items([query])
    assert {name: prediction.output for name, (prediction,) in predictions.items()} == {
        "most_frequent": "happy",
        "copy": "The storm broke",
        "nearest": "afraid",
        "one_reference": "worried",
    }
    assert predictions["one_reference"][0].example.references == ("scared",)
    single_reference_query = replace(query, relation="unseen", references=("scared",))
    assert "one_reference" not in BaselinePredictor(TASKS["assertions"], train_set).predict_items(
        [query, single_reference_query]
    )


def test_baselines_reach_expected_bleu_on_real_answer_key(real_data, glucose_examples):
    examples = read_glucose(real_data / "glucose/test_set_answer_key.csv").records
    predictions = BaselinePredictor(GLUCOSE, glucose_examples).predict_items(examples)
    assert compute_bleu(predictions["copy"], NO_RESAMPLES)[0] == pytest.approx(43.3, abs=0.1)
    assert compute_bleu(predictions["one_reference"], NO_RESAMPLES)[0] == pytest.approx(71, abs=1.5)
