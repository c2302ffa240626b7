"""`hinting.load`, and the `Model` that it returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from tqdm.auto import tqdm

from hinting.core.config import Precision
from hinting.core.datatypes import Example
from hinting.core.errors import HintingError, add_error_context, check_type
from hinting.generation.batch_size import select_batch_size
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import GenerationOutput, TextGenerator
from hinting.inference.graph.knowledge_graph import Graph, GraphBuilder, GraphQueryPlan
from hinting.inference.inputs import Answer, Question, QuestionValidator
from hinting.modeling.device import DeviceConfig, handle_out_of_memory
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.task_model import load_model
from hinting.tasks.base import MAX_STORY_SENTENCES
from hinting.verification.verifier import Verifier


def load(
    model: str | Path, precision: Precision = "auto", verifier: Verifier | None = None
) -> Model:
    """Load a trained model.

    Args:
        model: A directory, a hub id or `ID@REVISION`.
        precision: `bf16`, `fp32`, or `auto` for bf16 where the hardware supports it natively.
        verifier: From `load_verifier`. With one, every answer has a `plausibility`.
    """
    check_type("model", model, str, Path)
    check_type("verifier", verifier, Verifier, NoneType)
    if precision not in get_args(Precision):
        raise HintingError(f"precision must be auto, bf16 or fp32, got {precision!r}")
    validator = QuestionValidator(ModelMetadata.read(model))
    generator = TextGenerator(load_model(model, DeviceConfig.detect(precision)))
    return Model(generator, validator, verifier)


class Model:
    """A trained model. It is thread-safe: concurrent calls run one at a time."""

    def __init__(
        self,
        generator: TextGenerator,
        validator: QuestionValidator,
        verifier: Verifier | None = None,
    ) -> None:
        self._generator = generator
        self.validator = validator
        self._verifier = verifier

    def with_verifier(self, verifier: Verifier | None) -> Model:
        """Return a model that shares these weights, and has `verifier`."""
        return Model(self._generator, self.validator, verifier)

    @property
    def parts(self) -> tuple[str, ...]:
        return self.validator.task.parts

    @property
    def relations(self) -> tuple[str, ...]:
        return tuple(self.validator.relations)

    def infer(
        self,
        story: str | Sequence[str],
        sentence: int | str,
        relation: int | str,
        hint: Mapping[str, str] | None = None,
        *,
        prefix: Mapping[str, str] | None = None,
        keywords: Mapping[str, Sequence[str]] | None = None,
        **options: Any,
    ) -> list[Answer]:
        """Return answers about one sentence, best first.

        Args:
            story: Text, or a list of sentences.
            sentence: The target sentence's number, from 1, or its text.
            relation: One of `relations`.
            hint: Text for any of `parts`.
            prefix: The first words of any part that the model generates.
            keywords: Words or phrases that such a part must contain, in this order.
            **options: Fields of `DecodingConfig`, such as `top` and `free`.
        """
        question = Question(story, sentence, relation, hint, prefix, keywords)
        example = self.validator.build_example(question)
        return self.generate_answers([example], DecodingConfig(**options))[0]

    def infer_batch(self, questions: Iterable[Question], **options: Any) -> list[list[Answer]]:
        """Like `infer`, for each of `questions` in order. All are validated before any decoding."""
        check_type("questions", questions, Iterable)
        config, examples = DecodingConfig(**options), []
        for number, question in enumerate(questions, 1):
            with add_error_context(f"question {number}"):
                examples.append(self.validator.build_example(question, f"question {number}"))
        return self.generate_answers(examples, config)

    def graph(
        self,
        story: str | Sequence[str],
        *,
        about: str | None = None,
        depth: int = 1,
        relations: Sequence[int | str] = (),
        min_plausibility: float | None = None,
    ) -> Graph:
        """Return a `networkx.MultiDiGraph` of the answers for every sentence and relation.

        Args:
            about: An entity. Each inference of a GLUCOSE model starts with it. Other models are
                asked only about the sentences that name it.
            depth: Above 1, each inferred object becomes the subject of further questions.
            relations: The relations to ask, or all by default.
            min_plausibility: An answer that the verifier rates lower gives no edge.
        """
        plan = GraphQueryPlan(self.validator, story, about, depth, relations)
        return GraphBuilder(plan, min_plausibility).build_graph(self.generate_answers)

    def format_prompt(self, question: Question | Example) -> str:
        """Return the exact text that the model reads."""
        if isinstance(question, Question):
            question = self.validator.build_example(question)
        return self._generator.model.prompts.build_prompt(question)

    def generate_answers(
        self, examples: Sequence[Example], config: DecodingConfig
    ) -> list[list[Answer]]:
        """Answer `examples`, which `validator` has built."""
        if config.min_plausibility is not None and not self._verifier:
            raise HintingError("min_plausibility needs a verifier: pass one to `hinting.load`")
        with handle_out_of_memory("lower batch_size"):
            results = self._generator.generate(examples, config)
        groups = [
            [self._build_answer(example, output) for output in outputs]
            for example, outputs in zip(examples, results, strict=True)
        ]
        threshold = config.min_plausibility or 0
        return [
            [answer for answer in answers if (answer.plausibility or 0) >= threshold]
            for answers in self.verify_answers(examples, groups)
        ]

    def verify_answers(
        self, examples: Sequence[Example], groups: Sequence[Sequence[Answer]]
    ) -> list[list[Answer]]:
        """Return the answers of each example, with their plausibility if there is a verifier."""
        if not (verifier := self._verifier):
            return list(map(list, groups))
        pairs = [
            (_select_context(verifier, example, answer.statement), answer.statement)
            for example, answers in zip(examples, groups, strict=True)
            for answer in answers
            if answer.statement
        ]
        plausibilities = iter(verifier.verify_batch(pairs))
        return [
            [replace(a, plausibility=next(plausibilities) if a.statement else 0.0) for a in answers]
            for answers in groups
        ]

    def _build_answer(self, example: Example, output: GenerationOutput) -> Answer:
        text, parts, score, _ = output
        statement = self.validator.task.build_statement(example, parts) if parts else text
        return Answer(parts, score, text, example.sentence_index + 1, example.sentence, statement)

    def iter_answers(
        self, examples: Sequence[Example], config: DecodingConfig
    ) -> Iterator[list[Answer]]:
        """Yield each example's answers in input order, as soon as its batch is decoded."""
        model = self._generator.model
        model.prompts.encode_inputs(examples)  # Raises for a long input, before any decoding.
        row_count = config.top if config.sample else config.resolve_num_beams(model.config.beams)
        batch_size = max((config.batch_size or select_batch_size(model)) // row_count, 1)
        total = len(examples)
        with tqdm(None, "decoding", total, unit="input", disable=total <= batch_size) as progress:
            for start in range(0, total, batch_size):
                batch_answers = self.generate_answers(examples[start : start + batch_size], config)
                yield from batch_answers
                progress.update(len(batch_answers))

    def serialize_answers(self, answers: Iterable[Answer]) -> list[dict[str, Any]]:
        """Return JSON objects in which every part has a key: None if the output did not parse."""
        return [dict.fromkeys(self.parts) | answer.as_dict() for answer in answers]


def _select_context(verifier: Verifier, example: Example, statement: str) -> str:
    """Return the widest window around the target sentence that the verifier can read."""
    for size in range(MAX_STORY_SENTENCES, 1, -1):
        story = " ".join(example.crop_to_window(size).story.sentences)
        if verifier.fits_encoder((story, statement)):
            return story
    return example.sentence
