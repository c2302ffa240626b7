"""Knowledge graph construction for a story. Nodes are texts, and edges are inferred assertions."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product, repeat
from typing import NamedTuple, TypeAlias
from unicodedata import normalize

import networkx as nx
import regex

from hinting.core.datatypes import Example, Hint, PartialHint, Story, normalize_alphanumeric
from hinting.core.errors import HintingError, check_type
from hinting.core.input_errors import InputError
from hinting.generation.config import DecodingConfig
from hinting.inference import limits
from hinting.inference.inputs import Answer, QuestionValidator, split_story, validate_hint_text
from hinting.tasks.base import MAX_STORY_SENTENCES, Task, strip_reserved_characters
from hinting.text.paraphrase import ParaphraseDetector

Graph: TypeAlias = "nx.MultiDiGraph[str]"  # The class is generic only in its type stubs.
AnswerFunction = Callable[[Sequence[Example], DecodingConfig], list[list[Answer]]]

logger = logging.getLogger(__name__)

_EDGE_KEYS = (
    *("sentence_text", "score", "plausibility"),
    *("specific.relation", "general.subject", "general.object"),
)
"""What an edge takes from its answer, including GLUCOSE's connective and general rule."""


class SourceNode(NamedTuple):
    """A story sentence, or a text that was inferred from the sentence at `sentence_index`."""

    text: str
    sentence_index: int
    is_sentence: bool = True


class GraphProgress(NamedTuple):
    """The position of graph construction. The counts are of the queries of `level`."""

    level: int
    answered_count: int
    query_count: int


