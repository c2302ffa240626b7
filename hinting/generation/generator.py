"""From examples to outputs. The pipeline, the library, the command and the server all use this."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from random import Random
from threading import RLock
from typing import NamedTuple

import torch
from tqdm.auto import tqdm

from hinting.core.datatypes import Assertion, Example, normalize_alphanumeric
from hinting.core.errors import HintingError
from hinting.core.input_errors import InputError
from hinting.generation.batch_size import select_batch_size
from hinting.generation.beam_search import run_beam_search
from hinting.generation.circularity import CircularityChecker
from hinting.generation.config import MAX_BEAMS, DecodingConfig
from hinting.generation.constraints import OutputTemplate
from hinting.generation.cpu_linear import replace_linear_layers
from hinting.generation.incremental import create_incremental_decoder
from hinting.generation.logits_processors import (
    InferredPartBranchingProcessor,
    LogitsProcessor,
    SamplingProcessor,
    TemplateConstraintProcessor,
)
from hinting.generation.prefix_cache import order_for_batching
from hinting.generation.stop_strings import StopStringProcessor
from hinting.generation.token_masks import TokenMasks
from hinting.modeling.language_model import TokenIds
from hinting.modeling.task_model import TaskModel
from hinting.tasks.base import Task

_RETRY_BEAMS = (4, 16)
_BRANCHING_BEAMS_PER_ANSWER = 4
_ARTICLE_PATTERN = re.compile(r"\b(?:a|an|the)\b", re.IGNORECASE)
_KEYWORD_RATES = (1.0, 2.0, 0.5, 4.0)
"""Keywords are placed at each of these rates, and the outputs' scores choose among the results."""


class GenerationOutput(NamedTuple):
    text: str
    parts: Assertion
    """Text by part name. It is empty if a freely decoded output does not parse."""
    score: float
    """The mean log-probability per token."""
    hit_limit: bool | None = None
    """Whether a freely decoded output reached `max_target_tokens` without an EOS token."""


class _GenerationRequest(NamedTuple):
    example_index: int
    example: Example
    source: TokenIds
    repeat: int
    """Selects the random numbers of a sample, and an entry of `_KEYWORD_RATES`."""
    prune_circular: bool


