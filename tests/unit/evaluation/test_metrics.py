"""Tests of the metrics behind `hinting score` against direct calls to the metric libraries."""

import json
from dataclasses import replace
from itertools import zip_longest
from random import Random
from statistics import fmean

import numpy as np
import pytest
from nltk import word_tokenize
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.translate.meteor_score import meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from hinting.core.errors import HintingError
from hinting.data.readers.assertions import read_assertions
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.evaluation.metrics.bleu import compute_bleu
from hinting.evaluation.metrics.overlap import OverlapScorer
from hinting.evaluation.metrics.registry import MetricContext
from hinting.evaluation.predictions import Prediction
from hinting.evaluation.score_files import score_files
from hinting.evaluation.statistics.bootstrap import NO_RESAMPLES, BootstrapSampler
from hinting.tasks.paracomet import TEMPLATES
from hinting.tasks.registry import TASKS
from tests.utils.project import TemporaryProject
from tests.utils.scores import flatten_keys, read_outputs
from tests.utils.tiny_models import SAMPLE

ROUGE_TYPES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


@pytest.fixture(scope="module")
def score_outputs(wordnet):
    def score_outputs(task, items, outputs):
        predictions = list(map(Prediction, items, outputs))
        scores = flatten_keys(
            MetricContext(TASKS[task], OverlapScorer(wordnet, NO_RESAMPLES)).score_split(
                predictions
            )
        )
        return {name: values[0] for name, values in scores.items()}

    return score_outputs


def compute_corpus_bleu(outputs, references, order=4):
    return BLEU(max_ngram_order=order).corpus_score(outputs, list(zip_longest(*references))).score


def compute_reference_scores(items, outputs, wordnet):
    references = [item.references for item in items]
    pairs = list(zip(references, outputs, strict=True))
    scorer = RougeScorer(ROUGE_TYPES, use_stemmer=True)
    rouge_scores = [scorer.score_multi(*pair) for pair in pairs]

    def tokenize_words(text):
        return word_tokenize(text, preserve_line=True)

    meteor_scores = [
        meteor_score(map(tokenize_words, item_references), tokenize_words(output), wordnet=wordnet)
        for item_references, output in pairs
    ]
    return {
        "bleu1": compute_corpus_bleu(outputs, references, 1),
        "bleu2": compute_corpus_bleu(outputs, references, 2),
        "bleu": compute_corpus_bleu(outputs, references),
        "meteor": 100 * fmean(meteor_scores),
        **{
            name: 100 * fmean(rouge[name].fmeasure for rouge in rouge_scores)
            for name in ROUGE_TYPES
        },
    }


def perturb_references(items):
    """Return each item's last reference, with words randomly deleted or taken from other items."""
    rng = Random(0)
    return [
        " ".join(
            rng.choice([word] * 4 + ["", rng.choice(items).references[0].split()[-1]])
            for word in item.references[-1].split()
        )
        for item in items
    ]


def write_outputs(path, rows):
    lines = (json.dumps({"id": item_id, "output": output}) + "\n" for item_id, output in rows)
    path.write_text("".join(lines))
    return path


def test_score_files_matches_libraries_on_real_answer_key(real_data, wordnet, tmp_path):
    key_path = real_data / "glucose/test_set_answer_key.csv"
    items = read_glucose(key_path).records
    outputs = perturb_references(items)
    outputs_path = write_outputs(
        tmp_path / "p.jsonl", zip((item.id for item in items), outputs, strict=True)
    )
    actual = score_files("glucose", key_path, outputs_path)
    expected = compute_reference_scores(items, outputs, wordnet)
    assert actual["items"] == 1002
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("reference_counts", [(1, 3, 5, 3, 1), (3, 3, 3)])
def test_scores_match_libraries_with_multiple_references(
    score_outputs, glucose_examples, wordnet, reference_counts
):
    references = [rule.references[0] for rule in glucose_examples]
    items = [
        replace(
            glucose_examples[index], references=tuple(references[9 * index : 9 * index + count])
        )
        for index, count in enumerate(reference_counts)
    ]
    # If references were padded with "", that would be the closest in length to "short".
    outputs = [*perturb_references(items)[:-1], "short"]
    actual = score_outputs("glucose", items, outputs)
    expected = compute_reference_scores(items, outputs, wordnet)
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