class GraphQueryPlan:
    """The queries that build a graph, validated before any decoding.

    Args:
        validator: The model's question validator.
        story: Text, or a list of sentences.
        about: An entity. If the model generates both ends of an edge, each inference starts with
            it. Otherwise only the sentences that name it are queried.
        depth: The number of expansion levels.
        relations: Relation names or GLUCOSE dimension numbers. Empty selects all relations.
        max_questions: The limit on the worst-case number of queries.

    Raises:
        HintingError: If an argument is invalid, or the graph could exceed `max_questions`.
    """

    def __init__(
        self,
        validator: QuestionValidator,
        story: str | Sequence[str],
        about: str | None = None,
        depth: int = 1,
        relations: Sequence[int | str] = (),
        max_questions: int = limits.MAX_GRAPH_QUESTIONS,
    ) -> None:
        check_type("depth", depth, int)
        if isinstance(relations, str) or not isinstance(relations, Sequence | None):
            raise HintingError(f"relations must be a list of names, got {relations!r}")
        if not 1 <= depth <= limits.MAX_GRAPH_DEPTH:
            raise HintingError(f"depth must be from 1 to {limits.MAX_GRAPH_DEPTH}, got {depth}")
        self.depth = depth
        self.task = validator.task
        self.questions = validator.questions
        self._validator = validator
        self._story = Story("", split_story(story))
        relation_names = map(validator.resolve_relation, relations or validator.relations)
        self._relations = list(dict.fromkeys(relation_names))
        self.entity = "" if about is None else validate_hint_text(about, "`about`", field="about")
        sentence_nodes = [
            SourceNode(sentence, index) for index, sentence in enumerate(self._story.sentences)
        ]
        self.source_nodes = [n for n in sentence_nodes if strip_reserved_characters(n.text)]
        if not self.source_nodes:
            raise HintingError("the story contains only the reserved characters *, < and >")
        if self.entity and is_subject_fixed(self.task):
            self.source_nodes = [
                node for node in self.source_nodes if contains_entity([node.text], self.entity)
            ]
            if not self.source_nodes:
                message = (
                    f"`about` is {self.entity[:60]!r}, which no sentence of the story contains"
                )
                raise InputError(message, "entity_not_found", text=self.entity)
        elif self.entity and not contains_entity(self._story.sentences, self.entity):
            logger.warning("`about` is %r, which does not occur in the story", self.entity)
        self._check_query_count(max_questions)
        self._sentences_by_key: dict[str, list[SourceNode]] = defaultdict(list)
        for node in sentence_nodes:
            self._sentences_by_key[_normalize_text(node.text)].append(node)

    def get_relations(self, level: int) -> list[str]:
        """Return the relations to query at `level`, which starts at 1.

        Deeper levels use forward relations only, as each inferred object becomes the next subject.
        """
        return [name for name in self._relations if level == 1 or self.is_forward_relation(name)]

    def is_forward_relation(self, relation: str) -> bool:
        """Return whether the model infers the object of `relation` rather than its subject."""
        return self._validator.get_inferred_part(relation).endswith("object")

    def build_example(self, node: SourceNode, relation: str) -> Example:
        """Return the query for `node` and `relation`, with the node's text as a hint if needed."""
        index, relation_code = node.sentence_index, self._validator.relations[relation]
        example = Example(f"sentence {index + 1}", self._story, index, relation_code)
        text = re.sub(r"(?<=\w)\.$", "", node.text)  # The parts of a rule have no final period.
        # A GLUCOSE model generates both nodes of an edge. Other tasks take the subject as input.
        if is_subject_fixed(self.task):
            part, prefix = "subject", ""
            text = "" if node.is_sentence else text
        else:
            part = "specific.subject" if self.is_forward_relation(relation) else "specific.object"
            prefix = strip_reserved_characters(self.entity)
        hint = Hint(((part, text),), None, self._validator.position) if text else None
        partial_hint = PartialHint(self.task.get_inferred_part(example), prefix)
        return replace(example, hint=hint, partial_hints=(partial_hint,) if prefix else ())

    def resolve_node(self, text: str, example: Example, is_forward: bool) -> SourceNode:
        """Return the sentence that `text` repeats or paraphrases, or else a node for `text`.

        Of several copies of that sentence, the nearest in the relation's direction is preferred.
        """
        sentences = example.crop_to_window(MAX_STORY_SENTENCES).story.sentences
        detector = ParaphraseDetector(sentences)
        closest = max(sentences, key=lambda sentence: detector.compute_f1(text, sentence))
        key = _normalize_text(closest if detector.is_paraphrase(text, closest) else text)

        def rank_copy(node: SourceNode) -> tuple[bool, int]:
            offset = node.sentence_index - example.sentence_index
            return (offset < 0 if is_forward else offset > 0), abs(offset)

        inferred_node = SourceNode(text, example.sentence_index, is_sentence=False)
        return min(self._sentences_by_key.get(key, ()), key=rank_copy, default=inferred_node)

    def _check_query_count(self, limit: int) -> None:
        """Raise `HintingError`, with what to reduce, if the worst case exceeds `limit` queries."""
        forward_count = len(self.get_relations(2))
        counts_by_depth = {1: len(self._relations) * len(self.source_nodes)}
        for depth in range(2, self.depth + 1):
            level_count = forward_count**depth * len(self.source_nodes)
            counts_by_depth[depth] = counts_by_depth[depth - 1] + level_count
        if (query_count := counts_by_depth[self.depth]) > limit:
            valid_depths = [depth for depth, count in counts_by_depth.items() if count <= limit]
            advice = f"reduce the depth to {valid_depths[-1]}, or " if valid_depths else ""
            raise InputError(
                f"this graph has up to {query_count:,} questions, and the limit is {limit:,}; "
                f"{advice}use fewer relations or a shorter story",
                "too_many_questions",
                question_count=query_count,
                limit=limit,
                max_depth=max(valid_depths, default=None),
            )


