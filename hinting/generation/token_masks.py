"""The classes of a vocabulary's tokens that constrained decoding distinguishes."""

from enum import IntEnum

import regex
import torch

from hinting.modeling.task_model import TaskModel

# U+FFFD is an incomplete UTF-8 sequence, which later bytes may complete to any character.
_WORD_BOUNDARY_PATTERN = regex.compile(r"[^\w\ufffd]")
_VISIBLE_PATTERN = regex.compile(r"[^\s\x1c-\x1f\ufffd]")


class AllowedTokens(IntEnum):
    """The text tokens that are allowed next, besides the template's next literal token."""

    NONE = 0
    VISIBLE = 1
    ALL = 2
    WORD_BOUNDARY = 3
    """Those that do not continue the previous word."""


class TokenMasks:
    """Token classes and logit masks of one model's vocabulary.

    Attributes:
        texts: The text that each token adds after a word, with any leading space.
        invisible_ids: Tokens that decode to no visible character.
        separator_ids: The stop tokens and those with a separator character, shape [count].
        masks: Additive masks (0 or -inf), shape [len(AllowedTokens), vocab_size].
    """

    def __init__(self, model: TaskModel) -> None:
        # SentencePiece drops the space of a text's first token, so each is decoded after a word.
        backend = model.tokenizer.backend_tokenizer
        word_ids = model.tokenizer.encode("a", add_special_tokens=False)
        rows = [word_ids, *([*word_ids, token] for token in range(len(model.tokenizer)))]
        word, *texts = backend.decode_batch(rows, skip_special_tokens=False)
        self.texts: list[str] = [text.removeprefix(word) for text in texts]

        def select_ids(pattern: regex.Pattern[str], is_anchored: bool = False) -> set[int]:
            find = pattern.match if is_anchored else pattern.search
            return {token for token, text in enumerate(self.texts) if find(text)}

        suppressed_ids, device = model.get_suppressed_token_ids(), model.hf_model.device
        separator_ids = select_ids(regex.compile(f"[{model.separator_characters}]"))
        separator_ids = separator_ids.difference(suppressed_ids).union(model.stop_token_ids)
        all_ids = set(range(len(self.texts)))
        self.invisible_ids = all_ids - select_ids(_VISIBLE_PATTERN)
        continuation_ids = all_ids - select_ids(_WORD_BOUNDARY_PATTERN, is_anchored=True)
        self.separator_ids = torch.tensor(sorted(separator_ids), device=device)
        vocab_size = model.hf_model.get_output_embeddings().out_features
        self.masks = torch.zeros(len(AllowedTokens), vocab_size, device=device)
        self.masks[:, [*suppressed_ids, *separator_ids]] = -torch.inf
        self.masks[AllowedTokens.NONE] = -torch.inf
        self.masks[AllowedTokens.VISIBLE, list(self.invisible_ids)] = -torch.inf
        self.masks[AllowedTokens.WORD_BOUNDARY, list(continuation_ids)] = -torch.inf
