"""Formatting text with a tokenizer's chat template."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import TemplateError

from hinting.core.errors import HintingError

_CURRENT_TIME_PATTERN = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_CHAT_TEMPLATE_DATE = datetime(2024, 7, 26)
"""Replaces the current time in a chat template. It is the default date of Llama 3's templates."""
_QUESTION, _ANSWER = "HintingQuestion", "HintingAnswer"


class ChatFormat(NamedTuple):
    """The text of a conversation with one question and one answer."""

    before_question: str
    after_question: str
    before_answer: str
    """A space or nothing. A space belongs to the first token of the answer."""
    end_token: str


def get_chat_template(tokenizer: Any) -> str:
    """Return the tokenizer's template, with a fixed date in place of the current time."""
    return _CURRENT_TIME_PATTERN.sub(
        lambda match: json.dumps(_CHAT_TEMPLATE_DATE.strftime(match[2])),
        tokenizer.get_chat_template(),
    )


def format_chat(tokenizer: Any, messages: Sequence[Mapping[str, str]]) -> str:
    """Return `messages` as text. Unless the last is the assistant's, it ends where one starts."""
    try:
        chat = tokenizer.apply_chat_template(
            messages,
            chat_template=get_chat_template(tokenizer),
            tokenize=False,
            add_generation_prompt=messages[-1]["role"] != "assistant",
        )
    except TemplateError as error:
        raise HintingError(f"the chat template of {tokenizer.name_or_path}: {error}") from error
    return str(chat)


def derive_chat_format(tokenizer: Any) -> ChatFormat:
    """Return the text that the template puts around a question and its answer.

    A whole conversation is rendered, because some templates, such as Qwen3's, write an empty
    reasoning block before an answer but not in their generation prompt.
    """
    if not tokenizer.chat_template:
        raise HintingError(f"model.chat is true, but {tokenizer.name_or_path} has no chat template")
    messages = [{"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}]
    pattern = f"(.*){_QUESTION}(.*?)( ?){_ANSWER}(.*)"
    if not (match := re.fullmatch(pattern, format_chat(tokenizer, messages), re.DOTALL)):
        raise HintingError(f"the chat template of {tokenizer.name_or_path} drops a message")
    added_tokens = tokenizer.added_tokens_decoder
    end_tokens = (
        added_tokens[token_id].content
        for token_id in tokenizer.encode(match[4], add_special_tokens=False)
        if token_id in added_tokens and added_tokens[token_id].special
    )
    return ChatFormat(match[1], match[2], match[3], next(end_tokens, tokenizer.eos_token))