class GraphBuilder:
    """Builds `graph` incrementally from the best answer to each query of `plan`.

    Each sentence has its own node, which its paraphrases share. Inferred texts that are equal after
    normalization share a node. Self-loops are dropped. Of duplicate edges, the one with the highest
    score is retained.
    """

    def __init__(self, plan: GraphQueryPlan, min_plausibility: float | None = None) -> None:
        self.graph: Graph = nx.MultiDiGraph(depth=plan.depth)
        self._plan = plan
        self._config = DecodingConfig(min_plausibility=min_plausibility)
        self._nodes_by_key: dict[int | str, str] = {}
        if plan.entity:
            about_mode = "sentences" if is_subject_fixed(plan.task) else "prefix"
            self.graph.graph.update(about=plan.entity, about_mode=about_mode)
        if min_plausibility is not None:
            self.graph.graph["min_plausibility"] = float(min_plausibility)
        for node in plan.source_nodes:
            self._get_or_add_node(node, 0)

    def build_graph(self, generate_answers: AnswerFunction) -> Graph:
        """Return the whole graph, with one call of `generate_answers` for each level."""
        for _ in self.run_batches(generate_answers, repeat(limits.MAX_GRAPH_QUESTIONS)):
            pass
        return self.graph

    def run_batches(
        self, generate_answers: AnswerFunction, batch_sizes: Iterator[int]
    ) -> Iterator[GraphProgress]:
        """Run the queries breadth-first. Yield at the start of a level, and after each batch.

        Args:
            generate_answers: Maps examples and a decoding config to each example's answers.
            batch_sizes: An infinite iterator of the number of queries in each batch.
        """
        plan, frontier = self._plan, self._plan.source_nodes
        for level in range(1, plan.depth + 1):
            if not (queries := list(product(frontier, plan.get_relations(level)))):
                return
            frontier, answered_count = [], 0
            yield GraphProgress(level, answered_count, len(queries))
            while answered_count < len(queries):
                batch = queries[answered_count : answered_count + next(batch_sizes)]
                examples = [plan.build_example(node, relation) for node, relation in batch]
                results = generate_answers(examples, self._config)
                for (node, relation), example, answers in zip(
                    batch, examples, results, strict=True
                ):
                    for answer in answers:  # There is none if it is below `min_plausibility`.
                        frontier += self._add_edge(node, relation, level, example, answer)
                answered_count += len(batch)
                yield GraphProgress(level, answered_count, len(queries))

    def _add_edge(
        self, node: SourceNode, relation: str, level: int, example: Example, answer: Answer
    ) -> list[SourceNode]:
        """Add the edge of `answer`, and return its inferred node if the next level expands it."""
        inferred_text = answer[self._plan.task.get_inferred_part(example)]
        is_forward = self._plan.is_forward_relation(relation)
        inferred_node = self._plan.resolve_node(inferred_text, example, is_forward)
        node_key, inferred_key = _get_node_key(node), _get_node_key(inferred_node)
        if inferred_key == node_key:
            return []
        is_new = not inferred_node.is_sentence and inferred_key not in self._nodes_by_key
        endpoints = (
            self._nodes_by_key[node_key],
            self._get_or_add_node(inferred_node, level if is_forward else -level),
        )
        source, target = endpoints if is_forward else reversed(endpoints)
        existing_edge = self.graph.get_edge_data(source, target, relation)
        if not existing_edge or existing_edge["score"] < answer.score:
            self.graph.add_edge(
                source,
                target,
                relation,
                relation=relation,
                question=self._plan.questions[relation],
                sentence=node.sentence_index + 1,
                depth=level,
                inferred_text=inferred_text,
                **{key: value for key, value in answer.as_dict().items() if key in _EDGE_KEYS},
            )
        return [inferred_node] if is_forward and is_new else []

    def _get_or_add_node(self, node: SourceNode, layer: int) -> str:
        """Return the id of `node`: its text, with its sentence number if that id is taken."""
        if (key := _get_node_key(node)) not in self._nodes_by_key:
            node_id, number = node.text, node.sentence_index + 1
            while node_id in self.graph:
                node_id += f" ({number})"
            layer = 0 if node.is_sentence else layer
            self.graph.add_node(node_id, text=node.text, layer=layer, sentence=number)
            self._nodes_by_key[key] = node_id
        return self._nodes_by_key[key]


def is_subject_fixed(task: Task) -> bool:
    """Return whether the subject of an edge is the sentence itself, which `about` cannot steer."""
    return "subject" in task.parts


def contains_entity(sentences: Sequence[str], entity: str) -> bool:
    """Return whether `entity` occurs in `sentences` as whole words, ignoring case."""
    story, phrase = (
        " ".join(normalize("NFC", text).replace("’", "'").casefold().split())
        for text in (" ".join(sentences), entity)
    )
    # Unlike `\b`, this also matches in scripts that have no case and no spaces, such as Chinese.
    return bool(regex.search(rf"(?<!\p{{Cased}}){regex.escape(phrase)}(?!\p{{Cased}})", story))


def _get_node_key(node: SourceNode) -> int | str:
    return node.sentence_index if node.is_sentence else _normalize_text(node.text)


def _normalize_text(text: str) -> str:
    return normalize_alphanumeric(text) or text
