"""Ending a freely decoded output once it contains a stop string."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hinting.generation.logits_processors import SuppressTokensProcessor
from hinting.modeling.language_model import TokenIds
from hinting.modeling.task_model import TaskModel


class StopStringProcessor(SuppressTokensProcessor):
    """Also forces the EOS token in each row whose text contains one of `stop_strings`."""

    def __init__(self, model: TaskModel, stop_strings: Sequence[str]) -> None:
        super().__init__(model)
        self._model, self._stop_strings = model, stop_strings
        self._sequences: list[TokenIds] = []

    def process_logits(self, log_probs: Tensor) -> Tensor:
        log_probs = super().process_logits(log_probs)
        texts = enumerate(map(self._model.decode_free_output, self._sequences))
        if rows := [row for row, text in texts if any(s in text for s in self._stop_strings)]:
            log_probs[rows] = -torch.inf
            log_probs[rows, self._model.eos_token_id] = 0
        return log_probs

    def update_state(self, beam_indices: Tensor, tokens: Tensor) -> None:
        if not self._stop_strings:  # Reading the tokens would wait for the device.
            return
        self._sequences = [
            [*(self._sequences[index] if self._sequences else ()), token]
            for index, token in zip(beam_indices.tolist(), tokens.tolist(), strict=True)
        ]
