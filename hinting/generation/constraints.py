"""Template-constrained decoding.

An output template consists of literal tokens (separators, connectives, hinted parts, prefixes and
keywords), which are forced, and gaps, which the model fills. Every output therefore parses and
contains its hints verbatim.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import dropwhile
from typing import NamedTuple

from hinting.core.datatypes import Assertion, Example, PartialHint
from hinting.core.input_errors import InputError
from hinting.generation.circularity import CircularityChecker
from hinting.generation.token_masks import AllowedTokens, TokenMasks
from hinting.modeling.language_model import TokenIds
from hinting.modeling.task_model import TaskModel

NO_TOKEN_ID = -1
_PART_PATTERN = re.compile(r"<([\w.]+)>")
_MAX_TOKENS_BEFORE_KEYWORD = 12


class _Gap(Enum):
    """What the model may generate before a literal token."""

    NONE = auto()
    OPTIONAL = auto()
    REQUIRED = auto()
    """At least one visible token."""


@dataclass(frozen=True, slots=True)
class _Literal:
    """One forced token, and the gap before it.

    Attributes:
        part: The generated part that the gap and `hint_text` belong to.
        hint_text: The user's text, on the first token of a prefix or a keyword.
        follows_hint: Whether the gap follows such a text, whose last word it must not extend.
    """

    token: int
    gap: _Gap = _Gap.NONE
    part: str = ""
    hint_text: str = ""
    follows_hint: bool = False


class TemplateState(NamedTuple):
    """The progress of one sequence through an `OutputTemplate`."""

    position: int = 0
    """Index of the next literal token."""
    gap_length: int = 0
    has_visible_token: bool = False
    tokens: tuple[int, ...] = ()
    """All tokens so far, if the template rejects circular answers."""


class TokenConstraint(NamedTuple):
    """The tokens that may come next."""

    allowed: AllowedTokens = AllowedTokens.NONE
    literal_id: int = NO_TOKEN_ID
    closes_part: bool = False
    keyword_margin: float = 0
    """If positive, the literal is forced once it is within this many nats of the best token."""


class OutputTemplate:
    """The tokenized output template of one example.

    Args:
        model: Model that supplies the task, the tokenizer and the length limit.
        token_masks: Token classes of the model's vocabulary.
        example: Example whose known parts and partial hints become literals.
        keyword_rate: The growth of `keyword_margin` per token. Higher places keywords earlier.
        checker: If given, a sequence has no continuation once its inferred part is circular.
    """

    def __init__(
        self,
        model: TaskModel,
        token_masks: TokenMasks,
        example: Example,
        keyword_rate: float = 1,
        checker: CircularityChecker | None = None,
    ) -> None:
        self._model = model
        self._example = example
        self._masks = token_masks
        self._keyword_rate = keyword_rate
        self._checker = checker
        self._oov_mapper = model.prompts.get_oov_mapper(example)
        self._known_parts = model.task.get_known_parts(example)
        self._inferred_part = model.task.get_inferred_part(example)
        self._max_part_tokens = (
            model.config.max_target_tokens // min(len(model.task.generated_parts), 3) or 1
        )
        self._literals: list[_Literal] = []
        partial_hints = {hint.part: hint for hint in example.partial_hints}
        text, *segments = _PART_PATTERN.split(model.task.format_output(self._known_parts))
        self._literals += map(_Literal, self._encode_text(text))
        for part, text in zip(segments[::2], segments[1::2], strict=True):
            self._append_part(partial_hints.get(part, PartialHint(part)), text)
        if not segments or text.strip():
            self._literals.append(_Literal(model.eos_token_id))
        self.max_tokens = sum(1 + self._get_gap_limit(literal) for literal in self._literals)

    def get_constraint(self, state: TemplateState) -> TokenConstraint:
        literal = self._literals[state.position]
        if literal.gap is _Gap.NONE:
            return TokenConstraint(literal_id=literal.token)
        checker = self._checker
        is_checked = checker is not None and literal.part in checker.rule_parts
        if checker and is_checked and checker.is_circular(self._parse_parts(state.tokens)):
            return TokenConstraint()
        remaining_count = self._get_gap_limit(literal) - state.gap_length
        allowed = AllowedTokens.ALL if remaining_count > 0 else AllowedTokens.NONE
        if literal.follows_hint and not state.gap_length:
            allowed = AllowedTokens.WORD_BOUNDARY
        if literal.gap is _Gap.REQUIRED and not state.has_visible_token:
            return TokenConstraint(allowed if remaining_count > 1 else AllowedTokens.VISIBLE)
        if literal.hint_text:
            margin = self._keyword_rate * (state.gap_length + 1)
            return TokenConstraint(allowed, literal.token, keyword_margin=margin)
        return TokenConstraint(allowed, literal.token, closes_part=True)

    def is_in_inferred_part(self, state: TemplateState) -> bool:
        return self._literals[state.position].part == self._inferred_part

    def get_next_state(self, state: TemplateState, token: int) -> TemplateState:
        """Return the state after `token` is generated in `state`."""
        literal, tokens = self._literals[state.position], (*state.tokens, token)
        tokens = tokens if self._checker else ()
        can_close = state.has_visible_token or literal.gap is not _Gap.REQUIRED
        if token == literal.token and can_close:
            return TemplateState(state.position + 1, tokens=tokens)
        is_visible = state.has_visible_token or token not in self._masks.invisible_ids
        return TemplateState(state.position, state.gap_length + 1, is_visible, tokens)

    def parse_tokens(self, tokens: TokenIds) -> tuple[str, Assertion]:
        """Return the output text and its parts, for `tokens` generated with this template."""
        task, parts = self._model.task, self._parse_parts(tokens)
        # Preserve reserved characters (* and >) in a hint unless they change how the output parses.
        verbatim = task.format_output(parts, sanitize=str)
        parsed = task.parse_output(self._example, verbatim) or {}
        is_unambiguous = all(parsed.get(name) == parts[name] for name in task.generated_parts)
        text = verbatim if is_unambiguous else task.format_output(parts)
        return text, {name: parts[name] for name in task.parts}

    def _parse_parts(self, tokens: TokenIds | tuple[int, ...]) -> dict[str, str]:
        """Return the known parts, and as much of the others as `tokens` has."""
        gaps: list[TokenIds] = [[] for _ in self._literals]
        state = TemplateState()
        for token in tokens:
            position, state = state.position, self.get_next_state(state, token)
            if state.position == position:
                gaps[position].append(token)
        texts: dict[str, str] = {}
        for position, literal in enumerate(self._literals[: state.position + 1]):
            if literal.part:
                hint_text = literal.hint_text if position < state.position else ""
                text = texts.get(literal.part, "") + self._decode_gap(gaps[position])
                texts[literal.part] = f"{text} {hint_text}".strip()
        return self._known_parts | texts

    def _decode_gap(self, tokens: TokenIds) -> str:
        if not tokens:
            return ""
        first_text = self._masks.texts[tokens[0]]
        space = " " if first_text[:1].isspace() or tokens[0] in self._masks.invisible_ids else ""
        text = self._oov_mapper.restore_oov_words(self._model.decode(tokens))
        return f"{space}{text}".rstrip()

    def _get_gap_limit(self, literal: _Literal) -> int:
        if literal.gap is _Gap.NONE:
            return 0
        limit = _MAX_TOKENS_BEFORE_KEYWORD if literal.hint_text else self._max_part_tokens
        return limit + literal.follows_hint  # The token at the word boundary may be a space.

    def _append_part(self, hint: PartialHint, following_text: str) -> None:
        """Append the literals of one generated part, and those of the text that follows it."""
        hint_texts = [(hint.prefix, _Gap.NONE)] if hint.prefix else []
        hint_texts += [(keyword, _Gap.OPTIONAL) for keyword in hint.keywords]
        for index, (text, gap) in enumerate(hint_texts):
            if not (tokens := self._encode_text(text, has_space=gap is _Gap.OPTIONAL)):
                message = f"{self._example.id}: the model cannot write any of {text!r}"
                raise InputError(message, "unwritable_text", text=text)
            self._literals.append(_Literal(tokens[0], gap, hint.part, text, index > 0))
            self._literals += map(_Literal, tokens[1:])
        # The separator closes the part. Whitespace before it still belongs to the part.
        tokens = self._encode_text(following_text, has_space=True)
        tokens = list(dropwhile(self._masks.invisible_ids.__contains__, tokens))
        first, *others = tokens or [self._model.eos_token_id]
        gap = _Gap.OPTIONAL if hint.keywords else _Gap.REQUIRED
        self._literals.append(_Literal(first, gap, hint.part, follows_hint=bool(hint_texts)))
        self._literals += map(_Literal, others)

    def _encode_text(self, text: str, has_space: bool = False) -> TokenIds:
        if not (text := self._oov_mapper.replace_oov_words(text).strip()):
            return []
        prefix = " " if has_space or self._literals else self._model.target_prefix
        return list(self._model.tokenizer.encode(prefix + text, add_special_tokens=False))