class TextGenerator:
    """A freely decoded output ends with the token that completes one of `stop_strings`."""

    def __init__(self, model: TaskModel, stop_strings: Sequence[str] = ()) -> None:
        replace_linear_layers(model.hf_model, model.device_config)
        self.model = model
        self._stop_strings = stop_strings
        # A decoding step switches the model's attention implementation. A step hook may re-enter.
        self._lock = RLock()

    def generate_best_texts(self, examples: Sequence[Example], config: DecodingConfig) -> list[str]:
        return [outputs[0].text for outputs in self.generate(examples, config)]

    def generate(
        self, examples: Sequence[Example], config: DecodingConfig
    ) -> list[list[GenerationOutput]]:
        """Return up to `config.top` outputs per example, best first, with distinct inferences."""
        if config.free and any(example.partial_hints for example in examples):
            raise InputError("`free` cannot be combined with a prefix or keywords", "free_conflict")
        num_beams = config.resolve_num_beams(self.model.config.beams)
        outputs = self._find_hypotheses(examples, config, num_beams)
        if not all(outputs):
            raise HintingError(
                f"the scores for {examples[outputs.index([])].id!r} are not finite; "
                "check the model's weights for NaN or infinity"
            )
        if not (config.free or config.allow_circular):
            outputs = self._replace_circular_outputs(examples, outputs, config, num_beams)
        outputs = list(map(partial(_deduplicate_outputs, self.model.task), examples, outputs))
        if not (config.free or config.sample):
            self._add_alternative_outputs(examples, outputs, config)
        return [group[: config.top] for group in outputs]

    def _add_alternative_outputs(
        self,
        examples: Sequence[Example],
        outputs: list[list[GenerationOutput]],
        config: DecodingConfig,
    ) -> None:
        """Extend each group of `outputs` that is shorter than `config.top`, in place.

        The beams of a plain search tend to share their inferred part, so these branch only there.
        An alternative that scores above a group's first output is omitted: that output is final.
        """
        task = self.model.task
        checkers = {
            index: CircularityChecker(task, example)
            for index, example in enumerate(examples)
            if len(outputs[index]) < config.top and not _is_inferred_part_hinted(task, example)
        }
        num_beams = min(_BRANCHING_BEAMS_PER_ANSWER * config.top, MAX_BEAMS)
        for prune in (False, True):
            indices = [
                index
                for index, checker in checkers.items()
                if prune != (config.allow_circular or checker.is_user_controlled())
            ]
            retried = [examples[index] for index in indices]
            results = self._find_hypotheses(
                retried, config, num_beams, prune, InferredPartBranchingProcessor
            )
            for index, group in zip(indices, results, strict=True):
                alternatives = [
                    output
                    for output in group
                    if output.score < outputs[index][0].score
                    and not (prune and checkers[index].is_circular(output.parts))
                ]
                candidates = outputs[index] + alternatives
                outputs[index] = _deduplicate_outputs(task, examples[index], candidates)

    def _replace_circular_outputs(
        self,
        examples: Sequence[Example],
        outputs: list[list[GenerationOutput]],
        config: DecodingConfig,
        num_beams: int,
    ) -> list[list[GenerationOutput]]:
        """Drop circular outputs, and search again with wider beams that prune them.

        An example for which even the widest search finds nothing else keeps its circular outputs.
        """
        checkers = [CircularityChecker(self.model.task, example) for example in examples]
        accepted = [
            [o for o in group if checker.is_user_controlled() or not checker.is_circular(o.parts)]
            for checker, group in zip(checkers, outputs, strict=True)
        ]
        search_config = DecodingConfig(batch_size=config.batch_size)
        required_counts = 1 if config.sample else config.top, 1
        for beams, required_count in zip(_RETRY_BEAMS, required_counts, strict=True):
            indices = [
                index
                for index, group in enumerate(accepted)
                if len(group) < min(required_count, len(outputs[index]))
            ]
            retried = [examples[index] for index in indices]
            results = self._find_hypotheses(
                retried, search_config, max(beams, num_beams), prune=True
            )
            for index, group in zip(indices, results, strict=True):
                accepted[index] += [o for o in group if not checkers[index].is_circular(o.parts)]
        return [group or fallback for group, fallback in zip(accepted, outputs, strict=True)]

    @torch.inference_mode()
    def _find_hypotheses(
        self,
        examples: Sequence[Example],
        config: DecodingConfig,
        num_beams: int,
        prune: bool = False,
        processor_class: type[TemplateConstraintProcessor] = TemplateConstraintProcessor,
    ) -> list[list[GenerationOutput]]:
        """Return every hypothesis of each example. `prune` ends the beams that become circular."""
        if not examples:
            return []
        model = self.model
        sources = model.prompts.encode_inputs(examples)
        requests = [
            _GenerationRequest(index, examples[index], sources[index], repeat, prune)
            for index in order_for_batching(model, sources)
            for repeat in range(config.top if config.sample else _count_rates(examples[index]))
        ]
        row_count = config.batch_size or select_batch_size(model, num_beams)
        batch_size, total = max(row_count // num_beams, 1), len(requests)
        outputs: list[list[GenerationOutput]] = [[] for _ in examples]
        progress = tqdm(None, "decoding", total, unit="input", disable=total <= batch_size)
        with self._lock, progress, model.device_config.autocast():
            for start in range(0, total, batch_size):
                batch = requests[start : start + batch_size]
                results = self._generate_batch(batch, config, num_beams, processor_class)
                for request, result in zip(batch, results, strict=True):
                    outputs[request.example_index] += result
                progress.update(len(batch))
        return outputs

    def _generate_batch(
        self,
        requests: Sequence[_GenerationRequest],
        config: DecodingConfig,
        num_beams: int,
        processor_class: type[TemplateConstraintProcessor],
    ) -> list[list[GenerationOutput]]:
        model = self.model
        examples, sources = [r.example for r in requests], [r.source for r in requests]
        processor: LogitsProcessor
        parsers: list[Callable[[TokenIds], tuple[str, Assertion]]]
        if config.free:
            processor = StopStringProcessor(model, self._stop_strings)
            parsers = [partial(self._parse_free_output, example) for example in examples]
        else:
            templates = list(map(self._build_template, requests))
            processor = processor_class(templates, self._token_masks)
            parsers = [template.parse_tokens for template in templates]
        model.check_position_limit(max(map(len, sources)), processor.max_tokens)
        if config.sample:
            rngs = [Random(f"{config.seed} {r.repeat} {r.source}") for r in requests]
            processor = SamplingProcessor(processor, rngs, config.temperature)
        decoder = create_incremental_decoder(model, examples, sources, num_beams)
        results = run_beam_search(decoder, processor, num_beams, model.stop_token_ids)

        def build_output(index: int, tokens: TokenIds, score: float) -> GenerationOutput:
            hit_limit = len(tokens) == processor.max_tokens if config.free else None
            return GenerationOutput(*parsers[index](tokens), score, hit_limit)

        return [
            [build_output(index, *hypothesis) for hypothesis in hypotheses]
            for index, hypotheses in enumerate(results)
        ]

    def _build_template(self, request: _GenerationRequest) -> OutputTemplate:
        example, rate = request.example, _KEYWORD_RATES[request.repeat % len(_KEYWORD_RATES)]
        checker = CircularityChecker(self.model.task, example) if request.prune_circular else None
        return OutputTemplate(self.model, self._token_masks, example, rate, checker)

    def _parse_free_output(self, example: Example, token_ids: TokenIds) -> tuple[str, Assertion]:
        oov_mapper = self.model.prompts.get_oov_mapper(example)
        text = oov_mapper.restore_oov_words(self.model.decode_free_output(token_ids))
        return text, self.model.task.parse_output(example, text) or {}

    @cached_property
    def _token_masks(self) -> TokenMasks:
        return TokenMasks(self.model)


def _count_rates(example: Example) -> int:
    has_keywords = any(hint.keywords for hint in example.partial_hints)
    return len(_KEYWORD_RATES) if has_keywords else 1


def _is_inferred_part_hinted(task: Task, example: Example) -> bool:
    return task.get_inferred_part(example) in task.get_known_parts(example)


def _deduplicate_outputs(
    task: Task, example: Example, outputs: Sequence[GenerationOutput]
) -> list[GenerationOutput]:
    """Keep the best output for each inferred part, ignoring articles, case and punctuation.

    The whole text is compared if a hint gives the inferred part, or if an output does not parse.
    """
    part, is_hinted = task.get_inferred_part(example), _is_inferred_part_hinted(task, example)
    best: dict[str, GenerationOutput] = {}
    for output in sorted(outputs, key=lambda output: -output.score):
        text = output.text if is_hinted else output.parts.get(part, output.text)
        best.setdefault(normalize_alphanumeric(_ARTICLE_PATTERN.sub("", text)), output)
    return list(best.values())
