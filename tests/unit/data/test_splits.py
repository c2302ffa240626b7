from dataclasses import replace

from hinting.core.datatypes import Story
from hinting.data.readers.glucose import read_glucose
from hinting.data.splits import split_by_story
from tests.utils.tiny_models import SAMPLE


def get_fingerprints(examples):
    return {example.story.fingerprint for example in examples}


def test_split_by_story_returns_disjoint_stories(glucose_examples):
    test = read_glucose(SAMPLE / "glucose_test.csv").records
    splits, leaked_count = split_by_story(glucose_examples, test, 0.25)
    assert (
        len(get_fingerprints(splits.train)),
        len(get_fingerprints(splits.validation)),
        leaked_count,
    ) == (72, 24, 0)
    assert len(get_fingerprints([*splits.train, *splits.validation, *splits.test])) == 120


def test_split_by_story_drops_test_story_ignoring_spacing_and_case(glucose_examples):
    story = glucose_examples[0].story
    reformatted_story = Story("another id", (" ".join(story.sentences).upper().replace(" ", "  "),))
    splits, leaked_count = split_by_story(
        glucose_examples, [replace(glucose_examples[0], story=reformatted_story)], 0.1
    )
    assert leaked_count == sum(rule.story == story for rule in glucose_examples) > 1
    assert story.fingerprint not in get_fingerprints([*splits.train, *splits.validation])


def test_split_by_story_merges_validation_references(glucose_examples):
    duplicates = [
        replace(rule, references=("a >Causes> b ** c >Causes> d",)) for rule in glucose_examples
    ]
    splits, _ = split_by_story([*glucose_examples, *duplicates], [], 0.1)
    assert {len(item.references) for item in splits.validation} == {2}
    assert {len(item.references) for item in splits.train} == {1}