def test_score_command_output_is_independent_of_row_order(paracomet_examples, tmp_path):
    rows = list(
        zip(
            (item.id for item in paracomet_examples),
            perturb_references(paracomet_examples),
            strict=True,
        )
    )
    command = ("hinting", "score", "paracomet", "--references", SAMPLE / "gold_set.jsonl")
    first, second = (
        TemporaryProject(tmp_path).run(
            *command, "--predictions", write_outputs(tmp_path / "p.jsonl", ordered_rows)
        )
        for ordered_rows in (rows, rows[::-1])
    )
    assert first == second
    assert json.loads(first)["signature"]["bleu"].startswith("nrefs:var|case:mixed|eff:no|tok:13a")


def test_read_outputs_reports_missing_repeated_and_unknown_ids(paracomet_examples, tmp_path):
    rows = [(item.id, "") for item in paracomet_examples]
    assert read_outputs(write_outputs(tmp_path / "p.jsonl", rows), paracomet_examples) == dict(rows)
    message = f"missing ids: {rows[0][0]}; repeated ids: {rows[1][0]}; unknown ids: unknown-id"
    with pytest.raises(HintingError, match=message):
        read_outputs(
            write_outputs(tmp_path / "p.jsonl", [*rows[1:], rows[1], ("unknown-id", "")]),
            paracomet_examples,
        )


def test_paper_protocol_inflates_constant_output_score(real_data, score_outputs):
    items = read_paracomet_gold(real_data / "paracomet/gold_set.jsonl").records
    scores = score_outputs("paracomet", items, ["happy"] * len(items))
    names = ("paper_bleu1", "paper_bleu2", "paper_bleu", "bleu")
    assert [scores[name] for name in names] == pytest.approx([100, 83.97, 37.23, 0], abs=0.005)


def test_paper_bleu_matches_nltk_with_pooled_references(score_outputs, paracomet_examples):
    outputs = [f"{text} to to" for text in perturb_references(paracomet_examples)]
    rows = [
        [f"{TEMPLATES[item.relation]} {text}.".split() for text in (output, reference)]
        for item, output in zip(paracomet_examples, outputs, strict=True)
        for reference in item.references
    ]
    all_references, smoothing = [reference for _, reference in rows], SmoothingFunction().method1
    scores = score_outputs("paracomet", paracomet_examples, outputs)
    for name, weights in (("paper_bleu1", [1]), ("paper_bleu2", [0.5, 0.5])):
        expected = fmean(sentence_bleu(all_references, row[0], weights, smoothing) for row in rows)
        assert scores[name] == pytest.approx(100 * expected)


def test_dimension_bleu_scores_specific_and_general_rules_separately(
    score_outputs, glucose_examples
):
    outputs = [
        rule.references[0].partition(" ** ")[0] + " ** unrelated" for rule in glucose_examples
    ]
    outputs = [
        "" if rule.relation == "4" else text
        for rule, text in zip(glucose_examples, outputs, strict=True)
    ]
    scores = score_outputs("glucose", glucose_examples, outputs)
    names = ("specific_bleu/1", "specific_bleu/4", "specific_bleu", "general_bleu", "parsed")
    assert [scores[name] for name in names] == pytest.approx([100, 0, 90, 0, 0])


def test_bleu_resample_matches_corpus_bleu_of_sampled_stories(glucose_examples):
    items = glucose_examples[:120]
    predictions = list(map(Prediction, items, perturb_references(items)))
    story_ids = sorted({item.story.id for item in items})
    (counts,) = np.random.default_rng(7).multinomial(
        len(story_ids), [1 / len(story_ids)] * len(story_ids), 1
    )
    resample = [
        prediction
        for prediction in predictions
        for _ in range(counts[story_ids.index(prediction.example.story.id)])
    ]
    expected = compute_corpus_bleu(
        [output for _, output in resample], [example.references for example, _ in resample]
    )
    assert compute_bleu(predictions, BootstrapSampler(1, seed=7))[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answers", "undefined"),
    [
        (["она очень сильно устала вчера", "он ушёл домой очень рано"], []),
        (["他很累", "她回家了"], ["bleu2", "bleu"]),
        (["very tired", "she went home"], ["bleu"]),
    ],
)
def test_score_files_gives_exact_outputs_100_or_null(tmp_path, answers, undefined):
    rows = [
        {"story": "It is late.", "sentence": 1, "relation": answer, "assertion": answer}
        for answer in answers
    ]
    (tmp_path / "assertions.json").write_text(json.dumps(rows))
    items = read_assertions(tmp_path / "assertions.json").records
    outputs_path = write_outputs(
        tmp_path / "p.jsonl", ((item.id, item.references[0]) for item in items)
    )
    scores = score_files("assertions", tmp_path / "assertions.json", outputs_path)

    assert list(scores.get("undefined", {})) == undefined
    for name in ("bleu1", "bleu2", "bleu", *ROUGE_TYPES):
        assert scores[name] == (None if name in undefined else pytest.approx(100))
