"""Reversible replacement of out-of-vocabulary (OOV) words, such as `Zoë` for T5's tokenizer."""

import unicodedata
from collections.abc import Callable
from functools import cached_property

import regex  # Unlike in `re`, `\w` matches combining marks.

from hinting.modeling.pretrained import Tokenizer
from hinting.tasks.base import strip_reserved_characters

_WORD_PATTERN = regex.compile(r"\w+")
_SPECIAL_TOKEN_CHARACTERS = "<|>"


def substitute_character(tokenizer: Tokenizer, character: str) -> str:
    """Return `character` if `tokenizer` round-trips it, else the closest encodable text."""

    def is_encodable(text: str) -> bool:
        tokens = tokenizer.encode(text, add_special_tokens=False)
        return bool(tokenizer.decode(tokens).strip().lower() == text.lower())

    if character.isspace() or character in _SPECIAL_TOKEN_CHARACTERS or is_encodable(character):
        return character
    decomposed = "".join(filter(is_encodable, unicodedata.normalize("NFKD", character)))
    if replacement := strip_reserved_characters(decomposed):
        return replacement
    if character.isalnum():
        return "x" if character.islower() else "X"
    return "" if _WORD_PATTERN.match(character) else " "


class OovWordMapper:
    """Maps one example's OOV words to replacements for the model, and back for the user.

    Args:
        text: The example's text. Replacements never collide with its words.
        substitute: Function that maps one character to encodable text.
    """

    def __init__(self, text: str, substitute: Callable[[str], str]) -> None:
        self._text = text
        self._substitute = substitute
        self._replacements: dict[str, str] = {}
        self.replace_oov_words(text)

    def replace_oov_words(self, text: str) -> str:
        """Return `text` with only encodable characters, and record the replaced words."""
        characters = "".join(set(text))
        if self._substitute_characters(characters) == characters:
            return text
        replaced = _WORD_PATTERN.sub(lambda match: self._replace_word(match[0]), text)
        return self._substitute_characters(replaced)

    def restore_oov_words(self, text: str) -> str:
        """Return `text` with each recorded replacement changed back to its original word."""
        originals = {replacement: word for word, replacement in self._replacements.items()}
        if not originals:
            return text
        return str(_WORD_PATTERN.sub(lambda match: originals.get(match[0], match[0]), text))

    def _replace_word(self, word: str) -> str:
        replacement = self._substitute_characters(word)
        if replacement == word or not replacement:
            return replacement
        if word not in self._replacements:
            while replacement in self._used_words:  # A story may contain both Zoë and Zoe.
                replacement += str(len(self._replacements) + 2)
            self._used_words.add(replacement)
            self._replacements[word] = replacement
        return self._replacements[word]

    @cached_property
    def _used_words(self) -> set[str]:
        return set(_WORD_PATTERN.findall(self._text))

    def _substitute_characters(self, text: str) -> str:
        return "".join(map(self._substitute, text))
